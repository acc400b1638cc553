"""Gaussian-process Bayesian optimisation that learns from every trial.

Optuna's `GPSampler` sees only completed trials, so it proposes again what was just pruned, a few
scores of -1,000 flatten its model of the rest, and a proposal takes longer than a short trial.
Here every finished trial counts, with the normal score of its rank.
"""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from studies.config.search_spaces import Space
from tuner.ranking import has_rank, normal_scores
from tuner.search.cube import Cube
from tuner.search.surrogate import MIDDLE, candidates, promise

STARTUP_TRIALS = 5
FAR = 0.15  # From the middle of the ranges, for a start after which the middle is worth a trial.
REDRAWS = 100  # In a small space of whole numbers, a random point may have been tried.


class RankSampler(optuna.samplers.BaseSampler):
    """Trial 0 is `start`, the next few lie around the middle, and the rest go by the surrogate.

    A proposal depends only on the seed, the trial's number and the earlier trials, so a resumed
    study never repeats itself. Trials with no score yet count as middling, which turns it away.
    """

    def __init__(self, space: Space, start: Mapping[str, Any], seed: int) -> None:
        self._space, self._cube = space, Cube(space)
        self._start = start
        self._seed = seed
        self._in_space: set[int] = set()

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return dict(self._space)

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if trial.number == 0 or not search_space:
            return {name: self._start[name] for name in search_space}
        known = [t for t in study.get_trials(deepcopy=False) if self._is_in_space(t)]
        finished = [other for other in known if has_rank(other)]
        unknown = [t for t in known if not has_rank(t) and t.state != TrialState.WAITING]
        random = np.random.default_rng(self._seed_for(trial))
        if len(finished) < STARTUP_TRIALS:
            draws = random.beta(2, 2, (REDRAWS, len(self._space)))
            if trial.number == 1 and self._cube.points([self._start]).var(mean=MIDDLE) > FAR**2:
                draws[0] = MIDDLE
            for parameters in map(self._cube.parameters, draws):
                if all(other.params != parameters for other in known):
                    break
            return parameters
        points = self._cube.points([other.params for other in finished + unknown])
        measures = np.array([normal_scores(finished, i) for i in range(len(study.directions))])
        # Two measures count by the worse, after a random handicap that aims at a part of the front.
        values = (measures + random.normal(size=(len(measures), 1))).min(0)
        values = np.pad(values - values.mean(), (0, len(unknown)))
        options = self._cube.allowed(candidates(points, values, random))
        return self._cube.parameters(options[promise(options, points, values, random).argmax()])

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        sampler = optuna.samplers.RandomSampler(self._seed_for(trial, param_name))
        return sampler.sample_independent(study, trial, param_name, param_distribution)

    def _is_in_space(self, trial: FrozenTrial) -> bool:
        """Remembered, since comparing distributions is slow."""
        if trial.number not in self._in_space and trial.distributions == self._space:
            self._in_space.add(trial.number)
        return trial.number in self._in_space

    def _seed_for(self, trial: FrozenTrial, name: str = "") -> int:
        return zlib.crc32(f"{self._seed} {trial.number} {name}".encode())
