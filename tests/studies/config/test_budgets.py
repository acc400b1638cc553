from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studies.config.budgets import (
    Budget,
    BudgetRequest,
    Costs,
    next_stop,
    plan_search,
    plan_training,
)
from studies.durations import format_duration, parse_duration
from studies.errors import InputError
from studies.sources.presets import PRESETS

COSTS = Costs(training=lambda iterations: 0.007 * iterations, scoring=3.0, opening=6)


def plan(**requested):
    return plan_search(BudgetRequest(**requested), PRESETS["mnist"].budget, COSTS)


def test_defaults_are_the_papers():
    assert (plan().iterations, plan().final_iterations) == (50_000, 1_000_000)


def test_default_gives_way_to_a_named_count():
    assert plan(final_iterations=100).iterations == 100
    assert plan(iterations=2_000_000).final_iterations == 2_000_000
    with pytest.raises(InputError, match="must be at least --iterations"):
        plan(iterations=100, final_iterations=50)


@given(st.integers(90, 10**6))
def test_timed_search_is_planned_within_three_quarters_of_the_time(seconds):
    budget = plan(seconds=seconds)
    assert 0.2 * seconds < COSTS.search(budget.trials, budget.iterations) <= 0.75 * seconds or (
        budget.trials == 200
    )
    assert budget.iterations <= 50_000


def test_a_brief_budget_plans_one_trial_or_a_search_within_the_same_bounds():
    for seconds in range(60, 90):
        budget = plan(seconds=seconds)
        searching = COSTS.search(budget.trials, budget.iterations)
        assert searching <= 0.75 * seconds
        assert budget.trials == 1 or searching > 0.2 * seconds


def test_under_a_tight_budget_more_workers_buy_more_trials_and_not_longer_ones():
    quick = replace(COSTS, training=lambda iterations: 0.02 * iterations, scoring=1.0)
    alone, pair = (
        plan_search(BudgetRequest(seconds=60), Budget(), replace(quick, workers=n, gain=n))
        for n in (1, 2)
    )
    assert pair.iterations == alone.iterations < 450
    assert pair.trials > alone.trials


def test_no_search_is_planned_whose_trials_would_be_mostly_scoring():
    slow = replace(COSTS, training=lambda iterations: 0.05 * iterations, scoring=5.0)
    brief, named, longer = (
        plan_search(BudgetRequest(**requested), Budget(), slow)
        for requested in ({"seconds": 90}, {"seconds": 90, "trials": 3}, {"seconds": 180})
    )
    assert (brief.trials, named.trials) == (1, 3)
    assert slow.training(brief.iterations) == pytest.approx(slow.available(90) / 5, abs=0.1)
    assert longer.trials > 4


def test_named_counts_survive_a_time_budget():
    assert plan(seconds=600, trials=5).trials == 5
    assert plan(seconds=600, trials=5).iterations > plan(seconds=600).iterations
    assert plan(seconds=600, iterations=500).iterations == 500
    assert plan(seconds=600, iterations=500).trials > plan(seconds=600).trials


@pytest.mark.parametrize("named", [{"seconds": 5}, {"trials": 500}, {"iterations": 200_000}])
def test_impossible_budget_names_one_that_works(named):
    requested = {"seconds": 600} | named
    with pytest.raises(InputError, match="too short") as raised:
        plan(**requested)
    advice = parse_duration(str(raised.value).split("allow ")[1].split()[0])
    assert plan(**requested | {"seconds": advice}).seconds == advice


def test_timed_training_is_limited_by_time_alone():
    budget = plan_training(BudgetRequest(seconds=60), PRESETS["digits"].budget, COSTS)
    assert (budget.trials, budget.final_iterations) == (1, 1_000_000)


@given(st.integers(1, 10**6))
def test_rungs_rise_to_the_trials_length(iterations):
    rungs = Budget(iterations=iterations).rungs
    assert rungs[-1] == iterations
    assert all(earlier < later for earlier, later in pairwise([0, *rungs]))


@given(st.integers(0, 10**6), st.integers(1, 10**6))
def test_full_run_reaches_its_target_in_a_few_legs(start, more):
    stops = [start]
    while stops[-1] < start + more:
        stops.append(next_stop(stops[-1], start + more, 0))
    assert stops[-1] == start + more
    assert len(stops) <= 7


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("10m", 600), ("1h30m", 5_400), ("1.5 Hours", 5_400), (" 2 min 5 s", 125)],
)
def test_durations_as_people_write_them(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["10", "0s", "-5m", "ten minutes", "5ms", "1,5h", "", "999999d"])
def test_unclear_durations_are_refused(text):
    with pytest.raises(InputError, match="like 90s"):
        parse_duration(text)


@given(st.integers(1, 10**6))
def test_printed_duration_reads_back(seconds):
    assert parse_duration(format_duration(seconds)) == pytest.approx(seconds, rel=0.01)
