"""What one worker has learned and others can use: an autoencoder, or a table's clusters."""

from collections import deque
from collections.abc import Mapping

from mmd import Recipe
from mmd.families.spaces import lineage
from mmd.training.training_set import STATES_KEPT, Key

MOST_BYTES = 2**28


class StageCache:
    """It is kept by the coordinator, which drops what has been unused for longest."""

    def __init__(self) -> None:
        self._states: dict[Key, bytes] = {}

    def take(self, states: Mapping[Key, bytes], known: deque[Key]) -> None:
        """`known` has the keys that their worker holds."""
        self._states |= states
        known.extend(states)
        while sum(map(len, self._states.values())) > MOST_BYTES:
            del self._states[next(iter(self._states))]

    def lend(self, recipe: Recipe, known: deque[Key]) -> dict[Key, bytes]:
        """All that a worker lacks of what this recipe can use."""
        useful = {
            key: self._states.pop(key) for key in [*self._states] if key[0] == lineage(recipe)
        }
        self._states |= useful
        lent = {key: state for key, state in useful.items() if key not in known}
        known.extend(lent)
        return lent


def nothing_known() -> deque[Key]:
    return deque(maxlen=STATES_KEPT)
