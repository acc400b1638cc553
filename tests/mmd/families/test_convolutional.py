import math
from dataclasses import replace

import pytest
import torch
from sklearn.datasets import load_digits

from mmd import RECIPES, Trainer, TrainingSet
from mmd.data_spec import PIXELS, DataSpec
from mmd.families.convolutional.patches import Patches
from mmd.families.registry import choose_recipe

SMALL = replace(
    RECIPES["convolutional"], widths=(16, 16), decoder_width=32, clusters=4, restraint=0.4
)


@pytest.mark.parametrize("sketch", ["decoder", "linear"])
def test_the_mmd_net_draws_the_grain_that_no_sketch_can(textured, sketch):
    def grain(images):
        return images.diff(dim=1).square().mean().sqrt().item()

    images = textured(600)
    data, found = TrainingSet(images), []
    for rate in (SMALL.learning_rate, 1e-12):
        trainer = Trainer(data, replace(SMALL, latent_size=3, learning_rate=rate, sketch=sketch))
        trainer.advance(200 if rate > 1e-9 else 60)
        found.append(grain(trainer.model.sample(200)) / grain(images))
    assert 0.7 < found[0] < 1.3
    assert found[1] < 0.5


def test_kernels_teach_the_decoder_to_draw_bars_where_the_axes_draw_smears():
    def grey(images):
        return ((images - 0.5).abs() < 0.3).float().mean()

    tops, lefts = torch.randint(8, (2, 800, 1, 1))
    steps = torch.arange(9)
    images = ((steps[:, None] == tops) | (steps == lefts)).float()
    trainer = Trainer(
        TrainingSet(images), replace(SMALL, latent_size=14, decoder_width=64, clusters=20)
    )
    before = trainer.model.sample(500)
    list(trainer.stage.learn(150, math.inf))
    after = trainer.model.sample(500)
    assert grey(after) < grey(before) / 3
    assert after.var(0).sum() / images.var(0).sum() == pytest.approx(1, abs=0.2)


def test_a_long_trained_decoder_varies_no_more_than_few_images_do():
    images = torch.from_numpy(load_digits().images[:400]).float() / 16
    trainer = Trainer(
        TrainingSet(images), replace(SMALL, latent_size=20, decoder_width=256, clusters=10)
    )
    list(trainer.stage.learners["decoder"].leg(500))
    ratio = trainer.model.sample(4_000).var(0).sum() / images.var(0).sum()
    assert ratio == pytest.approx(0.97, abs=0.025)


@pytest.mark.parametrize("shape", [(7, 10), (9, 6, 3), (3, 9, 6), (1, 8, 8), (30, 17, 1)])
def test_samples_have_the_shape_and_the_constant_pixels_of_any_images(shape):
    images = torch.rand(60, *shape)
    images.flatten(1)[:, 5] = 0.25
    trainer = Trainer(TrainingSet(images), SMALL)
    trainer.advance(3)
    for made in (trainer.model.sample(6), trainer.model.paths(2, 3)):
        assert made.shape == (6, *shape)
        assert made.flatten(1)[:, 5].eq(0.25).all()


def test_a_patch_is_a_square_of_one_pooled_image_and_brightness_is_left_out():
    images = torch.rand(4, 3, 14, 18)
    patches = Patches(images, 3, 2)
    indices = patches.indices(torch.tensor([[0.0, 0.0], [0.999, 0.999]]), 4)
    values = patches.pixels(images)[indices]
    corner = torch.nn.functional.avg_pool2d(images[1, :, -6:, -6:], 2)
    torch.testing.assert_close(values[1], corner.flatten(1).T)
    brighter = values + torch.tensor([0.1, 0.3, -0.2])
    torch.testing.assert_close(patches.features(brighter), patches.features(values))


def test_auto_takes_it_for_images_unless_the_objective_or_the_generator_needs_codes():
    data = DataSpec(5_000, 784, PIXELS)
    assert choose_recipe("auto", data, objective="texture").name == "convolutional"
    assert choose_recipe("auto", data, objective="kde").name == "code"
    assert choose_recipe("auto", data, objective="texture", own_generator=True).name == "code"
    with pytest.raises(ValueError, match="your own generator"):
        choose_recipe("convolutional", data, own_generator=True)
