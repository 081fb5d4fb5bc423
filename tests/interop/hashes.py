"""Spark writes random keys, `rewrite` moves them, and Spark's own hash() says where they belong."""

import json

from tests.cli.rewriting import rewrite
from tests.cli.support import rows
from tests.golden.generator import settings

from .session import session_with

PARTITIONS = 97
ROWS = 400
TEXT = "substr(concat(repeat('é', pmod(h, 3)), md5(string(h)), '🙂'), pmod(h, 37))"
# Each is made from `h`, a random long.
TYPES = {
    "3.5": [
        "h > 0",
        "tinyint(h % 128)",
        "smallint(h % 32768)",
        "int(h % 2147483648)",
        "h",
        "element_at(array(float(h / 7e9), float('NaN'), -0.0F, float('inf')), int(pmod(h, 4))+1)",
        "element_at(array(h / 7e0, double('NaN'), -0.0D, double('inf')), int(pmod(h, 4)) + 1)",
        "CAST(h % 1000000000 / 100 AS DECIMAL(12, 2))",
        "CAST(h AS DECIMAL(38, 10))",
        "CAST(h % 300 AS DECIMAL(19, 0))",
        TEXT,
        "substr(unhex(sha1(string(h))), pmod(h, 22))",
        "date_from_unix_date(int(h % 700000))",
        "timestamp_micros(h % 60000000000000000)",
        "CAST(timestamp_micros(h % 60000000000000000) AS TIMESTAMP_NTZ)",
        "make_ym_interval(0, int(h % 100000))",
        "make_dt_interval(int(h % 1000), 0, 0, h % 7)",
        f"named_struct('a', IF(h % 3 = 0, NULL, int(h % 99)), 'b', named_struct('c', {TEXT}))",
        "slice(array(smallint(h % 99), NULL, -1S), 1, pmod(h, 4))",
        f"array(array({TEXT}, NULL), NULL, array())",
        "array(named_struct('d', CAST(h AS DECIMAL(30, 2)), 'f', float(h)))",
        "NULL",
    ],
    "4.3": [
        "make_interval(0, int(h % 99), 0, int(h % 97), 0, 0, h % 89)",
        "make_time(int(pmod(h, 24)), int(pmod(h, 59)), pmod(h, 53))",
    ],
}


def run(spark, _, folder):
    session = session_with(spark, settings.HDFS | settings.partitions(2))
    if spark.version >= "4.3":
        spark.conf.set("spark.sql.timeType.enabled", "true")
        session.conf.set("spark.sql.timeType.enabled", "true")
    types = [sql for since, group in TYPES.items() if spark.version >= since for sql in group]
    # Null leaves a hash as it is, so a row with one column set tries that type alone.
    mixed = len(types)
    columns = [
        f"IF(value % {mixed + 1} IN ({number}, {mixed}), {sql}, NULL) AS c{number}"
        for number, sql in enumerate(types)
    ]
    names = [f"c{number}" for number in range(mixed)]
    source = session.readStream.format("rate-micro-batch").option("rowsPerBatch", ROWS * mixed)
    keys = source.load().selectExpr("value", "xxhash64(value) AS h").selectExpr("value", *columns)
    written = []

    def sink(result, _batch):
        written.append(result.localCheckpoint())

    writer = keys.select(*names, "value").dropDuplicates().writeStream.foreachBatch(sink)
    checkpoint = folder / "checkpoint"
    running = writer.option("checkpointLocation", str(checkpoint)).trigger(once=True).start()
    assert running.awaitTermination(600)

    moved = rows(rewrite(checkpoint, f"--partitions={PARTITIONS}"))
    found = {row["key"]["value"]: row["partition_id"] for row in moved}
    key = ", ".join(moved[0]["key"])  # Spark 3.5 has an order of its own for them
    wanted = dict(written[0].selectExpr("value", f"pmod(hash({key}), {PARTITIONS})").collect())
    assert len(found) == ROWS * mixed
    wrong = {json.dumps([*types, "all"][n % (mixed + 1)]) for n in found if found[n] != wanted[n]}
    assert not wrong, wrong
