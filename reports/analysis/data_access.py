"""Reading a run's data for its report, when the folder's own inspection does not suffice."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import threadpoolctl

from reports.analysis.run_view import RunView
from studies.errors import InputError
from studies.log import log


def completed(view: RunView, data: str | None = None, *, baselines: bool = True) -> RunView:
    """With an inspection, if the data can be had. `data` says where it is, if it has moved."""
    known = view.inspection
    if view.kept is None or (known and known.checks and (known.baselines or not baselines)):
        return view
    from tuner.evaluation.inspector import inspect
    from tuner.evaluation.scoring import dataset_of  # These load torch.

    try:
        # Beside busy workers, more threads than one are many times slower.
        with threadpoolctl.threadpool_limits(1 if view.record.live else None):
            dataset = dataset_of(view.folder, data)
            inspection = inspect(view.folder, dataset, with_baselines=baselines)
    except InputError as error:
        if data is not None:
            raise
        log.warning("The report lacks what needs the data: %s", error)
        return view
    with suppress(OSError):  # A folder that is read-only to us has a report all the same.
        inspection.write(view.folder)
    return replace(view, inspection=inspection)


def real_rows(view: RunView, data: str | None) -> dict[str, Any]:
    def draw() -> Any:
        from studies.modalities.sample_set import SampleSet
        from tuner.evaluation.scoring import dataset_of
        from tuner.storage.best_model import load_model

        return SampleSet.drawn(load_model(view.folder), dataset_of(view.folder, data))

    return view.kept.modality.real_rows(draw) if view.kept else {}
