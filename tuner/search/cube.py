"""A search space as the unit cube, in which log ranges are even."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from optuna.distributions import CategoricalDistribution

from studies.config.search_spaces import Space, proposal_step

Array = NDArray[np.float64]


class Cube:
    def __init__(self, space: Space) -> None:
        self._space = space

    def points(self, parameters: Sequence[Mapping[str, Any]]) -> Array:
        return self._to_cube([*map(self._row, parameters)])

    def allowed(self, points: Array) -> Array:
        """The nearest that the space has."""
        return self._to_cube(self._from_cube(points))

    def _row(self, parameters: Mapping[str, Any]) -> list[float]:
        """A choice is its index."""
        return [
            bounds.choices.index(value) if isinstance(bounds, CategoricalDistribution) else value
            for bounds, value in ((one, parameters[name]) for name, one in self._space.items())
        ]

    def _to_cube(self, values: ArrayLike) -> Array:
        columns = []
        for column, bounds in zip(np.asarray(values).T, self._space.values(), strict=True):
            if isinstance(bounds, CategoricalDistribution):
                columns.append((column + 0.5) / len(bounds.choices))
                continue
            scale = np.log if bounds.log else np.asarray
            low, high = scale(bounds.low), scale(bounds.high)
            columns.append((scale(column) - low) / (high - low))
        return np.array(columns).T

    def _from_cube(self, points: Array) -> Array:
        """The nearest parameters that the space allows."""
        columns = []
        for share, (name, bounds) in zip(points.T, self._space.items(), strict=True):
            if isinstance(bounds, CategoricalDistribution):
                columns.append(
                    np.floor(share * len(bounds.choices)).clip(0, len(bounds.choices) - 1)
                )
                continue
            low, high, step = bounds.low, bounds.high, proposal_step(name, bounds)
            column = low * (high / low) ** share if bounds.log else low + (high - low) * share
            if step:
                steps = np.round((column - low) / step).clip(0, (high - low + 1e-9) // step)
                column = (low + step * steps).round(12)
            columns.append(np.clip(column, low, high))
        return np.array(columns).T

    def parameters(self, point: Array) -> dict[str, Any]:
        pairs = zip(self._space.items(), self._from_cube(point).tolist(), strict=True)
        return {name: bounds.to_external_repr(value) for (name, bounds), value in pairs}
