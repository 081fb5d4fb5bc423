import base64
import csv
import datetime
import decimal
import io
import json
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.cli.forging import checkpoint_of, row
from tests.cli.support import BIN, ROOT, contents, lines, rows, run, run_on_terminal


@pytest.fixture
def texts(tmp_path):
    """Makes a checkpoint whose keys are the given strings."""
    return lambda *keys: checkpoint_of(
        tmp_path / "q", [(row(key), row(-number)) for number, key in enumerate(keys)]
    )


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    pairs = [(row(b"%0200d" % number), row(number)) for number in range(40_000)]
    return checkpoint_of(tmp_path_factory.mktemp("large"), pairs, partitions=5)


def assert_spelled(found, value, kind):
    """`found`, from JSON, says the same as Arrow's `value`."""
    if value is None:
        assert found is None
    elif pa.types.is_struct(kind):
        for field in kind:
            assert_spelled(found[field.name], value[field.name], field.type)
    elif pa.types.is_map(kind):
        pairs = found.items() if isinstance(found, dict) else [e.values() for e in found]
        for (key, item), (their_key, their_item) in zip(pairs, value, strict=True):
            assert_spelled(key, their_key, kind.key_type)
            assert_spelled(item, their_item, kind.item_type)
    elif pa.types.is_list(kind):
        for item, their_item in zip(found, value, strict=True):
            assert_spelled(item, their_item, kind.value_type)
    elif pa.types.is_floating(kind):
        assert repr(pa.scalar(float(found), kind).as_py()) == repr(value)
    elif pa.types.is_duration(kind):
        seconds = decimal.Decimal(found.replace("PT", "").removesuffix("S"))
        assert datetime.timedelta(microseconds=int(seconds * 10**6)) == value
    elif pa.types.is_temporal(kind):
        assert type(value).fromisoformat(found) == value
    else:
        assert (base64.b64decode(found) if pa.types.is_binary(kind) else found) == value


def test_all_formats_hold_the_same_values(golden, tmp_path):
    words = ["read", golden("hdfs_all_types_values"), "--join-side=left", "--partition=0"]
    for name in ["out.parquet", "out.arrow", "out.jsonl", "out.csv"]:
        run(*words, "--output", tmp_path / name)
    table = pa.ipc.open_file(tmp_path / "out.arrow").read_all()
    table.validate(full=True)
    assert contents(table) == contents(pq.read_table(tmp_path / "out.parquet"))

    text = (tmp_path / "out.jsonl").read_text().splitlines()
    parsed = [json.loads(line, parse_float=decimal.Decimal) for line in text]
    assert parsed
    for found, value in zip(parsed, table.to_pylist(), strict=True):
        assert_spelled(found, value, pa.struct(list(table.schema)))

    with (tmp_path / "out.csv").open(newline="") as file:
        for record, found in zip(csv.DictReader(file), parsed, strict=True):
            assert record["value.c_string"] == (found["value"]["c_string"] or "")
            assert json.loads(record["value.c_ints"] or "null") == found["value"]["c_ints"]


def test_csv_defuses_formulas_and_tells_null_from_empty(texts):
    checkpoint = texts(b"=1+1", b"@x", b" -2", b"'quoted", b"", None, b'a,"b"\n')
    assert run("read", checkpoint, "--format=csv").stdout == (
        "key.k,value.v,partition_id\n'=1+1,0,0\n'@x,-1,0\n' -2,-2,0\n''quoted,-3,0\n"
        '"",-4,0\n,-5,0\n"a,""b""\n",-6,0\n'
    )


@pytest.mark.parametrize("form", ["table", "csv", "jsonl"])
def test_text_from_a_checkpoint_cannot_drive_a_terminal(texts, form):
    screen = run_on_terminal("read", texts(b"\x1b[2J\xc2\x9b\xff"), f"--format={form}")
    assert "\\u001b[2J\\u009b" in screen
    assert "\x1b" not in screen


def test_a_table_is_aligned_by_display_width(texts):
    assert run("read", texts("日本語".encode(), b"a", None)).stdout == (
        "key.k   value.v  partition_id\n"
        "------  -------  ------------\n"
        "日本語        0             0\n"
        "a            -1             0\n"
        "NULL         -2             0\n"
    )


def test_only_a_terminal_gets_a_shortened_table(texts):
    checkpoint = texts(*(b"%d" % number for number in range(1500)))
    screen = run_on_terminal("read", checkpoint).splitlines()
    assert len(screen) == 2 + 40 + 1
    assert screen[-1].startswith("1,460 more rows not shown")
    assert len(run("read", checkpoint).stdout.splitlines()) == 2 + 1500


def test_a_terminal_gets_no_binary_and_colour_only_if_wanted(texts):
    words = ["read", texts(b"k"), "--format=parquet"]
    assert "\x1b[1;31merror" in run_on_terminal(*words)
    assert run_on_terminal(*words, env={"NO_COLOR": "1"}).startswith("error: ")


def test_no_rows_still_give_the_columns(texts, tmp_path):
    checkpoint = texts()
    assert run("read", checkpoint, "--format=csv").stdout == "key.k,value.v,partition_id\n"
    assert lines(checkpoint) == []
    run("read", checkpoint, "-o", tmp_path / "out.parquet")
    run("read", checkpoint, "-o", tmp_path / "out.arrow")
    assert pq.read_table(tmp_path / "out.parquet").shape == (0, 3)
    assert pa.ipc.open_file(tmp_path / "out.arrow").read_all().shape == (0, 3)


def test_an_empty_key_is_an_empty_object_in_text(golden):
    checkpoint = golden("changelog_global_aggregation")
    assert rows(checkpoint)[0]["key"] == {}
    assert (
        next(csv.DictReader(io.StringIO(run("read", checkpoint, "--format=csv").stdout)))["key"]
        == "{}"
    )


def test_a_map_with_void_keys_exports(tmp_path):
    kind = {"type": "map", "keyType": "void", "valueType": "void", "valueContainsNull": True}
    empty_map = (8).to_bytes(8, "little") + bytes(16)
    checkpoint = checkpoint_of(tmp_path / "q", [(row(b"k"), row(empty_map))], value=[("m", kind)])
    run("read", checkpoint, "-o", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["value"].to_pylist() == [{"m": []}]


@pytest.mark.parametrize("threads", [1, 3])
def test_row_groups_encoded_apart_make_one_file(large, tmp_path, threads):
    run("read", large, "-o", tmp_path / "out.parquet", "--threads", threads)
    assert pq.read_metadata(tmp_path / "out.parquet").num_row_groups > 1
    found = pq.read_table(tmp_path / "out.parquet").flatten()
    found = found.sort_by([("partition_id", "ascending"), ("value.v", "ascending")])
    assert found["key.k"].to_pylist() == [f"{number:0200d}" for number in range(40_000)] * 5


def test_a_limit_takes_the_same_first_rows_on_any_number_of_threads(large):
    one, many = (
        run("read", large, "--format=jsonl", "--limit=40002", "--threads", n).stdout for n in (1, 4)
    )
    assert one == many
    assert one.count('"partition_id":1') == 2
    assert lines(large, "--limit=0") == []


def test_a_closed_pipe_ends_the_read_quietly(large):
    command = [BIN / "statekeep", "read", large, "--format=jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b'{"key"')
        process.stdout.close()
        assert process.stderr.read() == b""


def test_outputs_that_cannot_be_written(texts, tmp_path):
    checkpoint = texts(b"k")
    assert (
        "inside the checkpoint"
        in run("read", checkpoint, "-o", checkpoint / "x.csv", code=2).stderr
    )
    for command in (["read", checkpoint, "-o"], ["stats", checkpoint, "--html"]):
        refusal = run(*command, "s3://me:hush@bucket/x.csv", code=2).stderr
        assert "local path" in refusal
        assert "hush" not in refusal
    assert "cannot create" in run("read", checkpoint, "-o", tmp_path / "no/x.csv", code=3).stderr
    assert "No space" in run("read", checkpoint, "-o", "/dev/full", "--format=csv", code=3).stderr


def test_the_demo_runs_to_its_end():
    done = subprocess.run([ROOT / "examples/demo.sh"], capture_output=True, text=True, check=True)
    assert "All 12 rows are the same" in done.stdout
    assert "CHECKPOINT_FILE_CHECKSUM_VERIFICATION_FAILED" in done.stderr


def test_the_path_of_standard_output_is_added_to(texts, tmp_path):
    log = tmp_path / "log"
    log.write_text("before\n")
    with log.open("a") as file:
        words = ["read", texts(b"k"), "--format=csv", "-o", "/dev/stdout"]
        subprocess.run([BIN / "statekeep", *words], stdout=file, check=True)
    assert log.read_text().startswith("before\nkey.k")
