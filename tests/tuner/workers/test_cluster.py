"""`--ray`, against a real cluster of two nodes on loopback."""

import contextlib
import importlib.util
import ipaddress
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from optuna.trial import TrialState

from tuner.storage.checkpoints import Checkpoints
from tuner.storage.folder import RunFolder

MARKER = "never-to-be-recorded"
NODES = """
import json, signal
from ray.cluster_utils import Cluster
cluster, small = Cluster(), {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 10**8}
cluster.add_node(include_dashboard=False, **small)
second = cluster.add_node(**small)
print(json.dumps([cluster.address, second.all_processes["raylet"][0].process.pid]), flush=True)
signal.pause()
"""


def family(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def kill(pid):
    for member in family(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()


@pytest.fixture
def cluster(require):
    require(importlib.util.find_spec("ray"), "the ray extra")
    home = Path(tempfile.mkdtemp())  # Its sockets need a short path.
    # Without this file Ray asks the clouds' metadata addresses where it runs, statistics or not.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    environment = os.environ | {
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # It then listens on loopback only.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_health_check_period_ms": "500",
    }
    command = [sys.executable, "-c", NODES]
    with subprocess.Popen(command, env=environment, cwd=home, stdout=subprocess.PIPE) as nodes:
        try:
            address, second = json.loads(nodes.stdout.readline())
            yield SimpleNamespace(
                address=address, all=nodes.pid, second=second, env=environment, home=home
            )
        finally:
            kill(nodes.pid)
            shutil.rmtree(home, ignore_errors=True)


def test_lost_node_costs_only_the_work_since_its_checkpoint(
    cluster, spawn, wait_until, tmp_path, idx_folder, trials_of
):
    # The trials cannot end before the node has gone, however fast the machine.
    run, gate = tmp_path / MARKER, tmp_path / "gate"
    pacing = f"""
import os, time
from tuner.workers import cluster
call = cluster.Actor.call
def paced(host, method, *given):
    if method.__name__ == "turn":
        for name, order in given[0].items():
            if order.state:
                print("resumes", name, flush=True)
        if not os.path.exists({str(gate)!r}):
            time.sleep(0.5)
            given = given[0], 1e-9, given[2]
    return call(host, method, *given)
cluster.Actor.call = paced
"""
    budget = ["--trials", 2, "--iterations", 200, "--final-iterations", 220, "--recipe", "plain"]
    words = ["tune", idx_folder, "--out", run, "--ray", cluster.address, "--device", "cpu"]
    process = spawn(*words, *budget, before=pacing, env=cluster.env)
    checkpoints = Checkpoints(RunFolder(run))
    wait_until(lambda: process.poll() or all(checkpoints.iterations(f"trial-{n}") for n in (0, 1)))
    assert "2 workers with 1 CPU thread each of a Ray cluster" in process.output()
    listening = {
        ipaddress.ip_address(connection.laddr.ip)
        for member in family(cluster.all)
        for connection in member.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening
    assert all((getattr(ip, "ipv4_mapped", None) or ip).is_loopback for ip in listening), listening

    kill(cluster.second)
    gate.touch()
    assert process.wait() == 0, process.output()
    assert "goes back to its checkpoint: its node was lost" in process.output()
    assert "resumes trial-" in process.output()
    assert [trial.state for trial in trials_of(run)] == [TrialState.COMPLETE] * 2
    logs = [path for path in cluster.home.rglob("*") if path.is_file()]
    assert not [path for path in logs if MARKER.encode() in path.read_bytes()]


def test_address_at_which_nothing_listens_is_refused(require, command, tmp_path, free_port):
    require(importlib.util.find_spec("ray"), "the ray extra")
    for address in (f"127.0.0.1:{free_port()}", "local"):
        result = command("tune", "--ray", address, "--out", tmp_path / "run")
        assert (result.status, "no Ray cluster answers" in result.err) == (2, True)
