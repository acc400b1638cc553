"""The two ways in which a command ends early with a message and no traceback."""

import difflib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

LISTED = 20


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


def summarise(error: BaseException) -> str:
    """An unexpected error, in one line."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}".removesuffix(": ")


def suggestion(name: object, known: Iterable[object]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else what there is."""
    names = {str(one).casefold(): str(one) for one in known}
    if close := difflib.get_close_matches(str(name).casefold(), names, n=1):
        return f"did you mean {names[close[0]]}?"
    return f"choose from {', '.join([*names.values()][:LISTED])}" + ", ..." * (len(names) > LISTED)


def require_choice(subject: str, value: object, known: Collection[object]) -> None:
    if value not in known:
        raise InputError(f"there is no {subject} {value!r}; {suggestion(value, known)}")
