"""Changes that look like none, changes that only look harmful, and mistakes in arguments."""

import uuid

import pyarrow as pa
from pyspark.sql import functions as F

import statekeep
import statekeep.spark

from .aggregation_changes import MISREAD, change, grouped
from .changing import FIRST, LATER, SCHEMA, Folder, union

LONGS = SCHEMA.replace(" INT", " BIGINT")


class Deployed:
    """A query that has run once, against which others are only planned."""

    def __init__(self, query, old, mode="complete"):
        self.query, self.old, self.mode = query, old, mode
        query.checkpoint = self.checkpoint = query.folder / str(uuid.uuid4())
        query.run(old, mode)

    def check(self, new, outcome):
        result = statekeep.spark.check(
            new, self.checkpoint, output_mode=self.mode, previous=self.old
        )
        assert result.spark_would == outcome, str(result)
        return result

    def origins(self, new, **arguments):
        """The old name of each new column."""
        arguments |= {"output_mode": self.mode, "previous": self.old, "dry_run": True}
        report = statekeep.spark.migrate(new, self.checkpoint, self.query.folder / "x", **arguments)
        return {each.new: each.old for op in report.operators for each in op.columns if each.new}

    def refuses(self, new, words, **arguments):
        self.query.refuses(self.old, new, self.mode, words, **arguments)

    def rejects(self, new, words):
        self.check(new, MISREAD)
        self.refuses(new, words)


def refused(words, function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except statekeep.RequestError as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no refusal with {words}")


def sql(query, text, **views):
    for name, rows in views.items():
        rows.createOrReplaceTempView(name)
    return query.session.sql(text)


def floating_point_keys(query):
    source = Folder(query, ["k", "j"]).add([(0.1, 0.5)])
    build = grouped("k;round(j);struct(j)", "count(*)")
    old, new = (build(source.read(f"k {each}, j DOUBLE")) for each in ("FLOAT", "DOUBLE"))
    deployed = Deployed(query, old)
    deployed.check(old, "resume")
    deployed.refuses(new, "FLOAT to DOUBLE")
    assert "was a FLOAT" in str(query.migrate(old, new, "complete", mapping={"k": "k"}))


def literals_that_look_alike(query):
    others = ", ".join(f"'{n}'" for n in range(12))  # enough for Spark to make a set of them
    tests = {
        "endswith(user, '{}')": ("@abc.com", "@bbc.com"),
        f"user IN ('{{}}', {others})": ("a.B@abc", "a.B@bbc"),
        "user LIKE ANY ('_{}', '_x_')": ("a.B@abc", "a.B@bbc"),
        "array_contains(array({}), user)": ("'a,b'", "'a', 'b'"),
        "if(a > 0, user, {}) = city": ("'null'", "NULL"),
    }

    def build(side):
        conditions = (test.format(values[side]) for test, values in tests.items())
        return grouped("city", *(f"count_if({c}) AS n{i}" for i, c in enumerate(conditions)))(rows)

    rows = Folder(query).add(FIRST).read()
    deployed = Deployed(query, build(0))
    deployed.check(build(0), "resume")
    assert len(deployed.check(build(1), MISREAD).operators[0].changes) == len(tests)


def static_tables(query):
    def table(name):
        return query.session.read.schema(SCHEMA).json(str(folders[name].path))

    def build(*lookups):
        joined = rows
        for i, (name, key) in enumerate(lookups):
            columns = F.col("city").alias(f"key{i}"), F.col("b").alias(f"found{i}")
            joined = joined.join(table(name).select(*columns), F.col(key) == F.col(f"key{i}"))
        return joined.groupBy(*(f"found{i}" for i in range(len(lookups)))).count()

    folders = {name: Folder(query).add(FIRST) for name in "xy"}
    rows = Folder(query, ["start", "end"]).add([("Oslo", "Rome")]).read("start STRING, end STRING")
    once = Deployed(query, build(("x", "start")))
    assert "static" in once.check(build(("y", "start")), "resume").unchecked[0]
    once.rejects(build(("x", "end")), "computed in another way")
    once.refuses(build(("x", "start"), ("x", "end")), 'fill={"found1"')
    once.refuses(build(("x", "start"), ("y", "start")), 'fill={"found1"')
    twice = Deployed(query, build(("x", "start"), ("y", "start")))
    twice.check(build(("x", "start"), ("y", "start")), "resume")
    twice.check(build(("y", "start"), ("x", "start")), MISREAD)


def functions_of_one_name(query):
    def times(factor):
        return F.sum(F.udf(lambda n: n and n * factor, "int")("a"))

    def build(**factors):
        return rows.groupBy("user").agg(*(times(n).alias(name) for name, n in factors.items()))

    rows = Folder(query).add(FIRST).read()
    deployed = Deployed(query, build(double=2, milli=1000))
    deployed.check(build(twice=2, milli=1001), "resume")
    deployed.check(build(milli=1000, double=2), MISREAD)
    deployed.check(build(milli=1001, double=3), MISREAD)
    deployed.check(build(triple=3, milli=1000), MISREAD)
    assert deployed.origins(build(milli=1001, double=3))["milli"] == "milli"
    deployed.refuses(build(triple=3, double=2), 'mapping={"triple"')
    assert deployed.origins(build(triple=3, double=2), mapping={"triple": None})["triple"] is None


def sources_of_one_path(query):
    def build(*globs, **options):
        reader = lambda: query.session.readStream.schema(SCHEMA).options(**options)  # noqa: E731
        frames = (reader().json(str(source.path), pathGlobFilter=each) for each in globs)
        return grouped("user", "sum(a)")(union(*frames))

    source = Folder(query)
    for name, amount in (("a1", 1), ("b1", 100)):
        (source.path / name).write_text(f'{{"user": "ann", "a": {amount}}}')
    deployed = Deployed(query, build("a*", "b*"))
    assert not deployed.check(build("a*", "b*", maxFilesPerTrigger=5), "resume").unchecked
    assert "multiline" in deployed.check(build("a*", "b*", multiLine=True), "resume").unchecked[0]
    deployed.check(build("b*", "a*"), MISREAD)
    deployed.rejects(build("b?", "a?"), 'mapping={"source 0"')
    (source.path / "a2").write_text('{"user": "ann", "a": 1}')
    query.migrate(deployed.old, build("b*", "a*"), "complete")
    assert query.run(build("b*", "a*"), "complete") == [("ann", 102)]


def state_on_another_branch(query):
    def once(frame):
        return frame.dropDuplicates(["user"])

    def only(city, condition="true"):
        return rows.where(f"city = '{city}' AND {condition}").select("user", "a")

    rows, other = (Folder(query).add(FIRST).read() for _ in range(2))
    deployed = Deployed(query, union(once(rows), other), "append")
    deployed.rejects(union(rows, once(other)), "another branch")

    deployed = Deployed(query, union(once(only("Oslo")), once(only("Rome"))), "append")
    deployed.check(union(once(only("Oslo", "b > 0")), once(only("Rome", "b > 0"))), "resume")
    deployed.check(union(once(only("Rome")), once(only("Oslo"))), MISREAD)
    deployed.check(union(once(only("Rome", "b > 0")), once(only("Oslo", "b > 0"))), MISREAD)

    deployed = Deployed(query, only("Oslo").join(only("Rome"), "user"), "append")
    deployed.check(only("Oslo").join(only("Bern"), "user"), "resume")
    deployed.rejects(only("Rome").join(only("Oslo"), "user"), "another branch")


def rows_made_of_one_row(query):
    def unpivoted(*columns, order=("x", "y")):
        wide = rows.selectExpr("user", *(f"{c} AS {name}" for c, name in zip(columns, "xy")))
        return grouped("k", "sum(v)")(wide.unpivot("user", list(order), "k", "v"))

    def stacked(*pairs):
        branches = (rows.selectExpr(f"'{label}' AS k", f"{c} AS v") for label, c in pairs)
        return grouped("k", "sum(v)")(union(*branches))

    rows = Folder(query).add(FIRST).read()
    deployed = Deployed(query, rows.cube("user", "city").count())
    deployed.check(rows.cube("user", "city").count(), "resume")
    deployed.rejects(rows.cube("city", "user").count(), "computed in another way")
    same = {"user": "user", "city": "city"}
    deployed.refuses(rows.cube("city", "user").count(), "spark_grouping_id", mapping=same)
    deployed.refuses(rows.rollup("city", "user").count(), "computed in another way")

    deployed = Deployed(query, unpivoted("a", "b"))
    deployed.check(unpivoted("a", "b", order=("y", "x")), "resume")
    deployed.rejects(unpivoted("b", "a"), "computed in another way")

    deployed = Deployed(query, stacked("xa", "yb"))
    deployed.check(stacked("yb", "xa"), "resume")
    deployed.check(stacked("xb", "ya"), MISREAD)


def widened_under_a_cast(query):
    same = grouped("user", "round(stddev(a), 5)", "sum(a / 2)", "sum(a * 1.5D)")
    change(query, same, same, "resume", schema=LONGS)


def widened_in_a_struct(query):
    same = grouped("struct(user, b % 2) AS k", "max(struct(a, city))")
    change(query, same, same, "fail", schema=LONGS)


def fields_of_a_joined_struct_dropped(query):
    def build(fields, *columns):
        nested = left.read(f"id STRING, p STRUCT<{fields}>")
        return nested.join(right.read("id STRING"), "id").select(*columns)

    left = Folder(query, ["id", "p"]).add([("1", {"x": 1, "y": 2, "z": 3}), ("1", None)])
    right = Folder(query, ["id"]).add([("0",)])
    old = build("x: INT, y: INT, z: INT", "p")
    fewer = build("z: BIGINT, x: INT", "p")
    one = build("z: BIGINT, x: INT", "p.z")
    query.run(old, "append")
    right.add([("1",)])
    query.migrate(old, fewer, "append")
    assert [p and tuple(p) for (p,) in query.run(fewer, "append")] == [None, (3, 1)]
    right.add([("1",)])
    query.migrate(fewer, one, "append")
    assert query.run(one, "append") == [(3,), (None,)]


def parsers_changed(query):
    def build(schema, order="user STRING, city STRING", **options):
        rows = query.session.readStream.schema(order).csv(str(source.path))
        return rows.groupBy(F.from_csv("user", schema, {"sep": ";"} | options)["x"]).count()

    source = Folder(query)
    (source.path / "rows").write_text("p;q,r;s")
    deployed = Deployed(query, build("x STRING, y STRING"))
    deployed.check(build("x STRING, y STRING, z STRING", mode="FAILFAST"), "resume")
    deployed.rejects(build("y STRING, x STRING"), "computed in another way")
    deployed.check(build("x STRING, y STRING", sep="|"), MISREAD)
    deployed.check(build("x STRING, y STRING", "city STRING, user STRING"), MISREAD)


def mistaken_arguments(query):
    rows = Folder(query).add(FIRST).read()
    old, new = (grouped(keys, "sum(a) AS s", "sum(b) AS t")(rows) for keys in ("user", "user;b"))
    deployed = Deployed(query, old)
    for words, arguments in (
        ("not a batch or a dict", {"transform": lambda batch: None}),
        ("one value for b", {"transform": lambda batch: {"b": 5}}),
        ("has the length 9", {"transform": lambda batch: {"b": [1] * 9}}),
        ("transform is no function", {"transform": "b"}),
        ("no columns called typo", {"fill": {"b": 1}, "mapping": {"s": "typo"}}),
        ("mapping has ['a']", {"mapping": {"s": ["a"]}}),
        ("fill is no dict", {"fill": ["b"]}),
        ("no column can hold", {"fill": {"b": object()}}),
    ):
        deployed.refuses(new, words, **arguments)
    deployed.rejects(grouped("user", "sum(a) AS t", "sum(b) AS s")(rows), "changed places")
    query.refuses(old, old, "append", "output_mode")
    refused("output_mode", statekeep.spark.init, old, query.folder / "first")
    refused("before writeStream", statekeep.spark.check, old.writeStream, query.checkpoint)


def bootstrapped_through_ctes(query):
    text = """
        WITH cities AS (SELECT 'Oslo' AS name UNION SELECT 'Rome'),
        x AS (SELECT user, a, b FROM t WHERE city IN (SELECT name FROM cities)),
        y AS (SELECT user, a AS v FROM x UNION ALL SELECT user, b FROM x),
        z AS (SELECT user, sum(v) FROM y GROUP BY user)
        SELECT * FROM z"""
    df = sql(query, text, t=Folder(query).add(LATER[:1]).read())
    statekeep.spark.init(df, query.checkpoint, state=query.table(FIRST), output_mode="complete")
    assert query.run(df, "complete") == [("ann", 4242), ("bob", 505), ("cy", 7)]


def bootstrapped_through_branches(query):
    def build(one, other):
        return grouped("user", "sum(a)")(union(one.select("user", "a"), other.select("user", "b")))

    def init(df, state):
        statekeep.spark.init(df, query.checkpoint, state=state, output_mode="complete")

    rows = Folder(query).add(LATER[:1]).read()
    refused("state={0: table", init, build(rows, Folder(query).read()), query.table(FIRST))
    refused("state lacks b", init, build(rows, rows), pa.table({"user": ["ann"], "a": [1]}))
    init(build(rows, rows), query.table(FIRST))
    assert query.run(build(rows, rows), "complete") == [("ann", 4242), ("bob", 505), ("cy", 7)]


CASES = [
    *(floating_point_keys, literals_that_look_alike, static_tables, functions_of_one_name),
    *(sources_of_one_path, state_on_another_branch, rows_made_of_one_row, widened_under_a_cast),
    *(widened_in_a_struct, fields_of_a_joined_struct_dropped, parsers_changed, mistaken_arguments),
    *(bootstrapped_through_ctes, bootstrapped_through_branches),
]
