"""The Optuna study: proposals, pruning, promotion, resuming and the run folder.

`tune` and `train` run from Python, and `load` opens a run. Each is loaded on first use, so that a
run's records can be read without torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
