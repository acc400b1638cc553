"""What a search and its promotion came to, against the noise of their scores."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial

from mmd import RECIPES
from mmd.data_spec import DataSpec
from mmd.families.registry import family_of
from mmd.metrics.registry import Metric
from reports.analysis.run_view import RunView
from studies.config.objectives import COPIES, metrics_maximised
from tuner.ranking import Ranking, has_rank, normal_scores, rung_values
from tuner.storage.gains import gain, gains, search_gain
from tuner.storage.records import Record

EDGE = 0.03  # Of a range, on the scale on which it is searched.
FEWEST_FOR_IMPORTANCE = 8


def measure_of(record: Record) -> Metric:
    """The objective's first metric, which the charts show."""
    return metrics_maximised(record.settings.objective)[0]


def search_paid(record: Record) -> bool:
    """Without that, the trials' order may be noise, and nothing is read from it."""
    found = search_gain(record.settings, record.trials, record.attributes)
    return bool(found and found["beyond_noise"])


def gain_sentences(view: RunView) -> list[str]:
    record, kept = view.record, view.kept
    if not kept or kept.trial >= len(record.trials):
        return []
    found = gains(record.settings, record.trials, record.attributes, kept.trial, kept.iterations)
    if found is None:
        return []
    measure, told = measure_of(record), []

    def size(value: float) -> str:
        return measure.difference(value, kept.validation)

    def bare(value: float) -> str:
        return size(value).split()[0]

    def judged(one: Mapping[str, Any]) -> str:
        side = "beyond" if one["beyond_noise"] else "within"
        return f"gained {size(one['gain'])}, which is {side} the noise ({bare(one['noise'])})."

    def why(one: Mapping[str, Any], usual: str) -> str:
        """A lower score was preferred."""
        if one["copies_less"]:
            return "copies less"
        return "is the better compromise" if record.settings.objective == "both" else usual

    if default := found["default"]:
        first = "first trial" if "sampler" in record.settings.own else "default"
        told.append(
            f"The {first} has {measure.format(default['score'])} as a trial (noise "
            f"{bare(default['noise'])})."
        )
    if search := found["search"]:
        if search["trial"] == 0:
            told.append("The search found nothing better.")
        elif search["gain"] < 0:
            reason = why(search, "climbs faster")
            told.append(f"The search gave up {size(-search['gain'])} for a trial that {reason}.")
        else:
            told.append(f"The search {judged(search)}")
    if promotion := found["promotion"]:
        paid = promotion["gain"] or kept.iterations > record.settings.budget.iterations
        outcome = judged(promotion) if paid else "gained nothing, so a trial's model is kept."
        if promotion["gain"] < 0:
            reason = why(promotion, "trained longer")
            outcome = f"scored {size(-promotion['gain'])} lower, and is kept because it {reason}."
        told.append(f"The full run {outcome}")
    return told


def search_notes(record: Record) -> list[str]:
    if (leader := Ranking.of(record.trials).leader) is None or not search_paid(record):
        return []
    notes, measure = [], measure_of(record)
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
    found = gain(view.record.settings, view.record.attributes, before, after)
    if not found["beyond_noise"]:
        return ""
    return (
        f"from iteration {before['iterations']:,} to {after['iterations']:,}, it gained "
        f"{measure_of(view.record).difference(found['gain'], after)} on validation data"
    )


def _place(bounds: FloatDistribution | IntDistribution, value: float) -> float:
    """0 at the lower end of the range, and 1 at the upper."""
    scale = math.log if bounds.log else float
    return (scale(value) - scale(bounds.low)) / (scale(bounds.high) - scale(bounds.low) or 1)
