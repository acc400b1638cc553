"""A new study file for a data set."""

import os
from dataclasses import replace
from pathlib import Path

from studies.config import search_spaces
from studies.config.template import template
from studies.errors import InputError
from studies.files import write
from studies.modalities.registry import spec_of
from studies.sources.location import HELD_OUT
from studies.sources.presets import PRESETS
from tuner.request import Request
from tuner.run.plan_log import announce_data
from tuner.run.resolve import resolve


def write_study_file(request: Request) -> None:
    """To `request.out`, which must be new: the user may have edited an old one."""
    if (path := request.out).exists():
        raise InputError(f"{path} exists; delete it, or give -o another name")
    where = request.locate()
    dataset = where.load()
    recipe, settings = resolve(request, None, where, dataset)
    announce_data(where.source, dataset)

    def relative(target: str) -> str:
        return target and Path(os.path.relpath(target, path.resolve().parent)).as_posix()

    top = {"source": where.source} if where.source in PRESETS else {}
    top |= {"data": relative(where.data)} if where.data else {}
    held_out = {key: relative(getattr(where.reading, key)) for key in HELD_OUT}
    space = search_spaces.search_space(recipe, settings.objective, spec_of(dataset))
    chosen = PRESETS[where.source].recipe if where.source in PRESETS else "auto"
    write(path, template(top, replace(where.reading, **held_out), dataset, recipe, space, chosen))  # type: ignore[arg-type]
