"""A wide array's samples against its training rows, along a row."""

from typing import Any

import torch
from torch import Tensor

from mmd.audit import diagnosis
from mmd.numerics.distances import thin
from studies.data.schema import Json
from studies.modalities.sample_set import SampleSet, leading, rounded
from studies.modalities.scatter import scatter

BANDS = (0.05, 0.5, 0.95)
PROFILE_VALUES, PROFILE_SAMPLES = 400, 4


def views(sample_set: SampleSet, missing: Tensor, excess: Tensor) -> Json:
    return {"plane": scatter(sample_set), "profile": _profile(sample_set, missing, excess)}


def _profile(sample_set: SampleSet, missing: Tensor, excess: Tensor) -> Json:
    at = thin(torch.arange(sample_set.train[0].numel()), PROFILE_VALUES)
    disclosure = sample_set.dataset.disclosure
    people = thin(torch.from_numpy(disclosure.firsts), diagnosis.ROWS)
    real, made = (
        sample_set.train.flatten(1)[people[:, None], at],
        sample_set.samples.flatten(1)[:, at],
    )
    bands = {"real": _bands(real, disclosure.least), "made": _bands(made, 1)}
    shown = made[: len(sample_set.copies)][~sample_set.copies][:PROFILE_SAMPLES]
    means = {
        name: rounded(leading(rows, disclosure.least).flatten(1)[:, at].mean(0))
        for name, rows in (("missing", missing), ("excess", excess))
    }
    return bands | means | {"at": at.tolist(), "samples": rounded(shown)}


def _bands(rows: Tensor, least: int) -> Any:
    """Each quantile is the mean of the `least` rows around it."""
    rising = rows.sort(0).values
    starts = [round(share * (len(rows) - least)) for share in BANDS]
    return rounded(torch.stack([rising[start : start + least].mean(0) for start in starts]))
