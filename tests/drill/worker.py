"""Runs drills in one JVM, under one Spark release."""

import itertools
import json
import os
import shutil
import sys
import time
import traceback
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

from tests.interop.session import EXTENSION, SETTINGS

from . import backups, changes, erasures, kafka, runbook
from .drill import Drill, prepare
from .pipeline import Pipeline
from .setups import DELTA, setup_of

DELTA_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.databricks.delta.snapshotPartitions": "1",
}


def start_spark(scratch, connectors):
    settings = SETTINGS | {"spark.local.dir": str(scratch / "tmp")}
    if connectors:
        settings["spark.driver.extraClassPath"] = f"{connectors}/*"
        settings |= DELTA_SETTINGS if pyspark.__version__ in DELTA else {}
    if jar := os.environ.get("STATEKEEP_DRILL_JAR"):
        name = "spark.sql.extensions"
        both = filter(None, [settings.get(name), EXTENSION[name]])
        settings |= {"spark.jars": jar, name: ",".join(both)}
    conf = pyspark.SparkConf().setAll(list(settings.items()))
    spark = SparkSession.builder.master("local[2]").config(conf=conf).getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    return spark


def play(pipeline, wanted, seed):
    drill, start = Drill(pipeline, wanted, seed), time.monotonic()
    try:
        ending = drill.play()
    except Exception:
        ending = "FAILED"
        print(*drill.story, traceback.format_exc(limit=-1), sep="\n")
        shutil.copytree(pipeline.folder, pipeline.folder.with_name(f"failed-{seed}"))
    what = drill.story[0] if drill.story else ""
    print(f"  {seed}: {ending} in {time.monotonic() - start:.0f} s, after {what[:150]}")
    return ending


def try_runbook(spark, scratch, address):
    cases = runbook.WITHOUT_CONNECTORS + erasures.CASES + backups.WITHOUT_CONNECTORS
    cases += runbook.WITH_KAFKA * bool(address)
    cases += (runbook.WITH_DELTA + backups.WITH_DELTA) * bool(address and spark.version in DELTA)
    for case in cases:
        ending = "passed"
        try:
            case(runbook.Query(spark, scratch / case.__name__, address))
        except Exception as error:
            ending = "FAILED"
            print(traceback.format_exc(), getattr(error, "stderr", ""))
        print(f"Spark {spark.version}, the runbook's cure for {case.__name__}: {ending}")
        yield ending


def main(job):
    """`job` is JSON. Its `jars` is the folder of the connectors, or empty for no connectors."""
    jars, seeds, with_runbook, pattern, shift = json.loads(job)
    scratch, release, endings = Path.cwd(), pyspark.__version__, Counter()
    spark = start_spark(scratch, jars and f"{jars}/{release}")
    if pattern is not None:
        endings.update(changes.try_changes(spark, scratch, pattern, shift))
    with kafka.broker(f"{jars}/broker", scratch / "kafka") if jars else nullcontext() as address:
        if with_runbook:
            endings.update(try_runbook(spark, scratch, address))
        by_setup = itertools.groupby(seeds, lambda n: setup_of(release, n, not jars))
        for number, (setup, own_seeds) in enumerate(by_setup):
            print(f"Spark {release}, {setup}")
            pipeline = Pipeline(spark, setup, scratch / str(number), address)
            wanted = prepare(pipeline)
            endings.update(play(pipeline, wanted, seed) for seed in own_seeds)
            shutil.rmtree(pipeline.folder)
    spark.stop()
    print(f"Spark {release}, {endings.total()} drills: {dict(endings.most_common())}")
    return 1 if endings["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
