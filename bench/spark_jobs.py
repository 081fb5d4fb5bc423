"""The Spark side of the benchmarks. It runs under tools.sparks, one JVM for each job."""

from __future__ import annotations

import argparse
import json
import shutil
import time
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession, functions

from tools.cluster import start_cluster

STORE = "spark.sql.streaming.stateStore."
PROVIDERS = {
    "hdfs": "org.apache.spark.sql.execution.streaming.state.HDFSBackedStateStoreProvider",
    "rocksdb": "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider",
}
KEY_STRIDE = 7919  # a prime, which scatters consecutive rows over the keys


def start_spark(settings: dict[str, str]) -> SparkSession:
    builder = SparkSession.builder.master("local[*]").config("spark.driver.memory", "8g")
    spark = builder.config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    return spark


def events_of(spark: SparkSession, keys: int) -> DataFrame:
    source = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", keys // 4).load()
    key = functions.col("value") * KEY_STRIDE % keys
    return source.withColumns({"id": key, "name": functions.concat(functions.lit("user-"), key)})


def totals_of(events: DataFrame) -> DataFrame:
    return events.groupBy("id", "name").agg(
        functions.count("*"), functions.sum("value"), functions.max("timestamp")
    )


def write(checkpoint: Path, provider: str, keys: int, partitions: int, batches: int) -> None:
    """Runs an aggregation in which each batch updates a quarter of the keys."""
    spark = start_spark(
        {
            "spark.sql.shuffle.partitions": str(partitions),
            "spark.sql.streaming.checkpoint.fileChecksum.enabled": "true",
            STORE + "providerClass": PROVIDERS[provider],
            STORE + "rocksdb.changelogCheckpointing.enabled": "true",
            STORE + "maintenanceInterval": "5s",
        }
    )
    query = (
        totals_of(events_of(spark, keys))
        .writeStream.format("noop")
        .outputMode("update")
        .option("checkpointLocation", str(checkpoint))
        .start()
    )
    last_commit = checkpoint / "commits" / str(batches - 1)
    while not last_commit.exists():
        query.awaitTermination(0.05)  # raises if the query has failed
    query.stop()
    spark.stop()


def export(checkpoint: Path, output: Path, runs: int, report: Path) -> None:
    """Exports the state to Parquet `runs` times, and reports the seconds that each took."""
    # The default, INT96, would lose the time zone and so differ from statekeep's column type.
    spark = start_spark({"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS"})
    _ = spark.streams.active  # starts the coordinator, without which RocksDB state is unreadable
    seconds = []
    for _ in range(runs):
        shutil.rmtree(output, ignore_errors=True)
        start = time.perf_counter()
        spark.read.format("statestore").load(str(checkpoint)).write.parquet(str(output))
        seconds.append(time.perf_counter() - start)
    spark.stop()
    report.write_text(json.dumps(seconds))


def load(checkpoint: Path, report: Path) -> None:
    """Counts the state's rows twice, and reports the second run's seconds and count."""
    spark = start_spark({})
    _ = spark.streams.active
    for _ in range(2):
        start = time.perf_counter()
        rows = spark.read.format("statestore").load(str(checkpoint)).count()
    report.write_text(json.dumps([time.perf_counter() - start, rows]))
    spark.stop()


def repartition(checkpoint: Path, partitions: int, report: Path) -> None:
    """Repartitions the copy named warm-up beside the checkpoint, and then times this one."""
    spark = start_spark({STORE + "rocksdb.changelogCheckpointing.enabled": "true"})
    _ = spark.streams.active
    for path in (checkpoint.with_name("warm-up"), checkpoint):
        start = time.perf_counter()
        spark._streamingCheckpointManager.repartition(str(path), partitions)
    report.write_text(json.dumps(time.perf_counter() - start))
    spark.stop()


def sources(checkpoint: Path, report: Path) -> None:
    """Exports the state twice with each data source, and reports the second run's seconds."""
    spark = start_cluster(executor_mib=4096)
    _ = spark.streams.active
    seconds = {}
    for source in ("statestore", "statekeep") * 2:
        start = time.perf_counter()
        state = spark.read.format(source).load(str(checkpoint))
        state.write.mode("overwrite").parquet(str(Path.cwd() / source))
        seconds[source] = time.perf_counter() - start
    spark.stop()
    report.write_text(json.dumps(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = parser.add_subparsers(required=True)

    writing = jobs.add_parser("write")
    writing.set_defaults(job=write)
    writing.add_argument("checkpoint", type=Path)
    writing.add_argument("--provider", choices=PROVIDERS, required=True)
    for name in ("--keys", "--partitions", "--batches"):
        writing.add_argument(name, type=int, required=True)

    exporting = jobs.add_parser("export")
    exporting.set_defaults(job=export)
    exporting.add_argument("checkpoint", type=Path)
    exporting.add_argument("--output", type=Path, required=True)
    exporting.add_argument("--runs", type=int, required=True)
    exporting.add_argument("--report", type=Path, required=True)

    for job in (load, sources, repartition):
        timing = jobs.add_parser(job.__name__)
        timing.set_defaults(job=job)
        timing.add_argument("checkpoint", type=Path)
        timing.add_argument("--report", type=Path, required=True)
        if job is repartition:
            timing.add_argument("--partitions", type=int, required=True)

    arguments = vars(parser.parse_args())
    arguments.pop("job")(**arguments)


if __name__ == "__main__":
    main()
