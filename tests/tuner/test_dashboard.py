import http.client
import json
import re
import socket
import subprocess
import sys


def test_dashboard_serves_trials_with_parameters_and_intermediate_values(finished_run, root):
    arguments = [sys.executable, root / "cli.py", "dashboard", finished_run, "--port", "0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stderr if "Dashboard at" in line)
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", line)[1])

            def get(path):
                connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
                connection.request("GET", path)
                return json.load(connection.getresponse())

            (study,) = get("/api/studies")["study_summaries"]
            trials = get(f"/api/studies/{study['study_id']}")["trials"]
        finally:
            server.kill()
    assert len(trials) == 8
    for trial in trials:
        assert {"bandwidth", "width_1"} <= {parameter["name"] for parameter in trial["params"]}
        assert trial["intermediate_values"][0]["step"] == 3


def test_port_in_use_is_bad_input(finished_run, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = command("dashboard", finished_run, "--port", taken.getsockname()[1])
    assert result.status == 2
    assert "another --port" in result.err
