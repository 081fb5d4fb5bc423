"""Makes a binary stand alone, by putting the environment's libraries beside it."""

from __future__ import annotations

import json
import re
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from tools.environment import DEV, GLIBC, ROOT

ENV = DEV / "env"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, cwd=ROOT).stdout


def needed_by(binary: Path) -> list[str]:
    """The libraries that come from the environment; the rest are glibc's."""
    names = output_of("patchelf", "--print-needed", binary).split()
    return [name for name in names if (ENV / "lib" / name).exists()]


def private_name(library: str) -> str:
    return library.replace(".so", "-statekeep.so", 1)


def weaken_unique_symbols(binary: Path) -> None:
    """The loader would share them across the process, even with another libstdc++ or Arrow."""
    dynamic_symbols, unique, weak = 11, 10, 2
    data = bytearray(binary.read_bytes())
    (sections,) = struct.unpack_from("<Q", data, 0x28)
    size, count = struct.unpack_from("<HH", data, 0x3A)
    for section in range(sections, sections + size * count, size):
        kind, start, length = struct.unpack_from("<4xI16xQQ", data, section)
        if kind == dynamic_symbols:
            for info in range(start + 4, start + length, 24):
                if data[info] >> 4 == unique:
                    data[info] = weak << 4 | data[info] & 0xF
    binary.write_bytes(data)


def bundle(binaries: dict[Path, str], folder: Path) -> set[str]:
    """Copies what the binaries need into `folder`, under names that no other copy has.

    `binaries` gives each one's way to that folder. Returns the libraries' own names.
    """
    folder.mkdir(exist_ok=True)
    bundled: set[str] = set()
    waiting = list(binaries.items())
    while waiting:
        binary, way = waiting.pop()
        renames = []
        for name in needed_by(binary):
            renames += ["--replace-needed", name, private_name(name)]
            if name not in bundled:
                bundled.add(name)
                copy = Path(shutil.copyfile(ENV / "lib" / name, folder / private_name(name)))
                output_of("strip", "--strip-debug", copy)
                output_of("patchelf", "--set-soname", copy.name, copy)
                waiting.append((copy, "."))
        weaken_unique_symbols(binary)
        if renames:
            output_of("patchelf", *renames, binary)
        output_of("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{way}", binary)
        require_old_glibc(binary)
    return bundled


def require_old_glibc(binary: Path) -> None:
    minors = re.findall(r"Name: GLIBC_2\.(\d+)", output_of("readelf", "--version-info", binary))
    if any(int(minor) > int(GLIBC.split(".")[1]) for minor in minors):
        sys.exit(f"{binary.name} needs a newer glibc than {GLIBC}")


def add_licences(libraries: Iterable[str], compiled_in: set[str], folder: Path) -> None:
    files = {f"lib/{name}" for name in libraries}
    lines = []
    folder.mkdir()
    for record in sorted((ENV / "conda-meta").glob("*.json")):
        about = json.loads(record.read_text())
        if about["name"] in compiled_in or files.intersection(about.get("files", [])):
            lines.append(f"{about['name']} {about['version']}: {about.get('license')}\n")
            texts = Path(about.get("extracted_package_dir") or folder) / "info/licenses"
            if texts.is_dir():
                shutil.copytree(texts, folder / about["name"])
    (folder / "README").write_text("These conda-forge packages are included.\n\n" + "".join(lines))
