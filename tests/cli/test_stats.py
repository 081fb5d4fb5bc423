"""stats agrees with read, and its page holds only text from the checkpoint."""

import json
from collections import Counter

import pytest

from tests.cli.checking import golden, stored_rows
from tests.cli.forging import checkpoint_of, delta, flip, row
from tests.cli.support import rows, run


def stats(checkpoint, *options, code=0):
    return json.loads(run("stats", checkpoint, "--json", *options, code=code).stdout)


@pytest.mark.parametrize(
    "name",
    [
        "hdfs_window_eviction",
        "rocksdb_compaction",
        "tws_unsaferow_ttl",
        "spark42_range_deletes",
        "spark43_repartition_down",
    ],
)
def test_counts_are_those_of_the_rows(name, tmp_path):
    checkpoint = golden(name, tmp_path)
    (store,) = stats(checkpoint)["stores"]
    for batch in store["growth"]:
        assert batch["rows"] == len(stored_rows(checkpoint, batch["batchId"])), batch
    by_partition = Counter(each["partition_id"] for each in rows(checkpoint, "--raw"))
    assert {
        each["partition"]: each["rows"] for each in store["partitions"] if each["rows"]
    } == by_partition
    assert store["skew"] >= 1


def test_the_largest_key_and_markup_in_it(tmp_path):
    markup = b"<script>alert(1)</script>"
    checkpoint = checkpoint_of(tmp_path / "q", [(row(b"a"), row(1)), (row(markup), row(2))])
    (store,) = stats(checkpoint)["stores"]
    assert json.loads(store["largestKeys"][0]["key"]) == {"k": markup.decode()}
    assert (store["rows"], store["bytes"], store["replayDepth"]) == (2, 24 + 48 + 2 * 16, 1)
    run("stats", checkpoint, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "alert(1)" in page
    assert "<script" not in page
    run("stats", checkpoint, "--html", checkpoint / "page.html", code=2)


def test_damage_shows_in_the_map_and_leaves_figures_blank(tmp_path):
    checkpoint = golden("hdfs_corrupt_snapshot", tmp_path)
    flip(checkpoint / "state/0/1/7.delta")
    (store,) = stats(checkpoint, code=1)["stores"]
    assert [each["health"] for each in store["partitions"]] == ["sssssrr", "ssssssx"]
    assert [each["rows"] is None for each in store["partitions"]] == [False, True]
    assert store["rows"] is None


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("hdfs_join", ["--store-name=left-keyWithIndexToValue"]),
        ("hdfs_window_eviction", []),
        ("changelog_session_window", []),
    ],
)
def test_a_key_is_summed_over_its_rows_and_windows(golden, name, options):
    checkpoint = golden(name)
    store = next(
        each
        for each in stats(checkpoint)["stores"]
        if not options or options[0].endswith(each["stateStoreName"])
    )
    counts = Counter(
        json.dumps({n: v for n, v in each["key"].items() if n in ("user", "kind", "field0")})
        for each in rows(checkpoint, *options)
    )
    top = {json.dumps(json.loads(each["key"])): each["rows"] for each in store["largestKeys"]}
    assert top == {key: counts[key] for key in top}
    assert max(top.values()) == max(counts.values())


def test_growth_and_a_small_budget(tmp_path):
    pairs = [(row(b"key %d" % n), row(b"x" * (n % 100))) for n in range(40_000)]
    checkpoint = checkpoint_of(tmp_path / "q", pairs, value=(("v", "string"),))
    for log in ("offsets", "commits"):
        (checkpoint / log / "1").write_bytes((checkpoint / log / "0").read_bytes())
    (checkpoint / "state/0/0/2.delta").write_bytes(delta([(row(b"key 0"), row(b"x" * 40))]))
    found = stats(checkpoint)
    (grown,) = found["stores"][0]["growingKeys"]
    assert (grown["key"], grown["growthBytes"]) == ('{"k":"key 0"}', 40)
    assert stats(checkpoint, "--memory=1m")["stores"] == found["stores"]


def reasons(checkpoint):
    return [each["reason"] for each in stats(checkpoint)["notEvicted"]]


def test_state_that_is_evicted_or_cannot_grow_is_not_reported(golden):
    for name in ("hdfs_window_eviction", "hdfs_join", "hdfs_global_aggregation", "tws_avro"):
        assert reasons(golden(name)) == []


def test_snapshots_alone_do_not_show_that_nothing_was_removed(golden):
    assert reasons(golden("rocksdb_compaction")) == []


@pytest.mark.parametrize(
    ("column", "watermarks", "reason"),
    [
        ("event_time", [0, 0, 0, 0, 0], "no_watermark"),
        ("other", [0, 1, 2, 3, 4], "no_event_time"),
        ("event_time", [0, 9, 9, 9, 9], "stalled_watermark"),
        ("event_time", [0, 1, 2, 3, 4], "nothing_removed"),
    ],
)
def test_why_state_is_not_evicted(tmp_path, column, watermarks, reason):
    checkpoint = checkpoint_of(tmp_path / "q", [], key=((column, "timestamp"),))
    entry, commit = ((checkpoint / log / "0").read_text() for log in ("offsets", "commits"))
    for batch, watermark in enumerate(watermarks):
        with_watermark = entry.replace('{"conf"', f'{{"batchWatermarkMs": {watermark}, "conf"')
        (checkpoint / f"offsets/{batch}").write_text(with_watermark)
        (checkpoint / f"commits/{batch}").write_text(commit)
        (checkpoint / f"state/0/0/{batch + 1}.delta").write_bytes(delta([(row(batch), row(1))]))
    assert reasons(checkpoint) == [reason]
