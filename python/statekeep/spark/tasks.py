"""A verify or a rewrite as Spark tasks. They need this package on every executor."""

import contextlib
import os
import typing
from collections.abc import Iterator
from pathlib import Path

from pyspark.sql import SparkSession

import statekeep
from statekeep import _native, reports
from statekeep.rewriting import Request, RewriteOptions
from statekeep.signals import unwinding_on_sigterm

if typing.TYPE_CHECKING:
    from typing_extensions import Unpack


def verify(
    spark: SparkSession,
    path: str,
    *,
    quick: bool = False,
    deep: bool = False,
    sink: str | None = None,
    tasks: int | None = None,
    endpoint: str | None = None,
) -> statekeep.VerifyReport:
    """Checkpoint.verify(), with the partitions shared among tasks: by default two for each core."""
    checkpoint = statekeep.open(path, endpoint=endpoint)
    count = tasks or 2 * spark.sparkContext.defaultParallelism
    options: dict[str, object] = {"quick": quick, "deep": deep, "threads": 1}
    options |= {"sink": sink, "endpoint": endpoint}

    def verify_part(part: int) -> str:
        return _native.verify_part(
            statekeep.open(path, endpoint=endpoint)._native, part, count, options
        )

    parts = spark.sparkContext.parallelize(range(count), count).map(verify_part).collect()
    return reports.parse(statekeep.VerifyReport, _native.merge_parts(checkpoint._native, parts))


def rewrite(
    spark: SparkSession,
    source: str,
    target: str,
    *,
    tasks: int | None = None,
    **options: "Unpack[RewriteOptions]",
) -> statekeep.RewriteReport:
    """Checkpoint.rewrite() as two rounds of tasks, which pass rows through the target's storage.

    Executors must reach both checkpoints, and the files of imports and of keys to delete.
    """
    count = tasks or 2 * spark.sparkContext.defaultParallelism
    source, target = (
        path if ":/" in path else str(Path(path).absolute())
        for path in map(os.fspath, (source, target))
    )
    options = {"threads": 1, "memory": "512m", **options}
    endpoint = options.get("endpoint")
    ticket = _native.rewrite_ticket(
        statekeep.open(source, endpoint=endpoint)._native, options.get("batch_id")
    )

    @contextlib.contextmanager
    def job(share: tuple[int, int]) -> Iterator["_native.RewriteJob"]:
        checkpoint = statekeep.open(source, endpoint=endpoint)._native
        request = Request(checkpoint, options, ticket[0], share)
        with request.raising_failures():
            yield _native.rewrite_job(checkpoint, target, request.keywords(), ticket)

    nothing = (count, count)

    def spread(part: int) -> str:
        with job((part, count)) as task:
            return task.spread(part, count)

    def gather(part: int, runs: list[str]) -> str:
        with job(nothing) as task:
            return task.gather(part, count, runs)

    def on_executors(task: typing.Callable[[int], str]) -> list[str]:
        def attempt(part: int) -> str | statekeep.Error:
            # Only a failure is worth Spark's retries. The others come back as themselves.
            try:
                return task(part)
            except (statekeep.RequestError, statekeep.DamageError) as error:
                return error

        results = spark.sparkContext.parallelize(range(count), count).map(attempt).collect()
        for result in results:
            if isinstance(result, statekeep.Error):
                raise result
        return typing.cast(list[str], results)

    # The driver's job holds and renews the target's lease, and the tasks write under it.
    with unwinding_on_sigterm(), job(nothing) as driver:
        try:
            notes = driver.begin()
            runs = on_executors(spread)
            written = on_executors(lambda part: gather(part, runs))
            report = driver.finish(runs + written, notes)
        except BaseException:
            driver.abandon()
            raise
    return reports.parse(statekeep.RewriteReport, report)
