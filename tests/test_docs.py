import re
import shlex

import pytest

import cli
from mmd import RECIPES
from studies.search_spaces import parameters_of


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text("utf-8"), re.DOTALL)


def test_python_page_runs(root):
    names = {}
    exec("\n".join(blocks(root / "docs/python.md", "python")), names)
    assert names["samples"].shape == (10_000, 2)


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md"])
def test_commands_parse(root, page):
    lines = re.findall(r"(?:^| )mmd-tune (\w[^#\n]*)", "".join(blocks(root / page, "sh")), re.M)
    assert lines
    for line in lines:
        assert cli.build_parser().parse_args(shlex.split(line)).command == line.split()[0]


def test_every_parameter_is_documented(root):
    page = (root / "docs/method.md").read_text("utf-8")
    names = {name for recipe in RECIPES.values() for name in parameters_of(recipe)} - {"width_2"}
    assert {name for name in names if f"`{name}`" not in page} == set()
