"""What a search and its promotion came to, against the noise of their scores."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from mmd import RECIPES
from mmd.data_spec import DataSpec
from mmd.families.registry import family_of
from mmd.metrics.registry import Metric
from reports.analysis.run_view import RunView
from studies.config.objectives import COPIES, metrics_maximised
from tuner.ranking import Ranking, copying, has_rank, normal_scores, rung_values
from tuner.storage.records import DATA, Record

EDGE = 0.03  # Of a range, on the scale on which it is searched.
FEWEST_FOR_IMPORTANCE = 8


def measure_of(record: Record) -> Metric:
    """The objective's first metric, which the charts show."""
    return metrics_maximised(record.settings.objective)[0]


def noise(record: Record, score: Mapping[str, Any]) -> float:
    """The standard error of that metric on validation data."""
    rows = record.attributes[DATA]["splits"][1:2] if DATA in record.attributes else []
    return measure_of(record).noise(score, *rows)


def search_notes(record: Record) -> list[str]:
    if (leader := Ranking.of(record.trials).leader) is None or record.settings.command != "tune":
        return []
    notes, measure, attributes = [], measure_of(record), leader.user_attrs
    error = noise(record, attributes)
    tied = [
        trial
        for trial in record.trials
        if trial.state == TrialState.COMPLETE
        and COPIES in trial.user_attrs
        and copying(trial.user_attrs) == copying(attributes)
        and abs(trial.values[0] - leader.values[0]) < error
    ]
    if len(tied) > 1:
        notes.append(
            f"The top {len(tied):,} trials differ by less than the noise of a score "
            f"({measure.difference(error, attributes)}), so their order says little."
        )
    recipe = RECIPES[record.settings.recipe]
    usual = family_of(recipe).search_space(recipe, DataSpec(), record.settings.objective)
    for name, value in leader.params.items():
        bounds = leader.distributions[name]
        if not isinstance(bounds, FloatDistribution | IntDistribution) or bounds.single():
            continue
        share = _place(bounds, value)
        # Nothing lies beyond a parameter's own limit.
        if EDGE < share < 1 - EDGE or value in (0, *recipe.limits().get(name, ())):
            continue
        end = "lower" if share < 0.5 else "upper"
        advice = "A better value may lie beyond: widen it under [search] in a study file."
        if measure.rewards_blur and name in usual and usual[name].blurs == end:
            advice = "Beyond it, the score gains mostly by blur."
        notes.append(
            f"The best {name}, {value:.4g}, is at the {end} edge of its range "
            f"({bounds.low:g} to {bounds.high:g}). {advice}"
        )
    return notes


def importances(record: Record) -> dict[str, float]:
    """The share of the variance in the trials' ranks that each parameter explains by itself.

    That is the adjusted R² of a parabola, or of the choices' means. Unlike Optuna's evaluators it
    learns from pruned and failed trials too, as the sampler does.
    """
    trials = [*filter(has_rank, record.trials)]
    ranks, shares = np.array(normal_scores(trials)), {}
    for name, bounds in {n: one for t in trials for n, one in t.distributions.items()}.items():
        own = [index for index, t in enumerate(trials) if t.distributions.get(name) == bounds]
        if len(own) < FEWEST_FOR_IMPORTANCE or not ranks[own].std():
            continue
        values = [trials[index].params[name] for index in own]
        if isinstance(bounds, FloatDistribution | IntDistribution):
            terms = np.vander([_place(bounds, value) for value in values], 3)
        else:
            terms = np.array([[value == one for one in set(values)] for value in values], float)
        weights, _, rank, _ = np.linalg.lstsq(terms, ranks[own])
        left = np.sum((terms @ weights - ranks[own]) ** 2) / max(1, len(own) - rank)
        shares[name] = max(0.0, float(1 - left / ranks[own].var(ddof=1)))
    return dict(sorted(shares.items(), key=lambda pair: -pair[1]))


def stages(record: Record) -> list[dict[str, Any]]:
    """The promoted trial's own end, if it completed, and each leg of its full run."""
    if not (full_run := record.full_run):
        return []
    trial: FrozenTrial = record.trials[full_run["trial"]]
    whole = record.settings.command == "tune" and COPIES in trial.user_attrs
    short = [trial.user_attrs | {"iterations": max(rung_values(trial))}] if whole else []
    return short + list(full_run["scores"])


def last_gain(view: RunView) -> str:
    """In words, if the stored model is the last that was scored, and clearly the best."""
    scored, kept = stages(view.record), view.kept
    if len(scored) < 2 or kept is None or not (full_run := view.record.full_run):
        return ""
    if (kept.trial, kept.iterations) != (full_run["trial"], scored[-1]["iterations"]):
        return ""
    before, after = scored[-2:]
    measure, error = measure_of(view.record), noise(view.record, after)
    if (gain := after[measure.key] - before[measure.key]) <= 2 * error:
        return ""
    return (
        f"from iteration {before['iterations']:,} to {after['iterations']:,}, it gained "
        f"{measure.difference(gain, after)} on validation data"
    )


def promotion_result(view: RunView) -> str:
    """Whether the extra iterations paid."""
    record, kept, scored = view.record, view.kept, stages(view.record)
    if len(scored) < 2 or kept is None or record.full_run is None:
        return ""
    first, measure = scored[0], measure_of(record)
    span = f"Going on from iteration {first['iterations']:,} to {scored[-1]['iterations']:,}"
    if kept.trial != record.full_run["trial"] or kept.iterations <= first["iterations"]:
        higher = max(one[measure.key] for one in scored) > kept.validation[measure.key]
        cause = (
            "what scored higher was not better in all else" if higher else "nothing scored higher"
        )
        return f"{span} did not pay: {cause}, so an earlier model is kept."
    gain, error = kept.validation[measure.key] - first[measure.key], noise(record, kept.validation)
    change = f"{'gained' if gain >= 0 else 'lost'} {measure.difference(abs(gain), first)}"
    outcome = "paid" if gain > error else "did not pay clearly"
    return (
        f"{span} {outcome}: by iteration {kept.iterations:,}, which is kept, it {change}, where "
        f"the noise is {measure.difference(error, first)}."
    )


def _place(bounds: FloatDistribution | IntDistribution, value: float) -> float:
    """0 at the lower end of the range, and 1 at the upper."""
    scale = math.log if bounds.log else float
    return (scale(value) - scale(bounds.low)) / (scale(bounds.high) - scale(bounds.low) or 1)
