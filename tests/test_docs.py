import re
import shlex

import pytest

import cli
from mmd import RECIPES
from studies.config.search_spaces import parameters_of


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text("utf-8"), re.DOTALL)


def test_python_page_runs(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    exec("\n".join(blocks(root / "docs/python.md", "python")), names)
    assert names["samples"].shape == (10_000, 2)


@pytest.mark.parametrize(
    ("title", "results"),
    [
        ("A table", ["new-wine.csv", "class-2.xlsx", "runs/edited/report.html"]),
        ("Images", ["sheet.png", "sevens/19.png", "comparison.html"]),
        ("Python", ["runs/dataframe-1/model.safetensors"]),
    ],
)
def test_walk_through_runs(root, command, tmp_path, monkeypatch, title, results):
    monkeypatch.chdir(tmp_path)
    page = (root / "docs/walkthroughs.md").read_text("utf-8")
    section = page.split(f"\n## {title}\n")[1].split("\n## ")[0]
    section = section.replace("--time-budget 1m", "--trials 1 --iterations 9 --final-iterations 9")
    section = section.replace('time_budget="1m"', "trials=1, iterations=9, final_iterations=9")
    for language, code in re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL):
        if language == "python":
            exec(code, {})
            continue
        for program, *words in map(shlex.split, code.splitlines()):
            if program == "python":
                exec(words[1], {})
            else:
                assert command(*words).status == 0
    assert [name for name in results if not (tmp_path / name).is_file()] == []


def test_study_file_and_export_examples_run(root, command, customers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    customers.to_csv("customers.csv", index=False)
    (tmp_path / "c.toml").write_text(blocks(root / "docs/commands.md", "toml")[0], "utf-8")
    budget = ["--trials", 1, "--iterations", 9, "--final-iterations", 9]
    assert command("tune", "c.toml", *budget).status == 0
    assert command("export", "runs/c", "-o", "generator.pt2").status == 0
    exec(blocks(root / "docs/commands.md", "python")[0], names := {})
    assert names["samples"].shape == (100, len(names["about"]["columns"]))


@pytest.mark.parametrize(
    "page", ["README.md", "docs/commands.md", "docs/report.md", "docs/privacy.md"]
)
def test_commands_parse(root, page):
    lines = re.findall(r"(?:^| )mmd-tune (\w[^#\n]*)", "".join(blocks(root / page, "sh")), re.M)
    assert lines
    for line in lines:
        assert cli.build_parser().parse_args(shlex.split(line)).command == line.split()[0]


def test_every_parameter_is_documented(root):
    page = (root / "docs/method.md").read_text("utf-8")
    names = {name for recipe in RECIPES.values() for name in parameters_of(recipe)} - {"width_2"}
    assert {name for name in names if f"`{name}`" not in page} == set()
