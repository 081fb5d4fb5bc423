"""Runs under Spark: starts a query with the jar given, perhaps as if on another architecture."""

import sys

from pyspark.sql import SparkSession

jar, architecture = sys.argv[1:]
spark = SparkSession.builder.master("local[1]").config("spark.jars", jar).getOrCreate()
if architecture:
    spark._jvm.System.setProperty("os.arch", architecture)
spark.conf.set("spark.sql.streaming.stateStore.providerClass", "io.statekeep.spark.MemoryProvider")
rows = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 1).load()
rows.dropDuplicates().writeStream.format("noop").trigger(once=True).start().awaitTermination(60)
