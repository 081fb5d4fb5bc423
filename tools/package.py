"""Builds the wheel, the command's archive and the jars, each with its libraries, into dist/."""

from __future__ import annotations

import platform
import shutil
import sys
import tempfile
from pathlib import Path

from tools import jars
from tools.bundling import ENV, GLIBC, add_licences, bundle, output_of
from tools.environment import ROOT

DIST = ROOT / "dist"
COMPLETIONS = {
    "bash": "share/bash-completion/completions/statekeep",
    "zsh": "share/zsh/statekeep.zsh",
    "fish": "share/fish/vendor_completions.d/statekeep.fish",
}
COMPILED_IN = {"rocksdb", "cli11", "nlohmann_json", "nanobind", "xxhash"}


def build_wheel(scratch: Path) -> Path:
    """Returns the wheel, unpacked. With the release preset's flags, ccache has most of it."""
    settings = [
        "build-dir=build-wheel",
        f"cmake.define.CMAKE_CXX_COMPILER={ENV}/bin/g++",
        "cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache",
        "cmake.define.STATEKEEP_WERROR=ON",
    ]
    options = ["--quiet", "--no-build-isolation", "--no-deps", *(f"-C{each}" for each in settings)]
    output_of(sys.executable, "-m", "pip", "wheel", *options, "--wheel-dir", scratch, ROOT)
    output_of("wheel", "unpack", "--dest", scratch / "wheel", next(scratch.glob("*.whl")))
    return next((scratch / "wheel").iterdir())


def pack_wheel(unpacked: Path) -> None:
    tags = next(unpacked.glob("*.dist-info/WHEEL"))
    tags.write_text(tags.read_text().replace("-linux_", f"-manylinux_{GLIBC.replace('.', '_')}_"))
    output_of("wheel", "pack", "--dest-dir", DIST, unpacked)


def pack_archive(package: Path, root: Path) -> None:
    for part in ("bin", "lib", "licences"):
        shutil.copytree(package / part, root / part)
    shutil.copy(ROOT / "LICENSE", root)
    for shell, path in COMPLETIONS.items():
        (root / path).parent.mkdir(parents=True)
        (root / path).write_text(output_of(root / "bin/statekeep", "completions", shell))
    output_of("tar", "-czf", DIST / f"{root.name}.tar.gz", "-C", root.parent, root.name)


def main() -> None:
    DIST.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        unpacked = build_wheel(Path(name))
        package = unpacked / "statekeep"
        binaries = {package / "bin/statekeep": "../lib", next(package.glob("_native*.so")): "lib"}
        add_licences(bundle(binaries, package / "lib"), COMPILED_IN, package / "licences")
        pack_wheel(unpacked)
        pack_archive(package, Path(name, f"{unpacked.name}-linux-{platform.machine()}"))
    jars.build(jars.MINORS)
    for file in sorted(DIST.iterdir()):
        print(f"{file.relative_to(ROOT)}: {file.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
