"""Where the table lies in a grid of text: below any title, above any total, among empty rows."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from studies.errors import InputError
from studies.splits import FEWEST_ROWS
from studies.tables.sheet import Sheet, most_rows, places

HEAD_ROWS = 200
FOOT_ROWS = 12
CHUNK_CELLS = 2**18
VALUE = re.compile(r"[-+−(]?[$€£]?\s?\.?\d[\d\s.,:/'-]*([eE][-+]?\d+)?\s?[%$€£)]?")
TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?|summe|gesamt|somme|totaal|totale", re.I)
REMARK = re.compile(
    r"#|\*|\(?\d+ (rows?|records?)\b|(source|notes?|total|exported|generated)\b", re.I
)
NAME_STEPS = ({1}, {5}, {10}, {-1})

Line = tuple[int, list[str]]


def find_table(
    lines: Iterable[Line], *, origin: str, unit: str, count: int, header: int, separator: str = ""
) -> Sheet:
    """From about `count` numbered rows of cells. Of too many, a random part is kept."""
    rows = ((number, cells) for number, cells in lines if any(map(str.strip, cells)))
    head = list(islice(rows, HEAD_ROWS + max(0, header)))
    if not head:
        raise InputError(f"{origin} is empty; give a table with a header and rows")
    most = most_rows(max(_extent(cells) for _, cells in head), origin)
    start, names = _header(head, header, f"{origin}, {unit}")
    notes = []
    if not any(names):
        notes.append(f"{origin} has no header; its columns are called column_1 and so on.")
    elif start > 1:
        notes.append(f"{origin}: the header is {unit} {head[start - 1][0]}, below a title.")

    body = _body(chain(head[start:], rows), names, f"{origin}, {unit}", notes)
    if count > most:
        body = _sampled(body, most / count)
    numbers, columns = _transposed(body, len(names))
    if count > most:
        notes.append(
            f"{origin} has about {count - start:,} rows; a random {len(numbers):,} are used."
        )
    frame = pd.concat(
        [pd.Series(pd.arrays.ArrowStringArray(c)).str.strip() for c in columns], axis=1
    )
    used = [i for i, name in enumerate(names) if name or frame[i].ne("").any()]
    frame = frame[used].set_axis([names[i] or f"column_{i + 1}" for i in used], axis=1)
    frame.index = places(origin, unit, numbers)
    return Sheet(origin=origin, frame=frame, typed=False, separator=separator, notes=notes)


def _header(head: list[Line], wanted: int, where: str) -> tuple[int, list[str]]:
    """The index of the first row of data, and the columns' names, which may be empty."""
    width = Counter(len(cells) for _, cells in head).most_common(1)[0][0]
    if wanted == 0:
        return 0, [""] * width
    if wanted > 0:
        index = next((i for i, (number, _) in enumerate(head) if number == wanted), None)
        if index is None:
            raise InputError(f"{where} {wanted} is empty, so it is not the header")
    else:
        # A title fills few cells. A header may leave one empty, as above an index.
        filled = [sum(map(bool, map(str.strip, cells))) for _, cells in head]
        full = sorted(filled)[len(filled) * 9 // 10]
        index = next(i for i, count in enumerate(filled) if count > full / 2)
        while index + 1 < len(head) and filled[index] < filled[index + 1]:
            unnamed_index = filled[index] == full - 1 and not head[index][1][0].strip()
            if unnamed_index or _is_data(head[index + 1][1], head[index + 2 :]) is not False:
                break
            index += 1
        if _is_data(head[index][1], head[index + 1 :]):
            if index:
                raise InputError(
                    f"{where} {head[index][0]} looks like data, but no line above it names as "
                    "many columns; mend the header, or give its line with --header (0 for none)"
                )
            return 0, [""] * width
    names = [re.sub(r"^(# |'(?=[=+@-]))", "", cell.strip()) for cell in head[index][1]]
    if len(head) > FEWEST_ROWS and len(names) == width - 1:
        names = [*names, ""] if all(_extent(c) < width for _, c in head[index:]) else ["", *names]
    return index + 1, names[: max(width, _extent(names))]


def _is_data(cells: list[str], below: list[Line]) -> bool | None:
    """Whether a row has values wherever those below it have. None if that cannot be told.

    Among words alone, it is data if each of its cells recurs below it.
    """
    own = []
    for index, cell in enumerate(cells):
        column = [
            text for _, row in below[:50] if index < len(row) and (text := row[index].strip())
        ]
        if cell.strip() and sum(bool(VALUE.fullmatch(text)) for text in column) > len(column) / 2:
            own.append((cell.strip(), column))
    if not own:
        others = [row for _, row in below if row != cells and len(row) == len(cells)]
        recurs = others and all(
            cell in column for cell, *column in zip(cells, *others, strict=True)
        )
        return True if recurs else None
    if not all(VALUE.fullmatch(cell) or cell.lower() in ("na", "nan") for cell, _ in own):
        return False
    # Years, or 0, 1, 2, may be names.
    whole = [int(cell) for cell, column in own if cell.isdecimal() and cell not in column]
    return not (
        len(whole) >= max(2, len(own) - 1) and {b - a for a, b in pairwise(whole)} in NAME_STEPS
    )


def _body(rows: Iterable[Line], names: list[str], where: str, notes: list[str]) -> Iterator[Line]:
    """The rows of data, each as wide as the header."""
    width, held = len(names), deque[Line]()

    def fitted(number: int, cells: list[str]) -> Line:
        if len(cells) < _extent(names) or _extent(cells) > width:
            raise InputError(
                f"{where} {number} has {len(cells)} cells, but the header has {width}; mend that "
                "row, or put quotes around text that holds the separator"
            )
        return number, (cells + [""] * width)[:width]

    for row in rows:
        if row[1] != names:  # Joined files repeat their header.
            held.append(row)
        if len(held) > FOOT_ROWS:
            row = held.popleft()
            yield row if len(row[1]) == width else fitted(*row)
    foot = [*held]
    while start := _footer_start(foot, width):
        notes.append(f"{where} {foot[start][0]} begins a total or a remark, which is left out.")
        del foot[start:]
    yield from (fitted(*row) for row in foot)


def _footer_start(foot: list[Line], width: int) -> int:
    """Where the last total or remark begins among the last rows, or 0."""
    for index in range(len(foot) - 1, 0, -1):
        number, cells = foot[index]
        first, *others = (cell.strip() for cell in cells if cell.strip())
        if TOTAL.fullmatch(first) and not any(first in row for _, row in foot[:index]):
            return index
        if others or width < 2 or VALUE.fullmatch(first):
            break
        if REMARK.match(first) or number > foot[index - 1][0] + 1:
            return index
    return 0


def _sampled(rows: Iterable[Line], share: float) -> Iterator[Line]:
    random = np.random.RandomState(0)
    return (row for row in rows if random.random_sample() < share)


def _transposed(rows: Iterator[Line], width: int) -> tuple[list[int], list[pa.ChunkedArray]]:
    """The rows' numbers, and the columns. Python's strings would take ten times the memory."""
    numbers: list[int] = []
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while chunk := list(islice(rows, CHUNK_CELLS // width)):
        numbers += [number for number, _ in chunk]
        flat = pa.array([cells for _, cells in chunk], pa.list_(pa.large_string())).flatten()
        for index, column in enumerate(chunks):
            column.append(flat.take(np.arange(index, len(flat), width)))
    return numbers, [pa.chunked_array(column, pa.large_string()) for column in chunks]


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((len(cells) - i for i, cell in enumerate(reversed(cells)) if cell.strip()), 0)
