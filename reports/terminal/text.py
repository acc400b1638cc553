"""Results as the terminal shows them."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from mmd.audit.checks import Check
from mmd.audit.verdict import failures
from mmd.families.registry import RECIPE_NOTES
from mmd.metrics.registry import in_nats, metrics_of
from mmd.metrics.result import SAMPLES
from reports.analysis.run_view import RunView
from reports.analysis.search_summary import gain_sentences
from reports.analysis.suggestions import Suggestions
from reports.analysis.verdict import answers, verdict
from studies.config.objectives import OBJECTIVES, describe
from studies.durations import format_duration
from studies.log import printable
from studies.sources.published import PUBLISHED
from tuner.storage.records import REASON, SETTLED

LABEL_WIDTH, LINE_WIDTH = 16, 100


def describe_run(view: RunView) -> str:
    record, settings = view.record, view.record.settings
    status = record.status()

    def on_validation(score: Mapping[str, Any]) -> str:
        measures = OBJECTIVES[settings.objective]
        values = [score.get(f"validation_{name}", score.get(name)) for name in measures]
        return f"{describe(settings.objective, values)} on validation"

    rows = [
        ("run", f"{settings.source}, {record.state} after {format_duration(record.seconds)}"),
        _recipe_row(settings.recipe),
    ]
    if settings.command == "tune":
        counts = ", ".join(f"{count} {state}" for state, count in status["trials"].items())
        rows.append(("trials", f"{counts}, of at most {settings.budget.trials}"))
        if best := status["best_trial"]:
            rows.append(("best trial", f"number {best['number']}, {on_validation(best)}"))
            rows += [("", line) for line in _wrapped(format_parameters(best["params"]))]
            if settings.objective == "both":
                rows.append(("Pareto front", f"trials {', '.join(map(str, status['front']))}"))
        if told := gain_sentences(view):
            rows.append(("gains", "\n".join(line for one in told for line in _wrapped(one))))
    full_run, final = record.full_run or {}, status["final"]
    if REASON in full_run:
        rows.append(("full run", f"stopped early: {full_run[REASON]}"))
    if SETTLED in full_run:
        rows.append(("full run", "ended early, since its score had stopped improving"))
    if record.finished:
        kept = f"iteration {final['kept_iteration']:,} of {final['iterations']:,}"
        rows.append(("model", f"{kept}, {on_validation(final)}"))
        rows += _score_rows(final["test_log_likelihood"], final)
        if published := PUBLISHED.get(settings.fingerprint):
            scores = ", ".join(f"{entry.log_likelihood:g} ({entry.source})" for entry in published)
            rows.append(("published", scores))
    elif full_run.get("scores"):
        leg = full_run["scores"][-1]
        rows.append(("full run", f"iteration {leg['iterations']:,}, {on_validation(leg)}"))
    return _table(rows + _verdict_rows(view))


def describe_evaluation(result: Mapping[str, Any], checks: Sequence[Check]) -> str:
    rows = [_recipe_row(result["recipe"])] if "recipe" in result else []
    rows += _score_rows(result["log_likelihood"], result)
    if result["samples"] != SAMPLES:
        rows.append(("samples", f"{result['samples']:,}; scores compare only at the same number"))
    lines = [f"{one.name.capitalize()}. {one.sentence}" for one in failures(checks)] or ["Sound."]
    rows += _answer_rows(checks)
    return _table([*rows, ("verdict", "\n".join(part for one in lines for part in _wrapped(one)))])


def format_parameters(parameters: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={format_value(value)}" for name, value in parameters.items())


def format_value(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _answer_rows(checks: Sequence[Check]) -> list[tuple[str, str]]:
    lines = [f"{one.question} {one.words}." for one in answers(checks)]
    return [("checks", "\n".join(lines))] * bool(lines)


def _verdict_rows(view: RunView) -> list[tuple[str, str]]:
    findings = verdict(view, name := str(view.folder.path))
    suggestions = [one.suggestion for one in findings if one.suggestion]
    suggestions += [Suggestions(view, name).sample()] * view.record.finished
    sentences = [f"{one.name.capitalize()}. {one.sentence}" for one in findings]
    blocks = {
        "verdict": [line for sentence in sentences for line in _wrapped(sentence)],
        "report": [str(view.folder.report)] * view.folder.report.exists(),
        "next": [*dict.fromkeys(suggestion.command for suggestion in suggestions)],
    }
    rows = [(label, "\n".join(lines)) for label, lines in blocks.items() if lines]
    return _answer_rows(view.checks) + rows


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, LINE_WIDTH - LABEL_WIDTH)


def _recipe_row(recipe: str) -> tuple[str, str]:
    return "recipe", f"{recipe}: {RECIPE_NOTES[recipe]}"


def _score_rows(log_likelihood: float, score: Mapping[str, Any]) -> list[tuple[str, str]]:
    error = in_nats(score["standard_error"], log_likelihood)
    return [
        ("test score", f"{in_nats(log_likelihood)} ± {error} nats"),
        *((one.label, f"{score[one.key]:.3f}  ({one.meaning})") for one in metrics_of(score)),
    ]


def _table(rows: list[tuple[str, str]]) -> str:
    lines = (f"{label:<{LABEL_WIDTH}}{text}" for label, text in rows)
    return printable("\n".join(line.replace("\n", "\n" + " " * LABEL_WIDTH) for line in lines))
