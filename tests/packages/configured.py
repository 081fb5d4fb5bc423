"""Runs under Spark, outside the checkout: one call puts a query on statekeep."""

import importlib.util
import sys
from pathlib import Path

from pyspark.sql import SparkSession

import statekeep.spark

assert importlib.util.find_spec("pyarrow") is None

builder = SparkSession.builder.master(sys.argv[1])
builder.config("spark.sql.shuffle.partitions", 1)
builder.config(
    "spark.sql.streaming.stateStore.providerClass",
    "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider",
)
spark = statekeep.spark.configure(builder).getOrCreate()
assert statekeep.spark.configure(SparkSession.builder).getOrCreate() is spark

checkpoint = Path.cwd() / "checkpoint"
rows = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 3).load()
writer = rows.dropDuplicates().writeStream.format("noop").trigger(once=True)
query = writer.start(checkpointLocation=str(checkpoint))
assert query.awaitTermination(300)
[operator] = query.lastProgress["stateOperators"]
assert operator["numRowsTotal"] == 3, operator
assert "statekeepCommitMs" in operator["customMetrics"], operator
spark.stop()

assert (checkpoint / "state/0/0/1.changelog").exists()
assert statekeep.open(checkpoint).verify().will_restart
