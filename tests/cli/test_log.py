"""`log`, and times in place of batch ids."""

import json
import os
from datetime import datetime, timezone

import pytest

from tests.cli.checking import apply
from tests.cli.damaging import last_batch, newest, remove
from tests.cli.rewriting import tables
from tests.cli.support import lines, rows, run

START = datetime(2024, 6, 13, 1, 0, tzinfo=timezone.utc).timestamp()
OSLO = {"env": os.environ | {"TZ": "Europe/Oslo"}}


def log(checkpoint, *options, **more):
    printed = run("log", checkpoint, "--format=jsonl", *options, **more).stdout
    return [json.loads(line) for line in printed.splitlines()]


def edit_entry(checkpoint, batch, change):
    entry = checkpoint / f"offsets/{batch}"
    version, header, *offsets = entry.read_text().split("\n")
    header = json.loads(header)
    change(header, offsets)
    remove(entry)
    entry.write_text("\n".join([version, json.dumps(header, separators=(",", ":")), *offsets]))


@pytest.fixture
def timed(golden):
    """Batch N began N times ten minutes after 03:00 in Oslo, and took two seconds."""
    checkpoint = golden("hdfs_aggregation")
    for batch in range(last_batch(checkpoint) + 1):
        began = int(START) + 600 * batch
        edit_entry(checkpoint, batch, lambda h, _, at=began: h.update(batchTimestampMs=1000 * at))
        os.utime(checkpoint / f"commits/{batch}", (began + 2, began + 2))
    return checkpoint


@pytest.mark.parametrize(
    "name",
    [
        "hdfs_window_eviction",
        "hdfs_retention",
        "rocksdb_dedup",
        "hdfs_outer_join",
        "changelog_join_format3",
    ],
)
def test_rows_added_and_removed_are_those_of_the_state(golden, name):
    checkpoint = golden(name)
    own = [table for table in tables(checkpoint) if not table[1].endswith("keyToNumValues")]
    before = None
    for entry in log(checkpoint):
        if entry["rows"] is None:
            continue
        keys = {
            (table, json.dumps(each["key"]))
            for table in own
            for each in rows(checkpoint, *table, "--batch-id", entry["batch_id"])
        }
        assert entry["rows"] == len(keys)
        if before is not None:
            assert entry["rows_added"] - entry["rows_removed"] == len(keys) - len(before)
            assert entry["rows_added"] >= len(keys - before)
            assert "join" in name or entry["rows_removed"] == len(before - keys)
        before = keys
    assert before
    assert log(checkpoint, "--from", entry["batch_id"]) == [entry]


def test_times_offsets_and_changes(timed):
    def change(header, offsets):
        header["conf"]["spark.sql.session.timeZone"] = "UTC"

    edit_entry(timed, 2, change)
    apply("compact", timed)
    entries = log(timed)
    assert entries[1]["time"].startswith("2024-06-13T01:10:00")
    assert {(each["duration_ms"], *each["moved"]) for each in entries} == {(2000, 1)}
    assert entries[2]["changes"] == "spark.sql.session.timeZone is set to UTC"
    assert "followed by statekeep compact" in entries[-1]["changes"]
    assert {each["rows"] for each in log(timed, "--quick")} == {None}
    for commit in timed.glob("commits/*"):
        os.utime(commit)
    assert {each["duration_ms"] for each in log(timed)} == {None}


def test_kafka_moves_by_the_sum_of_its_partitions(timed):
    for batch, offset in enumerate(['{"t":{"0":5,"1":7}}', '{"t":{"0":9,"1":8,"2":3}}']):
        edit_entry(timed, batch, lambda _, offsets, now=offset: offsets.__setitem__(0, now))
    assert [each["moved"] for each in log(timed, "--to=1")] == [[None], [8]]


def test_damage_leaves_rows_unknown(golden):
    checkpoint = golden("rocksdb_dedup")
    remove(newest(checkpoint, "zip"))
    assert log(checkpoint)[-1]["rows"] is None
    assert "damaged" in run("log", checkpoint).stderr


@pytest.mark.parametrize(
    "time",
    [
        "2024-06-13 03:10",
        " 2024-06-13  3:19:59,999 ",
        "2024-06-13t01:10:00z",
        "2024-06-13T03:10:00+02:00",
        "2024-06-12 20:15 -0500",
        "2024/06/13 01:10 UTC",
        "2024-06-13 10:10 Asia/Tokyo",
        "13.06.2024 03:10",
        "13/6/2024 03:10",
        "6/13/2024 3:10 AM",
        "13 JUN 2024 03:10",
        "June 13, 2024 at 3:10am",
        "Thu, 13 Jun 2024 01:10:00 GMT",
        "Thu Jun 13 01:10:00 UTC 2024",
        "2024-06-12 23:10 Etc/GMT+2",
        "1718241000",
    ],
)
def test_times_as_people_type_them(timed, time):
    assert [each["batch_id"] for each in log(timed, "--at", time, **OSLO)] == [1]


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("06/07/2024 03:10", "day or the month"),
        ("24/06/13 03:10:00", "two digits"),
        ("2024-06-13 03:10 CST", "several zones"),
        ("2024-06-13 03:10 Europe/Atlantis", "no zone"),
        ("2024-10-27 02:30", "clocks were changed"),
        ("2024-06-13 25:10", "no such time"),
        ("2024-02-30", "no date"),
        ("2024-06-13", "no retained batch is as old"),
        ("", "no date"),
        ("3", "no date"),
    ],
)
def test_unclear_times_are_refused(timed, time, cause):
    assert cause in run("read", timed, "--at", time, code=2, **OSLO).stderr


def test_a_time_goes_wherever_a_batch_id_does(timed, tmp_path):
    at = "2024-06-13 03:10"
    said = run("read", timed, "--at", at, **OSLO).stderr
    assert "2024-06-13T03:10:00+02:00 (CEST, this machine's zone) means batch 1" in said
    for words, option in [
        (["read"], "--batch-id"),
        (["read", "--read-change-feed"], "--change-start-batch-id"),
        (["diff"], "--from"),
        (["log"], "--to"),
        (["rewind"], "--to-batch"),
    ]:
        assert run(*words, timed, option, at, **OSLO).stdout == run(*words, timed, option, 1).stdout
    for time in (
        "now",
        "5 minutes ago",
        "an hour ago",
        "yesterday 23:00",
        "3 pm yesterday",
        "03:10",
        "Dec 31 03:10",
    ):
        assert lines(timed, "--at", time) == lines(timed)
    assert log(timed, "--from=2001-01-01") == log(timed)
    run("rewrite", timed, tmp_path / "new", "--at", at, "--accept-sink-effects", **OSLO)
    assert lines(tmp_path / "new") == lines(timed, "--batch-id=1")

    apply("rewind", timed, "--at", "2024-06-13T01:10Z", "--accept-sink-effects")
    assert log(timed, "--at=an hour ago")[0]["batch_id"] == 1
    assert log(timed, "--to=now") == log(timed)
    assert "empty batch" in log(timed)[-1]["changes"]
