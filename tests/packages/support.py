"""Virtual environments with a wheel from dist/."""

import subprocess
from pathlib import Path

from tools.environment import ROOT
from tools.package import python_of


def output_of(*command, env=None):
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


def pip(python, *arguments):
    output_of(python_of("3.12"), "-m", "pip", "--python", python, *arguments)


def with_wheel(version: str, folder: Path) -> Path:
    """Returns the new environment's Python. pip chooses the wheel, as it does for a user."""
    output_of(python_of(version), "-m", "venv", "--without-pip", folder)
    python = folder / "bin/python"
    pip(python, "install", "--no-index", "--find-links", ROOT / "dist", "statekeep")
    return python
