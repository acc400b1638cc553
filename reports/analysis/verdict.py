"""Whether to trust a run's model, in sentences, and what to run next.

It rests on training and validation data alone, since its advice steers the next run.
"""

from dataclasses import dataclass

from optuna.trial import TrialState

from reports.analysis.run_view import RunView, StoredModel
from reports.analysis.search_summary import last_gain
from reports.analysis.suggestions import Suggestion, Suggestions
from tuner.storage.records import REASON

FEW_ROWS = 100
NOTABLE_COPY_RATE = 0.01


@dataclass(frozen=True)
class Finding:
    name: str
    """`blurred`, `collapsed`, `copying`, `undertrained` or `sound`, or else the run's state."""
    sentence: str
    suggestion: Suggestion

    @property
    def tone(self) -> str:
        tones = {"sound": "good", "copying": "bad", "collapsed": "bad", "failed": "bad"}
        return tones.get(self.name, "warning")


def verdict(view: RunView, name: str | None = None) -> list[Finding]:
    """The gravest first. `name` is the run's folder in the commands."""
    record, kept, suggestions = view.record, view.kept, Suggestions(view, name or view.name)
    findings = _of_model(view, kept, suggestions) if kept else []
    if record.finished:
        lost = "Its model file is damaged or gone, and can be rebuilt from the checkpoints."
        return findings or [Finding("failed", lost, suggestions.go_on())]
    ended = [trial for trial in record.trials if trial.state.is_finished()]
    failed = [trial for trial in ended if trial.state == TrialState.FAIL]
    if failed and not (kept or record.live) and len(ended) == len(record.trials):
        cause = failed[-1].user_attrs.get(REASON, "no reason is recorded")
        sentence = f"No trial completed. The last of {len(failed):,} to fail: {cause}."
        return [Finding("failed", sentence, suggestions.steady())]
    so_far = "What follows is of its best model so far." if kept else "It has no model yet."
    suggestion = suggestions.watch() if record.live else suggestions.go_on()
    state = Finding(record.state, f"This run is not finished. {so_far}", suggestion)
    # Nothing can be extended until it has finished, and the rest of it may mend the fault.
    return [state, *(Finding(one.name, one.sentence, suggestion) for one in findings)]


def _of_model(view: RunView, kept: StoredModel, suggestions: Suggestions) -> list[Finding]:
    findings, unit = [], kept.modality.unit
    if kept.copies:
        findings.append(Finding("copying", _copying(kept), suggestions.keep_away()))
    if (inspection := view.inspection) is None:
        sentence = "The other checks need the data, which was not read for this page."
        return [*findings, Finding("unchecked", sentence, suggestions.inspect())]

    seen = inspection.symptoms
    faults = {
        "junk": Finding(
            "undertrained",
            f"Many samples are noise: they lie near real data only {seen['near']:.0%} as often as "
            f"real {unit} do.",
            suggestions.learn_better(),
        ),
        "collapsed": Finding(
            "collapsed",
            f"Parts of the data that hold {seen['missed']:.0%} of its {unit} get next to no "
            "samples.",
            suggestions.sharpen(),
        ),
        "blurred": Finding(
            "blurred",
            f"Samples are smoother and more alike than real {unit}: among similar ones, they vary "
            f"only {seen['spread']:.0%} as much.",
            suggestions.sharpen(),
        ),
        "smeared": Finding(
            "blurred",
            f"Samples are smeared around the real {unit}: among similar ones, they vary "
            f"{seen['spread']:.1f} times as much.",
            suggestions.sharpen(),
        ),
        "unlike": Finding(
            "undertrained",
            f"Samples cover the data, but a simple classifier tells them from real {unit}: it "
            f"scores {seen['told_apart']:.2f}, where chance is 0.5.",
            suggestions.learn_better(),
        ),
    }
    findings += [faults[name] for name in inspection.faults]
    if (gain := last_gain(view)) and all(one.name != "undertrained" for one in findings):
        opening = "It" if findings else "No fault shows in its samples, but it"
        findings.append(
            Finding(
                "undertrained", f"{opening} was still learning: {gain}.", suggestions.train_longer()
            )
        )
    if findings:
        return findings
    sentence = (
        f"Samples lie near real {unit}, cover them, vary {seen['spread']:.0%} as much among "
        "similar ones, and are not copies."
    )
    if kept.validation["copy_rate"] > NOTABLE_COPY_RATE:
        sentence += " Fresh data has a copy rate like theirs."
    if seen["rows"] < FEW_ROWS:
        sentence += f" With so few {unit}, only a gross fault would show."
    return [Finding("sound", sentence, suggestions.sample())]


def _copying(kept: StoredModel) -> str:
    rate, closeness, unit = (
        kept.validation["copy_rate"],
        kept.validation.get("closeness"),
        kept.modality.unit,
    )
    signs = []
    if rate > NOTABLE_COPY_RATE or closeness is None:
        signs.append(f"{rate:.1%} of them all but repeat one")
    if closeness is not None and closeness > 0.5:
        signs.append(f"their closeness is {closeness:.2f}, where fresh rows have 0.5")
    if (exposure := kept.validation.get("exposure", 0)) > 0.5:
        signs.append(f"the training rows' exposure is {exposure:.2f}, where none is 0.5")
    return f"Samples may give the training {unit} away: {', and '.join(signs)}."
