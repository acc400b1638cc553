"""The search: propose, train to each rung, score on validation data, prune or go on."""

import math
from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import replace

import optuna
from optuna.trial import FrozenTrial, TrialState

from studies.config.budgets import LEAST_SEARCH, REDUCTION, SEARCH_LIMIT, largest
from studies.config.objectives import COPIES, OWN, describe, metrics_maximised
from studies.errors import InputError, RunError
from studies.log import log
from tuner.ranking import OUTLOOK, Ranking, outlook, rung_values
from tuner.run.coordinator import Coordinator
from tuner.run.proposals import next_trial, suggest
from tuner.search.pacing import search_share
from tuner.search.pruning import should_prune
from tuner.storage.checkpoints import of_trial
from tuner.storage.gains import search_gain
from tuner.storage.records import REASON, STATE_NAMES, begun
from tuner.workers.messages import Task, TaskResult

STAGE = "search"
HOPELESS = 5  # Failures, with no other result, after which no trial begins.
GRACE = 1.5  # Times the search's share of the time, by which the trials in flight must end.

Course = Generator[Task | None, TaskResult, None]
"""A trial's way. It is sent each of its outcomes, and yields its next task or None to go on."""


def search(run: Coordinator, *, begin: bool = True) -> FrozenTrial:
    """Run the trials that are left, or only finish those begun, and return the best."""
    courses: dict[str, tuple[int, Course]] = {}
    earlier_failures = len(run.study.get_trials(False, [TrialState.FAIL]))

    def go_on(name: str, outcome: TaskResult | None) -> bool:
        course = courses[name][1]
        try:
            if task := next(course) if outcome is None else course.send(outcome):
                run.pool.give(task)
        except (StopIteration, optuna.exceptions.UpdateFinishedTrialError):
            # The latter, if it was ended through the dashboard or Optuna's API.
            del courses[name]
            run.pool.release(name)
        return name in courses

    while True:
        trials = run.trials
        states, ranking = Counter(trial.state for trial in trials), Ranking.of(trials)
        running = [trial for trial in trials if trial.state == TrialState.RUNNING]
        run.checkpoints.keep_only("trial", [of_trial(t.number) for t in ranking.front + running])
        # Failures come soonest, so the trials in flight get their chance before the search ends.
        hopeless = states[TrialState.FAIL] - earlier_failures >= HOPELESS and not (
            ranking.leader or any(map(rung_values, running))
        )
        left = len({trial.number for trial in running} - {n for n, _ in courses.values()})
        left += _to_begin(run, trials) * (begin and not hopeless)
        run.pool.demand = left + len(courses)
        if left and run.pool.has_room:
            run.stop_if_asked()
            run.pool.dispatch(only_full=True)  # So that no busy worker waits for the sampler.
            run.expect(seconds_left(run, trials))
            with run.timing("proposing"):
                run.publish()
                trial = next_trial(run, [number for number, _ in courses.values()])
                run.publish()
                courses[name := of_trial(trial.number)] = trial.number, _course(run, trial)
                go_on(name, None)
            run.pool.dispatch(only_full=True)
        elif left or courses:
            changed = False
            while not (changed or (left and run.pool.has_room)):
                for outcome in run.step(STAGE):
                    changed |= not go_on(outcome.name, outcome) or (hopeless and outcome.done)
        else:
            break
    if ranking.leader is None:
        raise RunError(_why_none_completed(run.trials))
    return ranking.leader


def has_time(run: Coordinator, stretch: float = math.inf) -> bool:
    """Within the search's limit, and within so many times the share that the curves give it."""
    budget, costs = run.budget, run.costs
    seconds, searched = costs.available(budget.seconds), run.spent - costs.opening
    if searched > SEARCH_LIMIT * seconds:
        return False
    if not run.settings.paced or run.settled or searched <= stretch * LEAST_SEARCH * seconds:
        return True
    reach = largest(lambda count: costs.training(count) <= seconds, budget.final_iterations)
    gain = search_gain(run.settings, run.known, {})
    metric = metrics_maximised(run.settings.objective)[0]
    share = search_share(run.known, metric, reach, gain["noise"] if gain else 0)
    return searched <= stretch * share * seconds


def seconds_left(run: Coordinator, trials: Sequence[FrozenTrial]) -> float:
    """The expected time of the remaining trials and the full run, at the first trial's pace."""
    budget, costs = run.budget, run.costs
    done = sum(trial.state.is_finished() for trial in trials)
    return (
        costs.search(budget.trials, budget.iterations)
        - costs.search(min(done, budget.trials), budget.iterations)
        + costs.full_run(budget.iterations, budget.final_iterations)
    )


def _to_begin(run: Coordinator, trials: Sequence[FrozenTrial]) -> int:
    """Enqueued trials count towards the total, but are run even past it."""
    count = begun(trials)
    total = len(trials) if run.exhausted else max(len(trials), run.budget.trials)
    if has_time(run, 1) or not count:
        return total - count
    return (len(trials) - count) * has_time(run)


def _course(run: Coordinator, trial: optuna.Trial) -> Course:
    """Each step can be taken again after a kill, and then decides as it did before."""
    number, objective, rungs = trial.number, run.settings.objective, run.budget.rungs

    def give_up(state: TrialState, reason: str) -> None:
        trial.set_user_attr(REASON, reason)
        run.end(trial, state)
        log.info("Trial %d %s: %s", number, STATE_NAMES[state], reason)

    def pruned(rung: int) -> bool:
        values = rung_values(run.trial(number))[rung]
        own = run.job.runtime.pruner
        if not (trial.should_prune() if own else should_prune(run.known, number, rung)):
            return False
        run.end(trial, TrialState.PRUNED)
        log.info("Trial %d pruned: %s at iteration %d", number, describe(objective, values), rung)
        return True

    try:
        suggest(run, trial)
        task = run.task_of(number, trial.params)
    except InputError as error:
        return give_up(TrialState.FAIL, f"it was enqueued, but {error}")
    reported = rung_values(run.trial(number))
    last, reached = max(reported, default=0), run.checkpoints.iterations(task.name)
    if last in rungs[:-1] and reached <= last and pruned(last):
        return None

    for index, rung in enumerate(rungs):
        final = rung == rungs[-1]
        if not final and (rung in reported or rung < reached):
            continue
        stops = rungs[: index + 1]
        outcome = yield replace(task, stops=stops, estimate=not final, verdict=final)
        while not outcome.done and has_time(run, GRACE if number else math.inf):
            outcome = yield None
        if not outcome.done:
            if run.ranking.leader is not None:
                return give_up(TrialState.PRUNED, "the search's time ran out")
            outcome = yield replace(task, verdict=True)  # This is all that there is to promote.
            while not outcome.done:
                outcome = yield None
        if outcome.failure is not None:
            return give_up(TrialState.FAIL, outcome.failure)
        run.show(number, outcome, trial)
        if outcome.estimate is None:
            break
        run.report(trial, rung, outcome.estimate)
        if pruned(rung):
            return None

    assert outcome.verdict is not None
    run.offer(number, outcome)
    if outcome.iterations not in rung_values(run.trial(number)):
        run.report(trial, outcome.iterations, outcome.verdict.values(objective))
    run.complete(trial, outcome.verdict, _outlook(run, number))
    log.info("Trial %d completed: %s", number, outcome.verdict)
    return None


def _outlook(run: Coordinator, number: int) -> float | None:
    """Only where a long full run follows. All trials of a study have one, or none has."""
    budget, curve = run.budget, [*rung_values(run.trial(number)).values()]
    earlier = [
        trial.user_attrs
        for trial in run.known
        if COPIES in trial.user_attrs and trial.number != number
    ]
    wanted = budget.final_iterations >= REDUCTION * budget.iterations
    wanted &= run.settings.objective != OWN and len(curve[-1]) == 1
    if not (OUTLOOK in earlier[0] if earlier else wanted):
        return None
    return outlook(curve[-2][0], curve[-1][0]) if len(curve) > 1 else 0


def _why_none_completed(trials: Sequence[FrozenTrial]) -> str:
    reasons = [trial.user_attrs[REASON] for trial in trials if REASON in trial.user_attrs]
    reason = reasons[-1] if reasons else "it was pruned"
    return (
        f"none of the {len(trials)} trials completed; the last because {reason}. `mmd-tune report` "
        "lists each trial's reason."
    )
