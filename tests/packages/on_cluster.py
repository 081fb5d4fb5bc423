"""Runs under Spark: holds the data source against the answers of `statestore`."""

import json
import os
from pathlib import Path

import pyarrow.parquet as pq

import statekeep
import statekeep.spark
from tests.cli.checking import golden
from tests.cli.forging import flip
from tests.cli.support import contents, lines
from tools.cluster import start_cluster


def check_reads(spark, name):
    checkpoint = golden(name, Path.cwd())
    reads = json.loads((checkpoint.parent / "case.json").read_text())["reads"]
    answered = [read for read in reads if "expected" in read]
    for read in (answered[0], answered[-1]):
        frame = spark.read.format("statekeep").options(**read["options"]).load(str(checkpoint))
        frame.write.mode("overwrite").parquet(str(Path.cwd() / "found"))
        expected = pq.read_table(checkpoint.parent / read["expected"])
        assert contents(pq.read_table("found")) == contents(expected), (name, read["options"])
    return checkpoint


def check_rewrite(spark, source):
    def first_rows(batch):
        return batch.slice(0, 1)

    edit = statekeep.Import(first_rows, state_var_name="total")
    here, there = source.with_name("here"), source.with_name("there")
    local = statekeep.open(source).rewrite(here, partitions=5, imports=[edit])
    shared = statekeep.spark.rewrite(spark, str(source), str(there), partitions=5, imports=[edit])
    assert shared.operators == local.operators
    assert lines(there, "--raw") == lines(here, "--raw")
    try:
        twice = statekeep.Import(lambda batch: batch.take([0, 0]), state_var_name="total")
        statekeep.spark.rewrite(spark, str(source), str(source.with_name("no")), imports=[twice])
    except statekeep.RequestError as error:
        assert "same key" in error.cause
    else:
        raise AssertionError("duplicate keys were imported")


def main():
    spark = start_cluster()
    for name in ("hdfs_all_types_values", "tws_unsaferow"):
        check_reads(spark, name)
    checkpoint = check_reads(spark, "changelog_aggregation")
    assert spark.read.format("statekeep").load(str(checkpoint)).rdd.getNumPartitions() == 2

    try:
        spark.read.format("statekeep").option("batchId", 99).load(str(checkpoint))
    except Exception as error:
        assert "STDS_COMMITTED_BATCH_UNAVAILABLE" in str(error)
    else:
        raise AssertionError("an absent batch was read")

    check_rewrite(spark, golden("tws_jvm", Path.cwd() / "rewriting"))
    flip(checkpoint / "state/0/1/7.changelog")
    report = statekeep.spark.verify(spark, str(checkpoint), deep=True)
    assert report.damaged
    assert report == statekeep.open(checkpoint).verify(deep=True)
    assert os.getpid() not in spark.sparkContext.range(2).map(lambda _: os.getpid()).collect()
    spark.stop()


if __name__ == "__main__":
    main()
