"""Excel and OpenDocument workbooks as sheets."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import python_calamine

from studies.data.read_options import ReadOptions
from studies.data.splits import FEWEST_ROWS
from studies.errors import InputError, suggestion
from studies.modalities.tables.headers import Line
from studies.modalities.tables.layout import find_table
from studies.modalities.tables.raw_table import RawTable, check_size

MAX_BYTES = 2 * 10**8
MAX_EMPTY_CELLS = 5_000_000  # The reader takes 32 bytes for each cell up to the last filled one.
EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
FILLED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def read_workbook(path: Path, reading: ReadOptions) -> RawTable:
    check_size(path, MAX_BYTES)
    try:
        if zipfile.is_zipfile(path):
            _refuse_stray_cells(path)
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if reading.part and reading.part not in names:
                hint = suggestion(reading.part, names)
                raise InputError(f"{path} has no sheet {reading.part!r}; {hint}")
            wanted = [reading.part] if reading.part else names
            grids = [book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted]
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}); save it again") from error
    lengths = {grid.name: len([*islice(_lines(grid), FEWEST_ROWS)]) for grid in grids}
    if len(tables := [name for name, length in lengths.items() if length == FEWEST_ROWS]) > 1:
        raise InputError(f"{path} has several tables ({', '.join(tables)}); choose with --part")
    grid = max(grids, key=lambda grid: lengths[grid.name])
    origin = f"{path}, sheet {grid.name}" if len(names) > 1 else str(path)
    count = sum(any(cell != "" for cell in row) for row in grid.iter_rows()) if grid.end else 0
    return find_table(
        lambda: _lines(grid), origin=origin, unit="row", count=count, header=reading.header
    )


def _lines(grid: python_calamine.CalamineSheet) -> Iterator[Line]:
    """Its rows start at the sheet's first, but its columns at the first that is filled."""
    for number, row in enumerate(grid.iter_rows() if grid.start else (), 1):
        if row.count("") < len(row):
            yield number, [""] * (grid.start or (0, 0))[1] + [*map(_as_text, row)]


def _as_text(cell: object) -> str:
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if not isinstance(cell, float):
        return str(cell)
    # A workbook keeps 17 digits, of which the last two are the noise of its arithmetic.
    text = str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    # With an exponent, a real 1.234 cannot be taken for a thousand.
    return text + "e0" * (text[-4:-3] == "." and "e" not in text)


def _refuse_stray_cells(path: Path) -> None:
    def area(letters: bytes, row: bytes) -> int:
        return int(row) * sum((one - 64) * 26**place for place, one in enumerate(letters[::-1]))

    with zipfile.ZipFile(path) as packed:
        for member in packed.infolist():
            with packed.open(member) as file:
                declared, room = EXTENT.search(file.read(4_096)), member.file_size + MAX_EMPTY_CELLS
            # The extent counts cells that only have a format, which cost nothing.
            if declared and area(*declared.groups()) > room:
                cells = FILLED.findall(packed.read(member)) or [(b"A", b"1")]
                lowest = max(cells, key=lambda cell: int(cell[1]))
                rightmost = max(cells, key=lambda cell: area(cell[0], b"1"))
                if area(rightmost[0], lowest[1]) > room:
                    far = " and ".join(
                        dict.fromkeys(b"".join(c).decode() for c in (lowest, rightmost))
                    )
                    raise InputError(
                        f"{path} has stray content far from its table, out to {far}; delete that "
                        "(Ctrl+End goes there), or save the table as CSV"
                    )
