"""A run, as Python sees it. This is the one place where `tuner` calls on `reports`."""

from functools import cached_property
from pathlib import Path
from typing import Any

import optuna

from mmd import Parts
from reports.analysis.data_access import completed
from reports.analysis.run_view import RunView
from reports.page import render_card, write_page, write_report
from studies.errors import InputError
from tuner.arguments import checked
from tuner.storage.folder import RunFolder, study_name
from tuner.synthesiser import Synthesiser


class Result:
    """A run, as its folder at `path` holds it. In a notebook it shows its verdict."""

    def __init__(self, folder: RunFolder, parts: Parts) -> None:
        self._folder, self._parts = folder, parts
        self.path = folder.path

    @classmethod
    def reported(cls, folder: RunFolder, parts: Parts) -> "Result":
        """Of a run that has just ended, once its report is written."""
        write_page(RunView.read(folder.path))
        return cls(folder, parts)

    def __repr__(self) -> str:
        if (summary := self.summary) is None:
            return f"<Result in {self.path}, not finished>"
        final, verdict = summary["final"], RunView.read(self.path).verdict
        words = "unchecked" if verdict is None else "sound" if verdict["sound"] else "not sound"
        return (
            f"<Result in {self.path}: {words}, {final['test_log_likelihood']:.2f} nats on the test "
            f"set, fidelity {final['fidelity']:.2f}, copy rate {final['copy_rate']:.3f}>"
        )

    def _repr_html_(self) -> str:
        return render_card(RunView.read(self.path))

    @cached_property
    def model(self) -> Synthesiser:
        """The best model, to `sample` from or to `export`. Raises `ValueError` if there is none."""
        return Synthesiser(self._folder, self._parts)

    @cached_property
    def study(self) -> optuna.Study:
        """The Optuna study."""
        with self._folder.storage() as storage:  # It connects again whenever it is asked.
            return optuna.load_study(study_name=study_name(storage), storage=storage)

    @property
    def summary(self) -> dict[str, Any] | None:
        """The content of `summary.json`, or None if the run has never finished."""
        return self._folder.read_summary()

    @property
    def verdict(self) -> dict[str, Any]:
        """Whether the model is `sound`, its `findings` with the worst first, and all `checks`.

        Raises:
            ValueError: If the run has no model, or the checks are due and its data is gone.
        """
        if (verdict := completed(RunView.read(self.path), baselines=False).verdict) is None:
            raise InputError(f"{self.path} has no verdict yet; call report(data=...) or let it end")
        return verdict

    def sample(self, n: int, *arguments: Any, **options: Any) -> Any:
        """The same as `model.sample`."""
        return self.model.sample(n, *arguments, **options)

    def report(self, path: str | Path | None = None, **options: Any) -> Path:
        """Write the HTML report anew, and return its path. See `reports.page.write_report`."""
        checked(path=path)
        return write_report(self.path, path, **options)

    def trials_dataframe(self) -> Any:
        """One row for each trial, as Optuna gives them."""
        return self.study.trials_dataframe()
