"""Builds the wheels, the command's archive and the jars, each with its libraries, into dist/."""

from __future__ import annotations

import platform
import shutil
import sys
import tempfile
from pathlib import Path

from tools import jars
from tools.bundling import ENV, add_licences, bundle, output_of
from tools.environment import DEV, GLIBC, ROOT, ensure

DIST = ROOT / "dist"
BUILD = ROOT / "build-wheel"
# The wheel of the environment's Python has the stable ABI, and serves all later ones.
PYTHONS = ["3.10", "3.11", "3.12"]
COMPLETIONS = {
    "bash": "share/bash-completion/completions/statekeep",
    "zsh": "share/zsh/statekeep.zsh",
    "fish": "share/fish/vendor_completions.d/statekeep.fish",
}
COMPILED_IN = {"rocksdb", "cli11", "nlohmann_json", "nanobind", "xxhash"}


def python_of(version: str) -> Path:
    """A Python that can build a wheel, which it installs first if need be."""
    if version == ".".join(platform.python_version_tuple()[:2]):
        return Path(sys.executable)
    prefix = DEV / "python" / version
    ensure(prefix, [f"python={version}", "pip", "nanobind>=2.9,<3", "scikit-build-core"])
    return prefix / "bin/python"


def build_wheel(python: Path, scratch: Path) -> Path:
    """Returns the wheel, unpacked. With the release preset's flags, ccache has the libraries."""
    shutil.rmtree(BUILD, ignore_errors=True)  # CMake would remember another Python
    settings = [
        f"build-dir={BUILD}",
        f"cmake.define.CMAKE_CXX_COMPILER={ENV}/bin/g++",
        "cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache",
        "cmake.define.STATEKEEP_WERROR=ON",
    ]
    options = ["--quiet", "--no-build-isolation", "--no-deps", *(f"-C{each}" for each in settings)]
    output_of(python, "-m", "pip", "wheel", *options, "--wheel-dir", scratch, ROOT)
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
    jars.build(jars.MINORS)
    for stale in [*DIST.glob("statekeep-*.whl"), *DIST.glob("statekeep-*.tar.gz")]:
        stale.unlink()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        jars.split(scratch / "jars")
        for version in PYTHONS:
            unpacked = build_wheel(python_of(version), scratch / version)
            package = unpacked / "statekeep"
            module = next(package.glob("_native*.so"))
            libraries = bundle(
                {package / "bin/statekeep": "../lib", module: "lib"}, package / "lib"
            )
            add_licences(libraries, COMPILED_IN, package / "licences")
            shutil.copytree(scratch / "jars", package / "jars")
            pack_wheel(unpacked)
        pack_archive(package, scratch / f"{unpacked.name}-linux-{platform.machine()}")
    for file in sorted(DIST.iterdir()):
        print(f"{file.relative_to(ROOT)}: {file.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
