"""Importing rows, deleting keys and resetting operators."""

import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.cli import forging
from tests.cli.rewriting import SOUND, rewrite, sound, state, tables
from tests.cli.support import lines, rows, run

FORMATS = ["parquet", "arrow", "jsonl", "csv"]
DERIVED = ("keyToNumValues", "tsWithKey")
# Spark leaves the TTL index entry of a map key that it removes.
WITH_STALE_INDEXES = [
    "spark40_tws_list_feed",
    "spark42_tws_row_checksums",
    "spark43_tws_row_checksums",
    "spark43_tws_ttl",
    "tws_jvm_avro_ttl",
    "tws_unsaferow_ttl",
]
# Old Avro rows come back in the newest schema, and null intervals and timestamps
# in nanoseconds without Spark's leftover bytes.
WITH_OTHER_BYTES = ["tws_avro_evolution", "hdfs_special_types", "spark43_nanosecond_timestamps"]
SCHEMAS = [
    "--key-schema=id INT NOT NULL, name STRING",
    "--value-schema=price DECIMAL(6,2), seen TIMESTAMP, ok BOOLEAN",
]
HEADER = "key.id,key.name,value.price,value.seen,value.ok"
CLEAN = f'{HEADER}\n1,Zoë,1.50,2024-06-01T12:00:00Z,true\n2,"",,,false\n3,,-2.00,,\n'


def through_files(source, extension, *read_options):
    """Exports all but the counts and indexes, and imports them into a copy that has no rows."""
    target = source
    for operator in sorted({table[0] for table in tables(source)}):
        options = [operator, "--reset-operator=" + operator.partition("=")[2]]
        for number, table in enumerate(tables(source)):
            if table[0] == operator and not table[1].endswith(DERIVED):
                file = source.with_name(f"{number}.{extension}")
                run("read", source, *table, *read_options, "-o", file)
                options += ["--import", file, table[1]]
        target = rewrite(target, *options)
    return target


def imported(golden, text, *options, code=0):
    source = golden("hdfs_aggregation")
    file = source.with_name("rows")
    file.write_bytes(text.encode() if isinstance(text, str) else text)
    if code:
        words = ["rewrite", source, source.with_name("refused"), "--import", file]
        message = run(*words, *(options or SCHEMAS), code=code).stderr
        assert str(file) in message
        return message
    return rows(sound(rewrite(source, "--import", file, *(options or SCHEMAS))))


@pytest.mark.parametrize("name", SOUND)
def test_export_then_import_gives_sparks_own_bytes(golden, name):
    source = golden(name)
    wanted = state(source), state(source, "--raw")
    # Formats differ in how they spell types, so cases with plain ones take a format each.
    has_rare_types = re.search("types|time|void|geo|empty|repeated", name)
    for extension in FORMATS if has_rare_types else [FORMATS[SOUND.index(name) % len(FORMATS)]]:
        target = through_files(source, extension)
        found = state(target, "--raw")
        if found == wanted[1]:
            continue
        assert state(target) == wanted[0], extension
        if name in WITH_STALE_INDEXES:
            assert set(found[0]) < set(wanted[1][0])
        else:
            assert name in WITH_OTHER_BYTES, extension


@pytest.mark.parametrize("extension", FORMATS)
def test_whole_lists_and_maps(golden, extension):
    source = golden("tws_jvm")
    target = through_files(source, extension, "--flatten-collection-types=false")
    assert state(sound(target), "--raw") == state(source, "--raw")


@pytest.mark.parametrize("name", ["hdfs_join", "changelog_join_format3"])
def test_a_pruned_join_is_counted_anew(golden, name):
    source = golden(name)
    store = "--store-name=left-keyWithIndexToValue"
    kept = [row for row in rows(source, store) if row["key"]["index"] > 0]
    assert kept
    file = source.with_name("kept.jsonl")
    file.write_text("".join(json.dumps(row) + "\n" for row in kept))

    target = sound(rewrite(source, "--import", file, store))

    for row in kept:
        row["key"]["index"] -= 1
    assert sorted(rows(target, store), key=repr) == sorted(kept, key=repr)
    counts = rows(target, "--store-name=left-keyToNumValues")
    assert sum(row["value"]["value"] for row in counts) == len(kept)
    assert lines(target, "--join-side=right") == lines(source, "--join-side=right")

    run("read", target, "--store-name=left-keyToNumValues", "-o", file)
    words = ["--import", file, "--store-name=left-keyToNumValues"]
    assert "counts" in run("rewrite", source, source.with_name("no"), *words, code=1).stderr
    run("read", source, "--join-side=left", "-o", file)
    message = run("rewrite", source, source.with_name("no"), "--import", file, store, code=2).stderr
    assert "--join-side" in message


@pytest.mark.parametrize(
    "name",
    [
        "hdfs_orders",
        "changelog_session_window",
        "rocksdb_join",
        "spark43_join_format4",
        "tws_jvm_avro_ttl",
        "spark43_tws_ttl",
    ],
)
def test_deleted_keys_leave_no_trace(golden, name):
    source = golden(name)
    keys = [row["key"] for table in tables(source) for row in rows(source, *table)]
    field = next(iter(keys[0]))
    values = sorted({json.dumps(key[field]) for key in keys})
    assert len(values) > 1
    file = source.with_name("keys.jsonl")

    def without(doomed):
        file.write_text("".join(f'{{"{field}": {value}}}\n' for value in doomed))
        return sound(rewrite(source, "--delete-keys", file))

    target = without(values[::2])
    for table in tables(source):
        assert rows(target, *table) == [
            row for row in rows(source, *table) if json.dumps(row["key"][field]) in values[1::2]
        ]
    assert not any(state(without(values), "--raw"))


def test_the_report_counts_keys_that_were_not_there(golden):
    source = golden("hdfs_aggregation")
    (source.parent / "rows.csv").write_text(CLEAN)
    (source.parent / "keys.csv").write_text("id\n1\n1\n9\n")
    edits = ["--import", "rows.csv", *SCHEMAS, "--delete-keys", "keys.csv", "--json"]
    report = json.loads(run("rewrite", source, "new", *edits, cwd=source.parent).stdout)
    counts = {"rowsKept": 0, "rowsImported": 2, "rowsDeleted": 1, "keysNotFound": 1}
    assert counts.items() <= report["operators"][0].items()
    assert "row 4 of keys.csv" in report["notes"][0]


def test_an_import_without_rows_is_pointed_out(golden):
    source = golden("hdfs_aggregation")
    source.with_name("none.jsonl").touch()
    done = run("rewrite", source, "new", "--import=none.jsonl", cwd=source.parent)
    assert "is now empty" in done.stdout


def test_a_field_may_be_called_partition_id(golden):
    source = golden("hdfs_aggregation")
    source.with_name("rows.csv").write_text("partition_id,n\n7,1\n8,2\n")
    schemas = ["--key-schema=partition_id INT", "--value-schema=n INT"]
    first = rewrite(source, "--import", source.with_name("rows.csv"), *schemas)
    assert sorted(row["key"]["partition_id"] for row in rows(first)) == [7, 8]
    assert state(through_files(first, "csv")) == state(first)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("hdfs_session_window", "user", "bob"),
        ("hdfs_session_window", "sessionStartTime", "2020-01-01T00:00:00Z"),
        ("hdfs_aggregation_format1", "user", "bob"),
        ("spark42_join_format4", "__event_time", 5),
    ],
)
def test_a_key_must_agree_with_its_copy_in_the_value(golden, name, field, value):
    source = golden(name)
    table = next(each for each in tables(source) if not each[1].endswith(DERIVED))
    row = rows(source, *table)[0]
    assert field in row["key"]
    row["key"][field] = value
    source.with_name("row").write_text(json.dumps(row))
    done = run("rewrite", source, "new", "--import=row", *table, cwd=source.parent, code=2)
    assert "row 1" in done.stderr
    assert "value." in done.stderr


@pytest.mark.parametrize(
    ("name", "schema", "words"),
    [
        ("hdfs_aggregation_format1", "--schema-from=hdfs_aggregation", "stateFormatVersion=1"),
        ("hdfs_aggregation", "--schema-from=hdfs_dedup", "is dedupe"),
        ("spark42_join_format4", "--value-schema=ts TIMESTAMP, matched BOOLEAN", "watermark"),
        ("hdfs_join", "--value-schema=kind INT", "matched"),
        ("hdfs_join", "--key-schema=field0 STRING, index BIGINT", "both sides"),
        ("tws_jvm", "--key-schema=value INT", "cannot change"),
    ],
)
def test_schemas_that_the_operator_cannot_have(golden, name, schema, words):
    source = golden(name)
    if other := schema.partition("--schema-from=")[2]:
        schema = f"--schema-from={golden(other)}"
    table = next(each for each in tables(source) if not each[1].endswith(DERIVED))
    done = run("rewrite", source, source.with_name("new"), "--import=x", *table, schema, code=2)
    assert words in done.stderr


@pytest.mark.parametrize("name", ["hdfs_group_state_format1", "tws_avro", "changelog_join_format3"])
def test_a_schema_from_another_checkpoint(golden, name):
    source = golden(name)
    table = next(each for each in tables(source) if not each[1].endswith(DERIVED))
    file = source.with_name("rows.parquet")
    run("read", source, *table, "-o", file)
    target = rewrite(source, "--import", file, *table, "--schema-from", source)
    assert state(sound(target)) == state(source)


@pytest.mark.parametrize("name", ["hdfs_join", "changelog_join_format3"])
def test_both_sides_of_a_join_take_a_new_key(golden, name):
    source = golden(name)
    options, wanted = [], {}
    for side in ("left", "right"):
        store = f"--store-name={side}-keyWithIndexToValue"
        wanted[store] = [
            {"key": {"region": 7} | row["key"], "value": row["value"]}
            for row in rows(source, store)
        ]
        file = source.with_name(f"{side}.jsonl")
        file.write_text("".join(json.dumps(row) + "\n" for row in wanted[store]))
        options += ["--import", file, store]

    key = "--key-schema=region INT, field0 INT, index BIGINT"
    target = sound(rewrite(source, *options, key))

    for store, given in wanted.items():
        found = [{"key": row["key"], "value": row["value"]} for row in rows(target, store)]
        assert given
        assert sorted(found, key=repr) == sorted(given, key=repr)
    refused = run("rewrite", source, target / "no", *options, "--value-schema=a INT", code=2)
    assert "--schema-from" in refused.stderr


def test_a_reset_leaves_the_other_operators(golden):
    source = golden("changelog_multi_operator")
    found = state(sound(rewrite(source, "--reset-operator=1")))
    assert found == {
        table: [] if table[0] == "--operator-id=1" else kept
        for table, kept in state(source).items()
    }


def test_null_differs_from_empty(golden):
    found = {row["key"]["id"]: row for row in imported(golden, CLEAN)}
    assert [found[n]["key"]["name"] for n in (1, 2, 3)] == ["Zoë", "", None]
    assert found[1]["value"] == {"price": 1.5, "seen": "2024-06-01T12:00:00Z", "ok": True}


def test_formula_escapes_are_undone(golden):
    texts = ["=1+1", "'=1+1", "''=x", "'plain", "-", "+a", "@b", "\tc", "'", " d ", 'e"\r\nf']
    source = golden("hdfs_aggregation")
    pq.write_table(pa.table({"k": texts, "v": texts}), source.with_name("texts"))
    schemas = ["--key-schema=k STRING", "--value-schema=v STRING"]
    first = rewrite(source, "--import", source.with_name("texts"), *schemas)
    assert sorted(row["value"]["v"] for row in rows(through_files(first, "csv"))) == sorted(texts)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN + "\n\n",
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("true", "TRUE").replace("1.50", "1.5").replace("T12", " 12"),
        CLEAN.replace(HEADER, "ID, Name ,price,seen,ok"),
        '\ufeff{"ok": true, "id": 1, "name": "Zoë", "price": 1.5, "seen": "2024-06-01 14:00+02:00"}'
        '\r\n\r\n{"id": 2, "name": "", "price": null, "seen": null, "ok": false}\r\n'
        '{"id": 3, "name": null, "price": "-2", "seen": null, "ok": null}',
    ],
)
def test_files_as_people_save_them(golden, text):
    assert imported(golden, text) == imported(golden, CLEAN)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("1.50", "1.505"), "row 2, column value.price"),
        (CLEAN.replace("\n3,", "\n3000000000,"), "row 4, column key.id"),
        (CLEAN.replace("\n3,", "\n3.5,"), "row 4, column key.id"),
        (CLEAN.replace("\n3,", "\n,"), "row 4, column key.id"),
        (CLEAN + "1,Zoë,,,\n", "row 5, column key: row 2 has the same key"),
        (CLEAN.replace("2024-06-01T12:00:00Z", "6/1/2024"), "column value.seen"),
        (CLEAN.replace("value.ok", "value.fine"), "value.fine"),
        (CLEAN.replace(",value.ok", ""), "value.ok"),
        (CLEAN + "4,x\n", "row 5"),
        (CLEAN + '4,"x,,,\n', "quot"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        (b"PK\x03\x04....", "workbook"),
        (b"PAR1 cut short", "Parquet"),
        ("", "empty"),
        ('""\n1\n', "names no column"),
        ('" "', "names no column"),
        ('[{"id": 1}]', "JSON Lines"),
        ('{"id": 1, "name": "a", "price": 1, "ok": true}', "if only as null"),
    ],
)
def test_bad_rows_are_named(golden, text, words):
    assert words in imported(golden, text, code=2)


@pytest.mark.parametrize(
    ("column", "ddl"),
    [
        (pa.array([1, 2**53 + 1]), "DOUBLE"),
        (pa.array([1.0, 0.1]), "FLOAT"),
        (pa.array([1.0, 1.5]), "BIGINT"),
        (pa.array([1, 2**63], pa.uint64()), "BIGINT"),
        (pa.array([1000, 1], pa.timestamp("ns", "UTC")), "TIMESTAMP"),
        (pa.array([[1], [300]]), "ARRAY<TINYINT>"),
    ],
)
def test_lossy_casts_are_refused(golden, column, ddl):
    file = pa.BufferOutputStream()
    pq.write_table(pa.table({"k": [1, 2], "v": column}), file)
    schemas = ["--key-schema=k INT", f"--value-schema=v {ddl}"]
    message = imported(golden, file.getvalue().to_pybytes(), *schemas, code=2)
    assert "row 2, column value.v" in message


@pytest.mark.parametrize("text", ["====", "A===", "AAE", "AA==AA==", "AAF=", "AA E=", "AAE."])
def test_base64_that_is_not_whole(text, golden):
    schemas = ["--key-schema=id INT", "--value-schema=bytes BINARY"]
    assert "base64" in imported(golden, f"key.id,value.bytes\n1,{text}\n", *schemas, code=2)


@pytest.mark.parametrize("columns", [["other"], ["key.id"]])
def test_an_error_gives_only_the_advice_of_its_own_format(columns, golden):
    parquet = pa.BufferOutputStream()
    pq.write_table(pa.table(dict.fromkeys(columns, (1,))), parquet)
    files = {
        "CSV": f"{columns[0]}\n1\n",
        "JSON Lines": json.dumps(dict.fromkeys(columns, 1)),
        "Parquet": parquet.getvalue().to_pybytes(),
    }
    for name, text in files.items():
        message = imported(golden, text, code=2)
        is_advised = name == ("CSV" if columns == ["other"] else "JSON Lines")
        assert [each for each in files if each in message] == [name] * is_advised


def test_repeated_names_need_a_mapping_under_a_new_schema(tmp_path):
    value = (("sum", "long"), ("sum", "long"), ("count", "long"))
    source = forging.checkpoint_of(
        tmp_path / "source", [(forging.row(b"k"), forging.row(42, 4200, 2))], value=value
    )
    run("read", source, "-o", tmp_path / "rows.parquet")
    words = ["--import", tmp_path / "rows.parquet"]
    assert rows(rewrite(source, *words)) == rows(source)

    for schema in (
        f"--schema-from={source}",
        "--value-schema=sum BIGINT, sum BIGINT, count BIGINT",
    ):
        refused = run(
            "rewrite", source, tmp_path / "no", *words, schema, "--mapping=sum=sum_2", code=2
        )
        assert "into sum_2" in refused.stderr
        swapped = rewrite(source, *words, schema, "--mapping=sum=sum_2", "--mapping=sum_2=sum")
        assert rows(swapped)[0]["value"] == {"sum": 4200, "sum_2": 42, "count": 2}

    # The one sum that is left may be either of the old two.
    fewer = "--value-schema=sum BIGINT, count BIGINT"
    assert "repeated names" in run("rewrite", source, tmp_path / "no", *words, fewer, code=2).stderr
    assert "'total' is missing" in run(
        "rewrite", source, tmp_path / "no", *words, fewer, "--mapping=sum=total", code=2
    ).stderr.replace('"', "'")


def test_a_schema_from_a_query_with_other_operators_is_refused(golden):
    source, trial = golden("changelog_aggregation"), golden("changelog_multi_operator")
    words = ["rewrite", source, source.with_name("no"), "--import=x", "--schema-from", trial]
    assert "stateStoreSave, dedupe" in run(*words, code=2).stderr
