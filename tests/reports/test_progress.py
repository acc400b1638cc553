import os
import pty
import re

from reports import progress

BUDGET = "--trials", 3, "--iterations", 27, "--final-iterations", 60


def test_a_terminal_gets_a_live_table_with_the_time_left(spawn, tmp_path):
    ours, theirs = pty.openpty()
    before = f"import os, tuner.coordinator as c; os.dup2({theirs}, 2); c.PROGRESS_SECONDS = 0"
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    options = {"before": before, "pass_fds": [theirs], "env": environment}
    process, shown = spawn("tune", "--out", tmp_path / "run", *BUDGET, **options), b""
    os.close(theirs)
    with open(ours, "rb", 0) as screen:  # noqa: PTH123
        try:
            while more := screen.read(4_096):
                shown += more
        except OSError:  # This is how Linux says that the other end has closed.
            pass
    text = re.sub(r"\x1b\[[0-9;?]*\w", "", shown.decode())
    assert process.wait() == 0
    assert re.search(r"trial +state +iteration +validation +time +bandwidth +widths", text)
    assert re.search(r"0 +best +27 +\d+\.\d nats +[\d.]+s +0\.2 +128-128-128\s+1 +running", text)
    assert re.search(r"1 of 3 trials done \| best \d+\.\d nats \| \w+ left", text)
    assert f"report          {tmp_path / 'run/report.html'}" in process.output()


def test_a_log_gets_plain_lines(command, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "PLAIN_PROGRESS_SECONDS", 0)
    monkeypatch.setattr("tuner.coordinator.PROGRESS_SECONDS", 0)
    done = command("tune", "--out", tmp_path / "run", *BUDGET)
    assert re.search(r"\n  2 of 3 trials done \| best .* left\n", done.err)
    assert re.search(r"\n  full run, iteration 60 \| best .* left\n", done.err)
    assert "\x1b" not in done.err + done.out
