"""A training step as a CUDA graph, which the GPU replays without Python launching each kernel.

A graph repeats the very kernels that it recorded, on the same memory, so all that differs between
steps must reach it through tensors and generators' seeds. It is used only after it has reproduced
some eager steps.
"""

import logging
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Step = Callable[[], None]
Capture = Callable[[Step, Sequence[torch.Generator]], Step]

# The numbers and learning rates of the steps that are compared. They lie far apart, so that a
# frozen seed, minibatch or rate shows.
CHECKED_STEPS = ((0, 1e-5), (1, 1e-4), (1_000_003, 3e-5))
TOLERANCE = 0.01  # Of the change that those steps make to each tensor.

log = logging.getLogger("mmd-tune")


def capture_on_cuda(step: Step, generators: Sequence[torch.Generator]) -> Step:
    with torch.cuda.device(generators[0].device):
        # Libraries set themselves up on a stream's first use, which a capture cannot record.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            step()
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        for generator in generators:
            graph.register_generator_state(generator)
        # The outer context puts the caller's stream back even if the capture fails at its end.
        with torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream):
            step()
    return graph.replay


CAPTURES: dict[str, Capture] = {"cuda": capture_on_cuda}
"""By the type of device."""


def captured_or_eager(
    step: Step,
    prepare: Callable[[int, float], None],
    tensors: Sequence[Tensor],
    generators: Sequence[torch.Generator],
) -> Step:
    """A graph of `step` where one can be had and agrees with it, and else `step` itself.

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

    try:
        expected = changes(step)
        if not all(change.isfinite().all() for change in expected):
            return step  # It is diverging, and the training loop will say so.
        replay = capture(step, generators)
        pairs = zip(changes(replay), expected, strict=True)
        if all((got - wanted).norm() <= TOLERANCE * wanted.norm() for got, wanted in pairs):
            return replay
        cause = "its steps differ from eager ones"
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        cause = str(error)
    finally:
        restore()
    log.warning("Training without a CUDA graph, which is slower: %s", cause)
    return step
