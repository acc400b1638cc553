"""Whether to trust a run's model, in sentences, and what to run next.

It rests on training and validation data alone, since its advice steers the next run.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from optuna.trial import TrialState

from mmd.audit.checks import DISCLOSURE, LIKENESS, QUESTIONS, USE, Check
from mmd.audit.verdict import failures
from reports.analysis.run_view import RunView, StoredModel
from reports.analysis.search_summary import last_gain
from reports.analysis.suggestions import Suggestion, Suggestions
from tuner.storage.records import REASON

FEW_ROWS = 100
MOST_FINDINGS = 3  # That are spelt out. The questions' tables have all.
SHAPE_FAULTS = ("blurred", "smeared", "collapsed")
ANSWERS = {  # Where all of a question's checks pass, and where one fails.
    LIKENESS: ("Yes", "No"),
    USE: ("Yes", "Less than real data"),
    DISCLOSURE: ("No sign of it", "It may"),
}


@dataclass(frozen=True)
class Finding:
    name: str
    """A failed check's, or `sound` or `unchecked`, or else the run's state."""
    sentence: str
    suggestion: Suggestion | None = None
    fault: bool = False

    @property
    def tone(self) -> str:
        return "bad" if self.fault else "good" if self.name == "sound" else "warning"


@dataclass(frozen=True)
class Answer:
    key: str
    question: str
    words: str
    sound: bool
    checks: list[Check]
    """Those that failed come first, the worst at the top."""


def answers(checks: Sequence[Check]) -> list[Answer]:
    found = []
    for key, question in QUESTIONS.items():
        if own := [check for check in checks if check.question == key]:
            failed = failures(own)
            ordered = failed + [check for check in own if not check.failed]
            found.append(Answer(key, question, ANSWERS[key][bool(failed)], not failed, ordered))
    return found


def findings_of(checks: Sequence[Check], rows: int, unit: str) -> list[Finding]:
    """Of any samples, the worst first, and each kind once. They rest on so many real `rows`."""
    worst: dict[str, Finding] = {}
    for check in failures(checks):
        worst.setdefault(check.name, Finding(check.name, check.sentence, fault=True))
    sentence = f"All {len(checks)} checks against real {unit} pass."
    sentence += f" With so few {unit}, only a gross fault would show." * (rows < FEW_ROWS)
    return [*worst.values()][:MOST_FINDINGS] or [Finding("sound", sentence)]


def verdict(view: RunView, name: str | None = None) -> list[Finding]:
    """The gravest first. `name` is the run's folder in the commands."""
    record, kept, suggestions = view.record, view.kept, Suggestions(view, name or view.name)
    findings = _of_model(view, kept, suggestions) if kept else []
    if record.finished:
        lost = "Its model file is damaged or gone, and can be rebuilt from the checkpoints."
        return findings or [Finding("failed", lost, suggestions.go_on(), fault=True)]
    ended = [trial for trial in record.trials if trial.state.is_finished()]
    failed = [trial for trial in ended if trial.state == TrialState.FAIL]
    if failed and not (kept or record.live) and len(ended) == len(record.trials):
        cause = failed[-1].user_attrs.get(REASON, "no reason is recorded")
        sentence = f"No trial completed. The last of {len(failed):,} to fail: {cause}."
        return [Finding("failed", sentence, suggestions.steady(), fault=True)]
    so_far = "What follows is of its best model so far." if kept else "It has no model yet."
    suggestion = suggestions.watch() if record.live else suggestions.go_on()
    state = Finding(record.state, f"This run is not finished. {so_far}", suggestion)
    # Nothing can be extended until it has finished, and the rest of it may mend the fault.
    return [state, *(Finding(one.name, one.sentence, suggestion, one.fault) for one in findings)]


def _of_model(view: RunView, kept: StoredModel, suggestions: Suggestions) -> list[Finding]:
    unit = kept.modality.unit
    if not (view.inspection and view.checks):
        copying = f"Samples lie too near the training {unit}, and may give them away."
        sentence = "The checks need the data, which was not read for this."
        return [
            *[Finding("copying", copying, suggestions.keep_away(), fault=True)] * kept.copies,
            Finding("unchecked", sentence, suggestions.inspect()),
        ]

    def remedy(name: str) -> Suggestion:
        if name == "copying":
            return suggestions.keep_away()
        return suggestions.sharpen() if name in SHAPE_FAULTS else suggestions.learn_better()

    found = findings_of(view.checks, view.inspection.symptoms["rows"], unit)
    if found[0].fault:
        return [Finding(one.name, one.sentence, remedy(one.name), fault=True) for one in found]
    if gain := last_gain(view):
        sentence = f"{found[0].sentence} It was still learning: {gain}."
        return [Finding("sound", sentence, suggestions.train_longer())]
    return [Finding("sound", found[0].sentence, suggestions.sample())]
