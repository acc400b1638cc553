import io
import re

import pytest

import cli
from reports.terminal import progress


@pytest.fixture
def words(tmp_path, idx_folder, monkeypatch):
    monkeypatch.setattr("tuner.run.coordinator.PROGRESS_SECONDS", -1)
    budget = "--trials", "3", "--iterations", "9", "--final-iterations", "20", "--device", "cpu"
    return [
        "tune",
        str(idx_folder),
        "--recipe",
        "plain",
        "--objective",
        "kde",
        "--out",
        str(tmp_path / "run"),
        *budget,
    ]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_gets_a_live_table_with_the_time_left(words, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr", screen := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    assert cli.main(words) == 0
    text = re.sub(r"\x1b\[[0-9;?]*\w", "", screen.getvalue())
    assert re.search(r"trial +state +iteration +validation +time +bandwidth +widths", text)
    assert re.search(r"0 +best +9 +-?[\d.]+ nats +[\d.]+s +0\.4 +256-256-256\s+1 +running", text)
    assert re.search(r"1 of 3 trials done \| best -?[\d.]+ nats \| \w+ left", text)
    assert f"report          {tmp_path / 'run/report.html'}" in capsys.readouterr().out


def test_a_log_gets_plain_lines(words, command, monkeypatch):
    monkeypatch.setattr(progress, "PLAIN_PROGRESS_SECONDS", -1)
    done = command(*words)
    assert re.search(r"\n  2 of 3 trials done \| best .* left\n", done.err)
    assert re.search(r"\n  full run, iteration 20 \| best .* left\n", done.err)
    assert "\x1b" not in done.err + done.out
