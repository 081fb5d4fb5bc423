"""Runs Spark's own state store and streaming suites on statekeep's providers."""

import argparse
import os
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import environment, jars, sparks

HERE = Path(__file__).parent
RELEASE = "4.1.2"
TEST_JARS = environment.DEV / "suites"
STREAMING = "org.apache.spark.sql.streaming."
STATE = "org.apache.spark.sql.execution.streaming.state."
READER = "org.apache.spark.sql.execution.datasources.v2.state."
SUITES = [
    "suites.StoreSuite$OnMemory",
    "suites.StoreSuite$OnRocksDB",
    *(
        f"{STATE}{name}Suite"
        for name in (
            "StateStoreRDD",
            "StreamingSessionWindowStateManager",
            "SymmetricHashJoinStateManager",
        )
    ),
    *(
        f"{STREAMING}{name}Suite"
        for name in (
            "StreamingAggregation",
            "RocksDBStateStoreStreamingAggregation",
            "StreamingDeduplication",
            "StreamingDeduplicationWithinWatermark",
            "StreamingSessionWindow",
            "StreamingLeftSemiJoin",
            "StreamingFullOuterJoin",
            "FlatMapGroupsWithState",
            "MultiStatefulOperators",
            "TransformWithListState",
            "TransformWithMapState",
            "TransformWithListStateTTL",
            "TransformWithStateChaining",
        )
    ),
    READER + "HDFSBackedStateDataSourceChangeDataReaderSuite",
    READER + "RocksDBWithCheckpointV2StateDataSourceChangeDataReaderSuite",
]
OPENED = ("java.lang", "java.lang.invoke", "java.net", "java.nio", "java.util", "sun.nio.ch")
JVM = [
    "-ea",
    "-Xmx3g",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:ReservedCodeCacheSize=256m",
    "-Dspark.testing=true",
    *(f"-D{name}={value}" for name, value in sparks.SETTINGS.items()),
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in (*OPENED, "sun.util.calendar")),
]


def expected_failures():
    """Lines of the start of a test's name; a comment before them gives the reason."""
    lines = (HERE / "expected-failures.txt").read_text().splitlines()
    return tuple(line for line in lines if line and not line.startswith("#"))


def run_suite(suite, class_path, scratch):
    """Returns (verdict, test's name, message) for each test."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    command = ["java", *JVM, f"-Djava.io.tmpdir={folder}", "-cp", class_path]
    command += ["org.scalatest.tools.Runner", "-C", "suites.Tally", "-s", suite]
    variables = os.environ | {"SPARK_LOCAL_IP": sparks.LOOPBACK, "SPARK_TESTING": "1"}
    done = subprocess.run(
        command, cwd=folder, env=variables, capture_output=True, text=True, check=False
    )
    marked = [line for line in done.stdout.splitlines() if line.startswith("TALLY\t")]
    results = [tuple(line.split("\t")[1:]) for line in marked]
    if not results or results.pop()[0] != "finished":
        results.append(("failed", "the suite itself", done.stderr[-500:]))
    print(suite.rpartition(".")[2], dict(Counter(each[0] for each in results)), flush=True)
    # Most tests run once for each codec, and then fail alike.
    failed = {
        name.split(" - with")[0]: text for verdict, name, text in results if verdict == "failed"
    }
    for name, message in failed.items():
        if not name.startswith(expected_failures()):
            print(f"  UNEXPECTED: {name}: {message}", flush=True)
    return results


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.suites", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="TEXT", help="suites with this in their name")
    only = parser.parse_args().only or [""]
    suites = [suite for suite in SUITES if any(text in suite for text in only)]
    jars.fetch(HERE, TEST_JARS, f"-Dspark.version={RELEASE}", "-DexcludeGroupIds=org.scala-lang")
    spark_jars = next(sparks.install(RELEASE).glob("lib/python*/site-packages/pyspark/jars"))
    with tempfile.TemporaryDirectory() as scratch:
        path = f"{scratch}/classes:{jars.jar_for(RELEASE)}:{spark_jars}/*:{TEST_JARS}/*"
        checks = ["-proc:none", "-Xlint:all,-path,-classfile,-serial", "-Werror"]
        sources = HERE.glob("*.java")
        subprocess.run(
            ["javac", *checks, "-cp", path, "-d", f"{scratch}/classes", *sources], check=True
        )
        # Tests copy old checkpoints out of their resources, which must be files for that.
        with zipfile.ZipFile(next(TEST_JARS.glob("spark-sql*"))) as jar:
            resources = [name for name in jar.namelist() if name.startswith("structured-streaming")]
            jar.extractall(f"{scratch}/classes", resources)
        subprocess.run(["java", "-cp", path, "suites.Patches", f"{scratch}/classes"], check=True)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            runs = pool.map(lambda suite: run_suite(suite, path, scratch), suites)
            results = [each for run in runs for each in run]
    print("In all:", dict(Counter(each[0] for each in results)))
    failed = [name for verdict, name, _ in results if verdict == "failed"]
    return 0 if results and all(name.startswith(expected_failures()) for name in failed) else 1


if __name__ == "__main__":
    sys.exit(main())
