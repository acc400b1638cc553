"""The wheel, away from the checkout."""

import os
import subprocess
import sys
import zipfile

from hatchling.build import build_wheel


def test_wheel_runs_a_study_outside_the_checkout(root, customers, tmp_path, monkeypatch):
    monkeypatch.chdir(root)
    wheel, site = tmp_path / build_wheel(str(tmp_path)), tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {f"{name}/py.typed" for name in ("mmd", "reports", "studies", "tuner")} <= {*names}
    assert "mmd_tune-0.2.0.dist-info/licenses/LICENSE" in names
    install = ["-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", site]
    subprocess.run([sys.executable, *install, wheel], check=True, capture_output=True)

    # With -S, no .pth file puts the checkout on the path.
    libraries = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *libraries])}
    customers.to_csv(tmp_path / "customers.csv", index=False)
    budget = ["--trials", "1", "--iterations", "9", "--final-iterations", "9"]
    words = [sys.executable, "-S", site / "bin/mmd-tune", "tune", "customers.csv", *budget]
    done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "mmd-tune 0.2.0" in (tmp_path / "runs/customers/report.html").read_text("utf-8")
