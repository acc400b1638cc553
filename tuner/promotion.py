"""The full run: a trial goes on in legs of doubling length, and each leg's model is scored."""

import math
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from mmd import Trainer
from studies.budgets import SHORTEST_LEG, largest, next_stop
from studies.errors import RunError
from studies.messages import log
from studies.objectives import describe, values_of
from tuner.coordinator import TRAINING_FAILURES, Coordinator
from tuner.records import FULL_RUN, REASON
from tuner.search import checkpoint_name

TRAINING_PER_SCORE = 4  # Under a time budget, a leg takes at least this many times its scoring.
WORTHWHILE_GROWTH = 1.2  # A shorter leg cannot make up for warming the learning rate again.
OVERREACH = 1.3  # The last timed leg asks for too much, so that the clock sets its schedule.


def promote(run: Coordinator, trial: FrozenTrial) -> Trainer:
    """Continue the trial from its checkpoint. The stored model changes only for a better one."""
    log.info("Promoting trial %d: %s", trial.number, describe(run.settings.objective, trial.values))
    trainer = run.trainer(trial.params)
    restored = run.checkpoints.restore(checkpoint_name(trial.number), trainer)
    if restored and run.kept is not None and run.kept.trial != trial.number:
        run.assess(trial.number, trainer)  # Later trials can move a front's knee to an earlier one.
    _full_run(run, trial.number, trainer)
    return trainer


def train_alone(run: Coordinator) -> Trainer:
    """A full run from scratch, recorded as the study's only trial."""
    trainer = run.trainer({})
    if any(trial.state == TrialState.COMPLETE for trial in run.study.trials):
        _full_run(run, run.study.best_trial.number, trainer)
        return trainer
    trial = run.next_trial()
    history = _full_run(run, trial.number, trainer)
    for leg in history["scores"]:
        run.report(trial, leg["iterations"], values_of(run.settings.objective, leg))
    if run.kept is None:
        trial.set_user_attr(REASON, history[REASON])
        run.study.tell(trial, state=TrialState.FAIL)
        raise RunError(f"training failed: {history[REASON]}; try a lower learning_rate")
    run.complete(trial, run.kept.verdict)
    return trainer


def _full_run(run: Coordinator, trial: int, trainer: Trainer) -> dict[str, Any]:
    checkpoint = f"full-{trial}"
    run.checkpoints.restore(checkpoint, trainer)
    run.checkpoints.keep_only("full", [checkpoint])
    earlier = run.study.user_attrs.get(FULL_RUN, {})
    legs = earlier["scores"] if earlier.get("trial") == trial else []
    # A leg that was scored after the last checkpoint is about to be trained and scored again.
    scores = [leg for leg in legs if leg["iterations"] <= trainer.matcher.leg_start]
    history = {"trial": trial, "scores": scores}
    run.study.set_user_attr(FULL_RUN, history)
    seconds = run.budget.seconds - run.spent
    trainer.expect(largest(lambda n: run.costs.training(n) <= seconds, run.budget.final_iterations))
    try:
        while leg := _next_leg(run, trainer):
            stop, seconds = leg
            for _ in run.advance(
                trainer, stop, stage="full run", checkpoint=checkpoint, seconds=seconds
            ):
                pass
            verdict = run.assess(trial, trainer)
            scores.append({"iterations": trainer.iterations, **verdict.metrics()})
            run.study.set_user_attr(FULL_RUN, history)
            run.save(checkpoint, trainer)
            log.info("Iteration %s: %s", f"{trainer.iterations:,}", verdict)
    except TRAINING_FAILURES as error:
        history[REASON] = str(error)
        run.study.set_user_attr(FULL_RUN, history)
        log.info("The full run stopped early: %s", error)
    return history


def _next_leg(run: Coordinator, trainer: Trainer) -> tuple[int, float] | None:
    """The next leg's last iteration and its time limit, or None when the run is over."""
    budget, costs = run.budget, run.costs
    start, limit = trainer.matcher.leg_start, budget.final_iterations
    if start >= limit:
        return None
    run.expect(costs.full_run(trainer.iterations, limit, trainer.seconds_to(limit)))
    if not budget.timed:
        return next_stop(start, limit, SHORTEST_LEG), math.inf

    def reach(seconds: float) -> int:
        return largest(lambda count: trainer.seconds_to(count) <= seconds, limit)

    seconds = budget.seconds - run.spent - costs.scoring - costs.closing
    target = max(reach(seconds), trainer.iterations, 1)
    if run.kept is not None and target < min(limit, max(WORTHWHILE_GROWTH * start, start + 1)):
        return None
    stop = next_stop(start, target, reach(TRAINING_PER_SCORE * costs.scoring) - trainer.iterations)
    if stop == target:
        stop = min(limit, start + math.ceil(OVERREACH * (target - start)))
    return max(stop, trainer.iterations), max(seconds, 1e-3)
