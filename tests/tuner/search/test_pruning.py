import optuna
import pytest

from tuner.search.pruning import should_prune


def pruned(curves, value):
    """Whether a trial with this value at the rung stops, after trials of these (rung, end)."""
    study = optuna.create_study(direction="maximize")
    for at_rung, end in [*curves, (value, None)]:
        trial = study.ask()
        trial.report(at_rung, 1)
        stops = should_prune(study.trials, trial.number, 1)
        trial.set_user_attr("copies", False)
        if end is not None:
            study.tell(trial, end)
    return stops


STEADY = [(1, 11), (2, 12), (3, 13), (4, 14)]


@pytest.mark.parametrize(("value", "stops"), [(0, True), (3.5, True), (5, False)])
def test_rung_that_foretells_the_order_keeps_the_best_third(value, stops):
    assert pruned(STEADY, value) == stops


def test_nothing_is_pruned_without_evidence():
    assert not pruned(STEADY[:3], 0)


def test_slow_starter_goes_on_where_fast_ones_were_overtaken():
    assert not pruned([(1, 14), (2, 13), (3, 11), (4, 12)], 0)


def test_trial_ahead_of_the_leaders_curve_goes_on():
    curves = [*STEADY, (2.5, 20)]
    assert (pruned(curves, 2.4), pruned(curves, 2.6)) == (True, False)
