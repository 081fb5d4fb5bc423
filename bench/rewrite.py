"""A repartition beside Spark's own, and ten times the rows under a memory budget."""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench import checkpoints, report
from bench.checkpoints import Workload
from bench.read import FULL_KEYS
from bench.report import Target
from bench.timing import Timing, time_command
from tools import sparks
from tools.environment import ROOT

STATEKEEP = ROOT / "build/bin/statekeep"
SPARK = "4.2.1"  # the first that can repartition
PARTITIONS = 16
BUDGET = "1g"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--keys", type=int, default=FULL_KEYS, help="rows of state (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> int:
    source = checkpoints.written_by_spark(Workload("rocksdb", args.keys))
    with checkpoints.scratch_folder() as scratch:
        print("Timing statekeep, then Spark", file=sys.stderr)
        ours = time_rewrite(source, scratch / "ours", 5)
        theirs = time_spark(source, scratch)
        if rows_of(scratch / "ours") != rows_of(scratch / "theirs"):
            sys.exit("the two repartitions differ")
        scaled = {}
        for keys in (args.keys, 10 * args.keys):
            print(f"Timing {keys:,} rows under a budget of {BUDGET}", file=sys.stderr)
            imported = with_rows(source, keys, scratch)
            scaled[keys] = time_rewrite(imported, scratch / "ours", 3, f"--memory={BUDGET}")
    small, large = scaled.values()
    targets = [
        Target("faster than Spark's repartition", theirs / ours.seconds, "at least", 10, "x"),
        Target("time for ten times the rows", large.seconds / small.seconds, "at most", 13, "x"),
    ]
    timings = {"statekeep": ours} | {f"{n:,} rows in {BUDGET}": t for n, t in scaled.items()}
    print(f"\nSpark {SPARK} on {report.machine()}.")
    report.print_table(
        ["Repartition", "Time", "Peak memory"],
        [["Spark, warm", f"{theirs:.2f} s", ""]]
        + [[n, f"{t.seconds:.2f} s", f"{t.peak_bytes / 1e6:.0f} MB"] for n, t in timings.items()],
    )
    report.print_targets(targets)
    report.save("rewrite", {"spark": theirs} | {n: asdict(t) for n, t in timings.items()}, targets)
    return 0


def time_rewrite(source: Path, target: Path, runs: int, *options: str) -> Timing:
    command = [str(STATEKEEP), "rewrite", str(source), str(target), f"--partitions={PARTITIONS}"]
    return time_command([*command, *options], target, runs)


def time_spark(source: Path, scratch: Path) -> float:
    """The second of two in one JVM. Spark changes a checkpoint in place, so each has a copy."""
    for name in ("warm-up", "theirs"):
        shutil.copytree(source, scratch / name)
        # Spark refuses while a batch has begun and not ended.
        for offsets in (scratch / name / "offsets").glob("[0-9]*"):
            if not (scratch / name / "commits" / offsets.name).exists():
                offsets.unlink()
                offsets.with_name(f".{offsets.name}.crc").unlink(missing_ok=True)
    result = scratch / "seconds.json"
    job = ["repartition", scratch / "theirs", f"--partitions={PARTITIONS}", f"--report={result}"]
    sparks.run(SPARK, "-m", "bench.spark_jobs", *map(str, job), cwd=scratch)
    return float(json.loads(result.read_text()))


def rows_of(checkpoint: Path) -> pa.Table:
    file = checkpoint.with_suffix(".parquet")
    subprocess.run([STATEKEEP, "read", checkpoint, "-o", file], check=True)
    return pq.read_table(file).flatten().sort_by("key.id")


def with_rows(source: Path, keys: int, scratch: Path) -> Path:
    """The same query with so many keys, by import: Spark would take hours to write the larger."""
    step = 1_000_000
    folder = scratch / f"rows-{keys}"
    folder.mkdir()
    for first in range(0, keys, step):
        ids = pa.array(range(first, min(first + step, keys)))
        columns = {
            "id": ids,
            "name": pc.binary_join_element_wise("user-", ids.cast(pa.string()), ""),
            "count": pc.bit_wise_and(ids, 7),
            "sum": pc.multiply(ids, 7919),
            "max": pc.multiply(ids, 1000).cast(pa.timestamp("us", "UTC")),
        }
        pq.write_table(pa.table(columns), folder / f"{first}.parquet")
    target = scratch / f"source-{keys}"
    command: list[str | Path] = [STATEKEEP, "rewrite", source, target, "--import", folder]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return target
