"""`--ray` on three hosts, which are network namespaces that have no way out and no common folder.

`pytest tests/tuner/workers/test_hosts.py --hosts` runs it, as root and with iproute2.
"""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from optuna.trial import TrialState

ADDRESSES = [f"10.99.0.{number}" for number in (1, 2, 3)]
HEAD = f"{ADDRESSES[0]}:6379"


def ip(words):
    return subprocess.run(["ip", *words.split()], check=True, capture_output=True, text=True).stdout


class Hosts:
    def __init__(self, root, tmp_path):
        self.switch, *self.names = (f"mmd{os.getpid()}-{n}" for n in range(4))
        self.root, self.folder = root, tmp_path
        self.environment = os.environ | {
            "HOME": "/mnt",
            "RAY_TMPDIR": "/mnt",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_health_check_period_ms": "500",
        }

    def connect(self):
        ip(f"netns add {self.switch}")
        ip(f"-n {self.switch} link add name hub up type bridge")
        for index, (name, address) in enumerate(zip(self.names, ADDRESSES, strict=True)):
            ip(f"netns add {name}")
            ip(f"-n {name} link add eth0 type veth peer name port{index} netns {self.switch}")
            ip(f"-n {self.switch} link set port{index} master hub up")
            ip(f"-n {name} address add {address}/24 dev eth0")
            for words in ("link set lo up", "link set eth0 up", "route add default dev eth0"):
                ip(f"-n {name} {words}")

    def start(self, index, then="sleep infinity"):
        """Each has its own `/mnt`, and only the first sees the data and the run."""
        role = f"--address {HEAD}" if index else "--head --port 6379 --include-dashboard false"
        script = f"""
            mount -t tmpfs none /mnt; cd /mnt
            {f"mount -t tmpfs none {self.folder}" if index else ""}
            # Without this file Ray asks the clouds' metadata addresses where it runs.
            echo 'provider: {{type: local}}' > ray_bootstrap_config.yaml
            {Path(sys.executable).with_name("ray")} start {role} --num-cpus 1 \\
                --node-ip-address {ADDRESSES[index]} --object-store-memory 100000000
            echo started; {then}
        """
        with (log := self.folder / f"host-{index}.log").open("w") as output:
            words = ["ip", "netns", "exec", self.names[index], "sh", "-ec", script]
            process = subprocess.Popen(words, env=self.environment, stdout=output, stderr=output)
        process.output = log.read_text
        return process

    def lose(self, index):
        for pid in ip(f"netns pids {self.names[index]}").split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)


@pytest.fixture
def hosts(request, root, tmp_path):
    if not request.config.getoption("hosts"):
        pytest.skip("needs --hosts")
    (made := Hosts(root, tmp_path)).connect()
    yield made
    for index in range(3):
        made.lose(index)
    for name in (*made.names, made.switch):
        ip(f"netns delete {name}")


def test_a_host_that_is_lost_and_comes_back_costs_no_trial(
    hosts, wait_until, trials_of, idx_folder, tmp_path
):
    run, gate = tmp_path / "run", tmp_path / "gate"
    tune = f"{sys.executable} {hosts.root}/cli.py tune {idx_folder} --out {run} --ray {HEAD}"
    tune += " --recipe plain --trials 60 --iterations 90 --final-iterations 90 --workers 3"
    head = hosts.start(0, f"until [ -e {gate} ]; do sleep 0.1; done; {tune}")
    wait_until(lambda: "started" in head.output())
    others = [hosts.start(index) for index in (1, 2)]
    wait_until(lambda: all("started" in one.output() for one in others))
    gate.touch()

    def running():
        assert head.poll() is None, head.output()
        return sum(trial.state == TrialState.RUNNING for trial in trials_of(run))

    def training(index):
        pids = ip(f"netns pids {hosts.names[index]}").split()
        titles = subprocess.run(["ps", "-o", "args=", *pids], capture_output=True, text=True).stdout
        return running() == 3 and "_Actor.call" in titles

    wait_until(lambda: training(2) and len(trials_of(run)) > 3)
    hosts.lose(2)
    wait_until(lambda: "its node was lost" in head.output())
    hosts.start(2)
    wait_until(lambda: training(2))
    assert head.wait() == 0, head.output()
    trials = trials_of(run)
    assert {trial.state for trial in trials} <= {TrialState.COMPLETE, TrialState.PRUNED}
    assert len({tuple(trial.params.values()) for trial in trials}) == len(trials) == 60
