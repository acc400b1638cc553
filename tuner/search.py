"""The search: propose, train to each rung, score on validation data, prune or go on."""

import logging

import optuna
from optuna.trial import FrozenTrial, TrialState

from studies.budgets import SEARCH_LIMIT
from studies.errors import RunError
from tuner.coordinator import TRAINING_FAILURES, Coordinator, OutOfTimeError
from tuner.records import REASON, leader

OUTCOMES = {TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}

log = logging.getLogger("mmd-tune")


def search(run: Coordinator) -> FrozenTrial:
    """Run the trials that are left, and return the one to promote."""
    deadline = SEARCH_LIMIT * (run.budget.seconds - run.costs.closing)
    while True:
        trials = run.study.get_trials(deepcopy=False)
        best, running = leader(trials), [t for t in trials if t.state == TrialState.RUNNING]
        needed = [checkpoint_name(t.number) for t in [best, *running] if t is not None]
        run.checkpoints.keep_only("trial", needed)
        if not running and (trials_left(run) <= 0 or (trials and run.spent > deadline)):
            break
        run.expect(seconds_left(run))
        _run_trial(run, run.next_trial(), deadline, may_give_up=best is not None)
        run.record_time()
    if best is None:
        reason = trials[-1].user_attrs.get(REASON, "it was pruned or interrupted")
        raise RunError(f"none of the {len(trials)} trials completed; the last because {reason}")
    return best


def checkpoint_name(trial: int) -> str:
    return f"trial-{trial}"


def trials_left(run: Coordinator) -> int:
    return run.budget.trials - sum(t.state.is_finished() for t in run.study.get_trials(False))


def seconds_left(run: Coordinator) -> float:
    """The expected time of the remaining trials and the full run, at the first trial's pace."""
    budget, costs = run.budget, run.costs
    done = budget.trials - trials_left(run)
    return (
        costs.search(budget.trials, budget.iterations)
        - costs.search(min(done, budget.trials), budget.iterations)
        + costs.full_run(budget.iterations, budget.final_iterations)
    )


def _run_trial(run: Coordinator, trial: optuna.Trial, deadline: float, may_give_up: bool) -> None:
    stage = f"trial {trial.number} ({trial.number + 1} of {run.budget.trials})"
    checkpoint = checkpoint_name(trial.number)
    reported = set(run.study.trials[trial.number].intermediate_values)

    def give_up(state: TrialState, reason: str) -> None:
        trial.set_user_attr(REASON, reason)
        run.study.tell(trial, state=state)
        log.info("Trial %d %s: %s", trial.number, OUTCOMES[state], reason)

    try:
        trainer = run.trainer(trial.params)
        run.checkpoints.restore(checkpoint, trainer)
        try:
            for rung in (rung for rung in run.budget.rungs if rung >= trainer.iterations):
                run.advance(trainer, rung, stage=stage, checkpoint=checkpoint, deadline=deadline)
                if rung in reported or rung == run.budget.iterations:
                    continue
                trial.report(estimate := run.estimate(trainer), rung)
                if trial.should_prune() and may_give_up:
                    run.study.tell(trial, state=TrialState.PRUNED)
                    log.info(
                        "Trial %d pruned: %.1f nats at iteration %d", trial.number, estimate, rung
                    )
                    return None
        except OutOfTimeError:
            if may_give_up:
                return give_up(TrialState.PRUNED, "the search's time ran out")
        run.save(checkpoint, trainer)
        verdict = run.assess(trial.number, trainer)
    except TRAINING_FAILURES as error:
        return give_up(TrialState.FAIL, str(error))
    if trainer.iterations not in reported:
        trial.report(verdict.score.log_likelihood, trainer.iterations)
    run.complete(trial, verdict)
    log.info("Trial %d completed: %s", trial.number, verdict)
    return None
