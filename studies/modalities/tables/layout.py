"""Where the table lies in a grid of text: below any title, above any total, among empty rows."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from studies.data.schema import Dialect
from studies.errors import InputError
from studies.modalities.tables.cleaning import TEXT
from studies.modalities.tables.headers import VALUE, Line, extent, find_header
from studies.modalities.tables.raw_table import RawTable, Whole, most_rows, places
from studies.modalities.tables.totals import find_totals

HEAD_ROWS = 200
FOOT_ROWS = 12
CHUNK_ROWS = 500  # More would outlive the collector's young generation, which doubles the time.
TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?|summe|gesamt|somme|totaal|totale", re.I)
REMARK = re.compile(
    r"#|\*|\(?\d+ (rows?|records?)\b|(source|notes?|total|exported|generated)\b", re.I
)


def find_table(
    lines: Callable[[], Iterable[Line]], *, origin: str, unit: str, count: int, header: int
) -> RawTable:
    """From about `count` numbered rows of cells. Of too many, a random part is kept."""

    def rows() -> Iterator[Line]:
        return (line for line in lines() if any(map(str.strip, line[1])))

    head = list(islice(rows(), HEAD_ROWS + max(0, header)))
    if not head:
        raise InputError(f"{origin} is empty; give a table with a header and rows")
    most = most_rows(max(extent(cells) for _, cells in head), origin)
    notes: list[str] = []
    start, names = find_header(head, header, f"{origin}, {unit}", notes)
    if not any(names):
        notes.append(f"{origin} has no header; its columns are called column_1 and so on.")

    body = _body(islice(rows(), start, None), names, f"{origin}, {unit}", notes)
    if count > most:
        first = pd.DataFrame([cells for _, cells in head[start:]], dtype=TEXT).fillna("")
        if len(totals := find_totals(first)):
            raise InputError(
                f"{origin}, {unit} {head[start + totals[0]][0]} is a subtotal, and those cannot be "
                f"told from data in a table of over {most:,} rows; save it without them"
            )
        body = _sampled(body, most / count)
    numbers, columns = _transposed(body, len(names))
    frame = _stripped(columns)
    used = [i for i, name in enumerate(names) if name or frame[i].ne("").any()]
    positions = {names[i] or f"column_{i + 1}": i for i in used}

    def sheet(frame: pd.DataFrame, numbers: list[int]) -> RawTable:
        frame = frame[used].set_axis([names[i] or f"column_{i + 1}" for i in used], axis=1)
        return RawTable(
            origin=origin,
            frame=frame.set_axis(places(origin, unit, numbers)),
            typed=False,
            dialect=Dialect(header=any(names)),
            positions=positions,
            share=min(1, most / count),
        )

    def blocks() -> Iterator[RawTable]:
        body = _body(islice(rows(), start, None), names, f"{origin}, {unit}", [])
        while (block := _transposed(islice(body, most), len(names)))[0]:
            yield sheet(_stripped(block[1]), block[0])

    if count > most:
        notes.append(
            f"{origin} has about {count - start:,} rows; a random {len(numbers):,} are used."
        )
    return replace(
        sheet(frame, numbers),
        padded={name: _padded(columns[index]) for name, index in positions.items()},
        whole=Whole(count, blocks) if count > most else None,
        notes=notes,
    )


def _body(rows: Iterable[Line], names: list[str], where: str, notes: list[str]) -> Iterator[Line]:
    """The rows of data, each as wide as the header."""
    width, held = len(names), deque[Line]()

    def fitted(number: int, cells: list[str]) -> Line:
        if len(cells) < extent(names) or extent(cells) > width:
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


def _transposed(rows: Iterator[Line], width: int) -> tuple[list[int], list[pa.Array]]:
    """The rows' numbers, and the columns. Python's strings would take ten times the memory."""
    numbers: list[int] = []
    chunks = [pa.array([], pa.large_string())]
    while chunk := list(islice(rows, CHUNK_ROWS)):
        numbers += [number for number, _ in chunk]
        chunks.append(
            pa.array([cells for _, cells in chunk], pa.list_(pa.large_string())).flatten()
        )
    flat = pa.concat_arrays(chunks)
    del chunks
    return numbers, [flat.take(np.arange(index, len(flat), width)) for index in range(width)]


def _stripped(columns: list[pa.Array]) -> pd.DataFrame:
    return pd.concat(
        [pd.Series(pd.arrays.ArrowStringArray(c)).str.strip() for c in columns], axis=1
    )


def _padded(cells: Any) -> dict[str, str]:
    if not pc.any(pc.ends_with(cells, " ")).as_py():
        return {}
    words = pc.unique(cells).to_pylist()
    counts = Counter(word.strip() for word in words)
    return {word.strip(): word for word in words if word[-1:] == " " and counts[word.strip()] == 1}
