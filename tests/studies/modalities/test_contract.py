"""What every modality must do, from reading data to reading its samples back."""

import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from mmd import Trainer, TrainingSet
from mmd.audit.checks import USE
from mmd.families.registry import choose_recipe, family_of
from mmd.metrics.registry import SCORE
from mmd.metrics.result import SAMPLES
from studies.data.read_options import ReadOptions
from studies.data.schema import Schema
from studies.modalities.arrays import Arrays
from studies.modalities.images import Images
from studies.modalities.narrow_arrays import NarrowArrays
from studies.modalities.registry import (
    MODALITIES,
    describe_outline,
    modality_holding,
    modality_of,
    spec_of,
)
from studies.modalities.sample_set import SampleSet
from studies.modalities.tables import Tables
from studies.modalities.transfer import Output
from studies.sources.load import Source, load, read
from tuner.evaluation.scoring import scorer_of
from tuner.storage.inspection import Inspection


def example(modality, customers):
    random = np.random.default_rng(0)
    return {
        Images: random.integers(0, 256, (80, 6, 5, 3), dtype=np.uint8),
        Tables: customers,
        NarrowArrays: random.normal(size=(80, 3)).astype(np.float32),
        Arrays: random.integers(0, 1_000, (80, 130)),
    }[type(modality)]


@pytest.fixture(params=MODALITIES, ids=lambda modality: type(modality).__name__, scope="module")
def case(request, customers):
    modality, data = request.param, example(request.param, customers)
    dataset = load(Source(data=data), ReadOptions())
    train = torch.from_numpy(dataset.train)
    spec = spec_of(dataset)
    recipe = family_of(recipe := choose_recipe("auto", spec)).start(recipe, spec, "kde")
    model = Trainer(TrainingSet(train, coding=dataset.coding), recipe).model
    return SimpleNamespace(modality=modality, data=data, dataset=dataset, train=train, model=model)


def test_its_schema_leads_back_to_it(case):
    stored = Schema.from_json(case.dataset.schema.to_json())
    assert (stored, modality_of(stored)) == (case.dataset.schema, case.modality)
    assert describe_outline(case.dataset.outline()).startswith(case.modality.unit)


def test_samples_are_data_of_the_same_type(case):
    made = case.modality.restore(case.dataset.schema, case.model.sample(70).numpy(), 0)
    assert (type(made), made.shape) == (type(case.data), (70, *case.data.shape[1:]))
    assert getattr(made, "dtype", None) == getattr(case.data, "dtype", None)
    sources = [read(one, ReadOptions(), "it") for one in (case.data, made)]
    assert modality_holding([*sources[0], *sources[1]]) is case.modality
    a, b = case.modality.pair([(parts, ReadOptions()) for parts in sources], [])
    assert (len(a.points), b.points.shape) == (len(case.data), (70, a.points.shape[1]))


def test_each_file_is_written_and_one_is_scored_as_the_model_is(case, tmp_path):
    modality, dataset, samples = case.modality, case.dataset, case.model.sample(SAMPLES)
    scored = next(suffix for suffix in modality.suffixes if suffix in (".npy", ".parquet"))
    for suffix in modality.suffixes:
        count, path = SAMPLES if suffix == scored else 4, tmp_path / f"samples{suffix}"
        blocks = iter([samples[:count].numpy()])
        output = Output(path=path, blocks=blocks, count=count, seed=0, plain=False)
        modality.write(dataset.schema, output)
        assert path.stat().st_size
    again = torch.from_numpy(modality.read_samples(tmp_path / f"samples{scored}", dataset))
    first, second = (scorer_of(dataset).estimate(one, [SCORE]) for one in (samples, again))
    assert second == pytest.approx(first, rel=1e-4)


def test_the_report_can_show_it(case, root):
    modality, dataset = case.modality, case.dataset
    preview = modality.previewer(dataset.schema, dataset.coding, case.train, dataset.disclosure)
    assert Image.open(io.BytesIO(preview(case.model))).format == "PNG"
    sample_set = SampleSet.drawn(case.model, dataset)
    views = modality.inspect(sample_set, sample_set.shown, sample_set.samples)
    assert views
    assert USE in {check.question for check in modality.checks(sample_set)}
    assert json.loads(json.dumps(views, allow_nan=False)).keys() <= {*Inspection.__annotations__}
    assert (root / f"reports/templates/modalities/{modality.views}.html").is_file()
