from dataclasses import replace

import pytest

from mmd import RECIPES
from studies.config.budgets import Budget
from studies.config.search_spaces import (
    parameters_of,
    parse_assignments,
    with_parameters,
)
from studies.config.settings import Settings
from studies.errors import InputError

SETTINGS = Settings(
    command="tune",
    source="mnist",
    data='C:\\a "folder"\\é',
    fingerprint="f",
    recipe="code",
    seed=0,
    budget=Budget(),
    parameters=parameters_of(RECIPES["code"]),
)


@pytest.mark.parametrize(
    "save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_settings_read_back(tmp_path, save):
    (tmp_path / "study.toml").write_bytes(save(SETTINGS.to_toml()))
    assert Settings.read(tmp_path / "study.toml") == SETTINGS


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format = 6", "format = 7", "its format is 7"),
        ("format = 6", "", "no 'format'"),
        ("seed = 0", "seed = ", "line"),
        ("seed = 0", 'seed = "0"', "seed"),
        ("trials = 40", "trials = 0", "trials"),
        ('recipe = "code"', 'recipe = "coda"', "recipe"),
        ('source = "mnist"', "source = 3", "source"),
    ],
)
def test_unreadable_settings_name_their_cause(tmp_path, old, new, cause):
    (tmp_path / "study.toml").write_text(SETTINGS.to_toml().replace(old, new), "utf-8")
    with pytest.raises(InputError, match=cause):
        Settings.read(tmp_path / "study.toml")


def test_only_budgets_may_change_and_only_upwards(tmp_path):
    larger = replace(SETTINGS, budget=Budget(trials=50), data="moved")
    assert SETTINGS.continued_as(larger, tmp_path) == larger
    with pytest.raises(InputError, match="--trials is 50 there and 40 here"):
        larger.continued_as(SETTINGS, tmp_path)
    with pytest.raises(InputError, match="fingerprint is f there and g here"):
        SETTINGS.continued_as(replace(SETTINGS, fingerprint="g"), tmp_path)


def test_assignments_change_the_recipe():
    words = ["width_2=77", "Kernel=Laplacian", "learning-rate = 1e-2", "energy_weight=1"]
    recipe = with_parameters(RECIPES["code"], parse_assignments(RECIPES["code"], words))
    assert (recipe.widths[1], recipe.kernel, recipe.learning_rate) == (77, "laplacian", 0.01)


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("bandwith=1", "did you mean bandwidth"),
        ("bandwidth", "NAME=VALUE"),
        ("bandwidth=0,3", "a number such as"),
        ("bandwidth=nan", "must lie between"),
        ("width_1=1.5", "whole number"),
        ("width_1=inf", "whole number"),
        ("width_1=99999999", "must lie between"),
        ("kernel=linear", "must be one of rbf"),
    ],
)
def test_bad_assignment_names_its_cause(word, cause):
    with pytest.raises(InputError, match=cause):
        parse_assignments(RECIPES["code"], [word])
