"""The types that the Python interface takes, so that a wrong one is named before any work."""

import os
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import optuna

from studies.errors import InputError

Kind = tuple[Any, str]
"""For `isinstance`, and in words."""

WHOLE: Kind = Integral, "a whole number"
TEXT: Kind = str, "text"
FLAG: Kind = bool, "True or False"
PATH: Kind = str | os.PathLike, "a path"
LIST: Kind = list | tuple, "a list"
FUNCTION: Kind = Callable, "a function"
KINDS: dict[str, Kind] = {
    **dict.fromkeys(("trials", "iterations", "final_iterations", "seed", "workers", "n"), WHOLE),
    **dict.fromkeys(("dashboard", "promote", "split_seed", "header", "min_people"), WHOLE),
    **dict.fromkeys(("table_memory", "draws"), WHOLE),
    **dict.fromkeys(("recipe", "device", "precision", "ray", "storage", "part", "encoding"), TEXT),
    **dict.fromkeys(("decimal", "date_order"), TEXT),
    **dict.fromkeys(("real_images", "find_rules", "labels"), FLAG),
    **dict.fromkeys(("out", "run", "path"), PATH),
    **dict.fromkeys(("rules", "drop_rules", "callbacks"), LIST),
    **dict.fromkeys(("kernel", "generator"), FUNCTION),
    **dict.fromkeys(("parameters", "search", "columns", "where"), (Mapping, "a dictionary")),
    "time_budget": (str | Real, 'seconds, or text such as "5m"'),
    "objective": ((str, Callable), "a name or a function"),
    "group": (str | Integral, "the name of the column that says whose a row is"),
    "image_size": (str | Integral | tuple, "a number, or a width and a height"),
    "shares": (str | Integral | Mapping, "a column's name or a dictionary"),
    "sampler": (optuna.samplers.BaseSampler, "an Optuna sampler"),
    "pruner": (optuna.pruners.BasePruner, "an Optuna pruner"),
}
ITEMS = {"rules": TEXT, "drop_rules": TEXT, "callbacks": FUNCTION}


def checked(**arguments: Any) -> dict[str, Any]:
    """Those that are not None, with NumPy's whole numbers as Python's."""
    given = {name: value for name, value in arguments.items() if value is not None}
    for name in given.keys() & KINDS.keys():
        _require(name, given[name], KINDS[name])
        for item in given[name] if name in ITEMS else ():
            _require(f"each of {name}", item, ITEMS[name])
        given[name] = int(given[name]) if KINDS[name] is WHOLE else given[name]
    return given


def _require(name: str, value: object, kind: Kind) -> None:
    if not isinstance(value, kind[0]) or (isinstance(value, bool) and kind is not FLAG):
        raise InputError(f"{name} must be {kind[1]}, got {value!r:.80}")
