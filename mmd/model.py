"""A trained model: noise in, samples out. It is stored as safetensors, which hold no code."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from mmd.families.recipe import Recipe
from mmd.families.registry import family_named, family_of
from mmd.nets.mlp import seeded
from mmd.nets.parts import OURS, Parts
from mmd.transforms.base import Transform
from mmd.transforms.classes import Classes
from mmd.transforms.conditions import Conditions
from mmd.transforms.layouts import build_transform

FORMAT = 6
CALIBRATION_ELEMENTS = 2**21
CALIBRATION_ROWS = (16_384, 131_072)
CALIBRATION_SEED = 2
SPARE_ROWS = (64, 1_000)  # Drawn in case some are rejected, without conditions and with some.
RAREST = 1e-4  # The least share of rows that may be left after rejection.
PATIENCE = 200_000  # Rows that are drawn before that share is judged.
FILLING_ATTEMPTS = 20


class RareSamplesError(ValueError):
    """Next to no sample meets the conditions, or keeps the rules."""


class Model(nn.Module):
    """A generative model, from `Trainer.model` or `Model.load`. Calling it maps noise to samples.

    Its family's `nets` make points of `shape`, which their `coding` turns into the data's values.
    """

    def __init__(
        self,
        recipe: Recipe,
        shape: Sequence[int],
        seed: int = 0,
        coding: Transform | None = None,
        classes: Classes | None = None,
        parts: Parts = OURS,
    ) -> None:
        super().__init__()
        self.recipe, self.shape, self.parts = recipe, tuple(shape), parts
        nets_type = family_of(recipe).nets_type()
        with seeded(seed):
            self.nets = nets_type(recipe, self.shape, coding or Transform(), classes, parts)
        self.noise_size = self.nets.noise_size

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def coding(self) -> Transform:
        return self.nets.coding

    @property
    def classes(self) -> Classes | None:
        return self.nets.classes

    def forward(self, noise: Tensor) -> Tensor:
        values, rules = self.nets.values(noise), self.coding.rules
        return rules.enforce_in_place(values, self._free({})) if rules else values

    def sample(self, n: int, seed: int = 0, label: int | None = None) -> Tensor:
        """`n` samples on the model's device, all of class number `label` if that is given.

        Raises:
            ValueError: If `n` is below 1, or the model has no such class.
        """
        return torch.cat(list(self.sample_blocks(n, seed, label)))

    @torch.no_grad()
    def sample_blocks(
        self, count: int, seed: int = 0, label: int | None = None, where: Conditions | None = None
    ) -> Iterator[Tensor]:
        """The same, a block at a time. Each keeps the table's rules, and meets the conditions."""
        if count < 1:
            raise ValueError(f"the number of samples must be at least 1, got {count}")
        if label is not None and label not in range(self.classes.count if self.classes else 0):
            raise ValueError(f"the model has no class number {label}")
        random, where = torch.Generator().manual_seed(seed), where or {}  # The same on any device.
        block, rules, found, drawn = self.coding.block_rows, self.coding.rules, 0, 0
        aim = "meet the conditions" if where else "keep the rules"
        while found < count:
            rows = count - found
            if where and not self.nets.draws_conditions:
                rows = block
            elif where or rules:
                rows = rows * (drawn + 1) // (found + 1) * 51 // 50 + SPARE_ROWS[bool(where)]
            with self._evaluating():
                values = self.nets.sample(
                    self._noise(block, rows := min(block, rows), random, label), where
                )
            values = rules.enforce(values, self._free(where)) if rules else values
            for column, condition in where.items():
                values = values[condition.meets(values[:, column])]
            values, drawn = values[: count - found], drawn + rows
            found += len(values)
            if len(values):
                yield values
            if found < count and drawn > PATIENCE and found < RAREST * drawn:
                raise RareSamplesError(f"only {found} of {drawn:,} samples {aim}")

    @torch.no_grad()
    def fill(
        self, cells: Tensor, known: Tensor, wanted: Tensor, gaps: Tensor, seed: int | None
    ) -> Tensor:
        """See `Nets.fill`. Without a seed it guesses. Rules hold where known cells allow."""
        rules, rows, filled = self.coding.rules, torch.arange(len(cells)), cells.clone()
        random = torch.Generator().manual_seed(seed or 0)
        for attempt in range(1 if seed is None else FILLING_ATTEMPTS, 0, -1):
            noise = (
                None if seed is None else torch.randn(len(rows), self.noise_size, generator=random)
            )
            with self._evaluating():
                made = self.nets.fill(cells[rows], known[rows], wanted[rows], gaps, noise)
            filled[rows] = made = rules.repair(made, wanted[rows], clip=attempt == 1)
            if not len(rows := rows[~rules.hold(made) & wanted[rows].any(1)]):
                break
        return filled

    @torch.no_grad()
    def paths(self, count: int, steps: int, seed: int = 0) -> Tensor:
        """The points along `count` paths between two draws of the net's input, path by path."""
        noise = self._noise(2 * count, 2 * count, torch.Generator().manual_seed(seed))
        return self.nets.between(noise, torch.linspace(0, 1, steps, device=self.device)[:, None])

    @torch.no_grad()
    def calibrate(self) -> None:
        """Cut a table's columns anew, for the generator as it now is."""
        if self.coding.calibrates and self.nets.calibrated:
            fewest, most = CALIBRATION_ROWS
            rows = max(fewest, min(most, CALIBRATION_ELEMENTS // self.shape[0]))
            noise = self._noise(rows, rows, torch.Generator().manual_seed(CALIBRATION_SEED))
            with self._evaluating():
                self.coding.calibrate(self.nets.points(noise).nan_to_num_())

    def to_bytes(self, notes: Mapping[str, str] | None = None) -> bytes:
        """The content of a model file, with `notes` added to its metadata."""
        about = {
            "format": FORMAT,
            "recipe": asdict(self.recipe),
            "shape": self.shape,
            "coding": self.coding.layout(),
            "classes": self.classes and [self.classes.count, self.classes.column],
            "own_generator": self.parts.generator is not None,
        }
        tensors = {name: t.cpu().contiguous().clone() for name, t in self.nets.state_dict().items()}
        return safetensors.torch.save(tensors, {**(notes or {}), "model": json.dumps(about)})

    @classmethod
    def load(cls, path: str | Path, parts: Parts = OURS) -> "Model":
        """Read a model file onto the CPU. One with a user's own generator needs that again.

        Raises:
            ValueError: If the file is no model, or is of a later format.
        """
        try:
            with safetensors.safe_open(path, "pt") as file:
                about = json.loads(file.metadata()["model"])
                if about["format"] > FORMAT:
                    raise ValueError(
                        f"its format is {about['format']} and this release reads up to {FORMAT}"
                    )
                if about.get("own_generator") and parts.generator is None:
                    raise ValueError(
                        "its generator is the user's own, and a model file holds no code; open "
                        "it from Python, with tuner.load(RUN, generator=...)"
                    )
                fields = about["recipe"] | {"widths": tuple(about["recipe"]["widths"])}
                fields["own"] = tuple(map(tuple, fields.get("own", ())))
                recipe = family_named(fields["space"]).recipe_type(**fields)
                classes = Classes(*about["classes"]) if about.get("classes") else None
                coding = build_transform(about.get("coding", {}))
                model = cls(recipe, about["shape"], 0, coding, classes, parts)
                model.nets.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        except (
            safetensors.SafetensorError,
            KeyError,
            TypeError,
            ValueError,
            RuntimeError,
        ) as error:
            raise ValueError(f"{path} cannot be read as a model: {error}") from error
        return model.eval()

    def _noise(
        self, drawn: int, rows: int, random: torch.Generator, label: int | None = None
    ) -> Tensor:
        noise = torch.randn(drawn, self.noise_size, generator=random)[:rows]
        if self.classes is not None or self.nets.stratified:
            # Stratified, and in random order: each class and cluster gets its share of the rows.
            low, high = 1e-7, 1 - 1e-7
            if self.classes is not None and label is not None:
                low, high = self.classes.interval(label)
            strata = torch.randperm(rows, generator=random) + torch.special.ndtr(
                noise[:, -1].double()
            )
            noise[:, -1] = torch.special.ndtri(low + (high - low) * strata / rows)
        return noise.to(self.device)

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """With any dropout or batch statistics of a user's generator turned off."""
        self.nets.generator.eval()
        try:
            yield
        finally:
            self.nets.generator.train(self.training)

    def _free(self, where: Conditions) -> Tensor:
        """The columns that a rule may change."""
        given = [column for column, one in where.items() if one.values is not None]
        label = self.classes.column if self.classes else None
        free = [column not in (*given, label) for column in range(self.coding.rules.width)]
        return torch.tensor(free, device=self.device)
