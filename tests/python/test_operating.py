"""The timeline, monitoring and backups from Python."""

from datetime import datetime, timedelta

import pytest

import statekeep
from tests.cli.checking import golden
from tests.cli.damaging import newest, remove


@pytest.fixture
def path(tmp_path):
    return golden("rocksdb_dedup", tmp_path)


def test_times_choose_batches(path, tmp_path):
    checkpoint = statekeep.open(path)
    time = checkpoint.log().to_arrow()["time"][1].as_py()
    assert checkpoint.batch_at(time) == 1
    assert checkpoint.read(at=time).batch_id == checkpoint.read(batch_id=str(time)).batch_id == 1
    assert checkpoint.log(at=time).to_arrow()["batch_id"].to_pylist() == [1]
    assert checkpoint.diff(0, time).to_arrow().num_rows == checkpoint.diff(0, 1).to_arrow().num_rows
    assert checkpoint.rewind(at=time).steps == checkpoint.rewind(1).steps
    assert checkpoint.rewrite(tmp_path / "new", at=time, accept_sink_effects=True).batch_id == 1
    with pytest.warns(statekeep.StatekeepWarning, match="this machine's zone"):
        checkpoint.batch_at("2999-01-01 03:10")
    with pytest.raises(TypeError):
        checkpoint.read(at=time, batch_id=1)


def test_verify_all(path):
    health = statekeep.verify_all(path.parent, quick=True, max_age=timedelta(seconds=1))
    assert [(each.path, each.verdict) for each in health.checkpoints] == [(str(path), "stalled")]
    assert 'verdict="stalled"} 1' in health.prometheus


def test_backups(path, tmp_path):
    checkpoint, backups = statekeep.open(path), tmp_path / "backups"
    report = checkpoint.backup(backups, keep=2)
    assert statekeep.list_backups(backups) == [report.backup]
    assert statekeep.verify_all(backups).checkpoints[0].verdict == "ok"
    with pytest.raises(statekeep.RequestError, match="accept_sink_effects=True"):
        statekeep.restore(backups, tmp_path / "new")
    restored = statekeep.restore(
        backups, tmp_path / "new", at=datetime(2999, 1, 1), accept_sink_effects=True
    )
    assert restored.batch_id == report.backup.batch_id
    remove(newest(path, "zip"))
    assert checkpoint.repair(from_backup=backups).apply(force=True).will_restart
    assert checkpoint.restore(backups).apply(force=True).will_restart
