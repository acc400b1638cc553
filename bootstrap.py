"""Set up .venv beside this file, once, and run a command from it.

    python3 bootstrap.py mmd-tune tune
    python3 bootstrap.py pytest

It needs only Python. Later calls use no network, unless pyproject.toml has changed.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / "python")
STAMP = ENVIRONMENT / "installed"
# Few modules are ever imported, so each is compiled then, unless Python may not keep the result.
INSTALL = ("-m", "pip", "install", "--quiet", *["--no-compile"] * (not sys.dont_write_bytecode))
OLDEST_PYTHON = (3, 14)
OLDEST_TORCH = (2, 11)
DEFAULT_BUILD_DRIVER = 580  # The NVIDIA driver that the default torch, a CUDA 13 build, needs.

# Before any function, since an older Python fails on their annotations.
if sys.version_info < OLDEST_PYTHON:
    sys.exit(f"mmd-tune needs Python 3.14 or newer, but this is {sys.version.split()[0]}")


def main(command: list[str]) -> None:
    # The folder is part of the stamp because an environment does not survive a move.
    stamp = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    if not STAMP.exists() or STAMP.read_text() != stamp:
        install()
        STAMP.write_text(stamp)
    if not command:
        return
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"
    program = shutil.which(command[0]) or sys.exit(f"there is no program {command[0]!r}")
    if os.name == "nt":
        sys.exit(subprocess.call([program, *command[1:]]))
    os.execv(program, command)


def install() -> None:
    say(f"Installing into {ENVIRONMENT} ...")
    version = f"import sys; sys.exit(sys.version_info < {OLDEST_PYTHON})"
    outdated = STAMP.exists() and not (shutil.which(PYTHON) and succeeds("-c", version, quiet=True))
    venv.create(ENVIRONMENT, clear=outdated, with_pip=True, symlinks=os.name != "nt")
    # Linux is the one system whose default torch is a CUDA build, of several gigabytes.
    needs_torch = not succeeds("-c", "import torch", quiet=True)
    if needs_torch and sys.platform == "linux":
        install_torch(gpu_driver())
    if not succeeds(*INSTALL, "--editable", f"{ROOT}[dev]"):
        sys.exit("The installation failed; pip gives the cause above.")


def gpu_driver() -> int | None:
    """The major version of NVIDIA's driver, if there is a GPU."""
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    version = re.match(r"(\d+)\.", subprocess.run(query, capture_output=True, text=True).stdout)
    return int(version[1]) if version else None


def install_torch(driver: int | None) -> None:
    """Where the default build, which comes with the other packages, is not the right one."""
    if driver is None:
        if not (install_cpu_build() or install_by_uv("cpu")):
            say("No CPU build of torch is on offer here, so the default build follows.")
    elif driver < DEFAULT_BUILD_DRIVER and not install_by_uv("auto"):
        sys.exit(
            f"The default torch needs NVIDIA driver {DEFAULT_BUILD_DRIVER}, this machine has "
            f"{driver}, and no build for that could be fetched. Update the driver, or install a "
            f"CUDA 12 or CPU build of torch into {ENVIRONMENT}, and repeat the command."
        )


def install_cpu_build() -> bool:
    """From pip's own sources, if they have one."""
    index = [PYTHON, "-m", "pip", "index", "versions", "torch"]
    version = newest_cpu_build(subprocess.run(index, capture_output=True, text=True).stdout)
    return version is not None and succeeds(*INSTALL, f"torch=={version}")


def install_by_uv(backend: str) -> bool:
    """From PyTorch's sources, which uv knows. With `auto` it takes the build for the driver."""
    torch = "torch>={}.{}".format(*OLDEST_TORCH)
    return succeeds(*INSTALL, "uv") and succeeds(
        "-m", "uv", "pip", "install", "--python", PYTHON, "--torch-backend", backend, torch
    )


def newest_cpu_build(listing: str) -> str | None:
    builds = [tuple(map(int, b)) for b in re.findall(r"(\d+)\.(\d+)\.(\d+)\+cpu\b", listing)]
    newest = max(builds, default=())
    return "{}.{}.{}+cpu".format(*newest) if newest >= OLDEST_TORCH else None


def succeeds(*arguments: str, quiet: bool = False) -> bool:
    """Run the environment's Python, leaving standard output to the user's command."""
    output = subprocess.DEVNULL if quiet else sys.stderr
    return subprocess.call([PYTHON, *arguments], stdout=output, stderr=output) == 0


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
