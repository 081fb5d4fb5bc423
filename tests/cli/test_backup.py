import json
import os
import shutil
import stat

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.cli.checking import apply, kinds, own_files, verify
from tests.cli.damaging import FAULTS, last_batch, newest, remove
from tests.cli.forging import delta, drop_sidecars, flip, row
from tests.cli.rewriting import rewrite, sound, state
from tests.cli.support import EXAMPLE, files_of, lines, run
from tests.cli.trapping import killed, resume, suspended
from tests.conftest import on

ACCEPT = "--accept-sink-effects"


@pytest.fixture
def backups(tmp_path):
    return tmp_path / "backups"


def back_up(checkpoint, backups, *options, **more):
    return json.loads(run("backup", checkpoint, backups, "--json", *options, **more).stdout)


def listed(backups):
    found = json.loads(run("backup", "--list", backups, "--json").stdout)["backups"]
    return [(each["backupId"], each["batchId"]) for each in found]


def back_up_older(checkpoint, backups, batch):
    """As if the backup had been taken when that batch was the last."""
    later = [
        entry
        for log in ("offsets", "commits")
        for entry in (checkpoint / log).glob("[0-9]*")
        if int(entry.name) > batch
    ]
    for entry in later:
        entry.rename(checkpoint.with_name(f"{entry.parent.name}-{entry.name}"))
    report = back_up(checkpoint, backups)
    for entry in later:
        checkpoint.with_name(f"{entry.parent.name}-{entry.name}").rename(entry)
    return report


def objects_in(backups):
    return {file.name for file in (backups / "objects").iterdir()}


def largest_object(backups):
    return max((backups / "objects").iterdir(), key=lambda file: file.stat().st_size)


@pytest.mark.parametrize(
    "name",
    [
        "hdfs_retention",
        "hdfs_join",
        "hdfs_global_aggregation",
        "rocksdb_compaction",
        "changelog_multi_operator",
        "changelog_join_checkpoint_v2",
        "changelog_join_format3",
        "spark42_repartition_up",
        "spark43_join_format4",
        "tws_avro",
    ],
)
def test_both_kinds_of_restore_give_the_state_back(golden, backups, tmp_path, name):
    checkpoint = golden(name)
    wanted, before = state(checkpoint), files_of(checkpoint)
    assert back_up(checkpoint, backups)["backup"]["batchId"] == last_batch(checkpoint)
    assert files_of(checkpoint) == before
    run("verify", backups, "--deep")
    run("restore", backups, tmp_path / "new", ACCEPT)
    assert state(sound(tmp_path / "new")) == wanted

    shutil.rmtree(checkpoint / "state/0/0")
    damaged = own_files(checkpoint)
    assert "Nothing was changed" in run("restore", backups, checkpoint).stdout
    assert own_files(checkpoint) == damaged
    apply("restore", backups, checkpoint)
    assert state(sound(checkpoint)) == wanted
    apply("undo", checkpoint)
    assert own_files(checkpoint) == damaged


def test_a_second_backup_sends_little(golden, backups, tmp_path):
    count = 100_000
    table = pa.table({"id": range(count), "total": [hash(str(n)) % 2**40 for n in range(count)]})
    pq.write_table(table, tmp_path / "rows.parquet")
    schemas = ["--key-schema=id BIGINT", "--value-schema=total BIGINT"]
    checkpoint = rewrite(
        golden("hdfs_aggregation"),
        "--partitions=1",
        "--import",
        tmp_path / "rows.parquet",
        *schemas,
    )
    first, batch = back_up(checkpoint, backups), last_batch(checkpoint)
    for log in ("offsets", "commits"):
        shutil.copy(checkpoint / log / str(batch), checkpoint / log / str(batch + 1))
    changes = [(row(n), row(n + 1)) for n in range(0, count, 100)]
    (checkpoint / f"state/0/0/{batch + 2}.delta").write_bytes(delta(changes))
    second = back_up(checkpoint, backups)
    assert 0 < second["bytesSent"] < 0.05 * first["bytesSent"]

    # The same name and size, with other rows.
    (checkpoint / f"state/0/0/{batch + 2}.delta").write_bytes(
        delta((k, row(7)) for k, _ in changes)
    )
    assert back_up(checkpoint, backups)["filesSent"] == 1
    run("restore", backups, tmp_path / "new", ACCEPT)
    assert lines(tmp_path / "new") == lines(checkpoint)


def test_pruning_keeps_the_newest_and_frees_the_rest(golden, backups):
    checkpoint = golden("hdfs_aggregation")
    last = last_batch(checkpoint)
    for batch in (1, 2):
        back_up_older(checkpoint, backups, batch)
    assert back_up(checkpoint, backups, "--keep=2")["pruned"] == [1]
    assert not back_up(checkpoint, backups, "--keep=2")["isNew"]
    assert listed(backups) == [(2, 2), (3, last)]
    run("verify", backups)
    back_up(checkpoint, backups, "--keep=1")
    back_up(checkpoint, backups.with_name("fresh"))
    assert objects_in(backups) == objects_in(backups.with_name("fresh"))


@pytest.mark.parametrize("lost", ["state", "state/1", "sources"])
def test_a_checkpoint_that_lost_a_folder_pushes_out_no_backup(golden, backups, lost):
    checkpoint = golden("changelog_multi_operator")
    wanted = state(checkpoint)
    back_up(checkpoint, backups)
    shutil.rmtree(checkpoint / lost)
    assert "restore" in run("backup", checkpoint, backups, "--keep=1", code=1).stderr
    assert listed(backups) == [(1, last_batch(checkpoint))]
    if lost != "sources":
        assert "restore" in run("repair", checkpoint, "--from-backup", backups, code=1).stderr
    apply("restore", backups, checkpoint)
    assert state(sound(checkpoint)) == wanted
    assert back_up(checkpoint, backups, "--keep=1")["pruned"] == [1]


def test_logs_that_were_cut_back_push_out_no_later_batch(golden, backups):
    checkpoint = golden("hdfs_aggregation")
    last = last_batch(checkpoint)
    back_up(checkpoint, backups)
    for log in ("offsets", "commits"):
        remove(checkpoint / log / str(last))
    assert "restore" in run("repair", checkpoint, "--from-backup", backups, code=1).stderr
    for _ in range(2):
        assert "is kept" in back_up(checkpoint, backups, "--keep=1")["notes"][0]
    assert listed(backups) == [(1, last), (2, last - 1)]
    run("verify", backups)


def test_the_first_backup_of_another_copy_deletes_none(golden, backups):
    checkpoint = golden("hdfs_aggregation")
    back_up(checkpoint, backups)
    trial = rewrite(checkpoint, "--partitions=3")
    assert str(checkpoint) in back_up(trial, backups, "--keep=1")["notes"][0]
    assert len(listed(backups)) == 2
    assert back_up(trial, backups, "--keep=1")["pruned"] == [1]


def test_a_lost_marker_is_named(golden, backups, tmp_path):
    back_up(EXAMPLE, backups)
    (backups / "statekeep-backup").unlink()
    for words in (["restore", backups, tmp_path / "new"], ["backup", EXAMPLE, backups]):
        assert "statekeep-backup" in run(*words, code=1).stderr


def test_a_killed_backup_harms_no_other(golden, backups, tmp_path):
    checkpoint = golden("rocksdb_aggregation")
    back_up_older(checkpoint, backups, 1)
    seen = set()
    for count in range(1, 10_000, 7):
        copy = shutil.copytree(backups, tmp_path / str(count))
        was_killed = killed("backup", checkpoint, copy, "--keep=1", "--threads=1", count=count)
        run("verify", copy)
        seen.add(tuple(number for number, _ in listed(copy)))
        back_up(checkpoint, copy, "--keep=1")
        assert listed(copy) == [(2, last_batch(checkpoint))]
        if not was_killed:
            break
    assert {(1,), (2,)} <= seen


def test_files_that_spark_retires_meanwhile(golden, backups):
    checkpoint = golden("hdfs_aggregation")
    compacted = shutil.copytree(checkpoint, checkpoint.with_name("compacted"))
    apply("compact", compacted)
    with suspended(
        "backup", checkpoint, backups, "--threads=1", at="/objects/", count=3
    ) as process:
        assert "LEASE_HELD" in run("backup", checkpoint, backups, code=(2, 3)).stderr
        shutil.copytree(compacted / "state", checkpoint / "state", dirs_exist_ok=True)
        for file in list(checkpoint.glob("state/0/*/*.delta")):
            remove(file)
        assert resume(process) == (0, "")
    run("verify", backups, "--deep")


@pytest.mark.parametrize("fault", FAULTS)
def test_damage_is_never_backed_up_or_restored(golden, backups, tmp_path, fault):
    checkpoint = golden("rocksdb_aggregation")
    back_up(checkpoint, backups)
    FAULTS[fault](largest_object(backups))
    assert "cannot_restart" in run("verify", backups, code=1).stdout
    run("restore", backups, tmp_path / "new", ACCEPT, code=1)
    assert not (tmp_path / "new").exists()
    assert back_up(checkpoint, backups)["filesSent"] == 1
    run("verify", backups)

    FAULTS[fault](newest(checkpoint, "sst"))
    run("backup", checkpoint, backups, code=1)
    assert len(listed(backups)) == 1
    run("verify", backups)


def test_a_damaged_manifest_frees_nothing_and_is_not_passed_over(golden, backups, tmp_path):
    checkpoint = golden("rocksdb_aggregation")
    back_up_older(checkpoint, backups, 1)
    objects = objects_in(backups)
    flip(backups / "backups/1")
    run("restore", backups, tmp_path / "new", ACCEPT, code=1)
    assert "No space is freed" in back_up(checkpoint, backups, "--keep=1")["notes"][0]
    assert objects <= objects_in(backups)
    assert "backups/1" in run("backup", "--list", backups).stderr
    run("verify", backups, code=1)


def test_wrong_places_are_refused(golden, backups, tmp_path):
    checkpoint, other = golden("hdfs_aggregation"), golden("hdfs_dedup")
    back_up(checkpoint, backups)
    before = files_of(tmp_path)
    for words, message in [
        (["backup", other, backups], "another query"),
        (["backup", checkpoint, checkpoint / "backups"], "inside the checkpoint"),
        (["backup", checkpoint, other], "not empty"),
        (["backup", backups, checkpoint], "holds backups"),
        (["backup", checkpoint, backups, "--keep=0"], "too small"),
        (["restore", checkpoint, backups], "holds no backups"),
        (["restore", backups, other], "another query"),
        (["restore", backups, backups / "new", ACCEPT], "inside"),
        (["restore", backups, tmp_path / "new"], "skips them"),
        (["restore", backups, tmp_path / "new", "--backup-id=2"], "no backup 2"),
        (["restore", backups, tmp_path / "new", "--at=2001-01-01"], "as old as"),
        (["repair", other, "--from-backup", backups], "another query"),
    ]:
        assert message in run(*words, code=2).stderr, words
    assert files_of(tmp_path) == before


def test_a_restore_over_a_checkpoint_keeps_batch_ids_moving(golden, backups):
    checkpoint = golden("hdfs_aggregation")
    last, wanted = last_batch(checkpoint), lines(checkpoint, "--batch-id=1")
    began = back_up_older(checkpoint, backups, 1)["backup"]["batchTimestampMs"]
    back_up(checkpoint, backups)
    apply("restore", backups, checkpoint, "--at", began + 1)
    assert (last_batch(sound(checkpoint)), lines(checkpoint)) == (last, wanted)


def test_a_checkpoint_without_logs_or_state_does_not_tell_how_far_the_sink_is(golden, backups):
    checkpoint = golden("hdfs_aggregation")
    back_up(checkpoint, backups)
    for folder in ("offsets", "commits", "state"):
        shutil.rmtree(checkpoint / folder)
    assert (
        "SINK_EFFECTS" in run("restore", backups, checkpoint, "--apply", "--force", code=2).stderr
    )
    assert apply("restore", backups, checkpoint, ACCEPT)["verify"]["willRestart"]


def test_nor_does_one_that_is_behind_a_backup(golden, backups):
    checkpoint = golden("hdfs_aggregation")
    back_up_older(checkpoint, backups, 1)
    back_up(checkpoint, backups)
    stale = rewrite(checkpoint, "--batch-id=1", "--reuse-batch-ids", ACCEPT)
    words = ["restore", backups, stale, "--backup-id=1", "--apply", "--force"]
    assert "SINK_EFFECTS" in run(*words, code=2).stderr


def test_a_restore_over_a_rewind_says_what_it_skips(golden, backups):
    checkpoint = golden("hdfs_aggregation")
    back_up(checkpoint, backups)
    apply("rewind", checkpoint, "--to-batch=2", ACCEPT)
    assert 'moves ahead from {"logOffset":2}' in run("restore", backups, checkpoint).stdout
    run("restore", backups, checkpoint, "--apply", "--force", code=2)


def test_an_erasure_is_remembered_after_a_restore(golden, backups, tmp_path):
    checkpoint = golden("hdfs_dedup")
    back_up(checkpoint, backups)
    apply("erase", checkpoint, "--where=user=user-2")
    back_up(checkpoint, backups)
    run("restore", backups, tmp_path / "new", ACCEPT)
    assert "erased" in back_up(tmp_path / "new", backups)["notes"][-1]
    for number in (1, 2, 3):
        said = run("restore", backups, tmp_path / str(number), "--backup-id", number, ACCEPT)
        assert ("Erase them again" in said.stdout) == (number == 1)


def test_a_killed_restore_is_finished_or_undone(golden, backups, tmp_path):
    original = golden("hdfs_limit")
    wanted = lines(original, "--batch-id=1")
    back_up_older(original, backups, 1)
    interrupted = 0
    for count in range(1, 10_000, 37):
        copy = shutil.copytree(original, tmp_path / str(count))
        before = own_files(copy)
        if not killed("restore", backups, copy, "--apply", "--force", count=count):
            break
        report = verify(copy, code=(0, 1))
        if "unfinished_change" in kinds(report):
            interrupted += 1
            (fix,) = (f["fix"] for f in report["findings"] if f["kind"] == "unfinished_change")
            assert f"statekeep restore {backups} --backup-id 1 {copy} --apply" in fix
        if interrupted % 2:
            apply("undo", copy)
            assert own_files(copy) == before
        run("restore", backups, "--backup-id", 1, copy, "--apply", "--force")
        assert lines(sound(copy)) == wanted
    assert interrupted >= 2


@pytest.mark.parametrize(
    ("name", "kind", "proof"),
    [
        ("hdfs_dedup", "delta", "not been written since"),
        ("changelog_dedup", "changelog", "not been written since"),
        ("changelog_checkpoint_v2", "changelog", "never used again"),
        ("rocksdb_aggregation", "sst", "never used again"),
        ("rocksdb_aggregation", "zip", "not been written since"),
    ],
)
def test_a_lost_file_is_taken_from_a_backup(golden, backups, name, kind, proof):
    checkpoint = golden(name)
    wanted, lost = lines(checkpoint), newest(checkpoint, kind)
    for snapshot in lost.parent.glob(f"{lost.name.split('.')[0]}.snapshot"):
        remove(snapshot)
    if kind == "changelog":
        for snapshot in lost.parent.glob(f"{lost.name.split('.')[0]}.zip"):
            remove(snapshot)
    back_up(checkpoint, backups)
    remove(lost)
    plan = apply("repair", checkpoint, "--from-backup", backups)
    assert any(step["file"] == str(lost) and proof in step["detail"] for step in plan["steps"])
    assert plan["verify"]["willRestart"]
    assert lines(checkpoint) == wanted


@pytest.mark.parametrize("since", ["rerun", "erasure"])
def test_a_file_that_may_differ_is_not_taken(golden, backups, since):
    checkpoint = golden("hdfs_dedup")
    lost = newest(checkpoint, "delta")
    for snapshot in checkpoint.glob("state/0/*/*.snapshot"):
        remove(snapshot)
    back_up(checkpoint, backups)
    if since == "rerun":
        os.utime(newest(checkpoint, "commits"))
        with_checksum = shutil.copytree(checkpoint, checkpoint.with_name("copy"))
        flip(with_checksum / lost.relative_to(checkpoint))
        (step,) = apply("repair", with_checksum, "--from-backup", backups)["steps"]
        assert "checksum file matches" in step["detail"]
    else:
        user = json.loads(lines(checkpoint)[0])["key"]["user"]
        apply("erase", checkpoint, f"--where=user={user}")
        assert "Erase them again" in run("restore", backups, checkpoint).stdout
    drop_sidecars(checkpoint)
    lost.unlink()
    plan = json.loads(run("repair", checkpoint, "--from-backup", backups, "--json", code=1).stdout)
    assert "take" not in [step["action"] for step in plan["steps"]]


def test_a_backup_is_no_more_readable_than_its_checkpoint(golden, backups, tmp_path):
    checkpoint = golden("hdfs_aggregation")
    checkpoint.chmod(0o700)
    back_up(checkpoint, backups)
    run("restore", backups, tmp_path / "new", ACCEPT)
    for path in [*backups.rglob("*"), *(tmp_path / "new").rglob("*")]:
        assert path.is_dir() or stat.S_IMODE(path.stat().st_mode) == 0o600


def test_the_first_format_still_opens(tmp_path):
    shutil.unpack_archive(
        EXAMPLE.parents[1] / "tests/cli/backup_v1.tar.gz", tmp_path, filter="data"
    )
    run("restore", tmp_path / "backup_v1", tmp_path / "new", ACCEPT)
    assert lines(tmp_path / "new") == lines(EXAMPLE)
    (tmp_path / "backup_v1/statekeep-backup").write_text("v2\n{}")
    run("restore", tmp_path / "backup_v1", tmp_path / "newer", ACCEPT, code=3)


@on("s3", "gcs", "azure", "hdfs")
def test_between_stores(store, uri, tmp_path):
    more = {"env": os.environ | store.variables}
    back_up(EXAMPLE, f"{uri}-backups", **more)
    assert back_up(uri, f"{uri}-backups", "--keep=1", **more)["filesSent"] == 0
    run("verify", f"{uri}-backups", **more)
    run("restore", f"{uri}-backups", tmp_path / "new", ACCEPT, **more)
    assert lines(tmp_path / "new") == lines(EXAMPLE)
    back_up(uri, tmp_path / "backups", **more)
    run("restore", tmp_path / "backups", uri, "--apply", "--force", **more)
    assert sorted(run("read", uri, "--format=jsonl", **more).stdout.splitlines()) == lines(EXAMPLE)
