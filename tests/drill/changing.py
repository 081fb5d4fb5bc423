"""A query that is changed between two runs, and what the cases of changes share."""

import functools
import itertools
import json
import shutil
import uuid

from pyspark.errors import StreamingQueryException
from pyspark.sql import DataFrame

import statekeep
import statekeep.spark
from tests.golden.generator import settings
from tests.interop.session import session_with, unload_stores

SCHEMA = "user STRING, city STRING, a INT, b INT, price DECIMAL(5,2), time TIMESTAMP"
FIELDS = [column.split()[0] for column in SCHEMA.split(", ")]
FIRST = [
    ("ann", "Oslo", 10, 1000, 1.25, "2024-01-01T10:00:00Z"),
    ("ann", "Rome", 30, 3000, 2.50, "2024-01-01T10:01:00Z"),
    ("bob", "Oslo", 5, 500, None, "2024-01-01T10:02:00Z"),
    ("cy", "Oslo", None, 7, 0.10, "2024-01-01T11:30:00Z"),
]
LATER = [
    ("ann", "Oslo", 2, 200, 4.00, "2024-01-01T10:03:00Z"),
    ("bob", "Rome", 1, 100, 0.75, "2024-01-01T10:04:00Z"),
    ("dee", "Oslo", 3, 300, 9.99, "2024-01-01T11:31:00Z"),
]
PROVIDERS = {
    "hdfs": settings.HDFS,
    "changelog": settings.CHANGELOG,
    "zips": settings.ROCKSDB,
    "format 2": settings.CHANGELOG | settings.CHECKPOINT_V2,
}


def as_set(rows):
    return sorted(map(tuple, rows), key=repr)


class Folder:
    """A source of JSON files."""

    def __init__(self, query, fields=FIELDS):
        self.session, self.fields = query.session, fields
        self.path = query.folder / str(uuid.uuid4())
        self.path.mkdir()

    def add(self, rows):
        lines = (json.dumps(dict(zip(self.fields, row))) for row in rows)
        (self.path / f"{uuid.uuid4()}.json").write_text("\n".join(lines))
        return self

    def read(self, schema=SCHEMA):
        return self.session.readStream.schema(schema).json(str(self.path))


class Query:
    def __init__(self, spark, folder, provider):
        self.spark, self.folder = spark, folder
        self.session = session_with(spark, settings.QUERY_DEFAULTS | PROVIDERS[provider])
        self.checkpoint = folder / "checkpoint"
        folder.mkdir(parents=True)

    def configure(self, conf):
        for name, value in conf.items():
            self.session.conf.set(name, value)

    def table(self, rows, schema=SCHEMA):
        return self.session.read.schema(schema).json(str(Folder(self).add(rows).path))

    def run(self, df, mode, checkpoint=None):
        """The rows that it outputs; in complete mode, those of its last batch."""
        batches = []
        writer = df.writeStream.outputMode(mode).foreachBatch(
            lambda rows, _: batches.append(rows.collect())
        )
        self.finish(writer, checkpoint)
        return as_set(batches[-1] if mode == "complete" else itertools.chain(*batches))

    def finish(self, writer, checkpoint=None):
        running = writer.option("checkpointLocation", str(checkpoint or self.checkpoint)).start()
        try:
            running.processAllAvailable()
        finally:
            running.stop()
            unload_stores(self.spark)

    def check(self, old, new, mode, outcome):
        """Our verdict is that, and Spark fails on a copy only if we said so."""
        before = {path: path.stat().st_mtime_ns for path in self.checkpoint.rglob("*")}
        result = statekeep.spark.check(new, self.checkpoint, output_mode=mode, previous=old)
        assert {path: path.stat().st_mtime_ns for path in self.checkpoint.rglob("*")} == before
        assert result.spark_would == outcome, str(result)
        assert result.compatible == (outcome == "resume")
        copy = shutil.copytree(self.checkpoint, self.folder / str(uuid.uuid4()))
        try:
            rows = self.run(new, mode, copy)
        except StreamingQueryException as error:
            assert outcome == "fail", error
            return None
        assert outcome != "fail", str(result)
        return rows

    def migrate(self, old, new, mode, **arguments):
        target = self.folder / str(uuid.uuid4())
        call = functools.partial(
            statekeep.spark.migrate,
            new,
            self.checkpoint,
            target,
            output_mode=mode,
            previous=old,
            **arguments,
        )
        rehearsal = call(dry_run=True)
        assert not target.exists()
        report = call()
        assert [op.columns for op in rehearsal.operators] == [op.columns for op in report.operators]
        before, after = (statekeep.open(each).inspect() for each in (self.checkpoint, target))
        assert (before.query_id, before.watermark_ms) == (after.query_id, after.watermark_ms)
        assert not statekeep.open(target).verify(deep=True).damaged
        assert statekeep.spark.check(new, target, output_mode=mode, previous=new).compatible
        self.checkpoint = target
        return report

    def refuses(self, old, new, mode, words, **arguments):
        target = self.folder / "refused"
        try:
            statekeep.spark.migrate(
                new, self.checkpoint, target, output_mode=mode, previous=old, **arguments
            )
        except statekeep.RequestError as error:
            assert words in str(error), error
        else:
            raise AssertionError(f"no refusal with {words}")


def union(*frames):
    return functools.reduce(DataFrame.union, frames)
