"""What one worker has learned and others can use: an autoencoder, or a table's clusters."""

from collections import deque
from collections.abc import Mapping

from cachetools import LRUCache

from mmd import Recipe
from mmd.families.registry import family_of
from mmd.training.training_set import STATES_KEPT, Key

MOST_BYTES = 2**28


class StageCache:
    """It is kept by the coordinator, which drops what has been unused for longest."""

    def __init__(self) -> None:
        self._states: LRUCache[Key, bytes] = LRUCache(MOST_BYTES, lambda s: min(len(s), MOST_BYTES))

    def take(self, states: Mapping[Key, bytes], known: deque[Key]) -> None:
        """`known` has the keys that their worker holds."""
        self._states.update(states)
        known.extend(states)

    def lend(self, recipe: Recipe, known: deque[Key]) -> dict[Key, bytes]:
        """All that a worker lacks of what this recipe can use."""
        wanted = family_of(recipe).cache_key(recipe)
        useful = {key: self._states[key] for key in [*self._states] if key[0] == wanted}
        lent = {key: state for key, state in useful.items() if key not in known}
        known.extend(lent)
        return lent


def nothing_known() -> deque[Key]:
    return deque(maxlen=STATES_KEPT)
