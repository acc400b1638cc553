"""The Optuna study: proposals, pruning, promotion, resuming and the run folder.

Importing the package loads nothing. `tuner.launch` starts a run, and `tuner.records` reads one
without loading torch.
"""
