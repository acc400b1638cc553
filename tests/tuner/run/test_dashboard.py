import http.client
import json
import re
import shutil
import socket
import sqlite3
import subprocess
import sys

import optuna
import optuna_dashboard
from optuna.artifacts import FileSystemArtifactStore, get_all_artifact_meta
from PIL import Image

from tuner.storage.dashboard_notes import set_note
from tuner.storage.folder import RunFolder


def test_dashboard_serves_trials_with_pictures_metrics_and_a_note(finished_run, root):
    arguments = [sys.executable, root / "cli.py", "dashboard", finished_run, "--port", "0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stderr if "Dashboard at" in line)
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", line)[1])

            def get(path):
                connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
                connection.request("GET", path)
                return json.load(connection.getresponse())

            for method, path in (("POST", "/api/studies/1/rename"), ("DELETE", "/api/studies/1")):
                connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
                body = json.dumps({"study_name": "other"})
                connection.request(method, path, body, {"Content-Type": "application/json"})
                assert connection.getresponse().status == 403
            (study,) = get("/api/studies")["study_summaries"]
            detail = get(f"/api/studies/{study['study_id']}")
        finally:
            server.kill()
    assert (len(detail["trials"]), detail["objective_names"]) == (8, ["validation score (nats)"])
    final = RunFolder(finished_run).read_summary()["final"]
    assert f"scores **{final['test_log_likelihood']:.1f} ±" in detail["note"]["body"]
    for trial in detail["trials"]:
        about = {attribute["key"]: attribute["value"] for attribute in trial["user_attrs"]}
        assert 0 < float(about["seconds"]) <= float(about["elapsed"])
        assert [key for key in about if key not in detail["note"]["body"]] == []
        assert len(trial["artifacts"]) == len(trial["intermediate_values"])
        assert {"bandwidth", "width_1"} <= {parameter["name"] for parameter in trial["params"]}
        assert trial["intermediate_values"][0]["step"] == 3


def test_port_in_use_is_bad_input(finished_run, command, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = command("dashboard", finished_run, "--port", taken.getsockname()[1])
        early = command("tune", "--out", tmp_path / "run", "--port", taken.getsockname()[1])
    assert (result.status, early.status, (tmp_path / "run").exists()) == (2, 2, False)
    assert "another --port" in result.err


def test_optuna_reads_the_pictures_of_rows_and_of_the_full_run(table_run):
    folder = RunFolder(table_run)
    with folder.storage() as storage:
        study = optuna.load_study(study_name=None, storage=storage)
        listed = get_all_artifact_meta(study) + get_all_artifact_meta(
            study.trials[0], storage=storage
        )
    assert [int(re.search(r"(\d+)\.png", one.filename)[1]) for one in listed] == [50, 18, 2, 6]
    assert sorted(one.filename for one in listed) == [listed[n].filename for n in (2, 3, 1, 0)]
    for one in listed:
        with FileSystemArtifactStore(folder.artifacts).open_reader(one.artifact_id) as file:
            assert (232, 115, 12, 255) in {colour for _, colour in Image.open(file).getcolors()}


def test_what_people_write_in_the_note_stays():
    study = optuna.create_study(storage=(storage := optuna.storages.InMemoryStorage()))
    optuna_dashboard.save_note(study, "Mine, from before.")
    set_note(storage, 0, "ours " * 900)
    optuna_dashboard.save_note(study, "Mine too. " + optuna_dashboard.get_note(study))
    set_note(storage, 0, "new")
    assert optuna_dashboard.get_note(study) == "Mine too. new\nMine, from before."
    optuna_dashboard.save_note(study, "I have changed yours.")
    set_note(storage, 0, "newer")
    assert optuna_dashboard.get_note(study) == "newer\nI have changed yours."


def test_run_keeps_its_study_from_other_tools(finished_run, tmp_path, command):
    folder = RunFolder(shutil.copytree(finished_run, tmp_path / "run"))
    url, page = f"sqlite:///{folder.database}", folder.report.read_bytes()
    optuna.copy_study(
        from_study_name="mmd-tune", from_storage=url, to_storage=url, to_study_name="other"
    )
    optuna.delete_study(study_name="mmd-tune", storage=url)
    assert optuna.get_all_study_names(url) == ["mmd-tune", "other"]
    before = command("status", folder.path, "--json").out
    assert sum(json.loads(before)["trials"].values()) == 8

    # A run of format 2 has no such guard.
    sqlite3.connect(folder.database).execute("DROP TRIGGER keep_study").connection.close()
    optuna.delete_study(study_name="mmd-tune", storage=url)
    assert command("status", folder.path, "--json").out == before
    optuna.delete_study(study_name="other", storage=url)
    assert "has lost its study" in command("report", folder.path).err
    assert folder.report.read_bytes() == page
