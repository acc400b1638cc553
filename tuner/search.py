"""The search: propose, train to each rung, score on validation data, prune or go on."""

from collections.abc import Iterator

import optuna
from optuna.trial import FrozenTrial, TrialState

from studies.budgets import SEARCH_LIMIT
from studies.errors import RunError
from studies.messages import log
from studies.objectives import describe
from tuner.coordinator import TRAINING_FAILURES, Coordinator, OutOfTimeError
from tuner.lanes import Lanes
from tuner.pruning import should_prune
from tuner.ranking import Ranking, rung_values
from tuner.records import REASON

OUTCOMES = {TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}


def search(run: Coordinator) -> FrozenTrial:
    """Run the trials that are left, and return the one to promote."""
    deadline = SEARCH_LIMIT * (run.budget.seconds - run.costs.closing)
    lanes = Lanes(run.data.device)
    while True:
        trials = run.study.get_trials(deepcopy=False)
        ranking, running = Ranking.of(trials), [t for t in trials if t.state == TrialState.RUNNING]
        best, needed = ranking.leader, [checkpoint_name(t.number) for t in ranking.front + running]
        run.checkpoints.keep_only("trial", needed)
        more = trials_left(run) > len(running) and not (trials and run.spent > deadline)
        if lanes.has_room and (more or len(running) > len(lanes.numbers)):
            run.expect(seconds_left(run))
            with run.timing("proposing"):
                trial = run.next_trial(lanes.numbers)
            lanes.start(trial.number, _run_trial(run, trial, deadline))
        elif lanes.numbers:
            lanes.finish_one()
            run.record_time()
        else:
            break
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


def _run_trial(run: Coordinator, trial: optuna.Trial, deadline: float) -> Iterator[None]:
    stage = f"trial {trial.number} ({trial.number + 1} of {run.budget.trials})"
    checkpoint = checkpoint_name(trial.number)
    reported = rung_values(run.study.get_trials(deepcopy=False)[trial.number])
    objective = run.settings.objective

    def give_up(state: TrialState, reason: str) -> None:
        trial.set_user_attr(REASON, reason)
        run.study.tell(trial, state=state)
        log.info("Trial %d %s: %s", trial.number, OUTCOMES[state], reason)

    try:
        trainer = run.trainer(trial.params)
        run.checkpoints.restore(checkpoint, trainer)
        try:
            for rung in (rung for rung in run.budget.rungs if rung >= trainer.iterations):
                yield from run.advance(
                    trainer, rung, stage=stage, checkpoint=checkpoint, deadline=deadline
                )
                if rung in reported or rung == run.budget.iterations:
                    continue
                run.report(trial, rung, estimate := run.estimate(trainer))
                if trial.should_prune() if run.request.pruner else should_prune(trial, rung):
                    run.study.tell(trial, state=TrialState.PRUNED)
                    result = describe(objective, estimate)
                    log.info("Trial %d pruned: %s at iteration %d", trial.number, result, rung)
                    return None
        except OutOfTimeError:
            if run.ranking.leader is not None:  # Else this is all that there is to promote.
                return give_up(TrialState.PRUNED, "the search's time ran out")
        run.save(checkpoint, trainer)
        verdict = run.assess(trial.number, trainer)
    except TRAINING_FAILURES as error:
        return give_up(TrialState.FAIL, str(error))
    if trainer.iterations not in reported:
        run.report(trial, trainer.iterations, verdict.values(objective))
    run.complete(trial, verdict)
    log.info("Trial %d completed: %s", trial.number, verdict)
    return None
