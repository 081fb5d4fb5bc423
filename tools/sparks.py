"""Installs Spark releases on demand under .dev/spark/, and runs Python under them.

python -m tools.sparks 4.1.2                    install it
python -m tools.sparks 4.1.2 script.py ARGS     run a script (or -m MODULE) under it
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools import environment


@dataclass(frozen=True)
class Release:
    python: str
    java: str
    on_conda_forge: bool  # preferred, since PyPI's pyspark is a source archive that pip repacks
    pip: tuple[str, ...] = ()  # what the golden cases' Python operators need besides


RELEASES = {
    "2.4.8": Release(python="3.9", java="8", on_conda_forge=False),
    "3.1.3": Release(python="3.9", java="11", on_conda_forge=True),
    "3.2.4": Release(python="3.9", java="11", on_conda_forge=False),
    "3.3.4": Release(python="3.10", java="17", on_conda_forge=False),
    "3.4.4": Release(python="3.10", java="17", on_conda_forge=False),
    "3.5.5": Release(python="3.11", java="17", on_conda_forge=True),
    "4.0.1": Release(python="3.12", java="17", on_conda_forge=True),
    "4.1.2": Release(python="3.12", java="17", on_conda_forge=True, pip=("protobuf>=6.33,<7",)),
    "4.2.1": Release(python="3.12", java="17", on_conda_forge=False),
    "4.3.0": Release(python="3.12", java="17", on_conda_forge=False, pip=("pandas<3",)),
}

HOST_OF_MODULE = "4.1.2"  # it has the Python and the C++ library of the build
LOOPBACK = "127.0.0.1"
SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.host": LOOPBACK,
    "spark.driver.bindAddress": LOOPBACK,
}


def install(version: str) -> Path:
    """Returns the prefix of a release, which it installs first if need be."""
    if version not in RELEASES:
        sys.exit(f"unknown Spark release {version}; choose from {', '.join(RELEASES)}")
    release = RELEASES[version]
    prefix = environment.DEV / "spark" / version
    specs = [f"python={release.python}", f"openjdk={release.java}"]
    if release.on_conda_forge:
        environment.ensure(prefix, [*specs, f"pyspark={version}", "pyarrow"], pip=release.pip)
    else:
        packages = [f"pyspark=={version}", "pyarrow", *release.pip]
        environment.ensure(prefix, [*specs, "pip"], pip=packages)
    return prefix


def run(
    version: str,
    *arguments: str | Path,
    cwd: Path | None = None,
    check: bool = True,
    python_path: Sequence[Path] = (),
) -> subprocess.CompletedProcess[bytes]:
    """Runs `python ARGUMENTS` under a release, with the repository's packages importable."""
    prefix = install(version)
    command = [prefix / "bin/python", *arguments]
    return subprocess.run(command, cwd=cwd, env=_variables(prefix, python_path), check=check)


def run_with_statekeep(version: str, *arguments: str | Path, cwd: Path) -> int:
    """The same with the module that was built, which only one release's Python can load."""
    prefix, host = install(version), install(HOST_OF_MODULE)
    [package] = prefix.glob("lib/python3.??/site-packages/pyspark")
    linked = cwd / "site"
    linked.mkdir(exist_ok=True)
    for name in ("pyspark", "py4j"):
        (linked / name).symlink_to(package.with_name(name))
    variables = _variables(prefix, [linked, environment.ROOT / "build/python"])
    variables |= {"PYSPARK_PYTHON": str(host / "bin/python"), "SPARK_HOME": str(package)}
    return subprocess.run([host / "bin/python", *arguments], cwd=cwd, env=variables).returncode


def _variables(prefix: Path, python_path: Sequence[Path]) -> dict[str, str]:
    # Settings of another Spark on this machine could send the work to a real cluster.
    foreign = ("SPARK_", "PYSPARK_", "HADOOP_", "YARN_", "PYTHON")
    inherited = {name: text for name, text in os.environ.items() if not name.startswith(foreign)}
    settings = " ".join(f"--conf {name}={value}" for name, value in SETTINGS.items())
    jvm = prefix / "lib/jvm"  # Java 8 is installed in the prefix itself
    return inherited | {
        "AWS_EC2_METADATA_DISABLED": "true",
        "JAVA_HOME": str(jvm if jvm.exists() else prefix),
        "PATH": os.pathsep.join([str(prefix / "bin"), *os.get_exec_path()]),
        "PYSPARK_PYTHON": str(prefix / "bin/python"),
        "PYSPARK_SUBMIT_ARGS": f"{settings} pyspark-shell",
        "PYTHONNOUSERSITE": "1",
        "PYTHONPATH": os.pathsep.join(map(str, [environment.ROOT, *python_path])),
        "PYTHONUNBUFFERED": "1",
        "SPARK_LOCAL_IP": LOOPBACK,
    }


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tools.sparks", description="Install a Spark release; run Python under it."
    )
    parser.add_argument("version", choices=RELEASES)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for that release's python")
    args = parser.parse_args()
    if not args.arguments:
        print(install(args.version))
        return 0
    return run(args.version, *args.arguments, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
