"""A run's model together with the schema of its data, so that samples look like what was given."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmd import Parts
from mmd.nets.parts import OURS
from studies.errors import InputError
from studies.files import write
from studies.modalities.registry import modality_of
from studies.modalities.transfer import Output
from tuner.conditions import conditions, meets
from tuner.storage.best_model import load_model
from tuner.storage.folder import RunFolder
from tuner.storage.inputs import refuse_to_replace_input

RAREST = 1e-4  # The least share of rows that a condition may have to be drawn by rejection.
PATIENCE = 200_000  # Rows that are drawn before that share is judged.


class Synthesiser:
    """`net` is the torch module, and `schema` says what its outputs stand for."""

    def __init__(self, folder: RunFolder, parts: Parts = OURS) -> None:
        self.net, self.schema, self.folder = load_model(folder, parts), folder.read_schema(), folder
        self._modality = modality_of(self.schema)

    def __repr__(self) -> str:
        return f"<Synthesiser of {self._modality.unit}, by the {self.net.recipe.name} recipe>"

    def sample(self, n: int, seed: int = 0, where: Mapping[Any, Any] | None = None) -> Any:
        """Draw samples.

        Args:
            n: How many.
            seed: The same seed gives the same samples.
            where: The value that each of some columns, or the label, must have.

        Returns:
            A data frame, an array or a tensor, as the data was.

        Raises:
            ValueError: If `where` names no column or value of the data, or is met too seldom.
        """
        values = np.concatenate([*self.blocks(n, seed, where)])
        return self._modality.restore(self.schema, values, seed)

    def write(
        self, path: Path, count: int, seed: int, where: Mapping[str, str], plain: bool = False
    ) -> None:
        """What `mmd-tune sample` does. The suffix of `path` chooses the format."""
        refuse_to_replace_input(self.folder, path)
        if path.suffix.lower() not in (allowed := self._modality.suffixes):
            choices = (
                " or ".join(filter(None, allowed)) + " file" + ", or a new folder" * ("" in allowed)
            )
            raise InputError(
                f"for this run's {self._modality.unit}, -o needs a {choices}; got {path}"
            )
        blocks = self.blocks(count, seed, where)
        output = Output(path=path, blocks=blocks, count=count, seed=seed, plain=plain)
        self._modality.write(self.schema, output)

    def blocks(
        self, count: int, seed: int = 0, where: Mapping[Any, Any] | None = None
    ) -> Iterator[NDArray[Any]]:
        """The net's outputs. A class is drawn directly, and any other condition by rejection."""
        if count < 1:
            raise InputError(f"the number of samples must be at least 1, got {count}")
        label, cells = conditions(self.schema, where or {})
        found = drawn = 0
        for block in self.net.sample_blocks(10**15 if cells else count, seed, label):
            values, drawn = block.cpu().numpy(), drawn + len(block)
            for index, cell in cells.items():
                values = values[meets(self.schema.columns[index], values[:, index], cell)]
            values = values[: count - found]
            found += len(values)
            if len(values):
                yield values
            if found == count:
                return
            if drawn > PATIENCE and found < RAREST * drawn:
                raise InputError(
                    f"only {found} of {drawn:,} samples meet --where; ask for commoner values, or "
                    "train with that column as --label"
                )

    def export(self, path: str | Path) -> None:
        """Write a `torch.export` program that runs without this package.

        Raises:
            ValueError: If `path` is the run's own data.
        """
        from mmd.export import export

        refuse_to_replace_input(self.folder, path := Path(path))
        write(path, export(self.net, asdict(self.schema)))
