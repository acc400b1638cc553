"""Study files: TOML that says what to run. A run's `study.toml` is one that leaves nothing open."""

import difflib
import math
import tomllib
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

from mmd.families.registry import RECIPES, family_of
from studies.durations import parse_duration
from studies.errors import InputError, suggestion

FORMAT = 6
# The parameters that each format brought, with the values that an earlier run has.
EARLIER: dict[int, dict[str, Any]] = {
    4: {"gradient": "plain", "repulsion": 1.0},
    5: {"sketch": "decoder"},
    6: {"decoder_rate": 2e-3},
}
# The parameters that each format took from a recipe.
RETIRED = {(6, "convolutional"): ("code_noise", "error_clip")}
MAX_BYTES = 10**7
TOP = ""
KEYS: dict[str, dict[str, type]] = {
    TOP: {
        **dict.fromkeys(("format", "seed"), int),
        **dict.fromkeys(("command", "source", "data", "fingerprint", "recipe", "objective"), str),
        **dict.fromkeys(("own", "given", "flexible"), list),
        **dict.fromkeys(("budget", "input", "columns", "parameters", "search"), dict),
    },
    "budget": dict.fromkeys(("trials", "iterations", "final_iterations"), int) | {"seconds": float},
    "input": {
        **dict.fromkeys(("validation", "test", "label", "image_size", "part"), str),
        **dict.fromkeys(("encoding", "decimal", "date_order", "group"), str),
        **dict.fromkeys(("split_seed", "header", "min_people", "table_memory"), int),
        **dict.fromkeys(("real_images", "find_rules", "joint_window"), bool),
        **dict.fromkeys(("rules", "drop_rules"), list),
    },
}
ANY_CASE = ("command", "recipe", "objective", "date_order")
OTHER_NAMES = {"time_budget": "seconds", "time": "seconds"}
WANTED = {
    int: "a whole number, without quotes",
    float: 'a number of seconds, or a time such as "5m"',
    str: "text in quotes",
    bool: "true or false",
    list: "a list",
    dict: "a [section]",
}


def read_study_file(path: Path) -> dict[str, Any]:
    """Its content, with every key known and every value of its type."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it has over {MAX_BYTES // 10**6} MB")
        content = _spelt(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        if isinstance(version := content.get("format"), int) and version > FORMAT:
            raise InputError(
                f"its format is {version} and this release reads up to {FORMAT}; upgrade mmd-tune"
            )
        content = _checked(content, TOP)
        for section in KEYS.keys() & content.keys():
            content[section] = _checked(_spelt(content[section]), section)
        for section in content.keys() & {"parameters", "search"}:
            content[section] = _spelt(content[section])
        recipe = RECIPES.get(content.get("recipe", ""))
        for version, values in EARLIER.items():
            earlier = content.get("format", FORMAT) < version
            if earlier and recipe and values.keys() <= family_of(recipe).settable(recipe):
                content["parameters"] = values | content.get("parameters", {})
        for (version, name), retired in RETIRED.items():
            if content.get("format", FORMAT) < version and content.get("recipe") == name:
                for section, parameter in product(("parameters", "search"), retired):
                    content.get(section, {}).pop(parameter, None)
        kinds = content.get("columns", {})
        content["columns"] = {name: str(kind).strip().lower() for name, kind in kinds.items()}
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}); check the path") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8, as TOML must be; save it as that") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, a path with "
            "backslashes in single ones, and numbers have a decimal point."
        ) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return content


def _spelt(table: Mapping[str, Any]) -> dict[str, Any]:
    """Keys in any letter case, and with the dashes of the command line."""
    tidy: dict[str, Any] = {}
    for key, value in table.items():
        if (name := key.strip().lower().replace("-", "_")) in tidy:
            raise InputError(f"{name} is given twice; keep one")
        tidy[name] = value
    return tidy


def _checked(table: Mapping[str, Any], section: str) -> dict[str, Any]:
    checked = {}
    for key, value in table.items():
        if (kind := KEYS[section].get(key)) is None:
            raise InputError(f"there is no key {key!r} {_place(section)}; {_way_out(key, section)}")
        if key == "seconds" and isinstance(value, str):
            value = parse_duration(value)
        elif key in ("image_size", "label", "group") and type(value) is int:
            value = str(value)
        elif kind in (int, float) and type(value) in (int, float):
            whole = math.isfinite(value) and value == int(value)
            value = kind(value) if whole or kind is float else value
        if type(value) is not kind:
            raise InputError(f"{key} must be {WANTED[kind]}, got {value!r}")
        checked[key] = str(value).strip().lower() if key in ANY_CASE else value
    return checked


def _way_out(key: str, section: str) -> str:
    homes = {name: home for home in (*KEYS, section) for name in KEYS[home]}
    close = difflib.get_close_matches(key, [*homes, *OTHER_NAMES], n=1)
    if close and homes[name := OTHER_NAMES.get(close[0], close[0])] != section:
        return f"did you mean {name}, {_place(homes[name])}?"
    return suggestion(name if close else key, KEYS[section])


def _place(section: str) -> str:
    return f"under [{section}]" if section else "above the first [section]"
