"""A run's model together with the schema of its data, so that samples look like what was given."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mmd import Parts
from mmd.model import RareSamplesError
from mmd.nets.parts import OURS
from studies.config.budgets import MAX_COUNT
from studies.errors import InputError, user_input
from studies.files import write
from studies.modalities.registry import modality_of
from studies.modalities.transfer import Filling, Output
from tuner.arguments import checked
from tuner.conditions import Stratum, Where, strata
from tuner.storage.best_model import load_model
from tuner.storage.folder import RunFolder
from tuner.storage.inputs import refuse_to_replace_input

MOST_DRAWS = 1_000


class Synthesiser:
    """`net` is the torch module, and `schema` says what its outputs stand for."""

    def __init__(self, folder: RunFolder, parts: Parts = OURS) -> None:
        self.net, self.schema, self.folder = load_model(folder, parts), folder.read_schema(), folder
        self._modality = modality_of(self.schema)

    def __repr__(self) -> str:
        return f"<Synthesiser of {self._modality.unit}, by the {self.net.recipe.name} recipe>"

    def sample(
        self,
        n: int,
        seed: int = 0,
        where: Where | None = None,
        shares: Any = None,
        labels: bool = False,
    ) -> Any:
        """Draw samples.

        Args:
            n: How many.
            seed: The same seed gives the same samples.
            where: For each of some columns, or the label: a value, a list of values, or bounds
                such as `{">=": 100, "<": 200}`.
            shares: A column whose categories get equal shares, or some values' own shares, as in
                `{"plan": {"pro": 0.5}}`. Other values divide the rest as they usually do.
            labels: Whether to return each sample's class too, for an array that had labels.

        Returns:
            A data frame, an array or a tensor, as the data was. With `labels`, that and an array.

        Raises:
            ValueError: If `where` names no column or value of the data, or is met too seldom.
        """
        given = checked(n=n or 0, seed=seed or 0, where=where, shares=shares, labels=labels)
        n, seed = given["n"], given["seed"]
        if not (1 <= n <= MAX_COUNT and 0 <= seed < 2**32):
            raise InputError(f"n must be from 1 to {MAX_COUNT:,}, and seed from 0 to below 2^32")
        if not labels:
            values = np.concatenate([*self.blocks(n, seed, where, shares)])
            return self._modality.restore(self.schema, values, seed)
        parts, random = self._classes(where or {}, shares), np.random.default_rng(seed)
        if (
            not parts
            or self._modality.named_columns(self.schema)
            or {*(where or ())} - {self.schema.label}
        ):
            raise InputError("labels=True is for an array with a label, and no other condition")
        drawn, order = [*self._by_class(parts, n, random)], random.permutation(n)
        numbers = np.concatenate([np.full(len(block), number) for number, block in drawn])
        values = np.concatenate([block for _, block in drawn])[order]
        classes = np.array(self.schema.classes)[numbers[order]]
        return self._modality.restore(self.schema, values, seed), classes

    def write(
        self,
        path: Path,
        count: int,
        seed: int,
        where: Where,
        shares: Any = None,
        plain: bool = False,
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
        blocks, by_class = self.blocks(count, seed, where, shares), None
        if not path.suffix and len(parts := self._classes(where, shares)) > 1:
            by_class = self._by_class(parts, count, np.random.default_rng(seed))
        output = Output(
            path=path, blocks=blocks, by_class=by_class, count=count, seed=seed, plain=plain
        )
        self._modality.write(self.schema, output)

    def fill(
        self,
        frame: Any,
        columns: Sequence[Any] | None = None,
        draws: int | None = None,
        seed: int = 0,
    ) -> Any:
        """Fill a data frame's empty cells, given the rest of each row. No other cell changes.

        Args:
            frame: With the columns that the model learned, and any others. It is left as it is.
            columns: Those to fill. The default is all but identifiers and free text.
            draws: How many copies to fill at random, in place of one with the best guesses.
            seed: Of those draws.

        Returns:
            A new data frame, or with `draws` a list of them.

        Raises:
            ValueError: If the frame lacks a column, or the model's recipe cannot fill cells.
        """
        checked(seed=seed, draws=draws)
        filled = [
            self._modality.fill(self.schema, frame, one)
            for one in self._fillings(columns, draws, seed)
        ]
        return filled[0] if draws is None else filled

    def fill_file(
        self, file: Path, output: Path, columns: Sequence[str] | None, draws: int | None, seed: int
    ) -> list[Path]:
        """What `mmd-tune fill` does. Several draws go to numbered files."""
        fillings = self._fillings(columns, draws, seed)
        paths = (
            [output.with_stem(f"{output.stem}-{n + 1}") for n in range(len(fillings))]
            if len(fillings) > 1
            else [output]
        )
        for path in paths:
            if path.exists() and file.exists() and path.samefile(file):
                raise InputError(f"{path} is the file to fill; give -o another name")
            refuse_to_replace_input(self.folder, path)
        for path, filling in zip(paths, fillings, strict=True):
            self._modality.fill(self.schema, file, replace(filling, output=path))
        return paths

    def blocks(
        self, count: int, seed: int = 0, where: Where | None = None, shares: Any = None
    ) -> Iterator[NDArray[Any]]:
        """The net's outputs. Where there are shares, each block has them, in random order."""
        if count < 1:
            raise InputError(f"the number of samples must be at least 1, got {count}")
        parts = strata(self.schema, where or {}, shares, self._class_shares())
        try:
            if len(parts) == 1:
                blocks = self.net.sample_blocks(count, seed, parts[0].label, parts[0].conditions)
                yield from (block.cpu().numpy() for block in blocks)
            else:
                yield from self._mixed(parts, count, np.random.default_rng(seed))
        except RareSamplesError as error:
            raise InputError(
                f"{error}; ask for commoner values"
                + ", or train with --recipe columns"
                * (not self.net.nets.draws_conditions and bool(where))
            ) from error

    def _class_shares(self) -> list[float]:
        passed: Any = self.net.classes.cumulative_shares.numpy() if self.net.classes else []
        return [*np.diff(passed, prepend=0)]

    def _classes(self, where: Where, shares: Any) -> list[Stratum]:
        parts = strata(self.schema, where, shares, usual := self._class_shares())
        every = [Stratum(share, number, {}) for number, share in enumerate(usual)]
        return every if parts[0].label is None else parts

    def _by_class(
        self, parts: list[Stratum], count: int, random: np.random.Generator
    ) -> Iterator[tuple[int, NDArray[Any]]]:
        for part, size in zip(parts, _sizes(parts, count), strict=True):
            assert part.label is not None
            blocks = self.net.sample_blocks(size, int(random.integers(2**62)), part.label)
            yield from ((part.label, block.cpu().numpy()) for block in (blocks if size else ()))

    def _mixed(
        self, parts: list[Stratum], count: int, random: np.random.Generator
    ) -> Iterator[NDArray[Any]]:
        for start in range(0, count, block := self.net.coding.block_rows):
            sizes = _sizes(parts, min(block, count - start))
            values = [
                one.cpu().numpy()
                for part, size in zip(parts, sizes, strict=True)
                if size
                for one in self.net.sample_blocks(
                    size, int(random.integers(2**62)), part.label, part.conditions
                )
            ]
            yield random.permutation(np.concatenate(values))

    def _fillings(
        self, columns: Sequence[Any] | None, draws: int | None, seed: int
    ) -> list[Filling]:
        if draws is not None and not (isinstance(draws, int) and 1 <= draws <= MOST_DRAWS):
            raise InputError(f"draws must be from 1 to {MOST_DRAWS:,}, got {draws!r}")

        def filling(random: np.random.Generator) -> Filling:
            def fill(*arrays: NDArray[Any]) -> NDArray[Any]:
                cells, known, wanted, gaps = map(torch.from_numpy, arrays)
                with user_input():
                    own = None if draws is None else int(random.integers(2**62))
                    return self.net.fill(cells, known, wanted, gaps, own).numpy()

            return Filling(fill=fill, columns=[columns] if isinstance(columns, str) else columns)

        return [*map(filling, np.random.default_rng(seed).spawn(draws or 1))]

    def export(self, path: str | Path) -> None:
        """Write a `torch.export` program that runs without this package.

        Raises:
            ValueError: If `path` is the run's own data.
        """
        from mmd.export import export

        refuse_to_replace_input(self.folder, path := Path(checked(path=path or 0)["path"]))
        write(path, export(self.net, asdict(self.schema)))


def _sizes(parts: list[Stratum], count: int) -> list[int]:
    ends = np.cumsum([0, *(part.share for part in parts)])
    return [*map(int, np.diff(np.rint(ends / ends[-1] * count)))]
