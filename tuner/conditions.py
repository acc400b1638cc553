"""What `--where` and `--share` ask for: a class, and a condition on each of some other columns."""

import functools
import operator
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from mmd.transforms.conditions import COMPARISONS, Condition, Conditions
from studies.data.schema import Column, Schema, index_of
from studies.errors import InputError, require_choice

OPERATORS = (*COMPARISONS, "!=", "==", "=")
Where = Mapping[Any, Any]
"""For each column or the label: a value, a list of values, or operators with their values."""


@dataclass(frozen=True)
class Stratum:
    """A part of the samples, which is drawn by itself."""

    share: float
    label: int | None
    conditions: Conditions


def parse_where(schema: Schema, words: Sequence[str]) -> dict[str, dict[str, list[str]]]:
    """Each is a name, an operator and a value. The longest name that the schema has counts."""
    known = {name.strip().casefold() for name in _names(schema)}
    where: dict[str, dict[str, list[str]]] = {}
    for word in words:
        cuts = [index for index in range(len(word)) if word.startswith(OPERATORS, index)]
        if not cuts:
            raise InputError(f"a condition is like COLUMN=VALUE or COLUMN>=VALUE, got {word!r}")
        cut = max((at for at in cuts if word[:at].strip().casefold() in known), default=cuts[0])
        sign = next(one for one in (*COMPARISONS, "!=", "=") if word.startswith(one, cut))
        where.setdefault(word[:cut], {}).setdefault(sign, []).append(word[cut + len(sign) :])
    return where


def parse_shares(schema: Schema, pairs: Sequence[Sequence[str]]) -> dict[str, dict[str, str]]:
    """Each is COLUMN=VALUE and its share."""
    shares: dict[str, dict[str, str]] = {}
    for word, share in pairs:
        ((name, asked),) = parse_where(schema, [word]).items()
        if "=" not in asked:
            raise InputError(f"--share takes COLUMN=VALUE and a share, got {word!r}")
        shares.setdefault(name, {})[asked["="][0]] = share
    return shares


def strata(
    schema: Schema, where: Where, shares: Any, class_shares: Sequence[float]
) -> list[Stratum]:
    """`shares` is a column whose values get equal shares, or a column with some values' shares."""
    if not _names(schema) and (where or shares is not None):
        raise InputError("this model knows no classes, so --where has none; train with --label")
    asked: dict[int, Condition] = {}
    for name, value in where.items():
        index, condition = _condition(schema, name, value)
        asked[index] = _both(asked[index], condition) if index in asked else condition
    parts = [(1.0, asked)] if shares is None else _shared(schema, asked, shares)
    label = _names(schema).index(schema.label) if schema.label else -1
    result = []
    for share, conditions in parts:
        others = {index: one for index, one in conditions.items() if index != label}
        if label not in conditions:
            result.append(Stratum(share, None, others))
            continue
        met = conditions[label].meets(torch.arange(len(schema.classes))).nonzero()[:, 0].tolist()
        if not met:
            raise InputError(f"no class of {schema.label} meets --where")
        if len(met) > 1 and others:  # The other conditions change their shares.
            if label >= len(schema.columns):
                raise InputError("with a condition on a column, ask for one class at a time")
            result.append(Stratum(share, None, conditions))
            continue
        total = sum(class_shares[number] for number in met)
        result += [Stratum(share * class_shares[number] / total, number, others) for number in met]
    return result


def _shared(
    schema: Schema, asked: dict[int, Condition], shares: Any
) -> list[tuple[float, dict[int, Condition]]]:
    if isinstance(shares, Mapping) and (
        len(shares) != 1 or not isinstance(next(iter(shares.values())), Mapping)
    ):
        raise InputError('shares are for the values of one column, as in {"plan": {"pro": 0.5}}')
    name, given = next(iter(shares.items())) if isinstance(shares, Mapping) else (shares, None)
    index, column = _column(schema, name)
    own = asked.get(index, Condition(precision=getattr(torch, column.precision)))
    every = torch.arange(len(column.categories))
    if given is None:
        if not (cells := every[own.meets(every)].tolist()):
            raise InputError(f"only categories can be balanced, and {column.name} has none to draw")
        wanted = dict.fromkeys(cells, 1 / len(cells))
    else:
        wanted = {_cell(column, value): _share(share) for value, share in given.items()}
    parts = [(share, _both(own, Condition((cell,)))) for cell, share in wanted.items()]
    left, rest = 1 - sum(wanted.values()), _both(own, Condition(excluded=tuple(wanted)))
    if left < -1e-6 or (left > 1e-6 and column.categories and not rest.meets(every).any()):
        raise InputError(
            f"the shares of {column.name} must add up to 1, but add up to {1 - left:g}"
        )
    parts += [(left, rest)] * (left > 1e-6)
    return [(share, asked | {index: condition}) for share, condition in parts if share]


def _condition(schema: Schema, name: Any, value: Any) -> tuple[int, Condition]:
    index, column = _column(schema, name)
    condition = Condition(precision=getattr(torch, column.precision))
    for sign, given in value.items() if isinstance(value, Mapping) else [("=", value)]:
        require_choice("operator", sign, OPERATORS)
        many = [*given] if isinstance(given, list | tuple | set | frozenset | range) else [given]
        if sign not in COMPARISONS:
            cells = tuple(_cell(column, one) for one in many)
            parts = [Condition(excluded=cells) if sign == "!=" else Condition(cells)]
        elif column.categories:
            parts = [Condition(_compared(column, sign, one)) for one in many]
        else:
            kind = np.dtype(column.precision).type
            parts = [Condition(bounds=((sign, float(kind(_cell(column, one)))),)) for one in many]
        condition = functools.reduce(_both, parts, condition)
    return index, condition


def _compared(column: Column, sign: str, bound: Any) -> tuple[float, ...]:
    """The codes of the categories on that side, if they have an order."""
    compare = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}[sign]
    present = {code: one for code, one in enumerate(column.categories) if one is not None}
    if column.ordered:
        return tuple(code for code in present if compare(code, _cell(column, bound)))
    try:
        return tuple(code for code, one in present.items() if compare(float(one), float(bound)))
    except (TypeError, ValueError):
        raise InputError(
            f"the values of {column.name} have no order, so list those that you want"
        ) from None


def _both(first: Condition, second: Condition) -> Condition:
    values = first.values if second.values is None else second.values
    if first.values is not None and second.values is not None:
        values = tuple(
            one for one in second.values if first.meets(torch.tensor([one], dtype=torch.float64))
        )
    return Condition(
        values, first.excluded + second.excluded, first.bounds + second.bounds, first.precision
    )


def _names(schema: Schema) -> list[str]:
    names = [str(column.name) for column in schema.columns]
    return [*dict.fromkeys(names + [schema.label] * bool(schema.label))]


def _column(schema: Schema, name: Any) -> tuple[int, Column]:
    index = index_of(name, _names(schema), "--where names no column or label")
    label = Column(name=schema.label, kind="category", dtype="object", categories=schema.classes)
    return index, (*schema.columns, label)[index]


def _cell(column: Column, value: Any) -> float:
    if column.categories:
        return index_of(value, column.categories, f"{column.name} is never")
    from studies.modalities.tables.cells import cell_of  # It loads pandas.

    return cell_of(column, value)


def _share(share: Any) -> float:
    with suppress(TypeError, ValueError):
        text = str(share).strip()
        if 0 <= (number := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) <= 1:
            return number
    raise InputError(f"a share is a number from 0 to 1, got {share!r}")
