"""`verify --recursive`, and its formats."""

import json
import os
import re
import shutil

import pytest

from tests.cli.checking import kinds, verify
from tests.cli.damaging import newest, remove
from tests.cli.support import EXAMPLE, ROOT, run
from tests.conftest import on

ODD = 'a "quoted\\ name\n'


@pytest.fixture
def root(golden, tmp_path):
    root = tmp_path / "root"
    for name in ("sound", ODD, "team/table/_checkpoints/broken", "too-new"):
        shutil.copytree(golden("rocksdb_dedup"), root / name)
    (root / "team/table/_delta_log").mkdir()
    (root / "team/loop").symlink_to(root)
    run("backup", root / "sound", root / "backups")
    remove(newest(root / "team/table/_checkpoints/broken", "zip"))
    remove(root / "too-new/offsets/1")
    (root / "too-new/offsets/1").write_text("v99\n{}\n-")
    return root


def check_all(root, *options, code):
    return verify(root, "--recursive", *options, code=code)["checkpoints"]


@pytest.mark.parametrize("depth", [[], ["--quick"], ["--deep"]])
def test_each_is_found_once_and_the_worst_comes_first(root, depth):
    found = check_all(root, *depth, code=3)
    assert [(os.path.relpath(each["path"], root), each["verdict"]) for each in found] == [
        ("too-new", "check_failed"),
        ("team/table/_checkpoints/broken", "cannot_restart"),
        (ODD, "ok"),
        ("sound", "ok"),
    ]
    assert found[3]["verify"] == verify(root / "sound", *depth)
    assert len(run("verify", root, "-r", *depth, code=3).stdout.splitlines()) == 6
    shutil.rmtree(root / "too-new")
    check_all(root, *depth, code=1)
    shutil.rmtree(root / "team")
    check_all(root, *depth, code=0)
    run("verify", root / "nothing", "-r", code=2)


def test_the_figures(golden):
    checkpoint = golden("hdfs_window_eviction")
    about = json.loads(run("inspect", checkpoint, "--json").stdout)
    (store,) = json.loads(run("stats", checkpoint, "--json").stdout)["stores"]
    (found,) = check_all(checkpoint, "--quick", code=0)
    assert found["watermarkLagMs"] == about["batchTimestampMs"] - about["watermarkMs"]
    assert found["replayDepth"] == store["replayDepth"]
    run("backup", checkpoint, checkpoint.with_name("backups"))
    files = map(
        json.loads,
        checkpoint.with_name("backups").joinpath("backups/1").read_text().split("\n")[2:-1],
    )
    loaded = [each["size"] for each in files if each["path"].endswith((".delta", ".snapshot"))]
    assert found["stateBytes"] == sum(loaded)


def test_a_stalled_query():
    assert "stalled" in kinds(verify(EXAMPLE, "--max-age=1 Hour", code=1))
    assert check_all(EXAMPLE, "--max-age=1h30m", code=1)[0]["verdict"] == "stalled"
    assert verify(EXAMPLE, "--max-age=9999w")["findings"] == []
    assert "unit" in run("verify", EXAMPLE, "--max-age=15", code=2).stderr


def test_a_query_without_a_batch_stalls_too(tmp_path):
    shutil.copy(EXAMPLE / "metadata", tmp_path)
    verify(tmp_path, "--max-age=1h")
    os.utime(tmp_path / "metadata", (0, 1e9))
    assert "stalled" in kinds(verify(tmp_path, "--max-age=1h", code=1))


@pytest.mark.parametrize("names", [["commits", "x"], ["sources", "state"], ["metadata", "offsets"]])
def test_queries_named_like_the_folders_of_a_checkpoint(tmp_path, names):
    for name in names:
        shutil.copytree(EXAMPLE, tmp_path / name)
    assert [each["path"] for each in check_all(tmp_path, code=0)] == [
        f"{tmp_path}/{n}" for n in names
    ]


def test_the_alert_rules_use_metrics_that_there_are(root):
    text = run("verify", root, "-r", "--format=prometheus", code=3).stdout
    assert f'statekeep_verdict{{path="{root}/sound",verdict="ok"}} 1\n' in text
    sample = r'statekeep_\w+(\{(\w+="([^"\\\n]|\\[\\"])*",?)+\})? -?[\d.e+]+'
    assert all(re.fullmatch(rf"# .*|{sample}", line) for line in text.splitlines())
    rules = (ROOT / "examples/alerts.yml").read_text()
    assert set(re.findall(r"statekeep_\w+", rules)) <= set(re.findall(r"statekeep_\w+", text))


@on("s3")
def test_on_an_object_store(store, remote_name):
    uris = [store.upload(EXAMPLE, f"{remote_name}/{name}") for name in ("a", "b/c")]
    words = ["verify", uris[0].rsplit("/", 1)[0], "-r", "--quick", "--json"]
    found = json.loads(run(*words, env=os.environ | store.variables).stdout)["checkpoints"]
    assert [each["path"] for each in found] == uris
