import json

import pytest

from tests.cli.rewriting import edit_offsets, rewrite, sound
from tests.cli.support import files_of, lines, run

APPLY = ("--apply", "--force")


def class_of(checkpoint):
    return json.loads(run("inspect", checkpoint, "--json").stdout)["providerClass"]


def without_journal(checkpoint):
    files = files_of(checkpoint)
    return {path: data for path, data in files.items() if "_statekeep" not in path.parts}


@pytest.mark.parametrize(
    ("name", "ours"),
    [
        ("hdfs_join", "MemoryProvider"),
        ("spark24_hdfs_aggregation", "MemoryProvider"),
        ("spark43_named_checkpoint_v2", "RocksDBProvider"),
    ],
)
def test_there_and_back(golden, name, ours):
    checkpoint = golden(name)
    before = files_of(checkpoint)
    assert ours in run("switch-provider", checkpoint, "--to=statekeep").stdout
    assert "nothing to do" in run("switch-provider", checkpoint, "--to=spark").stdout
    assert files_of(checkpoint) == before

    run("switch-provider", checkpoint, "--to=statekeep", *APPLY)
    assert class_of(checkpoint) == "io.statekeep.spark." + ours
    changed = {path for path, data in without_journal(checkpoint).items() if before[path] != data}
    assert changed == set(checkpoint.glob("offsets/[0-9]*"))
    run("undo", checkpoint, *APPLY)
    assert without_journal(checkpoint) == before

    run("switch-provider", checkpoint, "--to=statekeep", *APPLY)
    run("switch-provider", checkpoint, "--to=spark", *APPLY)
    for entry in checkpoint.glob("offsets/[0-9]*"):
        assert entry.read_bytes() == before[entry]


def test_a_rewrite_stays_with_the_vendor(golden):
    checkpoint = golden("hdfs_dedup")
    run("switch-provider", checkpoint, "--to=statekeep", *APPLY)
    target = sound(rewrite(checkpoint, "--provider=rocksdb"))
    assert class_of(target) == "io.statekeep.spark.RocksDBProvider"
    assert lines(target) == lines(checkpoint)


def test_another_vendors_provider_is_refused(golden):
    checkpoint = golden("hdfs_dedup")
    edit_offsets(checkpoint, "org.apache.spark.sql.execution", "com.example")
    assert "com.example" in run("switch-provider", checkpoint, "--to=spark", code=2).stderr
