"""The two ways in which a command ends early with a message and no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something that the user gave is wrong. The message has the cause and the way out."""


class RunError(RuntimeError):
    """The input was sound, but the run could not produce a model."""


@contextmanager
def user_input(subject: str = "") -> Iterator[None]:
    """Inside, a `ValueError` is about a value that the user gave for `subject`."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{subject}: {error}" if subject else str(error)) from error
