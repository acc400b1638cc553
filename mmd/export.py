"""A model as a `torch.export` program, which runs with torch alone."""

import copy
import io
import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from mmd.model import Model

ABOUT = "about.json"


class _Labelled(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        assert self.model.classes is not None
        return self.model(noise), self.model.classes(noise)


def export(model: Model, about: Mapping[str, Any]) -> bytes:
    """A program from (M, noise_size) standard normal noise to M samples, for any M.

    Where the samples do not hold their classes, it returns those too. `about` joins the noise's
    size in an extra file.
    """
    model = copy.deepcopy(model).cpu().eval().requires_grad_(False)
    apart = model.classes is not None and model.classes.column is None
    program = torch.export.export(
        _Labelled(model) if apart else model,
        (torch.zeros(8, model.noise_size),),
        dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
    )
    # Loading would unpickle the example, and the traces name the folders of this machine.
    program.example_inputs = None
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            node.meta.pop("stack_trace", None)
    content = io.BytesIO()
    notes = json.dumps({"noise_size": model.noise_size, **about})
    torch.export.save(program, content, extra_files={ABOUT: notes})
    return content.getvalue()
