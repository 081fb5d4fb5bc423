import json
import shutil

import pytest

from tests.cli.checking import apply, kinds, verify
from tests.cli.damaging import last_batch, newest, remove
from tests.cli.forging import checkpoint_of, flip, row
from tests.cli.plain_bytes import files_with
from tests.cli.rewriting import sound, tables
from tests.cli.support import files_of, lines, rows, run
from tests.cli.trapping import killed
from tests.conftest import on

USER = "user-19"
WHERE = f"--where=user={USER}"


def leaves(value, name=""):
    if not isinstance(value, dict):
        return [(name, value)]
    return [leaf for field, item in value.items() for leaf in leaves(item, field)]


def history(checkpoint):
    """The rows of every batch, but for counts, indexes and a join row's number."""
    about = json.loads(run("inspect", checkpoint, "--json").stdout)
    found = {}
    for table in tables(checkpoint):
        if table[1].endswith(("keyToNumValues", "tsWithKey")):
            continue
        for span in about["readableBatches"]:
            for batch in range(span["first"], span["last"] + 1):
                found[table, batch] = rows(checkpoint, *table, "--batch-id", batch)
                for each in found[table, batch]:
                    each["key"].pop("index", None)
    return found


def without(before, *unwanted):
    return {
        place: sorted(
            json.dumps(each) for each in found if not any(u in leaves(each) for u in unwanted)
        )
        for place, found in before.items()
    }


def most_common(before, column):
    values = [
        v for found in before.values() for each in found for n, v in leaves(each) if n == column
    ]
    return max(sorted(set(values) - {None}, key=str), key=values.count)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("changelog_multi_operator", "user"),
        ("hdfs_session_window", "user"),
        ("hdfs_retention", "user"),
        ("rocksdb_dedup", "user"),
        ("spark42_repartition_up", "user"),
        ("hdfs_outer_join", "user"),
        ("rocksdb_join", "user"),
        ("changelog_join_checkpoint_v2", "user"),
        ("changelog_join_format3", "user"),
        ("spark43_join_format4", "user"),
        ("hdfs_window_eviction", "count"),
        ("spark43_hdfs_row_checksums", "count"),
        ("rocksdb_compaction", "count"),
        ("tws_unsaferow_ttl", "amount"),
        ("tws_unsaferow_ttl", "kind"),
        ("tws_avro", "note"),
        ("spark43_tws_row_checksums", "amount"),
        ("spark43_range_deletes_row_checksums", "value"),
    ],
)
def test_every_batch_loses_just_the_matching_rows(golden, name, column):
    checkpoint = golden(name)
    apply("repair", checkpoint, "--relocate")
    before = history(checkpoint)
    value = most_common(before, column)
    report = apply("erase", checkpoint, f"--where={column}={value}")
    assert sum(op["records"] for op in report["erased"]) > 0
    assert without(history(sound(checkpoint))) == without(before, (column, value))
    assert [kept.name for kept in (checkpoint / "_statekeep").iterdir()] == ["erasures"]
    run("erase", checkpoint, f"--where={column}={value}", code=2)


@pytest.mark.parametrize(
    "name", ["hdfs_join", "rocksdb_join", "changelog_join_checkpoint_v2", "hdfs_session_window"]
)
def test_the_bytes_are_in_no_file(golden, name):
    checkpoint = golden(name)
    user = max((f"user-{n}" for n in range(10, 30)), key=lambda u: len(files_with(u, checkpoint)))
    holding = files_with(user, checkpoint)
    assert holding
    shutil.copy(
        holding[0],
        holding[0].with_name(f".{holding[0].name}.1b4e28ba-2fa1-41d2-883f-0016d3cca427.TID7.tmp"),
    )
    apply("gc", checkpoint, "--retain-batches=3")
    done = run("erase", checkpoint, f"--where=user={user}", "--apply", "--force")
    assert files_with(user, sound(checkpoint)) == []
    assert user not in done.stdout + done.stderr
    assert "cannot be undone" in done.stdout
    assert "backups" in done.stdout
    assert "nothing to do" in run("undo", checkpoint).stdout


def test_a_join_key_goes_by_the_name_that_either_side_has_for_it(golden):
    checkpoint = golden("hdfs_join")
    before = history(checkpoint)
    report = apply("erase", checkpoint, "--where=KIND=3")
    assert report["erased"][0]["columns"] == ["the join key", "value.kind"]
    assert without(history(sound(checkpoint))) == without(before, ("kind", 3), ("r_kind", 3))


def test_all_conditions_must_hold(golden):
    checkpoint = golden("hdfs_join")
    table = "--store-name=left-keyWithIndexToValue"
    before = [each["value"] for each in rows(checkpoint, table)]
    one = before[0]
    other_kind = f"--where=kind={one['kind'] + 100}"
    run("erase", checkpoint, f"--where=user={one['user']}", other_kind, code=2)
    apply("erase", checkpoint, f"--where=user={one['user']}", f"--where=time={one['time']}")
    after = [each["value"] for each in rows(sound(checkpoint), table)]
    assert sorted(after, key=str) == sorted(before[1:], key=str)


@pytest.mark.parametrize(
    "text",
    [
        "user\nuser-19\nuser-3\nnobody\n",
        "\ufeffUSER\r\nuser-19\r\n\r\nuser-3\r\n\r\n",
        '{"user": "user-19"}\n{"user": "user-3"}\n',
    ],
)
def test_keys_come_from_a_file(golden, tmp_path, text):
    checkpoint = golden("hdfs_join")
    before = history(checkpoint)
    (tmp_path / "keys").write_bytes(text.encode())
    apply("erase", checkpoint, "--keys", tmp_path / "keys")
    wanted = without(before, ("user", "user-19"), ("user", "user-3"))
    assert without(history(sound(checkpoint))) == wanted != without(before)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--where=user=nobody"], "no row matches"),
        (["--where=name=secret"], "value.user"),
        (["--where=amount=secret"], "is no INT"),
        (["--where=user="], "lacks a column or a value"),
        (["--where=secret"], "equals sign"),
        (["--where=user=secret", "--where=user=other"], "--keys"),
        (["--where=user=secret", "--keys=file"], "one option"),
        ([], "--where or --keys"),
    ],
)
def test_a_wrong_request_changes_nothing(golden, words, message):
    checkpoint = golden("hdfs_join")
    before = files_of(checkpoint)
    errors = run("erase", checkpoint, *words, "--apply", "--force", code=2).stderr
    assert message in errors
    assert "secret" not in errors
    assert files_of(checkpoint) == before


def test_a_plan_changes_nothing_and_damage_is_refused(golden):
    checkpoint = golden("hdfs_join")
    before = files_of(checkpoint)
    assert "Add --apply to do this" in run("erase", checkpoint, WHERE).stdout
    assert files_of(checkpoint) == before
    flip(newest(checkpoint, "delta"))
    assert "cannot be erased" in run("erase", checkpoint, WHERE, code=1).stderr


def test_the_uncommitted_batch_is_erased_too(golden):
    checkpoint = golden("hdfs_join")
    before = history(checkpoint)
    commit = checkpoint / f"commits/{last_batch(checkpoint)}"
    text = commit.read_bytes()
    remove(commit)
    assert "not committed" in " ".join(apply("erase", checkpoint, WHERE)["losses"])
    commit.write_bytes(text)
    assert without(history(sound(checkpoint))) == without(before, ("user", USER))


def test_a_value_that_only_a_kept_file_has_is_erased(golden):
    checkpoint = golden("hdfs_join")
    apply("rewind", checkpoint, "--to-batch=0", "--accept-sink-effects")
    users = (f"user-{n}" for n in range(10, 30))
    user = next(
        u for u in users if files_with(u, checkpoint) and not files_with(u, checkpoint / "state")
    )
    apply("erase", checkpoint, f"--where=user={user}")
    assert files_with(user, checkpoint) == []


def test_text_in_another_column_is_reported(tmp_path):
    pairs = [(row(b"alice"), row(b"bob")), (row(b"carol"), row(b"friend of alice"))]
    checkpoint = checkpoint_of(tmp_path / "checkpoint", pairs, value=(("v", "string"),))
    assert "keeps 1 other record" in " ".join(
        apply("erase", checkpoint, "--where=k=alice")["losses"]
    )
    assert [each["key"]["k"] for each in rows(checkpoint)] == ["carol"]


def test_a_killed_erasure_is_finished_by_the_same_command(golden, tmp_path):
    original = golden("changelog_dedup")
    apply("compact", original)
    user = most_common(history(original), "user")
    words = [f"--where=user={user}", "--apply", "--force"]
    finished = shutil.copytree(original, tmp_path / "finished")
    run("erase", finished, *words)
    stages = set()
    for count in range(1, 10_000, 23):
        copy = shutil.copytree(original, tmp_path / str(count))
        if not killed("erase", copy, *words, count=count):
            break
        journal = copy / "_statekeep/2.journal"
        is_done = journal.exists() and any(copy.glob("_statekeep/2-*/done"))
        stages.add((journal.exists(), is_done))
        if journal.exists():
            assert user not in journal.read_text()
            assert "unfinished_change" in kinds(verify(copy, code=1))
        if is_done:
            assert "cannot be undone" in run("undo", copy, "--apply", "--force", code=2).stderr
        run("erase", copy, *words, code=0 if journal.exists() else (0, 2))
        assert lines(sound(copy)) == lines(finished)
        assert files_with(user + "\0", copy) == []
        shutil.rmtree(copy)
    assert stages == {(False, False), (True, False), (True, True)}


def test_other_values_are_erased_after_an_interrupted_erasure(golden):
    checkpoint = golden("hdfs_join")
    before = history(checkpoint)
    assert killed("erase", checkpoint, WHERE, "--apply", "--force", at="/done")
    apply("erase", checkpoint, "--where=user=user-3")
    assert without(history(sound(checkpoint))) == without(
        before, ("user", USER), ("user", "user-3")
    )
    assert [kept.name for kept in (checkpoint / "_statekeep").iterdir()] == ["erasures"]


@on("s3")
def test_on_an_object_store(golden, store, remote_name):
    checkpoint = golden("rocksdb_join")
    uri = store.upload(checkpoint, remote_name)
    for place in (checkpoint, uri):
        apply("erase", place, WHERE)
    assert lines(sound(uri), "--join-side=left") == lines(checkpoint, "--join-side=left")
    run("erase", uri, WHERE, code=2)
