"""Erasures and edits whose effect only a resumed query shows."""

from pyspark.sql import functions as F

from tests.cli.checking import apply
from tests.cli.support import run

from . import changing
from .changing import Folder, union


def changing_query(query):
    return changing.Query(query.spark, query.folder / "query", "hdfs")


def column_that_mostly_equals_the_join_key(query):
    query = changing_query(query)
    left = Folder(query, ["buyer", "recipient"]).add([("alice", "bob"), ("bob", "alice")])
    right = Folder(query, ["who"]).add([("zed",)])
    df = left.read("buyer STRING, recipient STRING").join(
        right.read("who STRING"), F.expr("buyer = who")
    )
    query.run(df, "append")
    left.add([(f"u{n}", f"u{n}") for n in range(3000)])
    right.add([("zed",)])  # with one side empty, Spark 3.5 rejects its own schema
    query.run(df, "append")
    apply("erase", query.checkpoint, "--where=recipient=alice")
    left.add([("cy", "cy")])
    right.add([("alice",), ("bob",)])
    assert query.run(df, "append") == [("alice", "bob", "alice")]


def null_safe_join(query):
    query = changing_query(query)
    left = Folder(query, ["user"]).add([("alice",), (None,), ("bob",)])
    right = Folder(query, ["who"]).add([("alice",)])
    df = left.read("user STRING").join(right.read("who STRING"), F.expr("user <=> who"))
    query.run(df, "append")
    apply("erase", query.checkpoint, "--where=user=alice")
    left.add([("alice",)])
    assert query.run(df, "append") == []


def key_without_a_name(query):
    query = changing_query(query)
    source = Folder(query, ["j"]).add([('{"user": "alice"}',), ('{"user": "bob"}',)])
    parsed = source.read("j STRING").select(F.from_json("j", "user STRING").alias("p"))
    df = parsed.dropDuplicates(["p"]).groupBy("p.user").count()
    query.run(df, "complete")
    refusal = run("erase", query.checkpoint, "--where=user=alice", code=2).stderr
    assert "first erase by the name key._groupingexpression" in refusal
    for column in ("key._groupingexpression", "user"):
        apply("erase", query.checkpoint, f"--where={column}=alice")
    source.add([('{"user": "alice"}',)])
    assert query.run(df, "complete") == [("alice", 1), ("bob", 1)]


def first_use_of_a_source_removed(query):
    query = changing_query(query)
    one, other = Folder(query, ["a"]).add([(1,)]), Folder(query, ["a"]).add([(100,)])
    a, b = one.read("a INT"), other.read("a INT")
    query.run(union(a, b, a).groupBy().sum("a"), "complete")
    one.add([(2,)])
    query.run(union(a, b, a).groupBy().sum("a"), "complete")
    apply("offsets", query.checkpoint, "--remove-source=0")
    one.add([(4,)])
    other.add([(1000,)])
    assert query.run(union(b, a).groupBy().sum("a"), "complete") == [(1110,)]


CASES = [
    column_that_mostly_equals_the_join_key,
    null_safe_join,
    key_without_a_name,
    first_use_of_a_source_removed,
]
