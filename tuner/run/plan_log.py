"""What a run says before it trains: its plan, and how long that should take."""

import shlex

from mmd.families.registry import RECIPE_NOTES
from studies.config.budgets import largest
from studies.data.dataset import Dataset
from studies.durations import format_duration
from studies.log import log
from studies.modalities.registry import describe_outline, modality_of
from tuner.run.coordinator import Coordinator
from tuner.run.search_loop import has_time, seconds_left

LONG = 3_600
NAME_WIDTH = 30


def announce_data(source: str, dataset: Dataset) -> None:
    """How it was read and split, and what each column was taken for."""
    schema = dataset.schema
    log.info("%s: %s.", source, describe_outline(dataset.outline()))
    for note in dataset.notes:
        log.info("%s", note)
    if columns := modality_of(schema).named_columns(schema):
        width = min(NAME_WIDTH, max(len(str(column.name)) for column in columns))
        for column in columns:
            log.info("  %-*s  %-10s  %s", width, column.name, column.kind, column.about)
    if schema.label:
        example = shlex.quote(f"{schema.label}={schema.classes[0]}")
        log.info("It has %d classes, for `sample --where %s`.", len(schema.classes), example)


def announce(run: Coordinator) -> None:
    settings, budget, costs, trials = run.settings, run.budget, run.costs, run.trials
    log.info(
        "Training on %s, in %s.",
        run.pool.allocation.place,
        run.plan.measurement.arithmetic.precision,
    )
    log.info("Recipe %s: %s.", settings.recipe, RECIPE_NOTES[settings.recipe])

    if run.job.promotes_only and (choice := run.job.promotion):
        seconds = costs.full_run(budget.iterations, choice.iterations) + costs.closing
        log.info("Plan: trial %d goes on to %s iterations.", choice.trial, f"{choice.iterations:,}")
        log.info("Expected time: about %s.", format_duration(seconds))
        return
    tuning = settings.command == "tune"
    if trials:
        done = sum(trial.state.is_finished() for trial in trials)
        log.info("Going on with %s, which has %d finished trials.", run.folder.path, done)
        if tuning and len(trials) < budget.trials and not has_time(run):
            log.info("The search's time is used up; for more trials, raise --time-budget too.")
    search_seconds = costs.search(budget.trials, budget.iterations) if tuning else 0
    work = (
        seconds_left(run, trials)
        if tuning
        else costs.full_run(0, budget.iterations) + costs.scoring
    )
    full_run = f"{budget.final_iterations:,} iterations"
    if settings.paced:
        left, full_run = run.expect(work), "as many iterations as the time allows"
    elif (left := run.expect(work)) < work:
        # The full run starts where its trial ended, so that trial's time counts towards it.
        available = budget.seconds - costs.closing - costs.scoring - search_seconds
        available += costs.training(budget.iterations) if tuning else -run.spent
        reach = largest(lambda n: costs.training(n) <= available, budget.final_iterations)
        full_run = f"about {float(f'{reach:.2g}'):,.0f} iterations, or as many as the time allows"
    if settings.paced and budget.trials == 1:
        log.info("Plan: the defaults, for %s. A search would need more time to pay.", full_run)
    elif tuning:
        most = "up to " * settings.paced
        plan = f"{most}{budget.trials:,} trials of {budget.iterations:,} iterations"
        log.info("Plan: %s, then the best goes on to %s.", plan, full_run)
    else:
        log.info("Plan: one model of %s.", full_run)

    log.info("Expected time: about %s.", format_duration(left))
    if left > LONG:
        counts = "--trials, --iterations and --final-iterations" if tuning else "--iterations"
        log.info(
            "To shorten it, stop with Ctrl-C and start again in another --out with "
            "--time-budget 10m, or with lower %s.",
            counts,
        )
