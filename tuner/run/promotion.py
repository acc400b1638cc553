"""The full run: a trial goes on in legs of doubling length, and each leg's model is scored."""

import math
from dataclasses import replace
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from studies.config.budgets import SHORTEST_LEG, Budget, largest, next_stop
from studies.config.objectives import COPIES, describe, metrics_maximised, values_of
from studies.errors import RunError
from studies.log import log
from tuner.ranking import last_values, rung_values
from tuner.run.coordinator import Coordinator
from tuner.run.proposals import next_trial
from tuner.search.pacing import has_settled
from tuner.storage.checkpoints import of_full_run
from tuner.storage.records import FULL_RUN, REASON, SETTLED
from tuner.workers.messages import Task, TaskResult

TRAINING_PER_SCORE = 4  # Under a time budget, a leg takes at least this many times its scoring.
WORTHWHILE_GROWTH = 1.2  # A shorter leg cannot make up for warming the learning rate again.
OVERREACH = 1.6  # The last timed leg asks for too much, so that the clock sets its schedule.
STAGE = "full run"


def promote(run: Coordinator, trial: FrozenTrial, budget: Budget) -> TaskResult:
    """Continue the trial from its checkpoint, and return where the full run ended."""
    score = describe(run.settings.objective, values) if (values := last_values(trial)) else "none"
    log.info("Promoting trial %d: %s", trial.number, score)
    task, name = run.task_of(trial.number, trial.params), of_full_run(trial.number)
    if run.checkpoints.read(name) is None:
        if run.checkpoints.read(task.name) is None:
            # The same legs give the same weights.
            again = run.do(replace(task, stops=run.budget.rungs, verdict=True), "its trial, again")
            run.pool.release(task.name)
            if again.failure is not None:
                raise RunError(f"trial {trial.number} cannot be trained again: {again.failure}")
        run.checkpoints.write(name, run.checkpoints.read(task.name) or b"")
    elif run.best.origin is None and run.checkpoints.read(task.name) is not None:
        # The stored model is lost, and the trial's own may have been the best.
        own = _survived(run.do(replace(task, verdict=True), "its trial, again"))
        run.pool.release(task.name)
        run.offer(trial.number, own)
    return _full_run(run, replace(task, name=name), budget, run.budget.iterations)[0]


def train_alone(run: Coordinator) -> TaskResult:
    """A full run from scratch, recorded as the study's only trial."""
    complete = run.study.get_trials(False, [TrialState.COMPLETE])
    trial = None if complete else next_trial(run)
    number = (trial or complete[0]).number
    task = replace(run.task_of(number, {}), name=of_full_run(number))
    end, history = _full_run(run, task, run.budget, 0)
    if trial is None:
        return end
    run.show(number, end, trial)
    reported = rung_values(run.trials[number])
    for leg in history["scores"]:
        if leg["iterations"] not in reported:
            run.report(trial, leg["iterations"], values_of(run.settings.objective, leg))
    if run.best.origin is None:
        trial.set_user_attr(REASON, history[REASON])
        run.end(trial, TrialState.FAIL)
        raise RunError(f"training failed: {history[REASON]}; try a lower learning_rate")
    run.complete(trial, run.best.origin.verdict)
    return end


def _full_run(
    run: Coordinator, task: Task, budget: Budget, trial_end: int
) -> tuple[TaskResult, dict[str, Any]]:
    run.pool.demand = 1
    run.pool.keep_one()
    run.checkpoints.keep_only("full", [task.name, *map(of_full_run, run.best.set_aside)])
    task = replace(task, forecast=True)
    at = _survived(run.do(task, STAGE))
    history = _history(run, task.trial, at.leg_start)
    seconds = budget.seconds - run.spent
    expected = largest(lambda n: run.costs.training(n) <= seconds, budget.final_iterations)

    def scored(leg: Task, first: bool = False) -> bool:
        nonlocal at
        outcome = _survived(run.do(replace(leg, verdict=True), STAGE))
        if outcome.verdict is None:
            history[REASON] = outcome.failure
            log.info("The full run stopped early: %s", outcome.failure)
        else:
            at = outcome
            run.show(task.trial, at)
            run.offer(task.trial, at)
            if not first or (unscored and at.iterations > trial_end):
                history["scores"].append({"iterations": at.iterations, **outcome.verdict.metrics()})
                log.info("Iteration %s: %s", f"{at.iterations:,}", at.verdict)
        run.study.set_user_attr(FULL_RUN, history)
        run.annotate()
        return outcome.verdict is not None

    # A kill can fall between a checkpoint and its score, and the stored model can be another's.
    unscored = at.iterations not in [0, *(leg["iterations"] for leg in history["scores"])]
    foreign = run.best.origin is None or run.best.origin.trial != task.trial
    going = True
    further = at.iterations > trial_end
    due = (unscored and (foreign or further)) or (run.best.was_lost and further)
    if at.iterations == at.leg_start and due:
        going = scored(task, first=True)
    while going and (leg := _next_leg(run, budget, at)):
        if _may_end(run, task.trial, history, budget):
            run.study.set_user_attr(FULL_RUN, history | {SETTLED: True})
            run.settled = True
            log.info("The full run ends early, since its score has stopped improving.")
            break
        going = scored(replace(task, stops=[leg[0]], seconds=leg[1], expected=expected))
    run.pool.release(task.name)
    return at, history


def _may_end(run: Coordinator, trial: int, history: dict[str, Any], budget: Budget) -> bool:
    """A count that the user gave, to the study or to a promotion, is run in full."""
    metrics = metrics_maximised(run.settings.objective)
    own = run.trial(trial).user_attrs | {"iterations": run.budget.iterations}
    short = [own] * (run.settings.command == "tune" and COPIES in own)
    flexible = "final_iterations" in run.settings.flexible and budget == run.budget
    return flexible and len(metrics) == 1 and has_settled(short + history["scores"], metrics[0])


def _survived(outcome: TaskResult) -> TaskResult:
    """Training that diverges is over, but with more memory or a sound machine it can go on."""
    if outcome.failure is not None and not outcome.diverged:
        raise RunError(
            f"the full run stopped: {outcome.failure}. The best model so far is stored, and the "
            "same command goes on from the last checkpoint."
        )
    return outcome


def _history(run: Coordinator, trial: int, reached: int) -> dict[str, Any]:
    """The legs that this trial's checkpoint has behind it. Another trial's are put away."""
    attributes = run.study.user_attrs
    if (earlier := attributes.get(FULL_RUN)) and earlier["trial"] != trial:
        run.study.set_user_attr(f"{FULL_RUN}_{earlier['trial']}", earlier)
        earlier = attributes.get(f"{FULL_RUN}_{trial}")
    scores = [leg for leg in earlier["scores"] if leg["iterations"] <= reached] if earlier else []
    run.study.set_user_attr(FULL_RUN, history := {"trial": trial, "scores": scores})
    return history


def _next_leg(run: Coordinator, budget: Budget, at: TaskResult) -> tuple[int, float] | None:
    """The next leg's last iteration and its time limit, or None when the run is over."""
    assert at.forecast is not None
    costs, seconds_to = run.costs, at.forecast.seconds_to
    start, limit = at.leg_start, budget.final_iterations
    if start >= limit or at.iterations > limit:
        return None
    run.expect(costs.full_run(at.iterations, limit, seconds_to(limit)))
    if not budget.timed:
        return max(next_stop(start, limit, SHORTEST_LEG), at.iterations), math.inf

    def reach(seconds: float) -> int:
        return largest(lambda count: seconds_to(count) <= seconds, limit)

    seconds = budget.seconds - run.spent - costs.scoring - costs.closing
    target = max(reach(seconds), at.iterations, 1)
    if run.best.origin and target < min(limit, max(WORTHWHILE_GROWTH * start, start + 1)):
        return None
    stop = next_stop(start, target, reach(TRAINING_PER_SCORE * costs.scoring) - at.iterations)
    if stop == target:
        stop = min(limit, start + math.ceil(OVERREACH * (target - start)))
    return max(stop, at.iterations), max(seconds, 1e-3)
