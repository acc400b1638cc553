"""A table's checks, under its columns' names."""

import torch

from mmd.audit import likeness, privacy, usefulness
from mmd.audit.binned import Binned
from mmd.audit.checks import Check
from mmd.numerics.distances import thin
from mmd.transforms.table import TableTransform
from studies.modalities.sample_set import SampleSet
from studies.modalities.tables.pairs import UNCOMPARED
from studies.modalities.tables.rules import spell_rule

MOST_CELLS, MOST_ROWS = 500_000, 20_000


def checks(sample_set: SampleSet) -> list[Check]:
    dataset, columns = sample_set.dataset, sample_set.dataset.schema.columns
    assert isinstance(dataset.coding, TableTransform)
    rows = min(MOST_ROWS, max(len(sample_set.samples), MOST_CELLS // len(columns)))
    kept = thin(torch.arange(len(sample_set.train)), rows)
    names = {
        index: str(column.name)
        for index, column in enumerate(columns)
        if column.kind not in UNCOMPARED or sample_set.train[:, index].isnan().any()
    }
    table = Binned(
        sample_set.as_given.flatten(1).double(),
        sample_set.train[kept].flatten(1).double(),
        thin(torch.from_numpy(dataset.validation), rows).flatten(1).double(),
        names,
        [bool(column.categories) for column in columns],
        len(dataset.disclosure.of(kept.numpy()).firsts) / len(kept),
    )
    rules = [(spell_rule(rule, columns), rule) for rule in dataset.coding.rules.rules]
    return [
        *likeness.of_table(table, rules),
        *usefulness.of_table(table, dataset.label_column),
        *privacy.attribute_inference(table),
    ]
