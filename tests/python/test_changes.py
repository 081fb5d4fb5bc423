"""Offsets, the watermark and erasure from Python."""

from datetime import datetime, timezone

import pyarrow as pa
import pytest

import statekeep
from tests.cli.checking import golden


@pytest.fixture
def checkpoint(tmp_path):
    return statekeep.open(golden("hdfs_session_window", tmp_path))


def test_offsets(checkpoint):
    [before] = checkpoint.offsets()
    assert (before.source, before.kind) == ("0", "files")
    checkpoint.offsets(source=0, set={"logOffset": 2}).apply(force=True)
    checkpoint.offsets(add_source=1, set={"t": {0: 5}}).apply(force=True)
    assert [each.offset for each in checkpoint.offsets()] == ['{"logOffset":2}', '{"t":{"0":5}}']
    with pytest.raises(statekeep.RequestError, match="give source with set or reset"):
        checkpoint.offsets(source=0)


def test_watermark(checkpoint):
    time = datetime(2023, 11, 14, 22, 0, 0, 5000, timezone.utc)
    assert checkpoint.watermark() > time
    assert checkpoint.watermark(time).apply(force=True).will_restart
    assert checkpoint.watermark() == time


def test_erase(checkpoint):
    def users():
        return {key["user"] for key in checkpoint.read().to_arrow()["key"].to_pylist()}

    first, second, *others = users()
    plan = checkpoint.erase({"user": first})
    assert plan.erased[0].columns == ["key.user", "value.user"]
    assert first in users()
    plan.apply(force=True)
    checkpoint.erase(keys=pa.table({"user": [second]})).apply(force=True)
    assert users() == set(others)
    with pytest.raises(statekeep.RequestError, match="STATEKEEP_NOTHING_MATCHES"):
        checkpoint.erase({"user": first})
