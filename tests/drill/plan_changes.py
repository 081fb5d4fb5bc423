"""Changes to a query's operators, joins, own state and sources; first checkpoints; erasures."""

import shutil
import time

import pyarrow as pa
from pyspark.sql import functions as F

import statekeep
import statekeep.spark
from tests.cli.plain_bytes import files_with
from tests.golden.generator import settings

from .changing import FIRST, LATER, SCHEMA, Folder, as_set, union

MISREAD = "silently misread"
ANN = ("ann", "Oslo", 1, 1, 1.0, "2024-01-01T10:05:00Z")


def total(rows):
    return rows.groupBy("user").agg(F.sum("a"))


def deduplication_added(query):
    source = Folder(query).add(FIRST)
    old, new = total(source.read()), total(source.read().dropDuplicates(["user", "b"]))
    query.run(old, "update")
    source.add([ANN, ANN])
    query.check(old, new, "update", "fail")
    query.migrate(old, new, "update")
    assert query.run(new, "update") == [("ann", 41)]


def operators_renumbered(query):
    def first_of(rows):
        return rows.dropDuplicates(["user", "city"])

    source = Folder(query).add(FIRST)
    old = first_of(source.read()).select("user", "city", "a")
    new = total(first_of(source.read()))
    query.run(old, "append")
    source.add(LATER)
    query.check(old, new, "update", "fail")
    report = query.migrate(old, new, "update")
    assert [op.old_operator_id for op in report.operators] == [None, 0]
    assert query.run(new, "update") == [("bob", 1), ("dee", 3)]

    last = total(source.add([ANN, LATER[2]]).read())
    assert "operator 1 (dedupe) is dropped" in str(query.migrate(new, last, "update"))
    assert query.run(last, "update") == [("ann", 1), ("dee", 6)]


def two_operators_would_fit(query):
    source = Folder(query).add(FIRST)
    old = source.read().dropDuplicates(["user", "b"]).dropDuplicates(["user", "city"])
    new = source.read().dropDuplicates(["user"]).select("user")
    query.run(old, "append")
    source.add(LATER)
    query.refuses(old, new, "append", "mapping={0: 0}")
    query.migrate(old, new, "append", mapping={0: 1})
    assert query.run(new, "append") == [("dee",)]


def deduplication_within_a_watermark(query):
    def build(*keys):
        return (
            source.read()
            .withWatermark("time", "1 day")
            .dropDuplicatesWithinWatermark(list(keys))
            .select("user")
        )

    source = Folder(query).add(FIRST)
    query.run(build("user", "city"), "append")
    source.add(LATER)
    query.migrate(build("user", "city"), build("user"), "append")
    assert query.run(build("user"), "append") == [("dee",)]


def keys_in_the_order_of_the_log(query):
    def build():
        return (
            source.read().dropDuplicates(["user", "city", "a", "b", "price", "time"]).select("user")
        )

    order = "spark.sql.dropDuplicates.deterministicKeyOrder.enabled"  # from Spark 4.3
    source = Folder(query).add(FIRST)
    query.configure({order: "false"})
    old = build()
    query.run(old, "append")
    source.add(FIRST + LATER[2:])
    query.configure({order: "true"})
    assert query.check(old, build(), "append", "resume") == [("dee",)]


def session_windows(query):
    def build(*aggregates):
        rows = source.read().withWatermark("time", "1 day")
        return (
            rows.groupBy(F.session_window("time", "5 minutes"), "user")
            .agg(*aggregates)
            .drop("session_window")
        )

    source = Folder(query).add(FIRST)
    old, new = build(F.sum("a"), F.sum("b")), build(F.count("a"), F.sum("b"), F.sum("a"))
    query.run(old, "complete")
    source.add(LATER[:1])
    query.check(old, new, "complete", "fail")
    query.migrate(old, new, "complete")
    assert query.run(new, "complete") == [
        ("ann", 1, 4200, 42),
        ("bob", 0, 500, 5),
        ("cy", 0, 7, None),
    ]


def joined(left, right, *columns, on=("user",), schema=SCHEMA):
    one, other = (
        each.read(schema).withWatermark("time", "1 day").alias(name)
        for each, name in ((left, "l"), (right, "r"))
    )
    condition = (
        " AND ".join(f"l.{key} = r.{key}" for key in on)
        + " AND r.time BETWEEN l.time - INTERVAL 1 DAY AND l.time + INTERVAL 1 DAY"
    )
    return one.join(other, F.expr(condition)).selectExpr(*columns)


def with_join_format(query):
    """The newest that the release and the provider have."""
    if (
        "RocksDB" in query.session.conf.get(settings.STORE + "providerClass")
        and query.spark.version >= "4.1"
    ):
        query.configure(settings.state_format("join", 4 if query.spark.version >= "4.3" else 3))


def join_columns_changed(query):
    with_join_format(query)
    left, right = Folder(query).add(FIRST), Folder(query).add(LATER[2:])
    old = joined(left, right, "l.a", "l.b", "r.a")
    new = joined(left, right, "l.city", "l.b", "r.a", schema=SCHEMA.replace("INT", "BIGINT"))
    query.run(old, "append")
    right.add([ANN])
    query.check(old, new, "append", "fail")
    query.refuses(old, new, "append", 'fill={"left.city"')
    query.migrate(old, new, "append", fill={"city": "unknown"})
    assert query.run(new, "append") == [("unknown", 1000, 1), ("unknown", 3000, 1)]


def join_key_changed(query):
    with_join_format(query)
    left, right = Folder(query).add(FIRST), Folder(query).add(LATER[2:])
    columns = ("l.user", "l.city", "l.a", "r.city")
    old, new = joined(left, right, *columns), joined(left, right, *columns, on=("city",))
    query.run(old, "append")
    right.add([ANN])
    query.migrate(old, new, "append")
    assert [row[:3] for row in query.run(new, "append")] == [
        ("ann", "Oslo", 10),
        ("bob", "Oslo", 5),
        ("cy", "Oslo", None),
    ]


def self_join(query):
    def build(*columns):
        rows = source.read()
        return rows.alias("l").join(rows.alias("r"), "user").selectExpr(*columns)

    source = Folder(query).add(FIRST[2:3])
    old, new = build("l.a", "l.b", "r.a"), build("l.a", "r.a")
    query.run(old, "append")
    source.add(LATER[1:2])
    query.migrate(old, new, "append")
    assert query.run(new, "append") == [(1, 1), (1, 5), (5, 1)]


def own_state_changed(query):
    def build(fields):
        def update(key, frames, state):
            names = [field.split()[0] for field in fields.split(", ")]
            now = dict(zip(names, state.getOption or [0] * len(names)))
            for frame in frames:
                now["n"], now["total"] = now["n"] + len(frame), now["total"] + int(frame["b"].sum())
            state.update(tuple(now.values()))
            yield type(frame)({"user": key, "n": [now["n"]], "total": [now["total"]]})

        groups = source.read().select("user", "b").groupBy("user")
        return groups.applyInPandasWithState(
            update, "user STRING, n LONG, total LONG", fields, "update", "NoTimeout"
        )

    source = Folder(query).add(FIRST)
    old, swapped, new = (
        build("n LONG, total LONG"),
        build("total LONG, n LONG"),
        build("total LONG, spare INT, n LONG"),
    )
    query.run(old, "update")
    source.add([ANN])
    assert query.check(old, swapped, "update", MISREAD) != [("ann", 3, 4001)]
    query.migrate(old, new, "update", fill={"spare": 0})
    assert query.run(new, "update") == [("ann", 3, 4001)]


def variables_changed(query):
    from pyspark.sql.streaming.stateful_processor import StatefulProcessor

    def build(fields, rows):
        names = [field.split()[0] for field in fields.split(", ")]

        class Amounts(StatefulProcessor):
            def init(self, handle):
                self.seen = handle.getListState("seen", fields, ttlDurationMs=10**9)

            def handleInputRows(self, key, frames, timers):
                for frame in frames:
                    for row in frame.to_dict("records"):
                        self.seen.appendValue(tuple(int(row[name]) for name in names))
                yield type(frame)({"b": [sum(item[names.index("b")] for item in self.seen.get())]})

            def close(self):
                pass

        return rows.groupBy("user").transformWithStateInPandas(
            Amounts(), "b LONG", "Update", "ProcessingTime"
        )

    query.configure(settings.CHANGELOG)
    source = Folder(query).add(FIRST[:3])
    old, new = (
        build("a INT, b INT", source.read()),
        build("b LONG, a INT", source.read().dropDuplicates()),
    )
    query.run(old, "update")
    source.add([ANN, ANN])
    assert (
        statekeep.spark.check(
            build("b INT, a INT", source.read()),
            query.checkpoint,
            output_mode="update",
            previous=old,
        ).spark_would
        == MISREAD
    )
    query.migrate(old, new, "update")
    assert query.run(new, "update") == [(4001,)]


def sources_changed(query):
    one, two, three = (Folder(query).add([row]) for row in FIRST[:3])
    old, swapped = total(union(one.read(), two.read())), total(union(two.read(), one.read()))
    new = total(union(three.read(), two.read()))
    query.run(old, "complete")
    two.add([ANN])
    query.check(old, swapped, "complete", "fail")
    with_globs = [
        query.session.readStream.schema(SCHEMA).json(f"{each.path}/*") for each in (two, one)
    ]
    assert query.check(old, total(union(*with_globs)), "complete", MISREAD) != [("ann", 41)]
    query.check(old, total(two.read()), "complete", "fail")
    query.migrate(old, swapped, "complete")
    assert query.run(swapped, "complete") == [("ann", 41)]
    query.migrate(swapped, new, "complete")
    assert query.run(new, "complete") == [("ann", 41), ("bob", 5)]


def named_sources(query):
    def named(folder, name):
        return query.session.readStream.schema(SCHEMA).name(name).json(str(folder.path))

    query.configure(settings.OFFSETS_V2 | settings.NAMED_SOURCES)
    one, two = Folder(query).add(FIRST[:1]), Folder(query).add(FIRST[1:2])
    old = total(named(one, "one"))
    statekeep.spark.init(old, query.checkpoint, state=query.table([ANN]), output_mode="complete")
    assert query.run(old, "complete") == [("ann", 11)]
    new = total(union(named(two, "two"), named(one, "one")))
    assert query.check(old, new, "complete", "resume") == [("ann", 41)]
    query.migrate(old, new, "complete")
    assert query.run(new, "complete") == [("ann", 41)]


def into_files(query, df):
    sink = query.folder / "sink"
    query.finish(df.writeStream.format("parquet").option("path", str(sink)))
    return as_set(query.session.read.parquet(str(sink)).collect())


def without_last_commit(query):
    newest = max(query.checkpoint.glob("commits/[0-9]*"), key=lambda path: int(path.name))
    newest.unlink()
    newest.with_name(f".{newest.name}.crc").unlink()


def sink_has_the_uncommitted_batch(query):
    query.configure({settings.CHECKPOINT_FORMAT: "1"})  # in format 2 Spark cannot skip a batch
    source = Folder(query)
    old = source.read().dropDuplicates(["user", "city"]).select("user")
    new = source.read().dropDuplicates(["b"]).dropDuplicates(["user"]).select("user")
    for rows in (FIRST[:2], FIRST[2:]):
        source.add(rows)
        into_files(query, old)
    without_last_commit(query)
    query.refuses(
        old, new, "append", "not committed", mapping={0: 0, 1: None}, transform=lambda batch: batch
    )
    query.migrate(old, new, "append")
    source.add(LATER)
    assert into_files(query, new) == [("ann",), ("ann",), ("bob",), ("cy",), ("dee",)]


def offsets_set_under_an_uncommitted_batch(query):
    """Input that is read again must reach the sink, whether or not that has the batch."""
    query.configure({settings.CHECKPOINT_FORMAT: "1"})
    source = Folder(query)
    df = source.read().select("b")
    for row in FIRST[:2]:
        source.add([row])
        into_files(query, df)
    earlier_sink = shutil.copytree(query.folder / "sink", query.folder / "earlier")
    source.add(FIRST[2:3])
    into_files(query, df)
    without_last_commit(query)
    statekeep.open(query.checkpoint).offsets(source=0, set={"logOffset": 0}).apply(force=True)
    edited = shutil.copytree(query.checkpoint, query.folder / "edited")
    assert [b for (b,) in into_files(query, df)] == [1000, 3000, 3000, 500, 500]
    shutil.rmtree(query.folder / "sink")
    earlier_sink.rename(query.folder / "sink")
    query.checkpoint = edited
    assert [b for (b,) in into_files(query, df)] == [1000, 3000, 3000, 500]


def bootstrapped_aggregation(query):
    def build(rows):
        doubled = rows.where("city = 'Oslo'").withColumn("a", F.col("a") * 2)
        return doubled.groupBy("user").agg(F.sum("a"), F.avg("a"), F.size(F.collect_list("a")))

    source = Folder(query).add(LATER)
    history = query.table(FIRST).select("user", "city", F.col("a").cast("long"))
    statekeep.spark.init(
        build(source.read()), query.checkpoint, state=history, output_mode="complete"
    )
    assert [path.name for path in query.folder.glob("checkpoint*")] == ["checkpoint"]
    assert query.run(build(source.read()), "complete") == as_set(
        build(query.table(FIRST + LATER)).collect()
    )


def bootstrapped_after_parsing(query):
    source = Folder(query).add([ANN, LATER[0]])
    parsed = source.read().selectExpr("upper(user) AS name", "coalesce(a, 0) AS amount")
    df = parsed.groupBy("name").agg(F.sum("amount"), F.count("amount"), F.count("*"))
    statekeep.spark.init(
        df,
        query.checkpoint,
        state=pa.table({"name": ["ANN"], "amount": [1000]}),
        output_mode="update",
    )
    assert query.run(df, "update") == [("ANN", 1003, 3, 3)]


def bootstrapped_deduplication_into_files(query):
    query.configure({settings.STREAMING + "fileSink.log.compactInterval": "2"})
    source = Folder(query).add(LATER)
    df = source.read().dropDuplicates(["user"]).select("user", "a")
    statekeep.spark.init(
        df, query.checkpoint, state=query.table(FIRST).select("user"), sink=query.folder / "sink"
    )
    assert into_files(query, df) == [("dee", 3)]

    # A second first checkpoint must not use the batch ids that the sink has.
    query.checkpoint = query.folder / "second"
    statekeep.spark.init(
        df,
        query.checkpoint,
        state=statekeep.Import(pa.table({"user": ["ann", "dee"]})),
        sink=query.folder / "sink",
    )
    assert into_files(query, df) == [("bob", 1), ("dee", 3)]


def bootstrapped_join(query):
    with_join_format(query)
    left, right = Folder(query), Folder(query).add([ANN])
    df = joined(left, right, "l.b", "r.a")
    statekeep.spark.init(df, query.checkpoint, state={0: query.table(FIRST)})
    assert query.run(df, "append") == [(1000, 1), (3000, 1)]


def erased(query):
    def by_city(rows):
        return rows.selectExpr("user AS name", "city", "a", "time").withWatermark("time", "1 day")

    with_join_format(query)
    query.configure({settings.STORE + "minDeltasForSnapshot": "1"})
    left, right = Folder(query), Folder(query).add([LATER[1]])
    seen = by_city(left.read()).dropDuplicates(["name", "a"]).alias("l")
    df = seen.join(
        right.read().withWatermark("time", "1 day").select("city", "b", "time"), "city"
    ).select("name", "b")
    secret = ("Zoe Secret", *FIRST[0][1:])
    for rows in ([secret, FIRST[0]], FIRST[1:3], [(*secret[:2], 11, *secret[3:])]):
        left.add(rows)
        query.run(df, "append")
    time.sleep(1)  # Spark 3.5 does not wait for its maintenance when it stops
    assert files_with(secret[0], query.checkpoint)
    checkpoint = statekeep.open(query.checkpoint)
    report = checkpoint.erase({"name": secret[0]}, deep=True).apply(force=True)
    assert files_with(secret[0], query.checkpoint) == []
    assert report.loadable_batches == [report.committed_batches]
    right.add([ANN])
    assert query.run(df, "append") == [("ann", 1), ("bob", 1)]
    left.add([secret, FIRST[0]])
    assert query.run(df, "append") == [(secret[0], 1)]


CASES = [
    *(deduplication_added, operators_renumbered, two_operators_would_fit),
    *(deduplication_within_a_watermark, keys_in_the_order_of_the_log, session_windows),
    *(join_columns_changed, join_key_changed, self_join, own_state_changed, sources_changed),
    *(sink_has_the_uncommitted_batch, offsets_set_under_an_uncommitted_batch),
    *(bootstrapped_aggregation, bootstrapped_after_parsing, bootstrapped_deduplication_into_files),
    *(bootstrapped_join, erased),
]
FROM_RELEASE = {variables_changed: "4", named_sources: "4.2"}
