"""How a user's data is to be read. Every option has a default that follows from the data."""

import codecs
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from studies.errors import InputError, suggestion

KINDS = (
    *("number", "integer", "category", "boolean", "date", "time", "duration"),
    *("identifier", "text", "ignore"),
)
CHOICES = {"decimal": (".", ","), "date_order": ("dmy", "mdy", "ymd")}
MAX_PIXELS = 128 * 128
NO_LABEL = "none"  # The `label` that leaves the classes of images unused.
NO_GROUP = "none"  # The `group` under which each row is another person's.
MIN_PEOPLE = 5
TABLE_MEMORY = 500


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    validation: str = ""
    test: str = ""
    """Paths of held-out data. What is not given is split off."""
    split_seed: int = 0
    label: str = ""
    """A table's column, an array in an .npz file, or the name for the classes of images."""
    image_size: str = ""
    part: str = ""
    """A workbook's sheet, or an array in an .npz file."""
    header: int = -1
    """The line of the columns' names. 0 is none, and -1 leaves it to be found."""
    encoding: str = ""
    decimal: str = ""
    date_order: str = ""
    group: str = ""
    """The column that says whose a row is. Without it, an identifier that repeats."""
    min_people: int = MIN_PEOPLE
    """That must share a value, for it to be kept or shown."""
    real_images: bool | None = None
    """Whether a run stores and shows training images. Unasked, only those of image files."""
    rules: tuple[str, ...] = ()
    """That every sample must keep, such as `start <= end`."""
    drop_rules: tuple[str, ...] = ()
    find_rules: bool = True
    """Whether samples also keep the rules that all training rows keep."""
    table_memory: int | None = None
    """Megabytes for all rows of a long table. With 0, only its random part is trained on."""
    joint_window: bool = False
    """Whether one window scores all of a table's columns, or all of colour images' texture."""
    columns: dict[str, str] = field(default_factory=dict)
    """What columns are to be taken for, by name."""

    def __post_init__(self) -> None:
        for name, allowed in CHOICES.items():
            if (value := getattr(self, name)) and value not in allowed:
                raise InputError(f"{name} must be {' or '.join(map(repr, allowed))}, got {value!r}")
        for column, kind in self.columns.items():
            if kind not in KINDS:
                raise InputError(f"{column!r} cannot be a {kind!r}; {suggestion(kind, KINDS)}")
        if self.split_seed < 0 or self.header < -1:
            raise InputError("split_seed and header cannot be negative")
        if not (isinstance(self.min_people, int) and self.min_people >= 1):
            raise InputError(f"min_people must be a whole number from 1, got {self.min_people!r}")
        if (memory := self.table_memory) is not None and not (
            isinstance(memory, int) and memory >= 0
        ):
            raise InputError(f"table_memory must be a whole number of megabytes, got {memory!r}")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(
                f"unknown encoding {self.encoding!r}; name one such as utf-8, cp1250 or shift_jis"
            ) from None
        for name in ("rules", "drop_rules"):
            given = getattr(self, name)
            if not (isinstance(given, list | tuple) and all(isinstance(one, str) for one in given)):
                raise InputError(
                    f'{name} must be a list of text, such as ["a <= b"], got {given!r}'
                )
            object.__setattr__(self, name, tuple(given))
        _ = self.size

    def options(self) -> dict[str, Any]:
        """Those that differ from the defaults."""
        usual = asdict(ReadOptions())
        return {key: value for key, value in asdict(self).items() if value != usual[key]}

    @property
    def names_group(self) -> bool:
        return self.group.lower() not in ("", NO_GROUP)

    @property
    def size(self) -> tuple[int, int] | None:
        """The width and height of `image_size`."""
        if not self.image_size:
            return None
        sides = re.fullmatch(r"\s*(\d{1,6})\s*(?:[xX×]\s*(\d{1,6})\s*)?", self.image_size)
        width, height = (int(sides[1]), int(sides[2] or sides[1])) if sides else (0, 0)
        if min(width, height) < 2 or width * height > MAX_PIXELS:
            raise InputError(
                f"an image size is a side or WIDTHxHEIGHT, of 2x2 to {MAX_PIXELS:,} pixels "
                f"(128x128), got {self.image_size!r}"
            )
        return width, height
