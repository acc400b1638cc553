"""From checks to findings, the worst first."""

from collections.abc import Sequence
from typing import Any

from mmd.audit.checks import DISCLOSURE, LIKENESS, USE, Check

# These say that something is wrong, but not what. The others name a culprit, and go first.
SYMPTOMS = ("variety", "nearness", "detection")
CROWDING = ("closeness", "copy rate")  # Samples that crowd where the data is dense raise these too.


def failures(checks: Sequence[Check]) -> list[Check]:
    """Disclosure, then the part that has the most rows wrong, and then what follows from such."""

    def order(check: Check) -> tuple[float, ...]:
        vague = check.label in SYMPTOMS
        size = -SYMPTOMS.index(check.label) if vague else abs(check.value - check.real)
        named = check.question == LIKENESS and bool(check.columns)
        private = check.question == DISCLOSURE
        kind = private and check.label not in CROWDING, check.question != USE, named, private
        return *kind, not vague, size

    return sorted((check for check in checks if check.failed), key=order, reverse=True)


def as_json(checks: Sequence[Check]) -> dict[str, Any]:
    """The `verdict` of `summary.json`, `status --json` and `evaluate --json`."""

    def entry(check: Check) -> dict[str, Any]:
        keys = ("question", "label", "columns", "value", "real", "limit")
        return {key: getattr(check, key) for key in keys}

    found = [{"name": one.name, "sentence": one.sentence, **entry(one)} for one in failures(checks)]
    return {"sound": not found, "findings": found, "checks": [*map(entry, checks)]}
