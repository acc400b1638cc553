"""Gaussian-process Bayesian optimisation that learns from every trial.

Optuna's `GPSampler` sees only completed trials, so it proposes again what was just pruned, and
a few scores of -1,000 flatten its model of the rest. Here it is shown a stand-in study, in
which every finished trial has completed with the normal score of its rank.
"""

import statistics
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState
from scipy.special import ndtri

from tuner.ranking import COPIES, rung_values

STARTUP_TRIALS = 5


class RankSampler(optuna.samplers.BaseSampler):
    """Trial 0 is `start`, the next few are random, and the rest maximise expected improvement.

    A proposal depends only on the seed, the trial's number and the finished trials, so a resumed
    study never repeats itself.
    """

    def __init__(
        self, space: Mapping[str, BaseDistribution], start: Mapping[str, Any], seed: int
    ) -> None:
        self._space = dict(space)
        self._start = start
        self._seed = seed

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return self._space

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if trial.number == 0:
            return {name: self._start[name] for name in search_space}
        finished = [
            other
            for other in study.get_trials(deepcopy=False)
            if other.state.is_finished() and other.distributions == search_space
        ]
        sampler = optuna.samplers.GPSampler(
            seed=self._seed_for(trial), n_startup_trials=STARTUP_TRIALS
        )
        stand_in = optuna.create_study(directions=study.directions, sampler=sampler)
        measures = [normal_scores(finished, index) for index in range(len(study.directions))]
        stand_in.add_trials(
            optuna.create_trial(params=other.params, distributions=search_space, values=values)
            for other, *values in zip(finished, *measures, strict=True)
        )
        return stand_in.ask(search_space).params

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        sampler = optuna.samplers.RandomSampler(self._seed_for(trial, param_name))
        return sampler.sample_independent(study, trial, param_name, param_distribution)

    def _seed_for(self, trial: FrozenTrial, name: str = "") -> int:
        return zlib.crc32(f"{self._seed} {trial.number} {name}".encode())


def normal_scores(trials: Sequence[FrozenTrial], measure: int = 0) -> list[float]:
    """Each finished trial's rank by one measure, as a normal quantile. Equals share a rank.

    A pruned trial is credited with what completed trials typically gained after its last rung.
    Trials that copy rank below the others, and those that failed or have no score rank last.
    """
    complete = [(t.values, rung_values(t)) for t in trials if t.state == TrialState.COMPLETE]

    def standing(trial: FrozenTrial) -> tuple[bool, float]:
        if trial.state == TrialState.COMPLETE:
            return not trial.user_attrs[COPIES], trial.values[measure]
        if trial.state == TrialState.FAIL or not (own := rung_values(trial)):
            return False, -float("inf")
        rung = max(own)
        gains = [end[measure] - rungs[rung][measure] for end, rungs in complete if rung in rungs]
        return True, own[rung][measure] + statistics.median(gains or [0])

    standings = [standing(trial) for trial in trials]
    middle_ranks = [
        sum(other < own for other in standings) + standings.count(own) / 2 for own in standings
    ]
    return [float(ndtri(rank / len(trials))) for rank in middle_ranks]
