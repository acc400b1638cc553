import json
import shutil
import time
from dataclasses import replace

import optuna
import pytest
import torch
from optuna.trial import TrialState

from mmd import RECIPES, Model, Trainer, TrainingSet
from mmd.training.loop import DivergedError
from mmd.training.optimiser import Optimiser
from reports.page import write_report
from studies.config.budgets import Budget, BudgetRequest
from studies.errors import InputError, RunError
from studies.files import replacing
from studies.sources.presets import PRESETS, Preset
from tuner import validation
from tuner.provenance import ValidationResult
from tuner.ranking import last_values, rung_values
from tuner.request import Request, Runtime
from tuner.run import coordinator
from tuner.run.launch import launch
from tuner.storage.best_model import load_model
from tuner.storage.folder import RunFolder
from tuner.storage.inspection import Inspection
from tuner.storage.records import Record
from tuner.workers import pool, streams
from tuner.workers.worker import Worker

SMALL = BudgetRequest(trials=3, iterations=18, final_iterations=60)


@pytest.fixture(autouse=True)
def one_trial_at_a_time(monkeypatch):
    monkeypatch.setitem(streams.STREAMS, "cuda", 1)


def small_run(path, requested=SMALL, objective="kde", **request):
    request = Request(out=path, requested=requested, objective=objective, **request)
    return Record.read(launch(request))


def report_of(path):
    write_report(path)
    return (path / "report.html").read_text("utf-8")


def outcome(record):
    return [(t.state, t.params, t.intermediate_values) for t in record.trials], record.full_run


def test_stock_optuna_opens_the_study_and_agrees_with_the_summary(finished_run):
    study = optuna.load_study(study_name=None, storage=f"sqlite:///{finished_run}/study.db")
    result = json.loads((finished_run / "summary.json").read_text())
    assert result["best_trial"]["number"] == study.best_trial.number
    assert result["best_trial"]["params"] == study.best_params
    _, earlier, last = study.best_trial.intermediate_values.values()
    assert result["best_trial"]["validation_log_likelihood"] == last
    assert study.best_value == pytest.approx(last + 0.4 * (last - earlier))
    assert list(study.best_trial.intermediate_values) == [3, 9, 27]
    assert sum(result["trials"].values()) == len(study.trials) == 8
    assert result["trials"]["pruned"] > 0
    assert result["recipe"] == "code"
    gains, final = result["gains"], result["final"]["validation_log_likelihood"]
    assert gains["default"]["score"] == study.trials[0].intermediate_values[27]
    parts = gains["default"]["score"], gains["search"]["gain"], gains["promotion"]["gain"]
    assert sum(parts) == pytest.approx(final)


def test_full_run_continues_the_best_trial_and_keeps_the_best_model(finished_run):
    record = Record.read(RunFolder(finished_run))
    final, best = record.summary["final"], record.summary["best_trial"]
    assert record.full_run["trial"] == final["trial"] == best["number"]
    assert final["iterations"] == 100
    legs = [leg["log_likelihood"] for leg in record.full_run["scores"]]
    assert final["validation_log_likelihood"] == max(best["validation_log_likelihood"], *legs)
    assert best["params"].items() <= final["params"].items()
    assert len(list((finished_run / "checkpoints").iterdir())) == 2


@pytest.mark.parametrize("harm", ["worsens", "diverges"])
def test_bad_full_run_leaves_the_trials_model(tmp_path, monkeypatch, harm):
    leg = Trainer.leg

    def harmful(trainer, iterations, *arguments):
        yield from leg(trainer, iterations, *arguments)
        if iterations > SMALL.iterations:
            trainer.model.nets.decoder.output.bias.data += 9 if harm == "worsens" else torch.nan

    monkeypatch.setattr(Trainer, "leg", harmful)
    record = small_run(tmp_path)
    final, best = record.summary["final"], record.summary["best_trial"]
    assert final["kept_iteration"] == SMALL.iterations
    assert final["validation_log_likelihood"] == best["validation_log_likelihood"]
    assert ("reason" in record.full_run) == (harm == "diverges")


@pytest.mark.parametrize(("loss", "kept"), [(0.03, 60), (0.3, 18)])
def test_longer_trained_images_are_kept_unless_they_score_clearly_lower(
    tmp_path, monkeypatch, loss, kept
):
    validate, scores = validation.Validator.validate, iter([0, -loss])

    def declining(*arguments):
        verdict = validate(*arguments)
        extra = verdict.score.extra | {"texture_score": next(scores)}
        return replace(verdict, score=replace(verdict.score, extra=extra))

    monkeypatch.setattr(validation.Validator, "validate", declining)
    record = small_run(tmp_path, replace(SMALL, trials=1), "texture")
    assert record.summary["final"]["kept_iteration"] == kept
    assert ("is kept because it trained longer" in report_of(tmp_path)) == (kept == 60)


def test_copying_model_is_recognised(monkeypatch):
    dataset = PRESETS["digits"].load(None)
    data = TrainingSet(torch.from_numpy(dataset.train))
    referee = validation.Validator(data, torch.from_numpy(dataset.validation), dataset.schema)
    trainer = Trainer(data, RECIPES["code"])
    honest = referee.validate(trainer.model)
    monkeypatch.setattr(Model, "sample", lambda *_: data.points)
    copying = referee.validate(trainer.model)
    assert (honest.copies, copying.copies) == (False, True)
    assert copying.score.log_likelihood > honest.score.log_likelihood


def test_copying_model_is_neither_promoted_nor_kept_over_an_honest_one(tmp_path, monkeypatch):
    verdict, calls = validation.Validator.validate, []

    def only_the_second_is_honest(referee, model, objective):
        calls.append(score := verdict(referee, model).score)
        copies = len(calls) != 2
        return ValidationResult(replace(score, log_likelihood=999.0 * copies), copies)

    monkeypatch.setattr(validation.Validator, "validate", only_the_second_is_honest)
    record = small_run(tmp_path)
    origin = RunFolder(tmp_path).read_provenance()
    assert len(calls) > 3
    assert (record.full_run["trial"], origin.trial, origin.verdict.copies) == (1, 1, False)
    assert origin.iterations == SMALL.iterations
    # As the dashboard asks for it.
    with RunFolder(tmp_path).storage() as storage:
        assert storage.get_best_trial(1).number == 1
    assert last_values(record.trials[0]) == pytest.approx([999])


def test_fidelity_objective_steers_the_trials_and_the_stored_model(tmp_path):
    record = small_run(tmp_path, objective="fidelity")
    best, final = record.summary["best_trial"], record.summary["final"]
    assert last_values(record.trials[best["number"]]) == pytest.approx([best["fidelity"]])
    assert all(0 < v < 1 for trial in record.trials for v in trial.intermediate_values.values())
    legs = [leg["fidelity"] for leg in record.full_run["scores"]]
    assert final["validation_fidelity"] == max(best["fidelity"], *legs)
    assert "validation fidelity" in report_of(tmp_path)
    with pytest.raises(InputError, match="--objective is fidelity there and kde here"):
        small_run(tmp_path, objective="kde")


def test_both_objectives_prune_by_dominance_and_promote_the_knee(tmp_path, monkeypatch):
    """The knee, trial 1, is not the stored model until the later trials have widened the front."""
    planted = iter([(10, 0.9), (20, 0.7), (19, 0.8), (40, 0.1), (30, 0.2), (5, 0.1)])
    verdict, estimate, known = validation.Validator.validate, validation.Validator.estimate, {}

    def values(model):
        return known.get(model.recipe) or known.setdefault(model.recipe, next(planted))

    def planted_verdict(referee, model, objective):
        nats, fidelity = values(model)
        score = replace(verdict(referee, model).score, log_likelihood=nats, fidelity=fidelity)
        return ValidationResult(score, False)

    def planted_estimate(referee, model, objective):
        assert len(estimate(referee, model, objective)) == 2
        return values(model)

    monkeypatch.setattr(validation.Validator, "validate", planted_verdict)
    monkeypatch.setattr(validation.Validator, "estimate", planted_estimate)
    record = small_run(
        tmp_path, BudgetRequest(trials=6, iterations=9, final_iterations=9), objective="both"
    )
    assert [trial.state for trial in record.trials] == [TrialState.COMPLETE] * 5 + [
        TrialState.PRUNED
    ]
    assert record.summary["front"] == [3, 4, 1, 2, 0]
    assert list(rung_values(record.trials[0])) == [1, 3, 9]
    assert record.summary["best_trial"]["number"] == record.summary["final"]["trial"] == 1
    assert load_model(RunFolder(tmp_path)).recipe.bandwidth == record.trials[1].params["bandwidth"]
    assert 'data-chart="pareto"' in report_of(tmp_path)


def test_test_set_is_scored_once_and_steers_nothing(tmp_path, monkeypatch):
    calls, test = [], Worker.test
    monkeypatch.setattr(Worker, "test", lambda *a: calls.append(1) or test(*a))
    first = small_run(tmp_path / "first")
    small_run(tmp_path / "first")
    assert len(calls) == 1

    dataset = PRESETS["digits"].load(None)
    inverted = Preset(load=lambda *_: replace(dataset, test=1 - dataset.test), budget=Budget())
    monkeypatch.setitem(PRESETS, "digits", inverted)
    second = small_run(tmp_path / "second")
    assert outcome(first) == outcome(second)
    scores = [run.summary["final"]["test_log_likelihood"] for run in (first, second)]
    assert scores[0] > scores[1]
    seen = [Inspection.read(RunFolder(tmp_path / name)) for name in ("first", "second")]
    assert (seen[0].symptoms, seen[0].pictures) == (seen[1].symptoms, seen[1].pictures)


def test_failed_trial_fails_alone_with_its_reason(tmp_path, monkeypatch):
    leg = Trainer.leg

    def fragile(trainer, *arguments):
        if trainer.model.recipe == RECIPES["code"]:
            raise DivergedError("it blew up")
        return leg(trainer, *arguments)

    monkeypatch.setattr(Trainer, "leg", fragile)
    record = small_run(tmp_path / "some")
    assert record.finished
    assert record.trials[0].state == TrialState.FAIL
    assert record.trials[0].user_attrs["reason"] == "it blew up"
    with pytest.raises(RunError, match="it blew up"):
        small_run(tmp_path / "all", replace(SMALL, trials=1))


def test_training_interrupted_again_and_again_ends_like_an_unbroken_one(tmp_path, monkeypatch):
    request = Request(
        command="train", out=tmp_path / "broken", requested=BudgetRequest(iterations=36)
    )
    unbroken = Record.read(launch(replace(request, out=tmp_path / "unbroken")))
    monkeypatch.setattr(pool, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(pool, "TICK_SECONDS", 1e-9)
    monkeypatch.setattr(coordinator, "PROGRESS_SECONDS", -1)
    ticks = []
    monkeypatch.setitem(streams.TURN, "cuda", 1)

    def interrupt(progress):
        ticks.append(progress)
        if len(ticks) % 37 == 0:
            raise KeyboardInterrupt

    folder = RunFolder(request.out)
    for _ in range(20):
        try:
            launch(request, interrupt)
            break
        except KeyboardInterrupt:
            assert Record.read(folder).state == "stopped"
    broken = Record.read(folder)
    assert len(ticks) > 100
    assert outcome(broken) == outcome(unbroken)
    assert broken.summary["final"] == unbroken.summary["final"] | {
        "sha256": broken.summary["final"]["sha256"]
    }


def test_trial_interrupted_while_it_is_proposed_is_not_lost(tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(optuna.Trial, "suggest_int", interrupt)
        with pytest.raises(KeyboardInterrupt):
            small_run(tmp_path)
    first = small_run(tmp_path).trials[0]
    assert (first.state, first.params["width_3"]) == (TrialState.COMPLETE, 128)


def test_raised_budgets_extend_a_moved_study(finished_run, tmp_path):
    before = Record.read(RunFolder(finished_run))
    moved = shutil.copytree(finished_run, tmp_path / "a ?#%20 é")
    after = small_run(moved, BudgetRequest(trials=9, final_iterations=150))
    assert after.trials[:8] == before.trials
    assert (len(after.trials), after.summary["final"]["iterations"]) == (9, 150)
    scores = [run.summary["final"]["validation_log_likelihood"] for run in (before, after)]
    assert scores[1] >= scores[0]
    assert after.seconds > before.seconds


def test_time_budget_sets_the_counts(tmp_path, monkeypatch):
    """On a clock that each step moves by 10 ms, so that the machine's speed plays no part."""
    now = [0.0]
    step = Optimiser.step

    def slow_step(optimiser, gradients):
        now[0] += 0.01
        step(optimiser, gradients)

    monkeypatch.setattr(Optimiser, "step", slow_step)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    record = small_run(tmp_path, BudgetRequest(seconds=12), runtime=Runtime(device="cpu"))
    assert record.settings.budget.trials >= len(record.trials) >= 1
    assert record.summary["final"]["iterations"] > record.settings.budget.iterations
    assert 8 < record.seconds <= 12


def test_a_settled_run_ends_early_unless_the_user_gave_its_count(tmp_path, monkeypatch):
    monkeypatch.setitem(
        PRESETS,
        "digits",
        replace(PRESETS["digits"], budget=Budget(final_iterations=400, iterations=9)),
    )
    validate, scores = validation.Validator.validate, []

    def flat(referee, model, objective):
        scores.append(scores[0] if scores else validate(referee, model, objective))
        return scores[0]

    monkeypatch.setattr(validation.Validator, "validate", flat)
    options = {"recipe": "plain", "assignments": ["batch_size=16"]}
    early = small_run(tmp_path, BudgetRequest(trials=1), **options)
    assert (early.summary["final"]["iterations"], early.full_run["settled"]) == (100, True)
    assert "ended early" in report_of(tmp_path)
    whole = small_run(tmp_path, BudgetRequest(final_iterations=400))
    assert (whole.summary["final"]["iterations"], "settled" in whole.full_run) == (400, False)


def test_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")

    def fail():
        with replacing(path) as file:
            file.write(b"new")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("file", "old")]
