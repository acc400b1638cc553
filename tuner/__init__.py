"""The Optuna study: proposals, pruning, promotion, resuming and the run folder.

`tune` runs a study from Python, and `load` opens one. Importing the package loads nothing until
one of those is used, so that `tuner.storage.records` can read a run without torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tuner.api import Result, load, tune

__all__ = ["Result", "load", "tune"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module("tuner.api"), name)
    raise AttributeError(f"module 'tuner' has no attribute {name!r}")
