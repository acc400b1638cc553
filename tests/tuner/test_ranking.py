import itertools

import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.trial import TrialState

from tuner.ranking import Ranking, dominates


def complete(*values, copies=False):
    return optuna.create_trial(values=values, user_attrs={"copies": copies})


def test_trial_that_copies_never_leads_one_that_does_not():
    copying, honest = complete(400, copies=True), complete(100)
    pruned = optuna.create_trial(state=TrialState.PRUNED, value=500)
    assert Ranking.of([copying, honest, pruned]).leader is honest
    assert Ranking.of([copying]).leader is copying
    assert Ranking.of([pruned]).leader is None


def test_among_trials_that_lie_too_near_the_farthest_leads():
    def near(value, closeness):
        attributes = {"copies": closeness > 0.51, "nearness": max(0, closeness - 0.48)}
        return optuna.create_trial(value=value, user_attrs=attributes | {"closeness": closeness})

    trials = [near(5, 0.7), near(4, 0.6), near(3, 0.5), near(2, 0.49), near(1, 0.47), near(0, 0.3)]
    for count in range(1, 7):
        assert Ranking.of(trials[:count]).leader is trials[min(count, 5) - 1]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1))
def test_front_is_optunas_and_its_knee_ranks_above_every_trial(points):
    study = optuna.create_study(directions=["maximize"] * 2)
    study.add_trials(complete(*point) for point in points)
    ranking = Ranking.of(study.trials)
    assert {t.number for t in ranking.front} == {t.number for t in study.best_trials}
    best = ranking.merit(ranking.leader.values, False)
    assert all(ranking.merit(point, False) <= best for point in points)
    for first, second in itertools.pairwise(points):
        assert not dominates(first, second) or ranking.merit(first, 0) > ranking.merit(second, 0)


@pytest.mark.parametrize("unit", [1, 1e-6])
@pytest.mark.parametrize("knee", [(340, 0.7), (300, 0.4)], ids=["convex", "concave"])
def test_knee_is_the_compromise_in_any_units(knee, unit):
    points = [(350, 0.3), (349, 0.32), knee, (282, 0.79), (280, 0.8), (100, 0.1)]
    trials = [complete(unit * nats, fidelity) for nats, fidelity in points]
    assert Ranking.of(trials).leader is trials[2]
