"""Runs under Spark: queries move between the providers with their checkpoints on HDFS or S3."""

import os
import shutil
import sys
import time
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

from tests.cli.support import run as statekeep
from tests.golden.generator import settings
from tests.interop import session
from tests.interop.provider import CLASS, OURS, switch
from tests.interop.rounds import BACKENDS
from tests.interop.stream import Stream
from tools.jars import jar_for
from tools.minio import BUCKET

RETAINED = 4


def start_hdfs(spark):
    """A name node and a data node in this JVM, on 127.0.0.1."""
    hadoop = spark._jvm.org.apache.hadoop
    conf = hadoop.conf.Configuration()
    conf.set("hdfs.minidfs.basedir", str(Path.cwd() / "hdfs"))
    cluster = getattr(hadoop.hdfs, "MiniDFSCluster$Builder")(conf).build()
    cluster.waitActive()
    return f"hdfs://127.0.0.1:{cluster.getNameNodePort()}", {}


def reach_s3(_):
    """The credentials are in the query's settings, and S3A may look nowhere else."""
    conf = {
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": os.environ["AWS_ACCESS_KEY_ID"],
        "secret.key": os.environ["AWS_SECRET_ACCESS_KEY"],
        "endpoint": os.environ["AWS_ENDPOINT_URL"],
        "endpoint.region": os.environ["AWS_REGION"],
        "path.style.access": "true",
        "buffer.dir": str(Path.cwd() / "s3a"),
    }
    return f"s3a://{BUCKET}", {f"fs.s3a.{name}": value for name, value in conf.items()}


class RemoteStream(Stream):
    """Between runs, `checkpoint` is a local copy, and what is done to it goes to the server."""

    def __init__(self, spark, folder, conf, uri):
        super().__init__(spark, "aggregation", folder, conf)
        self.uri = uri
        path = spark._jvm.org.apache.hadoop.fs.Path
        self.remote, self.local = path(uri), path(self.checkpoint.as_uri())
        state = session.session_with(spark, conf)._jsparkSession.sessionState()
        self.files = self.remote.getFileSystem(state.newHadoopConf())

    def wait_for_maintenance(self):
        before = None
        while (now := self.files.getContentSummary(self.remote).toString()) != before:
            before = now
            time.sleep(2)

    def run_on(self, vendor, batches):
        if self.checkpoint.exists():
            switch(self.checkpoint, vendor)
            self.files.delete(self.remote, True)
            self.files.copyFromLocalFile(self.local, self.remote)
            shutil.rmtree(self.checkpoint)
        self.run(batches, location=self.uri)
        metrics = self.progress["stateOperators"][0]["customMetrics"]
        assert ("statekeepCommitMs" in metrics) == (vendor == "statekeep")
        self.wait_for_maintenance()
        self.files.copyToLocalFile(False, self.remote, self.local, True)
        statekeep("verify", self.checkpoint, "--deep")


def check(spark, backend, more, root):
    conf = BACKENDS[backend] | more | {settings.STREAMING + "minBatchesToRetain": str(RETAINED)}
    conf |= {settings.STREAMING + "ratioExtraSpaceAllowedInCheckpoint": "0"}
    conf |= settings.CHECKPOINT_V2 if backend == "changelog" else {}
    ours = conf | {CLASS: "io.statekeep.spark." + OURS[backend]}
    stream = RemoteStream(spark, Path.cwd() / backend / "moving", ours, f"{root}/{backend}")
    stream.run_on("statekeep", 3 * RETAINED)
    first_files = [*stream.checkpoint.glob("state/0/*/1[._]*")]
    assert not first_files, f"maintenance left {first_files}"
    stream.forget_last_commit()
    stream.run_on("statekeep", 1)
    stream.run_on("spark", 3)
    stream.forget_last_commit()
    stream.run_on("statekeep", 2)

    stock = Stream(spark, "aggregation", Path.cwd() / backend / "stock", settings.HDFS)
    stock.run(stream.batches)
    stream.require_output(stock.output)
    print(f"{backend} on {root}: the same output")


def main(server, hadoop_jars):
    more = {
        "spark.jars": str(jar_for(pyspark.__version__)),
        "spark.driver.extraClassPath": f"{hadoop_jars}/*",
    }
    spark = SparkSession.builder.master("local[2]").config(map=session.SETTINGS | more)
    spark = spark.getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    root, conf = {"hdfs": start_hdfs, "s3": reach_s3}[server](spark)
    for backend in BACKENDS:
        check(spark, backend, conf, root)
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
