"""A query that goes back keeps its batch ids moving forward, so that no sink skips a batch."""

import pytest

from tests.cli.checking import apply, golden, own_files, stored_rows, verify
from tests.cli.damaging import last_batch, remove
from tests.cli.rewriting import rewrite, sound, state
from tests.cli.support import lines, run

ACCEPT = "--accept-sink-effects"


def numbers(checkpoint, log):
    return sorted(int(file.name) for file in checkpoint.glob(f"{log}/[0-9]*"))


def position(checkpoint, batch):
    return (checkpoint / f"offsets/{batch}").read_text().split("\n")[2:]


def test_it_says_what_follows_and_wants_it_accepted(tmp_path):
    checkpoint = golden("changelog_aggregation", tmp_path)
    text = run("rewind", checkpoint, "--to-batch=2").stdout
    for words in ('after {"logOffset":2}; it had reached {"logOffset":6}', "twice", "at batch 7"):
        assert words in text
    assert ACCEPT in run("rewind", checkpoint, "--to-batch=2", "--apply", "--force", code=2).stderr
    run("rewind", checkpoint, "--to-batch=7", code=2)


@pytest.mark.parametrize("is_pending", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        *("hdfs_window_eviction", "hdfs_join", "rocksdb_aggregation", "changelog_aggregation"),
        *("changelog_join_checkpoint_v2", "tws_unsaferow", "spark42_repartition_up"),
        *("spark32_rocksdb_aggregation", "spark43_hdfs_row_checksums"),
    ],
)
def test_the_later_batches_become_empty_ones(name, is_pending, tmp_path):
    checkpoint = golden(name, tmp_path)
    last = last_batch(checkpoint)
    if is_pending:
        remove(checkpoint / f"commits/{last}")
    before, logs = own_files(checkpoint), (numbers(checkpoint, "offsets"), last - is_pending)
    first, expected = stored_rows(checkpoint, 0), stored_rows(checkpoint, 1)

    apply("rewind", checkpoint, "--to-batch=1", ACCEPT)
    assert (numbers(checkpoint, "offsets"), last_batch(checkpoint)) == logs
    assert position(checkpoint, last) == position(checkpoint, 1)
    assert stored_rows(checkpoint, last - is_pending) == expected
    assert stored_rows(checkpoint, 0) == first
    verify(checkpoint, "--deep")
    assert apply("rewind", checkpoint, "--to-batch=1", ACCEPT)["steps"] == []
    apply("undo", checkpoint)
    assert own_files(checkpoint) == before


def test_a_limit_is_left_no_empty_batch_to_run(tmp_path):
    checkpoint = golden("hdfs_limit", tmp_path)
    run("backup", checkpoint, tmp_path / "backups")
    last = last_batch(checkpoint)
    (checkpoint / f"offsets/{last + 1}").write_bytes((checkpoint / f"offsets/{last}").read_bytes())
    for words, advice in [
        (["rewind", checkpoint, "--to-batch=0"], "--reuse-batch-ids"),
        (["rewrite", checkpoint, tmp_path / "new", "--batch-id=0"], "--reuse-batch-ids"),
        (["restore", tmp_path / "backups", checkpoint], "restore to an empty folder"),
    ]:
        assert advice in run(*words, ACCEPT, code=2).stderr


def test_batch_ids_are_used_again_on_request(tmp_path):
    checkpoint = golden("changelog_aggregation", tmp_path)
    expected = lines(checkpoint, "--batch-id=2")
    plan = apply("rewind", checkpoint, "--to-batch=2", "--reuse-batch-ids", ACCEPT)
    assert "their input is lost" in plan["losses"][-1]
    assert (plan["verify"]["findings"], numbers(checkpoint, "offsets")) == ([], [0, 1, 2])
    assert lines(checkpoint) == expected
    assert apply("gc", checkpoint)["steps"] == []  # no later file is left, not even an SST


@pytest.mark.parametrize("is_pending", [False, True])
@pytest.mark.parametrize("name", ["hdfs_aggregation", "changelog_checkpoint_v2", "rocksdb_join"])
def test_a_rewrite_of_an_older_batch_does_the_same(name, is_pending, tmp_path):
    checkpoint = golden(name, tmp_path)
    last = last_batch(checkpoint)
    if is_pending:
        remove(checkpoint / f"commits/{last}")
    run("rewrite", checkpoint, tmp_path / "refused", "--batch-id=1", code=2)
    target = sound(rewrite(checkpoint, "--batch-id=1", ACCEPT))
    assert (numbers(target, "offsets")[-1], last_batch(target)) == (last, last - is_pending)
    assert position(target, last) == position(checkpoint, 1)
    reusing = sound(rewrite(checkpoint, "--batch-id=1", "--reuse-batch-ids", ACCEPT))
    assert numbers(reusing, "offsets") == [0, 1]
    assert state(target) == state(reusing)
