import runpy
import sys
import tomllib

import pytest

import bootstrap
from bootstrap import newest_cpu_build


@pytest.mark.parametrize(
    ("listing", "version"),
    [
        ("Available versions: 2.16.0, 2.13.0+cpu, 2.13.0, 2.11.0+cpu, 2.9.1+cpu", "2.13.0+cpu"),
        ("Available versions: 2.16.0, 2.13.0+cu130, 2.9.1+cpu", None),
        ("", None),
    ],
)
def test_newest_supported_cpu_build_is_chosen(listing, version):
    assert newest_cpu_build(listing) == version


def test_old_python_is_told_so_before_any_function_is_defined(monkeypatch, root):
    monkeypatch.setattr(sys, "version_info", (3, 9, 0))
    with pytest.raises(SystemExit, match=r"needs Python 3\.14") as caught:
        runpy.run_path(root / "bootstrap.py")
    assert "main" not in caught.traceback[-1].locals


@pytest.mark.parametrize(("driver", "backends"), [("580.65.06", []), ("550.54.15", ["auto"])])
def test_torch_suits_the_gpus_driver(monkeypatch, tmp_path, driver, backends):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {driver}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    asked = []
    monkeypatch.setattr(bootstrap, "install_by_uv", lambda backend: asked.append(backend) or True)
    bootstrap.install_torch(bootstrap.gpu_driver())
    assert asked == backends
    monkeypatch.setattr(bootstrap, "install_by_uv", lambda backend: False)
    with pytest.raises(SystemExit, match="this machine has 550"):
        bootstrap.install_torch(550)


def test_lower_bounds_have_what_the_report_and_the_checkpoints_need(root):
    """Plotly 6.3 brought `minorloglabels`, and safetensors 0.4.4 loads empty tensors."""
    wanted = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
    least = {name: [*map(int, v.split("."))] for name, v in (one.split(">=") for one in wanted)}
    assert least["plotly"] >= [6, 3]
    assert least["safetensors"] >= [0, 4, 4]
