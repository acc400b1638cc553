import math

import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState

from tuner.sampler import RankSampler, normal_scores

SPACE = {"x": FloatDistribution(0, 1), "y": FloatDistribution(0, 1)}


def study_with(trials=(), seed=0):
    study = optuna.create_study(
        direction="maximize", sampler=RankSampler(SPACE, {"x": 0.9, "y": 0.1}, seed)
    )
    study.add_trials(trials)
    return study


def finished(state, value=None, steps=None, copies=False):
    return optuna.create_trial(
        state=state, value=value, intermediate_values=steps or {}, user_attrs={"copies": copies}
    )


def run(study, count, bad_state):
    """A peak at (0.8, 0.7), in the one third of the space where trials complete."""
    for _ in range(count):
        trial = study.ask(SPACE)
        x, y = trial.params.values()
        if x < 2 / 3:
            trial.report(-1_000, 1)
            study.tell(trial, state=bad_state)
        else:
            trial.set_user_attr("copies", False)
            study.tell(trial, -math.dist((x, y), (0.8, 0.7)))


@pytest.mark.parametrize("bad_state", [TrialState.PRUNED, TrialState.FAIL])
def test_search_starts_at_the_default_avoids_bad_regions_and_finds_the_peak(bad_state):
    study = study_with()
    run(study, 22, bad_state)
    assert study.trials[0].params == {"x": 0.9, "y": 0.1}
    assert sum(trial.state == bad_state for trial in study.trials[10:]) <= 4  # At random, 8.
    assert study.best_value > -0.05


def test_resumed_study_makes_the_proposals_of_an_unbroken_one():
    unbroken = study_with()
    run(unbroken, 8, TrialState.PRUNED)
    proposals = [trial.params for trial in unbroken.trials]
    assert len({tuple(params.values()) for params in proposals}) == 8
    for number in (2, 7):
        assert study_with(unbroken.trials[:number]).ask(SPACE).params == proposals[number]
    assert study_with(unbroken.trials[:2], seed=1).ask(SPACE).params != proposals[2]


def test_ranks_impute_pruned_trials_and_put_copying_and_failure_last():
    scores = normal_scores(
        [
            finished(TrialState.COMPLETE, 340, {1: 300, 3: 340}),
            finished(TrialState.PRUNED, 290, {1: 290}),  # Credited with the gain of 40.
            finished(TrialState.COMPLETE, 320, {1: 280, 3: 320}),
            finished(TrialState.PRUNED, -1e6, {1: -1e6}),
            finished(TrialState.COMPLETE, 999, {3: 999}, copies=True),
            finished(TrialState.FAIL),
        ]
    )
    assert scores == sorted(set(scores), reverse=True)
    assert scores[0] == pytest.approx(-scores[-1])
