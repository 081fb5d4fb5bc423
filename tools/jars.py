"""Builds the provider's jars into dist/: for the Spark releases given, such as 4.1, or for all."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

from tools import bundling
from tools.environment import ROOT

MINORS = ["3.5", "4.0", "4.1", "4.2", "4.3"]
LIBRARY = ROOT / "build/spark/native/libstatekeep_jni.so"
PAYLOAD = ROOT / "spark/target/payload"
NATIVE_PARTS = ("io/statekeep/spark/native/", "META-INF/licences/")
# The environment's JDK would not trust the certificate of a proxy that this machine does.
SYSTEM_TRUST = Path("/etc/ssl/certs/java/cacerts")


def jar_for(release: str) -> Path:
    return ROOT / "dist" / f"statekeep-spark-{release[:3]}.jar"


def maven(project: Path, *arguments: str) -> None:
    command = ["mvn", "--batch-mode", "--quiet", "--file", project / "pom.xml", *arguments]
    trust = f"-Djavax.net.ssl.trustStore={SYSTEM_TRUST}" if SYSTEM_TRUST.exists() else ""
    options = f"-XX:TieredStopAtLevel=1 {trust} {os.environ.get('MAVEN_OPTS', '')}"
    variables = {"MAVEN_OPTS": options, "JAVA_HOME": str(bundling.ENV / "lib/jvm")}
    subprocess.run(list(map(str, command)), env=os.environ | variables, check=True)


def fetch(project: Path, folder: Path, *arguments: str) -> Path:
    """Copies the jars that a project depends on into the folder."""
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
    maven(project, goal, f"-DoutputDirectory={folder}", *arguments)
    return folder


def gather_payload() -> None:
    """The library, what it links to under private names, and their licences."""
    shutil.rmtree(PAYLOAD, ignore_errors=True)
    folder = PAYLOAD / "io/statekeep/spark/native"
    folder.mkdir(parents=True)
    library = Path(shutil.copy(LIBRARY, folder))
    bundling.output_of("strip", "--strip-unneeded", library)
    bundled = bundling.bundle({library: "."}, folder)
    names = sorted(file.name for file in folder.iterdir())
    (folder / "libraries").write_text("\n".join(names) + "\n")
    (PAYLOAD / "META-INF").mkdir()
    bundling.add_licences(
        bundled, {"rocksdb", "nlohmann_json", "xxhash"}, PAYLOAD / "META-INF/licences"
    )
    shutil.copy(ROOT / "LICENSE", PAYLOAD / "META-INF")


def build(minors: Sequence[str]) -> None:
    gather_payload()
    for minor in minors:
        maven(
            ROOT / "spark",
            f"-Pspark-{minor}",
            f"-Dnative.platform=linux-{platform.machine()}",
            "package",
        )
        jar = jar_for(minor)
        jar.parent.mkdir(exist_ok=True)
        (ROOT / "spark/target" / minor / jar.name).replace(jar)  # a JVM may have the old one open


def copy_part(jar: Path, target: Path, is_wanted: Callable[[str], bool]) -> None:
    with zipfile.ZipFile(jar) as whole, zipfile.ZipFile(target, "w") as part:
        for entry in whole.infolist():
            if is_wanted(entry.filename):
                part.writestr(entry, whole.read(entry))


def split(folder: Path) -> None:
    """For the wheels: each release's classes, and once the native library that they all hold."""
    folder.mkdir()
    native = folder / "statekeep-native.jar"
    copy_part(jar_for(MINORS[0]), native, lambda name: name.startswith(NATIVE_PARTS))
    for minor in MINORS:
        classes = folder / f"statekeep-classes-{minor}.jar"
        copy_part(jar_for(minor), classes, lambda name: not name.startswith(NATIVE_PARTS))


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(MINORS):
        sys.exit(f"choose Spark releases from {', '.join(MINORS)}")
    try:
        build(sys.argv[1:] or MINORS)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
