"""The runbook's cures that no finding prints: Spark gives the error, and goes on after the cure."""

import contextlib
import os
import re
import shutil
import subprocess
import uuid

from pyspark.errors import StreamingQueryException
from pyspark.sql import functions as F

import statekeep.spark
from tests.cli.checking import apply, kinds, verify
from tests.cli.damaging import remove
from tests.cli.support import BIN, run
from tests.golden.generator import settings
from tests.interop.session import session_with, unload_stores
from tools.environment import ROOT

from .changing import union
from .pipeline import LONG_AGO
from .setups import DELTA

RUNBOOK = (ROOT / "docs/runbook.md").read_text()


class Files:
    format = "text"

    def __init__(self, query):
        self.query = query
        self.place = query.folder / str(uuid.uuid4())
        self.place.mkdir()

    def add(self, *words):
        (self.place / str(uuid.uuid4())).write_text("\n".join(words))

    def read(self, **options):
        return self.query.session.readStream.load(str(self.place), self.format, **options)

    def make_anew(self):
        shutil.rmtree(self.place)
        self.place.mkdir()

    def writer_of(self, words):
        rows = self.query.session.range(1).select(F.explode(F.array(*map(F.lit, words))))
        return rows.toDF("value").write.format(self.format).mode("append")


class Delta(Files):
    format = "delta"

    def add(self, *words):
        self.writer_of(words).save(str(self.place))

    def make_anew(self):
        super().make_anew()
        self.query.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()


class Kafka(Files):
    format = "kafka"

    def add(self, *words):
        self.writer_of(words).options(**self.query.kafka, topic=self.place.name).save()

    def read(self, **more):
        options = self.query.kafka | {"subscribe": self.place.name, "startingOffsets": "earliest"}
        rows = self.query.session.readStream.format("kafka").options(**options | more).load()
        return rows.selectExpr("CAST(value AS STRING)")

    @contextlib.contextmanager
    def admin(self):
        kafka = self.query.spark._jvm.org.apache.kafka
        options = {"bootstrap.servers": self.query.kafka["kafka.bootstrap.servers"]}
        admin = kafka.clients.admin.AdminClient.create(
            self.query.spark._jvm.java.util.HashMap(options)
        )
        yield admin, kafka
        admin.close()

    def make_anew(self):
        with self.admin() as (admin, _):
            admin.deleteTopics([self.place.name]).all().get()

    def delete_records_before(self, offset):
        jvm = self.query.spark._jvm
        with self.admin() as (admin, kafka):
            # Py4J cannot call a static method that shares its name with another.
            arguments = self.query.spark.sparkContext._gateway.new_array(jvm.Object, 1)
            arguments[0] = offset
            records = jvm.org.apache.commons.lang3.reflect.MethodUtils.invokeStaticMethod(
                kafka.clients.admin.RecordsToDelete._java_lang_class, "beforeOffset", arguments
            )
            wanted = jvm.java.util.HashMap(
                {kafka.common.TopicPartition(self.place.name, 0): records}
            )
            admin.deleteRecords(wanted).all().get()


def counted(rows):
    return rows.groupBy("value").count()


class Query:
    def __init__(self, spark, folder, kafka):
        self.spark = spark
        self.session = session_with(spark, settings.partitions(2))
        self.folder = folder
        self.checkpoint = folder / "checkpoint"
        self.kafka = {"kafka.bootstrap.servers": kafka}
        self.counts = {}
        self.mode = "update"
        folder.mkdir(parents=True)

    def run(self, *sources, of=counted):
        """Returns the newest count of each word."""

        def collect(rows, _):
            self.counts |= dict(map(tuple, rows.collect()))

        rows = union(*(source.read() for source in sources))
        writer = of(rows).writeStream.outputMode(self.mode).foreachBatch(collect)
        running = writer.option("checkpointLocation", str(self.checkpoint)).start()
        try:
            running.processAllAvailable()
        finally:
            running.stop()
            unload_stores(self.spark)
        return self.counts

    def after_three_batches(self, *sources, **how):
        for _ in range(3):
            for source in sources:
                source.add("a", "a", "b")
            self.run(*sources, **how)

    def fails_with(self, quotation, *sources, **how):
        assert quotation in RUNBOOK.replace("\n", " ")
        try:
            self.run(*sources, **how)
        except StreamingQueryException as error:
            pattern = ".*".join(map(re.escape, re.split(" ?… ?| N ", quotation)))
            assert re.search(pattern, str(error)), error
        else:
            raise AssertionError(f"Spark did not fail with {quotation}")

    def paste(self, words, replacements=()):
        """Runs the block of the runbook that has these words."""
        [block] = [text for text in re.findall(r"(?m)(?:^    .*\n)+", RUNBOOK) if words in text]
        for old, new in [("CHECKPOINT", self.checkpoint), *replacements]:
            block = block.replace(old, str(new))
        for path in self.checkpoint.rglob("*"):
            os.utime(path, (LONG_AGO, LONG_AGO))  # or the query seems to be running
        variables = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
        subprocess.run(["sh", "-ec", block], env=variables, capture_output=True, check=True)
        assert verify(self.checkpoint)["restart"] == "yes"


def source_added(query):
    old, new = Files(query), Files(query)
    query.after_three_batches(old)
    new.add("a", "c")
    query.fails_with(
        "There are [1] sources in the checkpoint offsets and now there are [2]", old, new
    )
    query.paste("--add-source")
    assert query.run(new, old) == {"a": 7, "b": 3, "c": 1}


def source_dropped(query):
    kept, dropped = Files(query), Files(query)
    query.after_three_batches(dropped, kept)
    kept.add("a", "c")
    query.paste("--remove-source")
    assert query.run(kept) == {"a": 13, "b": 6, "c": 1}


def made_anew(query, source, quotation, *cure):
    query.after_three_batches(source)
    source.make_anew()
    source.add("a", "c")
    query.fails_with(quotation, source)
    query.paste(*cure)
    assert query.run(source) == {"a": 7, "b": 3, "c": 1}


def topic_made_anew(query):
    topic = Kafka(query)
    made_anew(
        query, topic, "offset was changed from … to …", '"orders"', [("orders", topic.place.name)]
    )


def topic_reset(query):
    made_anew(query, Kafka(query), "offset was changed from … to …", "--reset")


def records_aged_out(query):
    topic = Kafka(query)
    query.after_three_batches(topic)
    topic.add("x", "y")
    topic.add("a", "c")
    topic.delete_records_before(11)
    query.fails_with("Some data may have been lost", topic)
    query.paste('"orders"', [("orders", topic.place.name), ('"0": 0', '"0": 11')])
    assert query.run(topic) == {"a": 7, "b": 3, "c": 1}


def topic_bootstrapped(query):
    topic = Kafka(query)
    topic.add("a", "a", "a", "c")
    history = query.session.createDataFrame([("a",)] * 1000, "value STRING")
    offsets = {0: {topic.place.name: {0: 2}}}
    statekeep.spark.init(
        counted(topic.read()),
        query.checkpoint,
        state=history,
        offsets=offsets,
        output_mode="update",
    )
    assert query.run(topic) == {"a": 1001, "c": 1}


def table_versions_skipped(query):
    table = Delta(query)
    query.after_three_batches(table)
    table.add("x")
    table.add("a", "c")
    statekeep.open(query.checkpoint).offsets(source=0, set={"reservoirVersion": 4}).apply(
        force=True
    )
    assert query.run(table) == {"a": 7, "b": 3, "c": 1}

    table.make_anew()
    table.add("d")
    [detail] = query.session.sql(f"DESCRIBE DETAIL delta.`{table.place}`").collect()
    start = {"reservoirId": detail.id, "reservoirVersion": 0}
    statekeep.open(query.checkpoint).offsets(source=0, set=start).apply(force=True)
    assert query.run(table) == {"a": 7, "b": 3, "c": 1, "d": 1}

    query.checkpoint, query.counts = query.folder / "first", {}
    table.add("d", "e")
    rows, offsets = (
        query.session.read.format("delta").option("versionAsOf", 0).load(str(table.place)),
        {0: start | {"reservoirVersion": 1}},
    )
    statekeep.spark.init(
        counted(table.read()), query.checkpoint, state=rows, offsets=offsets, output_mode="update"
    )
    assert query.run(table) == {"d": 2, "e": 1}


def sources_of_each_kind_reordered(query):
    sources = [Files(query), Kafka(query), *([Delta(query)] * (query.spark.version in DELTA))]
    query.after_three_batches(*sources)
    old, new = (
        counted(union(*(each.read() for each in order))) for order in (sources, sources[::-1])
    )
    assert statekeep.spark.check(old, query.checkpoint, output_mode="update", previous=old)
    assert not statekeep.spark.check(new, query.checkpoint, output_mode="update")
    statekeep.spark.migrate(
        new, query.checkpoint, query.folder / "new", output_mode="update", previous=old
    )
    query.checkpoint = query.folder / "new"
    for source in sources:
        source.add("a")
    assert query.run(*sources[::-1]) == {"a": 7 * len(sources), "b": 3 * len(sources)}


def sources_of_one_kind_swapped(query, kind, pacing, other_option):
    sources = [kind(query), kind(query)]
    sources[0].add("x")  # so that their offsets differ
    query.after_three_batches(*sources)

    def planned(order, **options):
        return counted(union(*(each.read(**options) for each in order)))

    def check(new):
        return statekeep.spark.check(new, query.checkpoint, output_mode="update", previous=old)

    old, new = planned(sources), planned(sources[::-1], **pacing)
    paced = check(planned(sources, **pacing))
    assert paced.compatible and not paced.unchecked, paced
    [name] = other_option
    assert name.lower() in check(planned(sources, **other_option)).unchecked[0]
    assert not check(new).compatible
    statekeep.spark.migrate(
        new, query.checkpoint, query.folder / "new", output_mode="update", previous=old
    )
    query.checkpoint = query.folder / "new"
    for source in sources:
        source.add("a", "x")
    assert query.run(*sources[::-1]) == {"a": 14, "b": 6, "x": 3}


def topics_swapped(query):
    sources_of_one_kind_swapped(
        query, Kafka, {"maxOffsetsPerTrigger": 5}, {"kafka.isolation.level": "read_committed"}
    )


def tables_swapped(query):
    sources_of_one_kind_swapped(query, Delta, {"maxFilesPerTrigger": 5}, {"excludeRegex": "x"})


def limit_rewound(query):
    def limited(rows):
        return rows.selectExpr("value", "1").limit(11)

    source = Files(query)
    query.mode = "append"
    query.after_three_batches(source, of=limited)
    remove(query.checkpoint / "commits/2")
    rewind = ["rewind", query.checkpoint, "--to-batch=0", "--accept-sink-effects"]
    assert "--reuse-batch-ids" in run(*rewind, code=2).stderr
    apply(*rewind, "--reuse-batch-ids")
    query.run(source, of=limited)
    source.add("c", "d", "e")
    assert query.run(source, of=limited).keys() == {"a", "b", "c", "d"}


def table_made_anew(query):
    made_anew(query, Delta(query), "DIFFERENT_DELTA_TABLE_READ_BY_STREAMING_SOURCE", "--reset")


def source_log_lost(query):
    source = Files(query)
    query.after_three_batches(source)
    shutil.rmtree(query.checkpoint / "sources")
    query.fails_with("batch N doesn't exist", source)
    source.make_anew()
    source.add("a", "c")
    query.paste("--reset")
    assert query.run(source) == {"a": 7, "b": 3, "c": 1}


def operator_added(query):
    def with_deduplication(rows):
        return counted(rows.dropDuplicates())

    source = Files(query)
    query.after_three_batches(source)
    source.add("a", "a", "c")
    quotation = "STREAMING_STATEFUL_OPERATOR_NOT_MATCH_IN_STATE_METADATA"
    if query.spark.version < "4":
        quotation = "Error reading delta file … 1.delta … does not exist"
    query.fails_with(quotation, source, of=with_deduplication)
    old, new = counted(source.read()), with_deduplication(source.read())
    statekeep.spark.migrate(
        new, query.checkpoint, query.folder / "new", output_mode="update", previous=old
    )
    query.checkpoint = query.folder / "new"
    assert query.run(source, of=with_deduplication) == {"a": 7, "b": 3, "c": 1}


def watermark_in_the_future(query):
    def by_day(rows):
        timed = rows.selectExpr("CAST(value AS TIMESTAMP) AS time").withWatermark("time", "9 days")
        days = timed.groupBy(F.window("time", "1 day")).count()
        return days.selectExpr("CAST(CAST(window.start AS DATE) AS STRING)", "count")

    source = Files(query)
    for day in ("2024-01-01", "2124-01-01", "2024-01-02"):
        source.add(day)
        query.run(source, of=by_day)
    assert "2024-01-02" not in query.counts
    assert "future_watermark" in kinds(verify(query.checkpoint))
    query.paste("watermark CHECKPOINT")
    assert "future_watermark" not in kinds(verify(query.checkpoint))
    source.add("2024-01-03", "2024-01-03")
    assert query.run(source, of=by_day)["2024-01-03"] == 2


WITHOUT_CONNECTORS = [
    source_added,
    source_dropped,
    source_log_lost,
    operator_added,
    watermark_in_the_future,
    limit_rewound,
]
WITH_KAFKA = [
    topic_made_anew,
    topic_reset,
    records_aged_out,
    topic_bootstrapped,
    sources_of_each_kind_reordered,
    topics_swapped,
]
WITH_DELTA = [table_made_anew, table_versions_skipped, tables_swapped]
