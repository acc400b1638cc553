import os
import re

import nbclient
import nbformat
import numpy as np
import optuna
import pandas as pd
import pytest
import torch

import mmd
import tuner
from reports.page import write_report
from studies.errors import InputError

TINY = {"trials": 1, "iterations": 4, "final_iterations": 4, "verbose": False}
RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "data",
    [
        RANDOM.normal(size=60),
        RANDOM.integers(-5, 5, (60, 2, 2), "int16"),
        RANDOM.integers(0, 255, (60, 6, 6), "uint8"),
        RANDOM.normal(size=(60, 130)) * np.logspace(-6, 6, 130),
        torch.rand(60, 3, 4, 5),
        torch.randn(60, 2, requires_grad=True),
    ],
    ids=lambda data: f"{type(data).__name__}{tuple(data.shape)}",
)
def test_samples_have_the_inputs_type_shape_and_range(data):
    made = tuner.tune(data, **TINY).model.sample(7)
    assert (type(made), made.dtype, made.shape) == (type(data), data.dtype, (7, *data.shape[1:]))
    made, data = (np.array(one.tolist()) for one in (made, data))
    slack = 1e-6 * np.ptp(data, axis=0)
    assert ((data.min(0) - slack <= made) & (made <= data.max(0) + slack)).all()


def test_frame_is_left_as_it_is_and_a_run_repeats(customers):
    untouched = customers.copy()
    first, second = (tuner.tune(customers, **TINY | {"trials": 2}) for _ in range(2))
    pd.testing.assert_frame_equal(customers, untouched)
    assert first.path != second.path
    assert first.sample(5).dtypes.equals(customers.dtypes)
    assert first.trials_dataframe().value.max() == first.study.best_value
    pd.testing.assert_frame_equal(tuner.load(first.path).model.sample(5), second.sample(5))
    assert "nats" in repr(first)
    assert first.verdict == first.summary["verdict"]
    assert first.report("r.html").read_text("utf-8") == (first.path / "report.html").read_text(
        "utf-8"
    )
    for options in ({"n": "5"}, {"n": 0}, {"where": "plan=pro"}, {"seed": -1}, {"labels": True}):
        with pytest.raises(ValueError, match=next(iter(options))):
            first.sample(**{"n": 5} | options)


def test_labels_of_an_array_condition_its_samples():
    labels = np.array(["low", "high"] * 50)
    data = RANDOM.normal(size=(100, 2)) + 20 * (labels == "high")[:, None]
    model = tuner.train(data, label=labels, iterations=4).model
    made, classes = model.sample(100, labels=True)
    assert ((made > 10).all(1) == (classes == "high")).mean() > 0.97
    assert 10 < (classes[:50] == "high").sum() < 40
    assert (model.sample(100, where={"label": "high"}) > 10).mean() > 0.97


@pytest.mark.parametrize("recipe", ["table", "data"])
def test_own_kernel_generator_sampler_and_pruner_are_used(command, recipe):
    bandwidths, nets = set(), []

    def kernel(bandwidth):
        bandwidths.add(bandwidth)
        return mmd.RBF(bandwidth)

    def generator(inputs, widths, outputs):
        layers = torch.nn.Linear(inputs, widths[0]), torch.nn.BatchNorm1d(widths[0])
        nets.append(torch.nn.Sequential(*layers, torch.nn.Linear(widths[0], outputs)))
        return nets[-1]

    class AllButTheFirst(optuna.pruners.BasePruner):
        def prune(self, study, trial):
            return trial.number > 0

    data = RANDOM.normal(size=(80, 2))
    options = TINY | {"trials": 2, "iterations": 9, "final_iterations": 9, "recipe": recipe}
    result = tuner.tune(
        data,
        search={"bandwidth": (0.1, 1)},
        kernel=kernel,
        generator=generator,
        sampler=optuna.samplers.PartialFixedSampler(
            {"bandwidth": 0.77}, optuna.samplers.TPESampler()
        ),
        pruner=AllButTheFirst(),
        **options,
    )
    assert [(t.state.name, t.params) for t in result.study.trials] == [
        (state, {"bandwidth": 0.77}) for state in ("COMPLETE", "PRUNED")
    ]
    assert len(bandwidths) == 2  # That of the first timing, and the sampler's.
    assert result.model.sample(1).shape == (1, 2)
    assert result.model.net.nets.generator.body is nets[-1]
    again = tuner.load(result.path, generator=generator).model
    assert np.array_equal(again.sample(5), result.model.sample(5))
    assert write_report(result.path).exists()
    assert "holds no code" in command("sample", result.path, "-o", "s.npy").err
    with pytest.raises(InputError, match="own parts"):
        tuner.tune(data, out=result.path, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time_buget": "1m"}, "did you mean time_budget"),
        ({"time_budget": [1]}, "time_budget must be seconds"),
        ({"trials": 2.5}, "trials must be a whole number"),
        ({"search": [("bandwidth", 1)]}, "search must be a dictionary"),
        ({"columns": "age"}, "columns must be a dictionary"),
        ({"sampler": "tpe"}, "must be an Optuna sampler"),
        ({"callbacks": [3]}, "each of callbacks must be a function"),
        ({"rules": "a <= b"}, "rules must be a list"),
        ({"objective": "own"}, "the user's own function"),
        ({"out": 3}, "out must be a path"),
        ({"label": object()}, "label"),
        ({"validation": object()}, "validation"),
    ],
)
def test_bad_argument_is_a_value_error_and_writes_nothing(options, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        tuner.tune(np.random.default_rng(0).normal(size=(60, 2)), **options)
    assert [*tmp_path.iterdir()] == []


def test_own_objective_callbacks_and_a_generators_own_parameters():
    data, depths, ended = np.random.default_rng(0).normal(size=(80, 6)), [], []

    def generator(inputs, widths, outputs, *, depth=1):
        depths.append(depth)
        hidden = [torch.nn.Linear(inputs, inputs) for _ in range(depth)]
        return torch.nn.Sequential(*hidden, torch.nn.Linear(inputs, outputs))

    def objective(samples, validation):
        assert (samples.shape[1:], np.isin(validation, data).all()) == ((6,), True)
        return depths[-1]

    result = tuner.tune(
        data,
        generator=generator,
        recipe="plain",
        search={"depth": (1, 3)},
        objective=objective,
        callbacks=[
            lambda study, trial: ended.append((trial.params["depth"], trial.value)),
            optuna.study.MaxTrialsCallback(3),
        ],
        **TINY | {"trials": 9},
    )
    assert sorted(ended) == [(1, 1), (2, 2), (3, 3)]
    assert result.summary["final"]["validation_own_score"] == 3
    assert len(tuner.load(result.path, generator=generator).model.net.nets.generator.body) == 4
    assert "score by your function" in (result.path / "report.html").read_text("utf-8")


def test_the_notebook_runs_and_a_result_shows_its_verdict(root):
    book = nbformat.read(root / "docs/notebook.ipynb", 4)
    for cell in book.cells:
        cell.source = re.sub(r'time_budget="\w+"', "iterations=9", cell.source).replace(
            "trials=6", "trials=2, final_iterations=9"
        )
    nbclient.execute(book, cwd=".", timeout=None)
    shown = [out.get("data", {}) for cell in book.cells for out in cell.get("outputs", ())]
    assert sum("Does it disclose anyone?" in one.get("text/html", "") for one in shown) == 2


def test_grid_ends_the_search_and_the_callers_settings_stay():
    threads, verbosity = torch.get_num_threads(), optuna.logging.get_verbosity()
    torch.set_num_threads(many := os.cpu_count() + 1)
    optuna.logging.set_verbosity(optuna.logging.DEBUG)
    try:
        result = tuner.tune(
            RANDOM.normal(size=(60, 2)),
            sampler=optuna.samplers.GridSampler({"warm_iterations": [0, 2]}, seed=0),
            search={"warm_iterations": (0, 500)},
            recipe="learned",
            **TINY | {"trials": 5},
        )
        after = torch.get_num_threads(), optuna.logging.get_verbosity()
    finally:
        torch.set_num_threads(threads)
        optuna.logging.set_verbosity(verbosity)
    assert after == (many, optuna.logging.DEBUG)
    assert sorted(trial.params["warm_iterations"] for trial in result.study.trials) == [0, 2]
    assert result.summary["trials"]["complete"] == 2
