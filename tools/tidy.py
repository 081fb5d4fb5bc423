"""Runs clang-tidy on every source that has changed since it last passed."""

from __future__ import annotations

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.environment import ROOT

PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "statekeep/tidy"
SETTINGS = [ROOT / ".clang-tidy", ROOT / "environment.yml"]
INCLUDE_FOLDERS = [ROOT / "include", ROOT / "src", ROOT / "tests"]
PRECOMPILED = ROOT / "build/tidy.pch"
STANDARD_HEADERS = """algorithm array atomic chrono condition_variable deque filesystem functional
future map memory mutex optional random ranges set span stop_token string thread unordered_map
variant vector"""
SAME_FLAGS = ["-w", "-O2", "-fPIC", "-fvisibility=default", "-fno-stack-protector"]


def with_own_headers(file: Path, found: set[Path]) -> set[Path]:
    if file not in found:
        found.add(file)
        for name in re.findall(r'^#include [<"](.+)[>"]', file.read_text(), re.MULTILINE):
            for folder in (file.parent, *INCLUDE_FOLDERS):
                if (folder / name).is_file():
                    with_own_headers(folder / name, found)
    return found


def fingerprint(source: Path, command: str) -> str:
    digest = hashlib.sha256(command.replace(str(ROOT), "").encode())
    for file in [*SETTINGS, *sorted(with_own_headers(source, set()))]:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def precompile() -> None:
    """Parsing the standard library anew for each source would double the time."""
    source = PRECOMPILED.with_suffix(".h")
    source.write_text("".join(f"#include <{name}>\n" for name in STANDARD_HEADERS.split()))
    command = ["clang", "--driver-mode=g++", "-c", "-std=gnu++20", "-DNDEBUG", *SAME_FLAGS]
    command += ["-fpch-instantiate-templates", "-x", "c++-header", str(source)]
    subprocess.run([*command, "-o", PRECOMPILED], check=True)


def passes(entry: dict[str, str]) -> bool:
    source = Path(entry["file"])
    stamp = PASSED / fingerprint(source, entry["command"])
    if stamp.exists():
        return True
    extra = [f"--extra-arg={flag}" for flag in (*SAME_FLAGS, "-include-pch", PRECOMPILED)]
    command = ["clang-tidy", "--quiet", "-p", ROOT / "build", *extra, source]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    entries = json.loads((ROOT / "build/compile_commands.json").read_text())
    entries = [entry for entry in entries if "/.dev/" not in entry["file"]]  # nanobind's own
    PASSED.mkdir(parents=True, exist_ok=True)
    precompile()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(passes, entries))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
