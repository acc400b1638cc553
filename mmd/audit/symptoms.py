"""Noise, collapse, blur and detection: faults that any kind of data can have. No torch loads."""

import math
from dataclasses import dataclass

from mmd.audit.checks import LIKENESS, Check

LEAST_VARIANCE = 1e-9  # Below it, a region is one row of categories, many times over.
# The limits of a sound model. Each is widened by the noise of its measure.
LEAST_NEAR = 0.6
MOST_MISSED = 0.03
WIDEST_RATIO = 1.25  # Of the spread within regions, either way.
MOST_TOLD_APART = 0.75
MISSED_BY_SPREAD = 0.3  # The share that a spread empties by itself, once it is wrong by a factor e.
MISSED_BY_COLLAPSE = 0.7  # Past this, the regions that are left say little of the spread.


@dataclass(frozen=True, kw_only=True)
class Diagnostics:
    near: float
    """The samples' precision, over that of real rows."""
    missed: float
    """The share of real rows in regions that the samples all but miss."""
    spread: float
    """The samples' variance within regions, over that of real rows."""
    spread_error: float
    """Its relative standard error."""
    told_apart: float
    """The 1-NN accuracy, or a classifier's AUC if that is higher. 0.5 is chance."""
    rows: int
    """Of real data behind each of these."""

    def checks(self, unit: str = "rows") -> list[Check]:
        """A fault that another explains is left out."""
        noise = self.rows**-0.5  # Two standard errors of a share, at most.
        widest = WIDEST_RATIO * math.exp(2 * self.spread_error)
        narrow = self.spread < 1
        spread = Check(
            question=LIKENESS,
            name="blurred" if narrow else "smeared",
            label="variety",
            meaning=f"how much similar samples differ, beside similar real {unit}; blur lowers it",
            value=self.spread,
            real=1,
            limit=1 / widest if narrow else widest,
            lower=narrow,
            problem=f"among similar ones, samples vary {{value}} as much as real {unit} do.",
        )
        near = Check(
            question=LIKENESS,
            name="noisy",
            label="nearness",
            meaning=f"how often samples lie near real {unit}, beside how often real ones do",
            value=self.near,
            real=1,
            limit=max(0, LEAST_NEAR - noise),
            lower=True,
            problem=f"samples lie near real data only {{value}} as often as real {unit} do.",
        )
        spreads = [spread] * (self.missed <= MISSED_BY_COLLAPSE)
        if near.failed:
            return spreads if spreads and spread.failed and narrow else [near]
        wrong = min(1, abs(math.log(self.spread + LEAST_VARIANCE))) * spread.failed * len(spreads)
        missed = Check(
            question=LIKENESS,
            name="collapsed",
            label="parts missed",
            meaning=f"share of real {unit} in parts of the data that get next to no samples",
            value=self.missed,
            real=0,
            limit=MOST_MISSED + MISSED_BY_SPREAD * wrong + noise,
            problem=f"parts of the data that hold {{value}} of its {unit} get next to no samples.",
        )
        detection = Check(
            question=LIKENESS,
            name="detectable",
            label="detection",
            meaning="how often a classifier picks the sample from a pair; 50% is chance",
            value=self.told_apart,
            real=0.5,
            limit=min(1, MOST_TOLD_APART + noise),
            problem=f"a classifier tells samples from real {unit} {{value}} of the time.",
        )
        return [missed, *spreads, near, detection]
