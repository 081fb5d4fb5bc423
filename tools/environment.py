"""Creates conda-forge environments. As a program, brings .dev/env up to environment.yml.

This runs before any environment exists, so it needs only Python 3.9 and its standard library.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEV = ROOT / ".dev"
ENVIRONMENT = ROOT / "environment.yml"
CHANNEL = "conda-forge"
GLIBC = "2.28"  # that of the sysroot in environment.yml
MANAGERS = ("micromamba", "mamba", "conda")
RATTLER = "py-rattler>=0.25,<0.26"

NO_INSTALLER = """\
cannot create the environment: none of micromamba, mamba and conda is on PATH,
and py-rattler could not be installed instead ({reason}).
Install one of these and run the command again:
  micromamba            https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
  Python's venv module  on Debian and Ubuntu: sudo apt-get install python3-venv (needs PyPI too)"""


def read_specs(file: Path) -> list[str]:
    """The flat `dependencies` list of an environment.yml."""
    specs = []
    section = ""
    for line in file.read_text().splitlines():
        text = line.partition("#")[0].strip()
        if text.startswith("- "):
            if section == "dependencies:":
                specs.append(text[2:].strip().strip("\"'"))
        elif text:
            section = text
    if not specs:
        sys.exit(f"{file} lists no dependencies")
    return specs


def conda_platform(machine: str) -> str:
    return "linux-" + machine.replace("x86_64", "64")


def specs_for(machine: str) -> list[str]:
    """Those of environment.yml, whose format has no way to say "this machine's sysroot"."""
    sysroot = f"sysroot_{conda_platform(machine)}"
    return [re.sub(r"^sysroot_[\w-]+", sysroot, spec) for spec in read_specs(ENVIRONMENT)]


def ensure(prefix: Path, specs: Sequence[str], pip: Sequence[str] = (), machine: str = "") -> None:
    """Makes `prefix` hold `specs` from conda-forge and `pip` from PyPI, updating it in place.

    With a `machine`, such as aarch64, the packages are for that one and not for this.
    """
    stamp = prefix / ".specs.sha256"
    wanted = hashlib.sha256(repr((sorted(specs), sorted(pip))).encode()).hexdigest()

    def up_to_date() -> bool:
        return stamp.exists() and stamp.read_text() == wanted

    if up_to_date():
        return
    with _exclusive(prefix):
        if up_to_date():
            return
        print(f"Installing packages into {os.path.relpath(prefix)} ...", file=sys.stderr)
        stamp.unlink(missing_ok=True)
        if machine:  # micromamba refuses a folder that its own failed attempt left
            shutil.rmtree(prefix, ignore_errors=True)
        _install([*_conda_variables(machine), *_conda_command(prefix, specs)], prefix)
        if pip:
            _install(_pip_command(prefix, pip), prefix)
        stamp.write_text(wanted)


@contextlib.contextmanager
def _exclusive(prefix: Path) -> Iterator[None]:
    """Makes a second installer of the same prefix wait for the first."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_name(f".{prefix.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _install(command: Sequence[str], prefix: Path) -> None:
    # Standard output belongs to whatever command needed the environment.
    status = subprocess.run(command, stdout=sys.stderr, cwd=ROOT, check=False).returncode
    if status != 0:
        sys.exit(f"could not install packages into {prefix}: the installer exited with {status}")


def _conda_variables(machine: str) -> list[str]:
    if not machine:
        return []
    if not any(map(shutil.which, MANAGERS)):
        sys.exit(f"installing packages for {machine} needs one of {', '.join(MANAGERS)} on PATH")
    return ["env", f"CONDA_SUBDIR={conda_platform(machine)}", f"CONDA_OVERRIDE_GLIBC={GLIBC}"]


def _conda_command(prefix: Path, specs: Sequence[str]) -> list[str]:
    manager = next(filter(None, map(shutil.which, MANAGERS)), None)
    if manager is None:
        return [str(_rattler_python()), "-m", "tools.rattler_install", str(prefix), *specs]
    # `create` would empty an existing prefix.
    verb = "install" if (prefix / "conda-meta").is_dir() else "create"
    options = ["--yes", "--quiet", "--override-channels", "--channel", CHANNEL]
    return [manager, verb, *options, "--prefix", str(prefix), *specs]


def _pip_command(prefix: Path, packages: Sequence[str]) -> list[str]:
    options = ["--quiet", "--disable-pip-version-check", "--no-warn-script-location"]
    return [str(prefix / "bin/python"), "-I", "-m", "pip", "install", *options, *packages]


def _rattler_python() -> Path:
    """The Python of a virtual environment that has py-rattler."""
    venv = DEV / "rattler"
    steps = {
        "python3 -m venv": [sys.executable, "-m", "venv", str(venv)],
        "pip install": _pip_command(venv, [RATTLER]),
    }
    for name, command in steps.items():
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            print((done.stdout + done.stderr).strip(), file=sys.stderr)
            sys.exit(NO_INSTALLER.format(reason=f"`{name}` failed"))
    return venv / "bin/python"


if __name__ == "__main__":
    ensure(DEV / "env", specs_for(platform.machine()))
