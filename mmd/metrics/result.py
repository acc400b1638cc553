"""The score of a set of samples, together with the side metrics that keep it honest."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

SAMPLES = 10_000  # The Parzen score grows with this count, so scores compare only at one count.
VALIDATION_SEED = 1  # The test score and `sample` draw with seed 0, on which no choice was made.


@dataclass(frozen=True, kw_only=True)
class Score:
    """The log-likelihood in nats, its standard error, the window's width, and the side metrics."""

    log_likelihood: float
    standard_error: float
    sigma: float
    precision: float
    recall: float
    nn_accuracy: float
    variance_ratio: float
    copy_rate: float
    fidelity: float

    # Of tables only.
    column_shapes: float | None = None
    pair_trends: float | None = None
    classifier_auc: float | None = None
    closeness: float | None = None
    exposure: float | None = None
    sample_distance: float | None = None
    held_out_distance: float | None = None
    extra: dict[str, float] = field(default_factory=dict)
    """Registered metrics that have no field."""

    @classmethod
    def of(cls, measures: Mapping[str, Any]) -> "Score":
        extra = dict(measures)
        own = {one.name: extra.pop(one.name) for one in fields(cls) if one.name in extra}
        return cls(**own, extra=extra)

    def measures(self) -> dict[str, float]:
        """All that were measured, by name."""
        own = {name: value for name, value in vars(self).items() if value is not None}
        extra = own.pop("extra")
        return {**own, **extra}
