"""Reading a run's data for its report, when the folder's own inspection does not suffice."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import threadpoolctl

from reports.dossier import Dossier
from studies.errors import InputError
from studies.messages import log

REAL_DOTS = 1_000


def completed(dossier: Dossier, data: str | None = None, *, baselines: bool = True) -> Dossier:
    """With an inspection, if the data can be had. `data` says where it is, if it has moved."""
    known = dossier.inspection
    if dossier.kept is None or (known and (known.baselines or not baselines)):
        return dossier
    from tuner.evaluation import dataset_of  # These load torch.
    from tuner.inspection.inspector import inspect

    try:
        # Beside busy workers, more threads than one are many times slower.
        with threadpoolctl.threadpool_limits(1 if dossier.record.live else None):
            dataset = dataset_of(dossier.folder, data)
            inspection = inspect(dossier.folder, dataset, with_baselines=baselines)
    except InputError as error:
        if data is not None:
            raise
        log.warning("The report lacks what needs the data: %s", error)
        return dossier
    with suppress(OSError):  # A folder that is read-only to us has a report all the same.
        inspection.write(dossier.folder)
    return replace(dossier, inspection=inspection)


def real_rows(dossier: Dossier, data: str | None) -> dict[str, Any]:
    """Samples with their nearest real rows, and the places of real rows in the scatter."""
    if dossier.kept is None or not dossier.kept.form.columns:
        return {}
    from mmd.distances import thin
    from mmd.plane import Plane
    from tuner.best_model import load_model
    from tuner.evaluation import dataset_of
    from tuner.inspection.exhibit import Exhibit
    from tuner.inspection.tables import beside_neighbours

    exhibit = Exhibit(load_model(dossier.folder), dataset_of(dossier.folder, data))
    plane = Plane(exhibit.dataset.coding, exhibit.train, exhibit.dataset.disclosure)
    places = plane.places(thin(exhibit.train, REAL_DOTS))
    return {"pairs": beside_neighbours(exhibit), "places": places.tolist()}
