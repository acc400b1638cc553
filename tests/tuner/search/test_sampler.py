import math
from itertools import combinations

import optuna
import pytest
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.trial import TrialState

from mmd import RECIPES
from mmd.data_spec import DataSpec
from studies.config.search_spaces import search_space
from tuner.ranking import normal_scores
from tuner.search.sampler import RankSampler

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
    for seed in range(5):
        study = study_with(seed=seed)
        run(study, 22, bad_state)
        assert study.trials[0].params == {"x": 0.9, "y": 0.1}
        assert sum(trial.state == bad_state for trial in study.trials[10:]) <= 4  # At random, 8.
        assert study.best_value > -0.06  # At random, -0.1.


@pytest.mark.parametrize(("x", "tried"), [(0.9, True), (0.55, False)])
def test_the_middle_is_tried_second_unless_the_start_lies_there(x, tried):
    study = optuna.create_study(sampler=RankSampler(SPACE, {"x": x, "y": 0.5}, 0))
    second = [study.ask(SPACE).params for _ in range(2)][1]
    assert (second == {"x": 0.5, "y": 0.5}) == tried


def test_proposals_keep_away_from_trials_in_flight():
    def spacing(in_flight, seed):
        study, points = study_with(seed=seed), []
        run(study, 8, TrialState.PRUNED)
        for _ in range(4):
            trial = study.ask(SPACE if in_flight else None)
            points.append([*trial.relative_params.values()])
        return min(math.dist(*pair) for pair in combinations(points, 2))

    apart, blind = (sum(spacing(flag, seed) for seed in range(3)) for flag in (True, False))
    assert apart > 2 * blind


def test_resumed_study_makes_the_proposals_of_an_unbroken_one():
    unbroken = study_with()
    run(unbroken, 8, TrialState.PRUNED)
    proposals = [trial.params for trial in unbroken.trials]
    assert len({tuple(params.values()) for params in proposals}) == 8
    for number in (2, 7):
        assert study_with(unbroken.trials[:number]).ask(SPACE).params == proposals[number]
    assert study_with(unbroken.trials[:2], seed=1).ask(SPACE).params != proposals[2]


@pytest.mark.parametrize(
    ("name", "objective"), [*((name, "kde") for name in RECIPES), ("code", "fidelity")]
)
def test_proposals_lie_on_the_grid_and_reach_its_ends(name, objective):
    space = search_space(RECIPES[name], objective, DataSpec())
    sampler = RankSampler(space, {name: bounds.low for name, bounds in space.items()}, 0)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    aim = "latent_size" if "latent_size" in space else "width_1"
    for _ in range(8 + len(space)):
        trial = study.ask(space)
        # Optuna would quietly draw at random in place of a proposal that is off the grid.
        assert trial.params == trial.relative_params
        trial.set_user_attr("copies", False)
        study.tell(trial, trial.params[aim])
    assert study.best_value == space[aim].high
    assert all(t.params.get("width_1", 0) % 8 == 0 for t in study.trials)
    whole = {name for name, bounds in space.items() if isinstance(bounds, IntDistribution)}
    assert {name for name, value in study.best_params.items() if type(value) is int} == whole


def test_two_measures_are_searched_along_their_front():
    sampler = RankSampler(SPACE, {"x": 0.5, "y": 0.1}, 0)
    study = optuna.create_study(directions=["maximize"] * 2, sampler=sampler)
    for _ in range(30):
        trial = study.ask(SPACE)
        x, y = trial.params.values()
        trial.set_user_attr("copies", False)
        study.tell(trial, [x - abs(y - 0.7), 1 - x - abs(y - 0.7)])
    on_front = [t.params["x"] for t in study.trials[10:] if abs(t.params["y"] - 0.7) < 0.1]
    assert len(on_front) >= 12  # At random, 4.
    assert max(on_front) - min(on_front) > 0.5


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


def test_pruned_trial_never_outranks_a_better_one_that_lies_a_little_near():
    def near(value, nearness):
        attributes = {"copies": False, "nearness": nearness}
        return optuna.create_trial(value=value, user_attrs=attributes)

    pruned = finished(TrialState.PRUNED, -100, {1: -100})
    scores = normal_scores([near(-3, 0), near(-1, 0.001), near(-2, 0.002), pruned])
    assert scores == sorted(set(scores), reverse=True)


def test_trial_that_the_clock_stopped_counts_as_unknown():
    def proposal(state):
        def tried(x, state, value=None):
            where = {"params": {"x": x, "y": 0.5}, "distributions": SPACE}
            return optuna.create_trial(state=state, value=value, **where)

        done = [tried(x, TrialState.COMPLETE, -x) for x in (0.2, 0.4, 0.6, 0.8, 1.0)]
        return study_with([*done, tried(0.1, state)]).ask(SPACE).params

    assert proposal(TrialState.PRUNED) == proposal(TrialState.RUNNING) != proposal(TrialState.FAIL)
