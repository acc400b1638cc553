from dataclasses import replace

import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from mmd import RECIPES, Trainer, TrainingSet, mmd2
from mmd.discrepancy.edges import Edges

SMALL = {"widths": (16,), "batch_size": 64, "critic_width": 16}


def aimed(name, **changes):
    data = TrainingSet(torch.rand(300, 6, 6) ** 3, precision=torch.float32)
    trainer = Trainer(data, replace(RECIPES[name], **SMALL | changes))
    trainer.generator_step.aim(*trainer.stage.targets())
    return trainer


@pytest.mark.parametrize("shape", [(28, 28), (28, 28, 3), (3, 28, 28)])
def test_edges_put_a_shifted_stroke_nearer_than_pixels_do(shape):
    strokes = torch.zeros(3, 28, 28)
    strokes[0, 6:22, 13] = strokes[1, 6:22, 14] = strokes[2, 13, 6:22] = 1
    if len(shape) == 3:
        strokes = strokes.unsqueeze(1 if shape[0] == 3 else 3).expand(3, *shape)

    def shifted_over_turned(points):
        return (points[0] - points[1]).norm() / (points[0] - points[2]).norm()

    assert shifted_over_turned(strokes.flatten(1)) > 1
    assert shifted_over_turned(Edges(shape)(strokes.flatten(1))) < 0.35


def test_discriminator_descends_the_cross_entropy_twice_for_each_step_of_the_generator():
    generator_step = (trainer := aimed("gan")).generator_step
    logits = torch.randn(10, 1, requires_grad=True)
    loss = cross_entropy(logits, (torch.arange(10) >= 5).float()[:, None])
    torch.testing.assert_close(
        generator_step.opposition(logits, 5)[1], *torch.autograd.grad(2 * loss, logits)
    )
    judged, slopes = generator_step.forward(*generator_step.draws())
    loss = cross_entropy(judged, torch.ones_like(judged))
    torch.testing.assert_close(slopes, *torch.autograd.grad(loss, judged))

    trainer.advance(7)
    steps = {
        name: int(t) for name, t in generator_step.tensors().items() if name.endswith("bias.step")
    }
    assert (steps["output.bias.step"], steps["critic.output.bias.step"]) == (7, 14)


def test_learned_features_raise_the_mmd_of_a_generator_that_stands_still():
    def distance(critic_rate):
        trainer = aimed(
            "learned", learning_rate=1e-12, critic_rate=critic_rate, raw_weight=0, critic_noise=0
        )
        trainer.advance(60)
        return trainer.generator_step.latest_terms().mmd2

    assert distance(1e-2) > 2 * distance(1e-12)


def test_warm_start_is_an_mmd_net_and_is_taken_once():
    def distance(trainer):
        return mmd2(trainer.model.sample(300), trainer.data.points, trainer.generator_step.kernel)

    cold, warm = (aimed("gan", learning_rate=1e-12, warm_iterations=n) for n in (0, 60))
    for trainer in (cold, warm):
        trainer.advance(1)
    assert (learned := distance(warm)) < distance(cold) / 3
    warm.advance(2)
    assert distance(warm) == pytest.approx(learned)
