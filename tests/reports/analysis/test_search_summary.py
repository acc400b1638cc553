import random
from dataclasses import replace

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from reports.analysis import search_summary, series
from reports.analysis.run_view import RunView

SPACE = {
    "bandwidth": FloatDistribution(0.1, 10, log=True),
    "rate": FloatDistribution(0, 1),
    "kernel": CategoricalDistribution(["rbf", "laplacian"]),
}


@pytest.fixture(scope="module")
def view(finished_run):
    return RunView.read(finished_run)


def study_of(view, results):
    trials = [
        optuna.create_trial(
            params={"bandwidth": 1.0, "rate": 0.5, "kernel": "rbf"} | parameters,
            distributions=SPACE,
            value=value,
            user_attrs={"copies": False, "log_likelihood": value, "standard_error": 1.0},
        )
        for parameters, value in results
    ]
    for number, trial in enumerate(trials):
        trial.number = number
    return replace(view.record, trials=trials)


@pytest.mark.parametrize(
    ("best", "lead", "words"),
    [
        ({}, 5, []),
        ({"bandwidth": 9.5}, 1, []),
        ({"bandwidth": 9.5}, 5, ["The best bandwidth, 9.5, is at the upper edge"]),
        ({"bandwidth": 0.105}, 5, ["The best bandwidth, 0.105, is at the lower edge"]),
        ({"bandwidth": 0.2, "rate": 0.0}, 5, []),
    ],
)
def test_edges_are_noted_only_after_a_gain_beyond_the_noise(view, best, lead, words):
    record = study_of(view, [({"bandwidth": 10.0}, 100), (best, 100 + lead), ({}, 50)])
    notes = search_summary.search_notes(record)
    assert [note[: len(start)] for note, start in zip(notes, words, strict=True)] == words


@pytest.mark.parametrize("cause", ["bandwidth", "kernel"])
def test_importance_finds_the_one_parameter_that_matters(view, cause):
    draw, results = random.Random(0), []
    for _ in range(80):
        power, kernel = draw.uniform(-1, 1), draw.choice(["rbf", "laplacian"])
        value = -abs(power) if cause == "bandwidth" else (kernel == "rbf") + 0.1 * draw.random()
        results.append(({"bandwidth": 10**power, "rate": draw.random(), "kernel": kernel}, value))
    (first, share), *rest = search_summary.importances(study_of(view, results)).items()
    assert (first, share > 0.6) == (cause, True)
    assert max(share for _, share in rest) < 0.1


@pytest.mark.parametrize(
    ("gain", "kept", "nearness", "words"),
    [
        (0.5, 100, 0, "gained 0.5 nats, which is beyond the noise (0.1)."),
        (0.1, 100, 0, "gained 0.1 nats, which is within the noise (0.1)."),
        (-3, 27, 0, "gained nothing, so a trial's model is kept."),
        (-0.1, 100, 0, "scored 0.1 nats lower, and is kept because it trained longer."),
        (-0.1, 100, -0.01, "scored 0.1 nats lower, and is kept because it copies less."),
    ],
)
def test_a_gain_is_judged_by_the_differences_on_the_same_rows(view, gain, kept, nearness, words):
    """They have a standard error of 0.4 / sqrt(31), far below that of either score."""
    short = search_summary.stages(view.record)[0]
    blocks = [one + gain + 0.4 * (-1) ** index for index, one in enumerate(short["blocks"])]
    leg = {"iterations": 100, "log_likelihood": short["log_likelihood"] + gain, "blocks": blocks}
    full_run = view.record.full_run | {"scores": [short | leg | {"nearness": nearness}]}
    planted = replace(
        view,
        record=replace(view.record, attributes={"full_run": full_run}),
        kept=replace(view.kept, iterations=kept),
    )
    assert short["standard_error"] > 0.5
    assert search_summary.gain_sentences(planted)[-1] == f"The full run {words}"


def test_series_follow_the_study(view):
    record = view.record
    best = record.summary["best_trial"]["validation_log_likelihood"]
    seconds, leading, _ = zip(*series.search_history(record)[-1].points, strict=True)
    assert seconds == tuple(sorted(seconds))
    assert (leading[-1], seconds[-1] <= record.seconds) == (pytest.approx(best), True)
    curves = {one.kind: len(one.lines) for one in series.learning_curves(record)}
    assert curves["pruned"] == sum(trial.state == TrialState.PRUNED for trial in record.trials)
    assert curves["pruned"] + curves["complete"] == 8
    short, full = series.promoted_curve(record)
    assert short.points[-1][:2] == full.points[0][:2] == (27, best)
    assert full.points[-1][0] == 100


def test_one_terrible_score_does_not_flatten_a_chart():
    points = [(number, score, "") for number, score in enumerate(range(300, 340, 4))]
    assert series.score_range([series.Series("pruned", [points])]) is None
    low, high = series.score_range([series.Series("pruned", [points, [(10, -1_000, "")]])])
    assert 200 < low < 300 < 336 < high
