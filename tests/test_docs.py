import re
import shlex
from pathlib import Path

import pytest

import cli
from mmd import RECIPES
from studies.config.search_spaces import parameters_of

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))]


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text("utf-8"), re.DOTALL)


def shortened(text):
    """With a tiny budget in place of each minute."""
    text = text.replace("--time-budget 1m", "--trials 1 --iterations 9 --final-iterations 9")
    return text.replace('time_budget="1m"', "trials=1, iterations=9, final_iterations=9")


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)


def anchors(path):
    """Of the headings, as GitHub spells them."""
    headings = re.findall(r"^#+ (.+)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(path):
    return re.findall(r"\]\((?!https?://)([^)]+)\)", prose(path))


def test_readme_program_runs(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (program,) = blocks(root / "README.md", "python")
    assert shortened(program) != program
    exec(shortened(program), names := {})
    assert names["result"].model.sample(5).dtypes.equals(names["flowers"].dtypes)


def test_method_page_runs(root):
    (program,) = blocks(root / "docs/method.md", "python")
    exec(program, {})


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
        ("Python", ["runs/dataframe-1/model.safetensors", "runs/dataframe-1/report.html"]),
    ],
)
def test_walk_through_runs(root, command, tmp_path, monkeypatch, title, results):
    monkeypatch.chdir(tmp_path)
    page = (root / "docs/walkthroughs.md").read_text("utf-8")
    section = page.split(f"\n## {title}\n")[1].split("\n## ")[0]
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", shortened(section), re.DOTALL):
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
    (program,) = blocks(root / "docs/run-folder.md", "python")
    exec(program.replace("runs/customers", "runs/c"), {})


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "mmd-tune " in "".join(blocks(ROOT / page, "sh"))]
)
def test_commands_parse(root, page):
    lines = re.findall(r"(?:^| )mmd-tune (\w[^#\n]*)", "".join(blocks(root / page, "sh")), re.M)
    assert lines
    for line in lines:
        assert cli.build_parser().parse_args(shlex.split(line)).command == line.split()[0]


def test_every_parameter_is_documented(root):
    page = (root / "docs/recipes.md").read_text("utf-8")
    names = {name for recipe in RECIPES.values() for name in parameters_of(recipe)} - {"width_2"}
    assert {name for name in names if f"`{name}`" not in page} == set()


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(root, page):
    path, broken = root / page, []
    for link in links(path):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_readme_lists_every_page(root):
    assert set(PAGES) - set(links(root / "README.md")) == {"README.md"}


def test_source_files_that_the_manual_names_exist(root):
    text = "".join(page.read_text("utf-8") for page in (root / "docs").glob("*.md"))
    named = re.findall(r"`((?:mmd|studies|tuner|reports|tests)/[a-z_/]+(?:\.py)?)`", text)
    assert named
    assert [path for path in named if not (root / path).exists()] == []
