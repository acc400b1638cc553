"""Searches replayed on recorded learning curves, against other tuners with the same compute.

Extra trees fitted to the recorded runs give any configuration a curve and its cost. The time to
propose is not counted, which favours the slower peers.
"""

import math
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import joblib
import numpy as np
import optuna
from optuna.pruners import BasePruner, HyperbandPruner
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import TrialState
from sklearn.ensemble import ExtraTreesRegressor

from benchmarks.curves import Curves
from benchmarks.timing import Row
from studies.config.budgets import REDUCTION
from studies.config.objectives import COPIES
from tuner.ranking import OUTLOOK, outlook
from tuner.search.cube import Cube
from tuner.search.pruning import should_prune
from tuner.search.sampler import RankSampler

SEEDS, TREES, STARTUP_TRIALS = 20, 24, 4
BUDGET = 16  # Whole trials of the mean cost.
MOMENTS = np.arange(1, 10 * BUDGET + 1) / 10
STARTS = {"the default": None, "a poor default": 0.1}  # A quantile of the recorded runs.
MEASURES = ("trial", "full run")
Parameters = dict[str, Any]


@dataclass
class Replay:
    """One search's clock, and what it would promote at each moment."""

    curves: Curves
    known: Any
    """The recorded scores and costs, which the trees have learned in standard units."""
    trees: ExtraTreesRegressor
    start: Parameters
    spent: float = 0
    ended: list[tuple[float, ...]] = field(default_factory=list)
    """Each whole trial's moment, the value that its tuner ranks it by, and its two `MEASURES`."""

    def curve(self, parameters: Parameters) -> tuple[Any, Any]:
        """Its scores at all stops, and what it has cost by each."""
        point = Cube(self.curves.space).points([parameters]).astype(np.float32)
        standard = np.mean([tree.tree_.predict(point)[0, :, 0] for tree in self.trees], 0)
        scores, costs = np.split(standard * self.known.std(0) + self.known.mean(0), 2)
        return scores, costs

    def outcomes(self) -> Any:
        """(2, moments): the best trial's score, and the full run's of the one that is promoted."""
        chosen = []
        for moment in MOMENTS:
            ended = [one for one in self.ended if one[0] <= moment] or self.ended[:1]
            best = max(ended, key=lambda one: one[1])
            chosen.append((max(one[2] for one in ended), best[3]))
        return np.array(chosen).T


def rows() -> Iterator[Row]:
    ratios: dict[tuple[str, str], list[float]] = {}
    for curves, start in product(Curves.all(), STARTS):
        runs = joblib.Parallel(-1)(
            joblib.delayed(mean_outcomes)(curves, start, one) for one in TUNERS
        )
        outcomes = dict(zip(TUNERS, runs, strict=True))
        for index, measure in enumerate(MEASURES):
            ours, *_ = each = [one[index] for one in outcomes.values()]
            peer = max([*TUNERS][1:], key=lambda name: outcomes[name][index][-1])
            ratio = speed_up(ours, outcomes[peer][index])
            ratios.setdefault((start, measure), []).append(ratio)
            scores = {name: f"{one[-1]:.3f}" for name, one in zip(TUNERS, each, strict=True)}
            yield _row(curves.name, start, measure, scores, ratio)
    for (start, measure), own in ratios.items():
        blank = dict.fromkeys(TUNERS, "")
        yield _row("geometric mean", start, measure, blank, statistics.geometric_mean(own))


def speed_up(ours: Any, peer: Any) -> float:
    """The peer's compute over ours, to reach the lower of the two final scores."""

    def moment(scores: Any, level: float) -> float:
        """From which it stays there."""
        return float(MOMENTS[np.flatnonzero(np.r_[True, scores < level - 1e-9])[-1]])

    level = min(ours[-1], peer[-1])
    return max(1, moment(peer, level)) / max(1, moment(ours, level))


def mean_outcomes(curves: Curves, start: str, tuner: str, seeds: int = SEEDS) -> Any:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    points, known = (
        Cube(curves.space).points([run["parameters"] for run in curves.runs]),
        _targets(curves),
    )
    standard, outcomes = (known - known.mean(0)) / known.std(0), []
    order = curves.table("scores")[:, -1].argsort()
    first = 0 if (share := STARTS[start]) is None else order[int(share * len(order))]
    for seed in range(seeds):
        trees = ExtraTreesRegressor(TREES, random_state=seed).fit(points, standard)
        TUNERS[tuner](
            replay := Replay(curves, known, trees, curves.runs[first]["parameters"]), seed
        )
        outcomes.append(replay.outcomes())
    return np.mean(outcomes, 0)


def _row(data: str, start: str, measure: str, scores: Row, ratio: float) -> Row:
    row = {"data": data, "from": start, "score of the": measure}
    return row | scores | {"best peer's compute over ours": f"{ratio:.2f}"}


def _targets(curves: Curves) -> Any:
    seconds = curves.table("seconds")
    return np.hstack([curves.table("scores"), seconds / seconds[:, -2].mean()])


def _study(
    replay: Replay,
    sampler: BaseSampler,
    pruner: BasePruner | None = None,
    ours: bool = False,
) -> None:
    study = optuna.create_study(
        direction="maximize", sampler=sampler, pruner=pruner, study_name="replay"
    )
    study.enqueue_trial(replay.start)
    *early, last, _ = replay.curves.stops
    while replay.spent < BUDGET:
        trial = study.ask(dict(replay.curves.space))
        scores, costs = replay.curve(trial.params)
        for index, rung in enumerate(early):
            trial.report(scores[index], rung)
            stops = ours and should_prune(study.get_trials(False), trial.number, rung)
            if stops or (pruner and trial.number and trial.should_prune()):
                replay.spent += costs[index]
                study.tell(trial, state=TrialState.PRUNED)
                break
        else:
            trial.report(scores[-2], last)
            more = outlook(scores[-3], scores[-2]) * ours
            trial.set_user_attr(COPIES, False)
            trial.set_user_attr(OUTLOOK, more)
            replay.spent += costs[-2]
            study.tell(trial, scores[-2] + more)
            replay.ended.append((replay.spent, scores[-2] + more, *scores[-2:]))


def _hyperband(replay: Replay, seed: int) -> None:
    first, _, last, _ = replay.curves.stops
    sampler = TPESampler(seed=seed, n_startup_trials=STARTUP_TRIALS)
    _study(replay, sampler, HyperbandPruner(first, last, REDUCTION))


def _dehb(replay: Replay, seed: int) -> None:
    """A configuration that it takes further pays only for the rest of the way."""
    from dehb import DEHB

    cube, stops, paid = Cube(replay.curves.space), replay.curves.stops, dict[bytes, float]()
    scores, costs = replay.curve(replay.start)
    replay.spent = costs[-2]
    replay.ended.append((replay.spent, scores[-2], *scores[-2:]))
    with tempfile.TemporaryDirectory() as folder:
        tuner = DEHB(
            dimensions=len(replay.curves.space),
            min_fidelity=stops[0],
            max_fidelity=stops[-2],
            seed=seed,
            n_workers=1,
            output_path=folder,
            save_freq="end",
            log_level="ERROR",
        )
        while replay.spent < BUDGET:
            job = tuner.ask()
            rung = round(math.log(job["fidelity"] / stops[0], REDUCTION))
            scores, costs = replay.curve(cube.parameters(job["config"]))
            before = paid.get(key := job["config"].tobytes(), 0)
            replay.spent, paid[key] = (
                replay.spent + max(0, costs[rung] - before),
                max(before, costs[rung]),
            )
            tuner.tell(job, {"fitness": -scores[rung], "cost": costs[rung]})
            if rung == len(stops) - 2:
                replay.ended.append((replay.spent, scores[-2], *scores[-2:]))


TUNERS: dict[str, Callable[[Replay, int], None]] = {
    "ours": lambda r, seed: _study(r, RankSampler(r.curves.space, r.start, seed), ours=True),
    "random": lambda r, seed: _study(r, RandomSampler(seed)),
    "TPE, Hyperband": _hyperband,
    # It does not learn from pruned trials, so it is better off without a pruner.
    "GPSampler": lambda r, seed: _study(r, GPSampler(seed=seed, n_startup_trials=STARTUP_TRIALS)),
    "DEHB": _dehb,
}
