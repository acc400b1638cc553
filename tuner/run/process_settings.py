"""The settings of the whole process that a run changes, and gives back as it found them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import optuna
import threadpoolctl
import torch


@contextmanager
def restoring_process_settings() -> Iterator[None]:
    threads, verbosity = torch.get_num_threads(), optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
    try:
        # With no limit given, this only restores NumPy's and scikit-learn's threads.
        with threadpoolctl.threadpool_limits(), warnings.catch_warnings():
            yield
    finally:
        torch.set_num_threads(threads)
        optuna.logging.set_verbosity(verbosity)
