"""Every modality, and the one choice among them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mmd.data_spec import COLUMNS, DataSpec
from studies.data.schema import Schema
from studies.errors import InputError
from studies.modalities.arrays import Arrays
from studies.modalities.base import Modality
from studies.modalities.images import Images
from studies.modalities.narrow_arrays import NarrowArrays
from studies.modalities.tables import Tables
from studies.modalities.transfer import Raw

if TYPE_CHECKING:
    from studies.data.dataset import Dataset

MODALITIES: tuple[Modality, ...] = (Images(), Tables(), NarrowArrays(), Arrays())
"""The first that can read a source reads it, and the first that holds the result has it."""


def modality_of(schema: Schema) -> Modality:
    return _stored(schema.kind, bool(schema.columns))


def modality_holding(parts: Sequence[Raw]) -> Modality:
    for other in parts:
        if other.noun != parts[0].noun:
            raise InputError(
                f"{parts[0].origin} is {parts[0].noun}, but {other.origin} is {other.noun}; give "
                "data of one kind"
            )
    return next(modality for modality in MODALITIES if modality.holds(parts))


def spec_of(dataset: "Dataset") -> DataSpec:
    rows = dataset.train if dataset.codes is None else dataset.codes
    some, structure = (
        dataset.points[:: 1 + len(dataset.points) // 500],
        modality_of(dataset.schema).structure,
    )
    at_bounds = float(((some == some.min()) | (some == some.max())).float().mean())
    return DataSpec(len(rows), some[0].numel(), structure, at_bounds)


def describe_outline(outline: Mapping[str, Any]) -> str:
    """Of `Dataset.outline`."""
    shape = "x".join(map(str, outline["shape"] or [1]))
    modality = _stored(outline["kind"], "columns" in outline)
    what = modality.size.format(**{**outline, "shape": shape})
    counts = "{:,} for training, {:,} for validation and {:,} for the test"
    return f"{modality.unit} of {what}; {counts.format(*outline['splits'])}"


def _stored(kind: str, has_columns: bool) -> Modality:
    return next(m for m in MODALITIES if (m.kind, m.structure == COLUMNS) == (kind, has_columns))
