"""Export a checkpoint to Parquet: the whole statekeep process against a warm Spark."""

from __future__ import annotations

import argparse
import json
import shutil
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench import checkpoints, report
from bench.checkpoints import Workload
from bench.report import Target
from bench.timing import Timing, time_command
from tools.environment import ROOT

FULL_KEYS = 4_000_000
TINY = Workload("hdfs", keys=34, partitions=200, batches=20)
SCALE = 10
SPARK_RUNS = 3  # after one that warms the JVM
STATEKEEP_RUNS = 5
MB = 1_000_000


def with_range(runs: list[float]) -> str:
    return f"{statistics.median(runs):.3g} s ({min(runs):.3g} to {max(runs):.3g})"


@dataclass(frozen=True)
class Export:
    """What statekeep did with one checkpoint."""

    rows: int
    timing: Timing

    def figures(self) -> dict[str, object]:
        return {"rows": self.rows, "seconds": self.timing.seconds, **vars(self.timing)}


@dataclass(frozen=True)
class Comparison:
    title: str
    wanted_speedup: float
    spark_runs: list[float]
    plain: Export
    scaled: Export | None

    @property
    def spark_seconds(self) -> float:
        return statistics.median(self.spark_runs)

    def figures(self) -> dict[str, object]:
        return {
            "spark": {"seconds": self.spark_seconds, "runs": self.spark_runs},
            "statekeep": self.plain.figures(),
            "statekeep_scaled": self.scaled.figures() if self.scaled else None,
        }

    def lines(self) -> Iterator[list[str]]:
        def line(title: str, spark: str, export: Export) -> list[str]:
            ours, peak = with_range(export.timing.runs), export.timing.peak_bytes / MB
            return [title, f"{export.rows:,}", spark, ours, f"{peak:.0f} MB"]

        yield line(self.title, with_range(self.spark_runs), self.plain)
        if self.scaled:
            yield line(f"{self.title}, x{SCALE}", "-", self.scaled)

    def targets(self) -> Iterator[Target]:
        plain = self.plain.timing
        speedup = self.spark_seconds / plain.seconds
        yield Target(f"{self.title}: speed-up", speedup, "at least", self.wanted_speedup, "x")
        if self.scaled:
            time = self.scaled.timing.seconds / plain.seconds
            memory = self.scaled.timing.peak_bytes / plain.peak_bytes
            yield Target(f"{self.title}: memory", plain.peak_bytes / MB, "at most", 600, " MB")
            yield Target(f"{self.title}, x{SCALE}: time", time, "at most", 11, "x")
            yield Target(f"{self.title}, x{SCALE}: memory", memory, "at most", 1.5, "x")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--keys", type=int, default=FULL_KEYS, help="rows of state (default: %(default)s)"
    )
    parser.add_argument(
        "--fresh", action="store_true", help="have Spark write anew, and skip the tenfold copies"
    )
    parser.add_argument(
        "--binary", type=Path, default=ROOT / "build/bin/statekeep", help="the statekeep to time"
    )


def run(args: argparse.Namespace) -> int:
    """Wrong rows fail the run. A missed target does not, since it depends on the machine."""
    if args.keys < 4:
        sys.exit("--keys must be at least 4: each batch updates a quarter of them")
    if not args.binary.is_file():
        sys.exit(f"{args.binary} does not exist; run ./dev build")
    binary = args.binary.resolve()
    comparisons = [
        compare(binary, "HDFS provider", Workload("hdfs", args.keys), 7, args.fresh),
        compare(binary, "RocksDB with changelog", Workload("rocksdb", args.keys), 25, args.fresh),
        compare(binary, "200 tiny partitions", TINY, 20, fresh=False),
    ]
    targets = [target for each in comparisons for target in each.targets()]

    print(f"\nSpark {checkpoints.SPARK} on {report.machine()}. Checksums on; the rows agree.")
    report.print_table(
        ["Checkpoint", "Rows", "Warm Spark", "statekeep", "Peak RSS"],
        [line for each in comparisons for line in each.lines()],
    )
    report.print_targets(targets)
    if not args.fresh:
        print(f"\nx{SCALE}: each of Spark's partitions is copied {SCALE} times. Only statekeep")
        print("reads those checkpoints, and only their row count is checked.")
    if args.keys != FULL_KEYS:
        print(f"The targets are meant for {FULL_KEYS:,} keys.")
    figures = {each.title: each.figures() for each in comparisons}
    report.save("read", {"spark": checkpoints.SPARK, "checkpoints": figures}, targets)
    return 0


def compare(
    binary: Path, title: str, workload: Workload, speedup: float, fresh: bool
) -> Comparison:
    with checkpoints.scratch_folder() as scratch:
        checkpoint = scratch / "fresh" if fresh else checkpoints.written_by_spark(workload)
        if fresh:
            checkpoints.run_spark_job("write", checkpoint, scratch, **vars(workload))
        ours, sparks = scratch / "statekeep.parquet", scratch / "spark"
        print(f"{title}: timing statekeep, then Spark", file=sys.stderr)
        plain = export_with_statekeep(binary, checkpoint, ours)
        spark_runs = export_with_spark(checkpoint, sparks, scratch)
        if problem := difference(sparks, ours):
            sys.exit(f"{title}: statekeep and Spark disagree: {problem}")
        scaled = None
        if workload != TINY and not fresh:
            print(f"{title}: timing statekeep on {SCALE} times the partitions", file=sys.stderr)
            scaled = export_with_statekeep(binary, checkpoints.multiplied(workload, SCALE), ours)
            if scaled.rows != SCALE * plain.rows:
                sys.exit(f"{title}, x{SCALE}: {scaled.rows} rows, not {SCALE * plain.rows}")
    return Comparison(title, speedup, spark_runs, plain, scaled)


def export_with_statekeep(binary: Path, checkpoint: Path, output: Path) -> Export:
    timing = time_command([binary, "read", checkpoint, "--output", output], output, STATEKEEP_RUNS)
    return Export(pq.read_metadata(output).num_rows, timing)


def export_with_spark(checkpoint: Path, output: Path, scratch: Path) -> list[float]:
    copy = Path(shutil.copytree(checkpoint, scratch / "checkpoint"))  # Spark's reader writes
    times = scratch / "times.json"
    checkpoints.run_spark_job(
        "export", copy, scratch, output=output, runs=1 + SPARK_RUNS, report=times
    )
    seconds: list[float] = json.loads(times.read_text())
    return seconds[1:]


def difference(expected: Path, found: Path) -> str | None:
    """How two exports differ, apart from row order and declared nullability."""
    want, got = (pq.read_table(path).flatten() for path in (expected, found))
    if want.column_names != got.column_names:
        return f"the columns are {got.column_names}, not {want.column_names}"
    if len(want) != len(got):
        return f"{len(got)} rows, not {len(want)}"
    want, got = (table.take(pc.sort_indices(table["key.id"])) for table in (want, got))
    differing = [name for name in want.column_names if not want[name].equals(got[name])]
    return f"other values or types in {', '.join(differing)}" if differing else None
