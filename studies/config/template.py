"""The commented study file that `init` writes. What is commented out shows a default."""

from collections.abc import Mapping

import tomli_w

from mmd import RECIPES, Recipe
from studies.config.budgets import Budget
from studies.config.objectives import default_objective, objectives_for
from studies.config.search_spaces import Space, bounds_of, parameters_of
from studies.data.dataset import Dataset
from studies.data.read_options import KINDS, MIN_PEOPLE, TABLE_MEMORY, ReadOptions
from studies.modalities.registry import modality_of

INPUT = {
    "validation": (
        "validation.csv",
        "Held-out data of your own. Without it, a tenth is split off.",
    ),
    "test": ("test.csv", ""),
    "split_seed": (0, ""),
    "label": ("label", "Whose classes `sample --where` can ask for directly."),
    "min_people": (
        MIN_PEOPLE,
        "That must share a value for it to be kept. 1 is for data of no people.",
    ),
    "real_images": (False, "Whether the run stores and shows training images."),
    "image_size": ("64x64", "Width and height of the images."),
    "part": ("Sheet1", "A workbook's sheet, or an array in an .npz file."),
    "group": ("person_id", "The column that says whose a row is, or none."),
    "rules": ([], 'That every sample must keep, such as "start <= end".'),
    "drop_rules": ([], "Of those that are found."),
    "find_rules": (True, "Whether samples keep the rules that all training rows keep."),
    "table_memory": (TABLE_MEMORY, "Megabytes for all rows of a long table."),
    "header": (1, "The line of the columns' names, or 0 for none."),
    "encoding": ("utf-8", ""),
    "decimal": (".", 'Or ",".'),
    "date_order": ("dmy", 'Or "mdy" or "ymd".'),
}


def template(
    top: Mapping[str, str],
    reading: ReadOptions,
    dataset: Dataset,
    recipe: Recipe,
    space: Space,
    chosen: str,
) -> str:
    """`top` has the `source` or `data` that names the data set, and `chosen` led to `recipe`."""
    budget, usual, modality = Budget(), ReadOptions(), modality_of(dataset.schema)
    others = [name for name in RECIPES if name != recipe.name]
    objective = default_objective(chosen, modality.structure)
    other_objectives = [one for one in objectives_for(modality.structure) if one != objective]
    lines = [
        "# A study for mmd-tune. Run it with: mmd-tune tune THIS_FILE",
        "# Paths count from this file's folder. Options on the command line take precedence.",
        *(_line(key, value) for key, value in top.items()),
        _line(
            "recipe",
            chosen,
            f"Here {recipe.name}. Or {', '.join(others)}.",
        ),
        _line("objective", objective, f"Or {', '.join(other_objectives)}."),
        _line("seed", 0),
        "\n[budget]",
        _line("seconds", "5m", "Wall time of the whole run. Counts not given follow from it."),
        "# " + _line("trials", budget.trials, "These three are the counts without a time."),
        "# " + _line("iterations", budget.iterations, "Of a trial."),
        "# " + _line("final_iterations", budget.final_iterations, "Of the full run."),
        "\n[input]",
    ]
    for key, (example, remark) in INPUT.items():
        if (value := getattr(reading, key)) != getattr(usual, key):
            lines.append(_line(key, value, remark))
        elif key not in modality.unused_options:
            lines.append("# " + _line(key, example, remark))
    if columns := modality.named_columns(dataset.schema):
        lines += ["\n[columns]", f"# What each was taken for. Choose from {', '.join(KINDS)}."]
        lines += [_line(name, kind) for name, kind in reading.columns.items()]
        lines += [
            "# " + _line(str(one.name), one.kind, one.about)
            for one in columns
            if str(one.name) not in reading.columns
        ]
    lines += [
        "\n[search]",
        "# Lowest and highest values. If you list any, only those are searched.",
    ]
    lines += [f"# {name} = {ends}" for name, ends in bounds_of(space).items()]
    lines.append('# kernel = ["rbf", "rational_quadratic", "laplacian"]')
    lines += ["\n[parameters]", "# Of the first trial, and of all trials where not searched."]
    lines += ["# " + _line(name, value) for name, value in parameters_of(recipe).items()]
    return "\n".join(lines) + "\n"


def _line(key: str, value: object, remark: str = "") -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in remark)
    text = tomli_w.dumps({key: value}).strip().replace("\n    ", "").replace(",\n]", "]")
    return text + f"  # {printable}" * bool(remark)
