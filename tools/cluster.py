"""A standalone Spark cluster on loopback, with two executor processes and statekeep's wheel."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from tools import sparks
from tools.environment import ROOT

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

EXECUTORS = 2


def run(release: str, *arguments: str | Path, cwd: Path) -> None:
    """Runs Python under a release, with the wheel in dist/ installed for it."""
    if not any(ROOT.glob("dist/*.whl")):
        sys.exit("there is no wheel in dist/; run ./dev package")
    pip = [sys.executable, "-m", "pip", "--python", str(sparks.install(release) / "bin/python")]
    options = ["--quiet", "--root-user-action=ignore", "--no-index", f"--find-links={ROOT}/dist"]
    subprocess.run([*pip, "install", *options, f"--target={cwd}/site", "statekeep"], check=True)
    sparks.run(release, *arguments, cwd=cwd, python_path=[cwd / "site"])


def start_cluster(executor_mib: int = 1024, more: dict[str, str] | None = None) -> SparkSession:
    """Under run(). Spark's `local-cluster` is its standalone master and workers."""
    import pyspark
    from pyspark.sql import SparkSession

    os.environ |= {
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_LOCAL_HOSTNAME": sparks.LOOPBACK,
        "SPARK_SCALA_VERSION": "2.12" if pyspark.__version__ < "4" else "2.13",
    }
    settings = {
        "spark.executor.memory": f"{executor_mib}m",
        "spark.executorEnv.PYTHONPATH": os.environ["PYTHONPATH"],
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.sql.session.timeZone": "UTC",
    }
    builder = SparkSession.builder.master(f"local-cluster[{EXECUTORS},1,{executor_mib}]")
    spark = builder.config(map=settings | (more or {})).getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    deadline = time.monotonic() + 120
    while len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) <= EXECUTORS:
        if time.monotonic() > deadline:
            sys.exit("the executors did not start")
        time.sleep(0.2)
    return spark
