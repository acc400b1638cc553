"""A training step as a CUDA graph, which the GPU replays without Python launching each kernel.

A graph repeats the very kernels that it recorded, on the same memory, so all that differs between
steps must reach it through tensors and generators' seeds. It is used only after it has reproduced
some eager steps.
"""

import logging
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Step = Callable[[], None]
Capture = Callable[[Step, Sequence[torch.Generator]], Step]

# The numbers and learning rates of the steps that are compared. They lie far apart, so that a
# frozen seed, minibatch or rate shows.
CHECKED_STEPS = ((0, 1e-5), (1, 1e-4), (1_000_003, 3e-5))
TOLERANCE = 0.01  # Of the change that those steps make to each tensor.
# Fused kernels round at other places, and Adam gives a gradient near zero a whole step either way.
COMPILED_TOLERANCE = 0.3

log = logging.getLogger("mmd-tune")


def capture_on_cuda(step: Step, generators: Sequence[torch.Generator]) -> Step:
    with torch.cuda.device(generators[0].device):
        # A graph keeps the cuBLAS workspace of the stream that it was captured on, so graphs that
        # run at once are each captured on their own. The default stream cannot capture.
        current = torch.cuda.current_stream()
        stream = torch.cuda.Stream() if current == torch.cuda.default_stream() else current
        # Libraries set themselves up on a stream's first use, which a capture cannot record.
        stream.wait_stream(current)
        with torch.cuda.stream(stream):
            step()
        current.wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        for generator in generators:
            graph.register_generator_state(generator)
        # The outer context puts the caller's stream back even if the capture fails at its end.
        with torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream):
            step()
    return graph.replay


CAPTURES: dict[str, Capture] = {"cuda": capture_on_cuda}
"""By the type of device."""


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Small kernels fused into few, chosen by rule and not by timing, so that a seed repeats."""
    options: dict[str, Any] = {"combo_kernels": True, "deterministic": True}
    return torch.compile(function, fullgraph=True, dynamic=False, options=options)


def captured_or_eager(
    step: Step,
    prepare: Callable[[int, float], None],
    tensors: Sequence[Tensor],
    generators: Sequence[torch.Generator],
    compile_step: Callable[[], Step] | None = None,
) -> Step:
    """The first that can be had and agrees with `step`: a graph of it compiled, a graph, or itself.

    `prepare(number, learning_rate)` sets a step's inputs. `tensors` are all that a step changes,
    and are left as they were.
    """
    if (capture := CAPTURES.get(generators[0].device.type)) is None:
        return step
    saved = [tensor.clone() for tensor in tensors]

    def restore() -> None:
        for tensor, original in zip(tensors, saved, strict=True):
            tensor.copy_(original)

    def changes(run: Step) -> list[Tensor]:
        restore()
        for number, learning_rate in CHECKED_STEPS:
            prepare(number, learning_rate)
            run()
        return [tensor - original for tensor, original in zip(tensors, saved, strict=True)]

    def checked(aid: str, make: Callable[[], Step], tolerance: float) -> Step | None:
        try:
            with warnings.catch_warnings(action="ignore"):  # The compiler advertises TF32.
                replay = capture(make(), generators)
            pairs = zip(changes(replay), expected, strict=True)
            if all((got - wanted).norm() <= tolerance * wanted.norm() for got, wanted in pairs):
                return replay
            cause = "its steps differ from eager ones"
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # The compiler's errors have no common base.
            cause = str(error).strip().partition("\n")[0]
        log.warning("Training without %s, which is slower: %s", aid, cause)
        return None

    try:
        expected = changes(step)
        if not all(change.isfinite().all() for change in expected):
            return step  # It is diverging, and the training loop will say so.
        best = checked("compiling", compile_step, COMPILED_TOLERANCE) if compile_step else None
        return best or checked("a CUDA graph", lambda: step, TOLERANCE) or step
    finally:
        restore()
