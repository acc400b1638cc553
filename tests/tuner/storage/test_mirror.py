"""`--storage`, against a real PostgreSQL on loopback."""

import importlib.util
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import optuna
import optuna_dashboard
import pytest
import sqlalchemy

from studies.config.budgets import BudgetRequest
from tuner.request import Request, Runtime
from tuner.run.launch import launch
from tuner.storage.folder import RunFolder
from tuner.storage.mirror import Mirror
from tuner.storage.records import Record

PASSWORD = "open-sesame-4711"


@pytest.fixture(scope="module")
def server(require, free_port):
    places = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    control = shutil.which("pg_ctl", path=os.pathsep.join(places))
    require(control and importlib.util.find_spec("psycopg"), "PostgreSQL and the postgresql extra")
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def pg_ctl(*words):
            command = [control, "-D", "data", "-l", "log", "-s", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        options = f"-h 127.0.0.1 -p {port} -k {folder}"
        pg_ctl("init", "-o", "-U team -A scram-sha-256 --pwfile password --no-sync")
        pg_ctl("start", "-o", options)
        yield SimpleNamespace(
            url=f"postgresql://team:{PASSWORD}@127.0.0.1:{port}/postgres",
            crash=lambda: pg_ctl("stop", "-m", "immediate"),
            start=lambda: pg_ctl("start", "-o", options),
        )
        pg_ctl("stop", "-m", "immediate")


def on_server(server, run):
    name = Record.read(RunFolder(run)).attributes["mirror"]
    return optuna.load_study(study_name=name, storage=server.url)


def assert_same(server, run):
    def essence(trials):
        return [(t.state, t.params, t.values, t.intermediate_values, t.user_attrs) for t in trials]

    record, study = Record.read(RunFolder(run)), on_server(server, run)
    assert essence(study.trials) == essence(record.trials)
    assert study.user_attrs == record.attributes


def test_server_that_crashes_in_mid_run_ends_with_the_whole_study(
    server, tmp_path, idx_folder, monkeypatch, caplog
):
    monkeypatch.setattr("tuner.run.coordinator.PROGRESS_SECONDS", -1)
    monkeypatch.setattr("tuner.storage.mirror.RETRY_SECONDS", 0)
    monkeypatch.setattr("tuner.storage.mirror.RETRY_FACTOR", 0)
    run = tmp_path / "run"
    events = {
        "trial-0": lambda: on_server(server, run).enqueue_trial({"bandwidth": 0.321}),
        "trial-1": server.crash,
        "trial-3": server.start,
    }
    request = Request(
        source=str(idx_folder),
        out=run,
        recipe="data",
        requested=BudgetRequest(trials=4, iterations=9, final_iterations=9),
        runtime=Runtime(storage=server.url, device="cpu"),
    )
    launch(
        request, lambda progress: [events.pop(name, lambda: 0)() for name in progress.iterations]
    )
    assert not events
    assert "is not following" in caplog.text
    assert PASSWORD not in caplog.text + repr(request)
    assert "nats**" in optuna_dashboard.get_note(on_server(server, run))
    assert on_server(server, run).trials[1].params["bandwidth"] == 0.321
    assert_same(server, run)


def test_server_that_acknowledges_but_never_answers_does_not_hold_the_run(
    server, finished_run, tmp_path, monkeypatch, caplog
):
    folder = RunFolder(shutil.copytree(finished_run, tmp_path / "run"))
    monkeypatch.setattr("tuner.storage.mirror.RETRY_FACTOR", 0)
    monkeypatch.setattr("tuner.storage.mirror.RETRY_SECONDS", 0)
    with Mirror(f"{server.url}?application_name=mute", folder) as mirror, folder.storage() as local:
        study = optuna.load_study(study_name=None, storage=local)
        assert mirror.update(local, study)
        with sqlalchemy.create_engine(server.url, poolclass=sqlalchemy.NullPool).connect() as link:
            query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'mute'"
            backends = link.exec_driver_sql(query).scalars().all()
        try:
            for backend in backends:  # The kernel goes on acknowledging for a stopped process.
                os.kill(backend, signal.SIGSTOP)
            with monkeypatch.context() as patch:
                patch.setattr("tuner.storage.watchdog.SILENCE_SECONDS", 0.3)
                assert not mirror.update(local, study)
        finally:
            for backend in backends:
                os.kill(backend, signal.SIGCONT)
        assert "is not following" in caplog.text
        assert mirror.update(local, study)


def test_finished_run_is_copied_and_its_password_is_kept_nowhere(
    server, finished_run, tmp_path, command, snapshot
):
    run = shutil.copytree(finished_run, tmp_path / "run")
    first = command("tune", "--out", run, "--storage", server.url)
    assert_same(server, run)
    twin = shutil.copytree(run, tmp_path / "twin")
    on_server(server, run).enqueue_trial({"width_1": 24})
    second = command("tune", "--out", run, "--storage", server.url.replace("ql:", ":"))
    assert (first.status, second.status) == (0, 0)
    assert on_server(server, run).trials[8].params["width_1"] == 24
    assert_same(server, run)

    assert command("tune", "--out", twin, "--storage", server.url).status == 0
    assert on_server(server, twin).study_name != on_server(server, run).study_name
    assert_same(server, twin)
    assert_same(server, run)
    assert PASSWORD not in first.out + first.err + second.out + second.err
    assert not any(PASSWORD.encode() in content for content in snapshot(tmp_path).values())


def test_refusals_name_the_cause_and_never_the_password(server, tmp_path, command, free_port):
    nobody = f"127.0.0.1:{free_port()}"
    for words, cause in [
        (["--storage", server.url.replace("team:", "other:")], "authentication failed"),
        (["--storage", f"postgresql://team@{nobody}/db?password={PASSWORD}"], "refused"),
        (["--storage", f"postgresql://team:x@{PASSWORD}@{nobody}/db"], "written %40"),
        (["--storage", f"postgresql//team:{PASSWORD}@{nobody}/db"], "needs a URL"),
        (["--storrage", server.url, server.url], "unrecognized arguments"),
        ([server.url], "does not exist"),
    ]:
        result = command("tune", *words, "--out", tmp_path / "run")
        assert (result.status, cause in result.err, PASSWORD in result.err) == (2, True, False)
    assert not (tmp_path / "run").exists()
