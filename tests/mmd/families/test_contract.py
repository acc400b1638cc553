"""What every recipe of every model family must do."""

from dataclasses import fields, replace
from typing import get_args

import pytest
import torch

from mmd import RECIPES, Laplacian, Model, Recipe, Trainer, mmd2
from mmd.data_spec import DataSpec
from mmd.discrepancy.kernels import KERNELS
from mmd.families.registry import FAMILIES, RECIPE_NOTES, family_of
from mmd.nets.mlp import ACTIVATIONS
from mmd.training.optimiser import BETAS_AND_FIRST_STEP
from studies.config.objectives import OBJECTIVES
from studies.config.search_spaces import parameters_of, with_parameters


def blobs(rows=600):
    random = torch.Generator().manual_seed(0)
    centres = 2 * torch.randn(3, 2, 3, generator=random)
    return centres[torch.arange(rows) % 3] + 0.3 * torch.randn(rows, 2, 3, generator=random)


@pytest.fixture(params=[name for name in RECIPES if name != "plain"])
def recipe(request):
    """`plain` runs the same code as `paper`."""
    small = {"batch_size": 100, "decoder_width": 32, "critic_width": 32}
    return replace(RECIPES[request.param], widths=(32, 32), **small)


def same(first, second):
    return first.keys() == second.keys() and all(first[k].equal(second[k]) for k in first)


@pytest.mark.parametrize("name", RECIPES)
def test_the_mmd_net_learns_what_nothing_else_in_the_model_can(name, data_for, device):
    """One cluster cannot hold three blobs, and nor can each column's own shape."""
    small = {"batch_size": 100, "decoder_width": 32, "critic_width": 32, "clusters": 1}
    recipe, rows = replace(RECIPES[name], widths=(32, 32), **small), blobs(1_200)
    data = data_for(recipe, rows, device)

    def distance(recipe, iterations):
        (trainer := Trainer(data, recipe)).advance(iterations)
        samples = trainer.model.sample(len(rows)).cpu()
        assert samples.shape == data.values.shape
        return mmd2(samples, rows, Laplacian(3))

    still = dict.fromkeys({"learning_rate", "decoder_rate"} & vars(recipe).keys(), 1e-12)
    iterations = 250 if name == "convolutional" else 600
    # Only the autoencoder would go on learning.
    untrained = distance(replace(recipe, **still), iterations if name == "code" else 1)
    assert distance(recipe, iterations) < untrained / 2


def test_training_does_not_depend_on_the_units_of_the_data(recipe, data_for):
    samples = []
    for scale in (1, 2.0**-10, 2.0**20):
        trainer = Trainer(data_for(recipe, scale * blobs()), recipe)
        trainer.advance(20)
        samples.append(trainer.model.sample(50) / scale)
    torch.testing.assert_close(samples[1:], samples[:1] * 2, rtol=0, atol=0.05)


def test_saving_and_loading_in_mid_leg_changes_nothing(recipe, data_for):
    unbroken = Trainer(data_for(recipe, blobs()), recipe)
    unbroken.advance(20)
    states = [unbroken.state() for _ in unbroken.leg(80)]
    for tick in (7, 45, 59):
        resumed = Trainer(data_for(recipe, blobs()), recipe)
        resumed.load(states[tick * len(states) // 60])
        resumed.advance(80)
        assert same(resumed.state(), unbroken.state()), tick


def test_seed_decides_the_model_and_global_randomness_is_left_alone(recipe, data_for, device):
    before = torch.get_rng_state()
    states = []
    for seed in (1, 1, 2):
        trainer = Trainer(data_for(recipe, blobs(), device), recipe, seed)
        trainer.advance(5)
        states.append(trainer.state())
    assert same(states[0], states[1])
    assert not same(states[0], states[2])
    assert torch.get_rng_state().equal(before)


def test_model_file_gives_the_same_samples(recipe, data_for, tmp_path):
    trainer = Trainer(data_for(recipe, blobs()), recipe)
    trainer.advance(5)
    (tmp_path / "model").write_bytes(trainer.model.to_bytes())
    model = Model.load(tmp_path / "model")
    assert model.recipe == recipe
    assert model.sample(2_100, seed=3).equal(trainer.model.sample(2_100, seed=3))


def test_leg_that_is_short_of_time_ends_early(recipe, data_for):
    trainer = Trainer(data_for(recipe, blobs()), recipe)
    trainer.advance(10**8, seconds=0.2)
    assert 0 < trainer.iterations == trainer.generator_step.leg_start < 10**8


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("data", [DataSpec(300, 12), DataSpec(50_000, 784)])
@pytest.mark.parametrize("name", RECIPES)
def test_search_covers_bandwidth_and_widths_and_contains_its_start(name, data, objective):
    family = family_of(RECIPES[name])
    recipe = family.start(RECIPES[name], data, objective)
    space, start = family.search_space(recipe, data, objective), parameters_of(recipe)
    assert ("bandwidth" in space) == (name != "gan")
    assert {f"width_{i + 1}" for i in range(len(recipe.widths))} <= space.keys()
    assert all(one.low <= start[key] <= one.high for key, one in space.items())
    assert all(type(one.low) is type(start[key]) for key, one in space.items())
    assert with_parameters(recipe, start) == recipe


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_family_describes_its_recipes(family):
    assert family.name in [recipe.name for recipe in family.recipes]
    for recipe in family.recipes:
        assert (type(recipe), family_of(recipe)) == (family.recipe_type, family)
        assert RECIPE_NOTES[recipe.name]
        assert family.settable(recipe) <= vars(recipe).keys()
        assert family.capacity in ("", *family.settable(recipe))


def test_recipe_choices_are_those_that_exist():
    choices = {field.name: {*get_args(field.type)} for field in fields(Recipe)}
    assert choices["kernel"] == KERNELS.keys()
    assert choices["activation"] == ACTIVATIONS.keys()
    assert choices["optimiser"] == BETAS_AND_FIRST_STEP.keys()
