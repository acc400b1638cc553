"""How bright, how contrasty, how detailed and how colourful images are, one by one."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from mmd.audit.binned import Binned
from mmd.audit.checks import Check
from mmd.audit.likeness import worst_column
from mmd.numerics.distances import thin
from mmd.numerics.planes import as_planes

ROWS, BLOCK = 2_000, 100
TOLERANCE = 0.25


def of_images(samples: Tensor, train: Tensor, held_out: Tensor, shape: Sequence[int]) -> Check:
    """The trait in which flat samples are furthest from real images."""
    sets = [
        [_traits(as_planes(block, shape)) for block in thin(one, ROWS).split(BLOCK)]
        for one in (samples, train, held_out)
    ]
    names = [*sets[0][0]]
    made, real, held = (
        torch.cat([torch.stack([*block.values()], 1) for block in one]).double() for one in sets
    )
    table = Binned(made, real, held, dict(enumerate(names)), [False] * len(names))
    check = worst_column(table, TOLERANCE)
    trait = names.index(name := check.columns[0])
    side = "less" if made[:, trait].median() < real[:, trait].median() else "more"
    return replace(
        check,
        name={"less fine detail": "blurred", "more fine detail": "noisy"}.get(
            f"{side} {name}", f"wrong {name}"
        ),
        label=name,
        meaning="share of samples that need more or less of it to match; the worst of such traits",
        columns=[],
        problem=f"samples have {side} {name} than real images: {{value}} of them are off.",
    )


def _traits(planes: Tensor) -> dict[str, Tensor]:
    contrast, every = planes.std((1, 2, 3)), (1, 2, 3)
    bends = sum(planes.diff(2, axis).square().mean(every).nan_to_num() for axis in (2, 3))
    traits = {
        "brightness": planes.mean(every),
        "contrast": contrast,
        "fine detail": bends / contrast.square().clamp_min(1e-6),
    }
    if planes.shape[1] > 1:
        traits["colour"] = planes.std(1).mean((1, 2)) / contrast.clamp_min(1e-3)
    return traits
