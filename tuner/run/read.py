"""The first step of a run: read its folder and its data, and resolve the request."""

from dataclasses import dataclass, replace

from mmd import Recipe
from mmd.families.registry import family_of
from studies.config.budgets import MAX_TIMED_TRIALS, Budget
from studies.config.search_spaces import Space
from studies.config.settings import Settings
from studies.data.dataset import Dataset, LongTable
from studies.data.read_options import TABLE_MEMORY
from studies.errors import require_choice
from studies.sources.location import DataLocation
from tuner.request import Request, Runtime, with_study_file
from tuner.run.manual_promotion import ManualPromotion
from tuner.run.resolve import resolve, space_of
from tuner.storage.folder import RunFolder
from tuner.storage.records import Record
from tuner.workers.numerics import PRECISIONS

READING_SHARE = 0.15  # Of a time budget, the most for reading all rows of a long table.


@dataclass(frozen=True, kw_only=True)
class Start:
    """A request, and all that is known before its data is read."""

    request: Request
    folder: RunFolder
    record: Record | None
    """Of the run that goes on."""
    promotion: ManualPromotion | None
    location: DataLocation

    @classmethod
    def read(cls, request: Request) -> "Start":
        request, folder = with_study_file(request), RunFolder(request.out)
        folder.refuse_if_live()
        require_choice("precision", request.runtime.precision, PRECISIONS)
        record = Record.read(folder) if (stored := folder.settings_to_continue()) else None
        promotion, asked = ManualPromotion.stored(record), request.requested
        if request.promote is not None:
            promotion = ManualPromotion.make(record, request.promote, asked.final_iterations)
            request = replace(request, requested=replace(asked, final_iterations=None))
        location = request.locate(stored)
        return cls(
            request=request, folder=folder, record=record, promotion=promotion, location=location
        )

    @property
    def stored(self) -> Settings | None:
        return self.record.settings if self.record else None

    @property
    def budget(self) -> Budget:
        """As it was asked for."""
        return self.request.requested.over((self.stored or self.location).budget)

    @property
    def trials_left(self) -> int:
        """How many workers could be kept busy."""
        request, budget, record = self.request, self.budget, self.record
        if request.command == "train" or request.promote is not None:
            return 1
        if record is None:
            planned = budget.timed and request.requested.trials is None
            return max(MAX_TIMED_TRIALS, request.runtime.workers or 0) if planned else budget.trials
        done = sum(trial.state.is_finished() for trial in record.trials)
        return max(1, max(budget.trials, len(record.trials)) - done)


@dataclass(frozen=True, kw_only=True)
class Job:
    """What the later steps work from. None of them sees the request."""

    folder: RunFolder
    settings: Settings
    recipe: Recipe
    """The first trial's."""
    space: Space
    dataset: Dataset
    runtime: Runtime
    record: Record | None
    promotion: ManualPromotion | None
    promotes_only: bool
    """Whether this command made that promotion, and so begins no trial."""


def read(start: Start) -> Job:
    request, stored = start.request, start.stored
    dataset = start.location.load(request.given)
    recipe, settings = resolve(request, stored, start.location, dataset)
    if dataset.long is not None and family_of(recipe).takes_codes:
        location, dataset = _with_all_rows(start, dataset, dataset.long)
        recipe, settings = resolve(request, stored, location, dataset)  # Defaults follow the rows.
    settings = stored.continued_as(settings, start.folder.path) if stored else settings
    return Job(
        folder=start.folder,
        settings=settings,
        recipe=recipe,
        space=space_of(settings, recipe, dataset, start.record),
        dataset=dataset,
        runtime=request.runtime,
        record=start.record,
        promotion=start.promotion,
        promotes_only=request.promote is not None,
    )


def _with_all_rows(start: Start, dataset: Dataset, long: LongTable) -> tuple[DataLocation, Dataset]:
    """The memory is settled once, so that a run which goes on trains on the same rows."""
    location, width = start.location, dataset.shape[0]
    if (megabytes := location.reading.table_memory) is None:
        hurried = long.seconds > READING_SHARE * start.budget.seconds
        megabytes = 0 if hurried else TABLE_MEMORY
        note = f"The time budget is too short to read all rows; --table-memory {TABLE_MEMORY} does."
        dataset = replace(dataset, notes=dataset.notes + [note] * hurried)
    location = replace(location, reading=replace(location.reading, table_memory=megabytes))
    most = megabytes * 10**6 // (2 * width)
    return location, long.read(dataset, most) if most > len(dataset.train) else dataset
