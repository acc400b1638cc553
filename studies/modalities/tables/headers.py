"""Which line names a table's columns. A line is judged by whether it is like those below it."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from studies.data.splits import FEWEST_ROWS
from studies.errors import InputError
from studies.modalities.tables.cleaning import NO_VALUE

VALUE = re.compile(r"[-+−(]?[$€£]?\s?\.?\d[\d\s.,:/'-]*([eE][-+]?\d+)?\s?[%$€£)]?")
YEAR = re.compile(r"(1[789]|20)\d\d")
NAME_STEPS = ({1}, {5}, {10}, {-1})
SECOND_LINES = 2  # Surveys and instruments put questions or units below the names.

Line = tuple[int, list[str]]


@dataclass
class _Signs:
    """Counts of a line's cells."""

    words: int = 0
    """Names above numbers."""
    strangers: int = 0
    """Unlike a column whose values nearly all recur, or a year above other numbers."""
    misfits: int = 0
    """Of another shape than any below them."""
    data: int = 0

    @property
    def names(self) -> bool:
        return bool(self.words or (not self.data and (self.strangers or self.misfits)))

    @property
    def values(self) -> bool:
        return bool(self.data and not (self.words or self.strangers))

    @property
    def only_names(self) -> bool:
        return not self.data and bool(self.words or self.strangers or self.misfits > 1)


def find_header(
    head: list[Line], wanted: int, where: str, notes: list[str]
) -> tuple[int, list[str]]:
    """The index of the first row of data, and the columns' names, which may be empty."""
    width = Counter(len(cells) for _, cells in head).most_common(1)[0][0]
    if wanted > 0:
        index = next((i for i, (number, _) in enumerate(head) if number == wanted), None)
        if index is None:
            raise InputError(f"{where} {wanted} is empty, so it is not the header")
    elif wanted == 0 or (index := _search(head, where)) is None:
        return 0, [""] * width
    if index:
        notes.append(f"{where} {head[index][0]} is the header, below a title.")
    names = [re.sub(r"^'(?=[=+@-])", "", cell.strip()) for cell in head[index][1]]
    if index + 1 < len(head) and re.fullmatch(r"-?\d\.\d+e[-+]\d+", head[index + 1][1][0]):
        names[0] = names[0].removeprefix("# ")  # As numpy.savetxt marks its header.
    if len(head) > FEWEST_ROWS and len(names) == width - 1:
        names = [*names, ""] if all(extent(c) < width for _, c in head[index:]) else ["", *names]
    start = index + 1
    while start <= index + SECOND_LINES and _is_second_header(head, start):
        notes.append(f"{where} {head[start][0]} is a part of the header, and is left out.")
        start += 1
    return start, names[: max(width, extent(names))]


def extent(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((len(cells) - i for i, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def _search(head: list[Line], where: str) -> int | None:
    # A title fills few cells. A header may leave one empty, as above an index.
    filled = [sum(map(bool, map(str.strip, cells))) for _, cells in head]
    full = sorted(filled)[len(filled) * 9 // 10]
    index = next(i for i, count in enumerate(filled) if count > full / 2)
    while index + 1 < len(head) and _signs(head, index + 1).names:
        number, cells = head[index]
        unnamed_index = filled[index] == full - 1 and not cells[0].strip()
        if filled[index] >= filled[index + 1] or unnamed_index:
            distinct = len({*map(str.strip, head[index + 1][1])} - {""}) >= full
            if not (distinct and _is_second_header(head, index + 1)):
                break
            if head[index + 1][0] == number + 1:  # Else an empty line sets a title apart.
                raise InputError(
                    f"{where} {number} and the next both look like a header; give --header "
                    f"{number} or --header {number + 1}, whichever names the columns"
                )
        index += 1
    signs, number = _signs(head, index), head[index][0]
    if signs.values and index:
        raise InputError(
            f"{where} {number} looks like data, but no line above it names as many columns; mend "
            "the header, or give its line with --header (0 for none)"
        )
    if not (signs.values or signs.names) and len(head) > FEWEST_ROWS:
        raise InputError(
            f"{where} {number} may be the header or a row of data; give --header {number} if it "
            "names the columns, or --header 0 if nothing does"
        )
    return None if signs.values else index


def _is_second_header(head: list[Line], index: int) -> bool:
    many = len(head) > index + FEWEST_ROWS
    if not many or len(cells := head[index][1]) == 1:
        return False
    return not "".join(cells).strip("-= ") or _signs(head, index).only_names


def _signs(head: list[Line], index: int) -> _Signs:
    cells, signs = head[index][1], _Signs()
    below = [row for _, row in head[index + 1 :] if row != cells]
    numbers, whole = 0, []
    for place, cell in enumerate(map(str.strip, cells)):
        column = Counter(text for row in below if place < len(row) and (text := row[place].strip()))
        if not column or cell.lower() in NO_VALUE:
            continue
        numeric = sum(n for text, n in column.items() if VALUE.fullmatch(text)) > column.total() / 2
        numbers += numeric
        if cell in column:
            signs.data += 1
        elif numeric and not VALUE.fullmatch(cell):
            signs.words += 1
        elif numeric:
            whole += [int(cell)] if cell.isdecimal() else []
            if not YEAR.fullmatch(cell):
                signs.data += 1
            elif not all(YEAR.fullmatch(text) for text in column):
                signs.strangers += 1
        elif sum(count == 1 for count in column.values()) <= column.total() / 10:
            signs.strangers += 1
        elif (shape := _shape(cell)) not in {*map(_shape, column)}:
            signs.misfits += 1
        else:
            signs.data += bool(re.search("[9@]", shape))
    # Years, or 0, 1, 2, may be names.
    if len(whole) >= max(2, numbers - 1) and {b - a for a, b in pairwise(whole)} in NAME_STEPS:
        signs.words += len(whole)
    return signs


def _shape(cell: str) -> str:
    """`Aa Aa` for a name, and `a99@a.a` for an address."""
    marks = ("A" if one.isupper() else "a" if one.isalpha() else one for one in cell[:40])
    return re.sub(r"([Aa])\1+", r"\1", re.sub(r"\d", "9", "".join(marks)))
