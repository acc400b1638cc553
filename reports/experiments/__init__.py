"""The papers' experiments. Each module's `run` makes one page, within a time budget.

Importing the package loads nothing, so that `--help` can list them.
"""

import importlib
import json
import time
from pathlib import Path

from studies.durations import format_duration
from studies.errors import InputError, user_input
from studies.files import write
from studies.log import log

EXPERIMENTS = {
    "gaussian": 30.0,
    "bounds": 60.0,
    "witness": 30.0,
    "mnist": 180.0,
    "faces": 90.0,
    "kernels": 240.0,
    "adversarial": 300.0,
    "features": 300.0,
}
"""Each one's default budget, in seconds."""
ON_CPU = ("gaussian", "bounds")  # They are too small for a GPU.


def reproduce(
    name: str,
    out: Path,
    seconds: float | None = None,
    started: float | None = None,
    *,
    data: Path | None = None,
    device: str = "auto",
    seed: int = 0,
) -> Path:
    """Write `out`/NAME.html, and its figures as NAME.json."""
    from mmd.numerics.devices import choose_device, limit_threads
    from reports.experiments.context import ExperimentContext
    from reports.html import refuse_to_replace, render

    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; give --out a folder")
    refuse_to_replace(path := out / f"{name}.html")
    if (beside := path.with_suffix(".json")).exists() and not path.exists():
        raise InputError(
            f"{beside} is not beside a page of mmd-tune's; move it, or choose another --out"
        )
    with user_input("--device"):
        chosen = choose_device("cpu" if name in ON_CPU else device)
    threads, budget = limit_threads(), seconds or EXPERIMENTS[name]
    started = time.monotonic() if started is None else started
    log.info("Reproducing %s, with a budget of %s.", name, format_duration(budget))
    context = ExperimentContext(end=started + budget, path=data, device=chosen, seed=seed)
    page = importlib.import_module(f"{__name__}.{name}").run(context)
    took = time.monotonic() - started
    content = render(
        "experiment.html",
        page=page,
        charts=any(part.kind == "charts" for part in page.parts),
        command=f"mmd-tune reproduce {name} --seed {seed}",
        budget=budget,
        seconds=took,
        place=f"{threads} CPU threads" if context.device.type == "cpu" else "a GPU",
    )
    out.mkdir(parents=True, exist_ok=True)
    figures = {"budget": budget, "seconds": round(took, 1), **page.figures}
    write(beside, json.dumps(figures, indent=2) + "\n")
    write(path, content)
    log.info("%s", page.finding)
    return path
