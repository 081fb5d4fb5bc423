"""A migration beside a plain rewrite of the same checkpoint."""

from __future__ import annotations

import argparse
import json
import statistics
import sys

from bench import checkpoints, report
from bench.checkpoints import Workload
from bench.read import FULL_KEYS
from bench.report import Target
from tools import sparks

PLAIN = "A plain rewrite"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--keys", type=int, default=FULL_KEYS, help="rows of state (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> int:
    rows, targets, saved = [], [], {}
    for provider in ("hdfs", "rocksdb"):
        source = checkpoints.written_by_spark(Workload(provider, args.keys))
        with checkpoints.scratch_folder() as scratch:
            job = ["-m", "bench.migrate_job", str(source), str(args.keys), PLAIN]
            if sparks.run_with_statekeep(checkpoints.SPARK, *job, cwd=scratch) != 0:
                sys.exit("the migration failed")
            saved[provider] = seconds = json.loads((scratch / "seconds.json").read_text())
        for name, runs in seconds.items():
            ratio = statistics.median(runs) / statistics.median(seconds[PLAIN])
            spread = f"{statistics.median(runs):.2f} s ({min(runs):.2f} to {max(runs):.2f})"
            rows.append([provider, name, spread, f"{ratio:.2f}x"])
            if name != PLAIN:
                targets.append(Target(f"{provider}: {name}", ratio, "at most", 1.5, "x"))
    print(f"\nSpark {checkpoints.SPARK} on {report.machine()}.")
    report.print_table(["Provider", "Change", "Time", "Ratio"], rows)
    report.print_targets(targets)
    report.save("migrate", saved, targets)
    return 0
