"""Changes to an aggregation. A batch query over all rows says what each must give."""

import random

import pyarrow.compute as pc
from pyspark.sql import functions as F

import statekeep.spark
from tests.golden.generator import settings

from .changing import FIRST, LATER, SCHEMA, Folder, as_set

MISREAD = "silently misread"
WIDE = SCHEMA.replace("INT", "BIGINT").replace("(5,2)", "(14,3)")


def grouped(keys, *aggregates):
    def build(rows):
        columns = [
            F.window("time", key[7:]).alias("window") if key.startswith("window ") else F.expr(key)
            for key in keys.split(";")
            if key
        ]
        return rows.groupBy(*columns).agg(*map(F.expr, aggregates))

    return build


def change(query, old, new, outcome, *, schema=SCHEMA, wanted=None, refusal=None, **arguments):
    """`wanted` builds the result from all rows. Their column `later` marks the new ones."""
    source = Folder(query).add(FIRST)
    before, after = old(source.read()), new(source.read(schema))
    query.run(before, "complete")
    source.add(LATER)
    rows = query.table(FIRST, schema).withColumn("later", F.lit(False))
    rows = rows.union(query.table(LATER, schema).withColumn("later", F.lit(True)))
    expected = as_set((wanted or new)(rows).collect())
    resumed = query.check(before, after, "complete", outcome)
    assert (resumed == expected) == (outcome == "resume"), (resumed, expected)
    if refusal:
        query.refuses(before, after, "complete", refusal)
    report = query.migrate(before, after, "complete", **arguments)
    found = query.run(after, "complete")
    assert found == expected, (found, expected, str(report))
    return report


def aggregate_put_first(query):
    rest = ("sum(a)", "sum(b)", "count(*)")
    wanted = grouped("user", "avg(if(later, a, NULL))", *rest)
    report = change(
        query, grouped("user", *rest), grouped("user", "avg(a)", *rest), "fail", wanted=wanted
    )
    assert "avg(a): new, and starts from its initial value" in str(report)
    [op] = report.operators
    assert op.sample_after == op.sample_before | {"avg(a).sum": 0.0, "avg(a).count": 0}


def sums_swapped(query):
    change(query, grouped("user", "sum(a)", "sum(b)"), grouped("user", "sum(b)", "sum(a)"), MISREAD)


def aggregate_dropped(query):
    change(
        query,
        grouped("user", "min(a)", "avg(b)", "max(a)"),
        grouped("user", "max(a)", "min(a)"),
        "fail",
    )


def every_kind_of_buffer_added(query):
    added = [
        "sort_array(collect_set({}))",
        "approx_count_distinct({})",
        "stddev({})",
        "max_by({}, time)",
    ]
    added += ["sum(CAST({} AS DECIMAL(20,2)))", "percentile_approx({}, 0.5)", "first({}, true)"]
    new = grouped("user;city", *(each.format("a") for each in added), "count(*)")
    wanted = grouped(
        "user;city",
        *(
            each.format("if(later, a, NULL)").replace("time)", "if(later, time, NULL))")
            for each in added
        ),
        "count(*)",
    )
    change(query, grouped("user;city", "count(*)"), new, "fail", wanted=wanted)


def columns_renamed(query):
    def new(rows):
        renamed = rows.select(F.col("a").alias("amount"), F.col("user").alias("name"))
        return grouped("name", "sum(amount) AS paid")(renamed)

    change(query, grouped("user", "sum(a) AS total"), new, "resume")


def keys_reordered(query):
    change(query, grouped("user;city", "count(*)"), grouped("city;user", "count(*)"), MISREAD)


def numbers_widened(query):
    same = grouped("a", "sum(b)", "max(b)", "sum(price)", "avg(price)", "min(price)")
    change(query, same, same, "fail", schema=WIDE)


def scale_changed(query):
    same = grouped("user", "sum(price)")
    change(query, same, same, MISREAD, schema=SCHEMA.replace("(5,2)", "(6,3)"))


def key_added(query):
    wanted = grouped("user;if(later, city, 'unknown')", "sum(a)")
    old, new = grouped("user", "sum(a)"), grouped("user;city", "sum(a)")
    change(query, old, new, "fail", wanted=wanted, refusal='fill={"city"', fill={"city": "unknown"})


def key_dropped(query):
    aggregates = (
        "sum(a)",
        "avg(b)",
        "min(city)",
        "max(time)",
        "count(a)",
        "sum(CAST(price AS DECIMAL(20,2)))",
    )
    change(query, grouped("user;city", *aggregates), grouped("city", *aggregates), "fail")


def all_keys_dropped(query):
    query.configure(settings.state_format("aggregation", 1))
    change(query, grouped("user", "sum(a)"), grouped("", "sum(a)"), "fail")


def unmergeable_buffers(query):
    old, new = (
        grouped(keys, "size(collect_list(a)) AS n", "sum(a)") for keys in ("user;city", "city")
    )
    wanted = grouped("city", "count(if(later, a, NULL))", "sum(a)")
    change(query, old, new, "fail", wanted=wanted, refusal="cannot merge", mapping={"n": None})


def expression_changed(query):
    old, new = grouped("user", "sum(a) AS total"), grouped("user", "sum(a * 2) AS total")
    double = lambda batch: {"total": pc.multiply(batch["old.total"], 2)}  # noqa: E731
    change(query, old, new, MISREAD, refusal='mapping={"total": "total"}', transform=double)


def filter_of_an_aggregate_changed(query):
    old, new = (grouped("user", f"sum(a) FILTER (WHERE b > {n}) AS total") for n in (0, 600))
    wanted = grouped("user", "sum(a) FILTER (WHERE b > 600 AND later)")
    change(query, old, new, MISREAD, wanted=wanted, refusal="mapping", mapping={"total": None})


def window_resized(query):
    def to_days(batch):
        start = pc.floor_temporal(batch["old.window"].field("start"), unit="day")
        end = pc.ceil_temporal(batch["old.window"].field("end"), unit="day")
        return {"window": pc.make_struct(start, end, field_names=["start", "end"])}

    old, new = grouped("window 1 hour;city", "sum(a)"), grouped("window 1 day;city", "sum(a)")
    change(query, old, new, MISREAD, refusal="computed in another way", transform=to_days)


def transformed_on_executors(query):
    def without_bob(batch):
        batch = batch.filter(pc.not_equal(batch["old.user"], "bob"))
        return batch.append_column("name", pc.utf8_upper(batch["old.user"]))

    old, new = grouped("user", "sum(a)"), grouped("upper(user) AS name", "sum(a)")
    wanted = lambda rows: new(rows.where("later OR user != 'bob'"))  # noqa: E731
    change(query, old, new, MISREAD, wanted=wanted, transform=without_bob, tasks=2, partitions=3)


def source_column_renamed(query):
    source = Folder(query).add(FIRST)
    old = grouped("user", "sum(a)")(source.read())
    query.run(old, "complete")
    source.fields = ["user", "city", "amount"]
    new = grouped("user", "sum(amount)")(source.add(LATER).read("user STRING, amount INT"))
    query.refuses(old, new, "complete", 'mapping={"sum(amount)": "sum(a)"}')
    query.refuses(old, new, "complete", "'amuont'", mapping={"amount": "a", "amuont": "a"})
    query.refuses(grouped("user", "min(a)")(source.read()), new, "complete", "not the query")
    query.migrate(old, new, "complete", mapping={"amount": "a"})
    assert query.run(new, "complete") == [("ann", 42), ("bob", 6), ("cy", None), ("dee", 3)]


def parsed_field_added(query):
    def parsed(schema, *aggregates):
        def build(rows):
            event = F.from_json(F.to_json(F.struct("user", "a", "b")), schema)
            timed = rows.select(event.alias("e")).select("e.*", F.current_date().alias("day"))
            return grouped("user;day", *aggregates)(timed).drop("day")

        return build

    old, new = (
        parsed("user STRING, a INT", "sum(a)"),
        parsed("b INT, a BIGINT, user STRING", "sum(a)"),
    )
    change(query, old, new, "resume")


def without_previous(query):
    source = Folder(query).add(FIRST)
    old = grouped("user", "min(a)", "max(a)")(source.read())
    query.run(old, "complete")

    def check(build, mode="complete"):
        return statekeep.spark.check(build(source.read()), query.checkpoint, output_mode=mode)

    same = check(grouped("user", "min(a)", "max(a)"))
    assert same.compatible
    assert "previous" in same.unchecked[0]
    assert check(grouped("user", "max(a)", "min(a)")).spark_would == MISREAD
    assert check(grouped("city", "min(a)", "max(a)")).spark_would == MISREAD
    assert check(grouped("user", "min(a)")).spark_would == "fail"
    assert "watermark" in check(grouped("user", "min(a)", "max(a)"), "append").error
    query.refuses(None, old, "complete", "previous")


KEYS = ["user", "city", "upper(user)", "b % 2", "b % 3", "window 1 hour", "window 2 hours"]
AGGREGATES = [
    f"{f}({c})" for f in ("sum", "min", "max", "count", "avg") for c in ("a", "b", "a + 1")
]
AGGREGATES += [
    "count(*)",
    "sum(price)",
    "count_if(a > 4)",
    "count_if(a > 9)",
    "size(collect_set(a))",
]
AGGREGATES += ["sum(if(city IN ('Oslo', 'Bern'), a, 0))", "sum(if(city IN ('Rome', 'Bern'), a, 0))"]


def random_pair(query, seed):
    """Returns whether check found them compatible."""
    chance = random.Random(seed)
    keys, aggregates = (
        chance.sample(KEYS[:-1], chance.randint(1, 2)),
        chance.sample(AGGREGATES, chance.randint(1, 3)),
    )
    new_keys, new_aggregates = list(keys), list(aggregates)
    for _ in range(chance.randint(0, 2)):
        items, pool = chance.choice(
            [(new_keys, KEYS), (new_aggregates, AGGREGATES), (new_aggregates, AGGREGATES)]
        )
        place = chance.randrange(len(items))
        others = [
            each
            for each in pool
            if each not in items
            and (
                each[:3] != "win"
                or not any(i[:3] == "win" for i in items[:place] + items[place + 1 :])
            )
        ]
        alike = [each for each in others if each[:3] == items[place][:3]] or others
        if chance.random() < 1 / 3:
            chance.shuffle(items)
        else:
            items[place] = chance.choice(alike)
    named = [
        f"{each} AS c{i}" if chance.random() < 0.5 else each
        for i, each in enumerate(new_aggregates)
    ]
    source = Folder(query).add(FIRST)
    old = grouped(";".join(keys), *aggregates)(source.read())
    build = grouped(";".join(new_keys), *named)
    query.run(old, "complete")
    new = build(source.add(LATER).read())
    outcome = statekeep.spark.check(
        new, query.checkpoint, output_mode="complete", previous=old
    ).spark_would
    resumed = query.check(old, new, "complete", outcome)
    expected = as_set(build(query.table(FIRST + LATER)).collect())
    assert (outcome == "resume") == ((keys, aggregates) == (new_keys, new_aggregates)), (
        keys,
        aggregates,
        new_keys,
        named,
    )
    assert outcome != "resume" or resumed == expected
    if set(new_keys) == set(keys) and set(new_aggregates) == set(aggregates):
        query.migrate(old, new, "complete")
        assert query.run(new, "complete") == expected
    return outcome


CASES = [
    *(aggregate_put_first, sums_swapped, aggregate_dropped, every_kind_of_buffer_added),
    *(columns_renamed, keys_reordered, numbers_widened, scale_changed, key_added, key_dropped),
    *(all_keys_dropped, unmergeable_buffers, expression_changed, filter_of_an_aggregate_changed),
    *(window_resized, transformed_on_executors, source_column_renamed, parsed_field_added),
    without_previous,
]
