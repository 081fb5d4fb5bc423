"""The query benchmark's cases of much state and small batches, as production has them."""

from __future__ import annotations

import argparse
import json
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

from bench import checkpoints, report
from bench.report import Target
from bench.store_sides import PROVIDERS, STORE
from tools import jars, sparks
from tools.stores import connectors, s3
from tools.stores.proxy import Proxy
from tools.stores.server import BUCKET, Request

OURS = STORE + "statekeep."
JAR = {"spark.jars": str(jars.jar_for(checkpoints.SPARK))}
TOTAL_MIB = 8192
HDFS = {"spark.driver.memory": f"{TOTAL_MIB}m"}
ROCKSDB = {
    STORE + "providerClass": PROVIDERS + "RocksDBStateStoreProvider",
    STORE + "rocksdb.changelogCheckpointing.enabled": "true",
}
TUNED = ROCKSDB | {
    STORE + "rocksdb.boundedMemoryUsage": "true",
    STORE + "rocksdb.writeBufferSizeMB": "128",
    STORE + "rocksdb.trackTotalNumberOfRows": "false",
}
EXTENSION = JAR | {"spark.sql.extensions": "io.statekeep.spark.StatekeepExtensions"}
MANAGER = JAR | {
    "spark.sql.streaming.checkpointFileManagerClass": "io.statekeep.spark.DirectFileManager"
}
SIDES = {
    "hdfs": HDFS,
    "tuned": TUNED,
    "extension": ROCKSDB | EXTENSION,
    "extension-on-deltas": EXTENSION,
    "provider": ROCKSDB | JAR | {STORE + "providerClass": "io.statekeep.spark.RocksDBProvider"},
    "hdfs-with-our-files": HDFS | MANAGER,
    "tuned-with-our-files": TUNED | MANAGER,
    **{
        f"without-{part}": ROCKSDB | EXTENSION | {OURS + part: "false"}
        for part in ("expiryIndex", "directFiles", "countAttempts", "planOnce")
    },
}
SPARKS = ("hdfs", "tuned")
COMMIT_PARTITIONS = 16


@dataclass(frozen=True)
class Result:
    median_ms: float
    p99_ms: float
    cpu_ms: float
    restart_ms: float
    peak_bytes: int
    state_rows: int
    digests: list[list[int]]  # of each batch's output
    measured: list[int]  # the first batch and the last
    medians_ms: list[float] = field(default_factory=list)  # of all runs, if this is their middle


Results = dict[str, Result]


def memory_conf(budget: str) -> dict[str, str]:
    """Every side has the same total: the budget beside the heap, and the rest on it."""
    mib = int(budget[:-1]) * {"m": 1, "g": 1024}[budget[-1]]
    return {
        "spark.driver.memory": f"{TOTAL_MIB - mib}m",
        OURS + "memory": budget,
        STORE + "rocksdb.maxMemoryUsageMB": str(mib),
    }


def measure(query: str, side: str, args: argparse.Namespace, **job: object) -> Result:
    print(f"Timing {query} on {side}", file=sys.stderr)
    more = job.pop("conf", {})
    assert isinstance(more, dict)
    conf = {"spark.sql.shuffle.partitions": "4"} | memory_conf(args.budget) | SIDES[side] | more
    with checkpoints.scratch_folder() as scratch:
        job = {"query": query, "conf": conf, "checkpoint": str(scratch / "checkpoint")} | job
        (scratch / "job.json").write_text(json.dumps({"warm_up": args.warm_up} | job))
        sparks.run(checkpoints.SPARK, "-m", "bench.query_small_batches_job", cwd=scratch)
        return Result(**json.loads((scratch / "result.json").read_text()))


def repeated(run: Callable[[str], Result], sides: Sequence[str], count: int) -> Results:
    """Each side's middle run. Only the sides of the ratio run more than once, in turns."""
    runs = {side: [run(side)] for side in sides}
    sparks_own = sorted(runs.keys() & SPARKS, key=lambda side: runs[side][0].median_ms)
    for side in [*sparks_own[:1], *runs.keys() & {"extension"}] * (count - 1):
        runs[side].append(run(side))
        require_agreement(side, runs[side])
    ordered = {side: sorted(each, key=lambda it: it.median_ms) for side, each in runs.items()}
    return {
        side: replace(each[len(each) // 2], medians_ms=[it.median_ms for it in each])
        for side, each in ordered.items()
    }


def sides_of(args: argparse.Namespace, *usual: str) -> Sequence[str]:
    return args.provider or (list(SIDES) if args.parts else usual)


def require_agreement(name: str, results: Sequence[Result]) -> None:
    batches = zip(*(each.digests for each in results), strict=False)
    if any(digest != batch[0] for batch in batches for digest in batch):
        sys.exit(f"the runs of {name} disagree on the output: {results}")


def present(query: str, results: Results) -> None:
    require_agreement(query, list(results.values()))
    report.print_table(
        [query, "Medians of the runs", "Median", "p99", "CPU", "After a restart", "Peak memory"],
        [
            [side, ", ".join(f"{ms:,.0f}" for ms in it.medians_ms)]
            + [f"{ms:,.0f} ms" for ms in (it.median_ms, it.p99_ms, it.cpu_ms, it.restart_ms)]
            + [f"{it.peak_bytes / 1e6:,.0f} MB"]
            for side, it in results.items()
        ],
    )


def targets_of(
    query: str, results: Results, wanted: float, side: str = "extension"
) -> list[Target]:
    """Each figure is held to the better of Spark's providers at that figure."""
    theirs = [asdict(results[name]) for name in SPARKS if name in results]
    if side not in results or not theirs:
        return []
    ours = asdict(results[side])
    return [
        Target(
            f"{query}, {side}, {figure}",
            min(each[figure] for each in theirs) / ours[figure],
            "at least",
            wanted if figure == "median_ms" else 1,
            "x",
        )
        for figure in ("median_ms", "p99_ms", "cpu_ms", "restart_ms", "peak_bytes")
    ]


def finish(name: str, all_results: Mapping[str, Results], targets: Sequence[Target]) -> None:
    print(f"\nSpark {checkpoints.SPARK} on {report.machine()}. The outputs agree.")
    if targets:
        report.print_targets(targets)
    figures = {
        query: {side: asdict(each) for side, each in results.items()}
        for query, results in all_results.items()
    }
    report.save(f"query-{name}", {"queries": figures}, targets)


def compare_at_2m(args: argparse.Namespace) -> None:
    wanted = {"dedup": 5, "window": 4, "join": 6, "session": 5}
    found: dict[str, Results] = {}
    for query in args.query or wanted:
        sides = sides_of(args, *SPARKS, "extension")
        run = partial(measure, query, args=args, rows=2_000_000)
        found[query] = repeated(run, sides, args.runs)
        present(query, found[query])
    targets = [t for query in found for t in targets_of(query, found[query], wanted[query])]
    finish("small-batches", found, targets)


def compare_at_20m(args: argparse.Namespace) -> None:
    wanted = {"dedup": 12, "join": 40}
    found: dict[str, Results] = {}
    targets = []

    def run(query: str, side: str) -> Result:
        # Each of the join's batches takes Spark most of a minute.
        fewer = {"warm_up": 3, "batches": 5} if (query, side) == ("join", "tuned") else {}
        return measure(query, side, args, rows=20_000_000, **fewer)

    for query in args.query or wanted:
        sides = args.provider or ("tuned", "extension")
        results = found[query] = repeated(partial(run, query), sides, args.runs)
        present(query, results)
        targets += targets_of(query, results, wanted[query])
        if "extension" in results:
            at_2m = measure(query, "extension", args, rows=2_000_000).median_ms
            growth = results["extension"].median_ms / at_2m
            targets.append(Target(f"{query}, 20M rows over 2M", growth, "at most", 1.5, "x"))
    finish("large-state", found, targets)


def requests_for_each_commit(requests: Sequence[Request], root: str, result: Result) -> float:
    """All under state/ between the offset entries of the measured batches, maintenance included."""
    keys = [each.key for each in requests]
    first, end = (keys.index(f"{root}/offsets/{batch}") for batch in result.measured)
    commits = COMMIT_PARTITIONS * (result.measured[1] - result.measured[0])
    return sum(key.startswith(f"{root}/state/") for key in keys[first:end]) / commits


def commits_conf(server: s3.S3, proxy: Proxy, scratch: Path) -> dict[str, str]:
    storage = connectors.s3a_conf(server, proxy.endpoint, scratch)
    return {f"spark.hadoop.{name}": value for name, value in storage.items()} | {
        "spark.sql.shuffle.partitions": str(COMMIT_PARTITIONS),
        "spark.driver.extraClassPath": f"{connectors.fetch()}/*",
    }


def compare_commits(args: argparse.Namespace) -> None:
    requests = {}
    with checkpoints.scratch_folder() as scratch, s3.serve(scratch) as server:

        def run(side: str) -> Result:
            root = str(uuid.uuid4())
            with Proxy(server) as proxy:
                conf, uri = commits_conf(server, proxy, scratch), f"s3a://{BUCKET}/{root}"
                result = measure(
                    "commits", side, args, rows=0, batches=12, conf=conf, checkpoint=uri
                )
            requests[side] = requests_for_each_commit(proxy.requests, root, result)
            return result

        results = repeated(run, sides_of(args, *SPARKS, "provider", "extension"), args.runs)
    present("commits", results)
    report.print_table(
        ["commits", "Requests for a store's commit"],
        [[side, f"{count:.1f}"] for side, count in requests.items()],
    )
    targets = targets_of("commits", results, 4) + targets_of("commits", results, 1, "provider")[:1]
    if "extension" in requests:
        targets.append(Target("requests for a commit", requests["extension"], "at most", 2.5, ""))
    finish("commits", {"commits": results}, targets)
