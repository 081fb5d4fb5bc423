"""Repeated measurements of a command."""

from __future__ import annotations

import shutil
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import launcher


@dataclass(frozen=True)
class Timing:
    runs: list[float]  # seconds
    peak_bytes: int  # the highest RSS of any run

    @property
    def seconds(self) -> float:
        return statistics.median(self.runs)


def time_command(command: Sequence[str | Path], output: Path | None, runs: int) -> Timing:
    """Times a command that may write `output`, after one run that warms the page cache."""
    samples = []
    for _ in range(1 + runs):
        if output and output.is_dir():
            shutil.rmtree(output)
        elif output:
            output.unlink(missing_ok=True)
        done = subprocess.run(
            [sys.executable, "-I", "-S", launcher.__file__, *command],
            capture_output=True,  # a terminal would turn the progress bar on
            text=True,
            check=False,
        )
        if done.returncode != 0:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
        seconds, peak = done.stdout.split()
        samples.append((float(seconds), int(peak)))
    return Timing([seconds for seconds, _ in samples[1:]], max(peak for _, peak in samples))
