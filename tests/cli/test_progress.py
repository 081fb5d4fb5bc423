"""`offsets` and `watermark`. The drill has Spark resume from what they leave."""

import json
import shutil

import pytest

from tests.cli.checking import apply, kinds, own_files, verify
from tests.cli.damaging import remove
from tests.cli.rewriting import edit_offsets, sound
from tests.cli.support import files_of, run
from tests.cli.trapping import killed

DELTA = {"sourceVersion": 1, "reservoirId": "t", "index": -1, "isStartingVersion": False}


def progress(checkpoint):
    return json.loads(run("offsets", checkpoint, "--json").stdout)


def lines_of(checkpoint, batch):
    return (checkpoint / f"offsets/{batch}").read_text().split("\n")[2:]


def with_source(checkpoint, offset_of):
    """Gives the one source another kind."""
    shutil.rmtree(checkpoint / "sources")
    for entry in checkpoint.glob("offsets/[0-9]*"):
        offset = json.dumps(offset_of(int(entry.name)), separators=(",", ":"))
        entry.write_text("\n".join([*entry.read_text().split("\n")[:2], offset]))
        entry.with_name(f".{entry.name}.crc").unlink(missing_ok=True)
    return checkpoint


@pytest.fixture
def kafka(golden):
    return with_source(golden("hdfs_window_eviction"), lambda n: {"t": {"0": 10 * n, "1": n}})


def losses(*words):
    return " ".join(apply(*words)["losses"])


def test_without_an_edit_they_print_the_present_values(golden):
    checkpoint = golden("hdfs_join")
    before = files_of(checkpoint)
    assert 'source 1 (files): {"logOffset":6}' in run("offsets", checkpoint).stdout
    assert "The watermark is 2023-11-14T22:14" in run("watermark", checkpoint).stdout
    assert "no edit" in run("offsets", checkpoint, "--apply", code=2).stderr
    assert "Nothing was changed" in run("offsets", checkpoint, "--remove-source=0").stdout
    assert files_of(checkpoint) == before


def test_kafka_partitions_move_each_way(kafka):
    before = own_files(kafka)
    said = losses("offsets", kafka, "--source=0", '--set={"t": {"1": 9, "0": 25, "2": 0}}')
    assert "Partition 0 of t reads 35 offsets again (25 to 59)" in said
    assert "Partition 1 of t skips 3 offsets (6 to 8)" in said
    assert "Partition 2 of t is new" in said
    assert progress(sound(kafka))["sources"][0]["offset"] == '{"t":{"0":25,"1":9,"2":0}}'
    # A rewind must neither skip input nor go back behind the edit.
    assert lines_of(kafka, 5) == ['{"t":{"0":25,"1":5}}']
    assert lines_of(kafka, 1) == ['{"t":{"0":10,"1":1}}']
    apply("undo", kafka)
    assert own_files(kafka) == before
    assert "is left out" in losses("offsets", kafka, "--source=0", '--set={"t": {"0": 60}}')


def test_a_delta_offset_takes_what_is_left_out_from_the_present_one(golden):
    checkpoint = with_source(golden("hdfs_dedup"), lambda n: DELTA | {"reservoirVersion": n + 1})
    assert "skipped" in losses("offsets", checkpoint, "--source=0", '--set={"reservoirVersion":99}')
    assert json.loads(progress(checkpoint)["sources"][0]["offset"]) == DELTA | {
        "reservoirVersion": 99
    }
    other = '--set={"reservoirId": "u", "reservoirVersion": 0}'
    assert "another table" in losses("offsets", checkpoint, "--source=0", other)
    assert '"u"' in lines_of(checkpoint, 0)[0]


def test_a_file_source_goes_back_within_its_log_or_begins_anew(golden):
    checkpoint = golden("hdfs_join")
    assert (
        "no sound entry 7"
        in run("offsets", checkpoint, "--source=1", '--set={"logOffset":7}', code=2).stderr
    )
    assert "entries 4 to 6" in losses("offsets", checkpoint, "--source=1", '--set={"logOffset":3}')
    assert lines_of(sound(checkpoint), 5)[1] == '{"logOffset":3}'


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--source=0", '--set={"logOffset": 1}'], "no topic with partitions"),
        (["--source=0", '--set={"t": {"0": -2}}'], "--reset"),
        (["--source=0", '--set={"t": {"0": 1.5}}'], "not a number from 0 up"),
        (["--source=0", '--set={"t": {"x": 1}}'], "number of a partition"),
        (["--source=0", "--set={}"], "no partition"),
        (["--source=0", "--set=earliest"], "--reset"),
        (["--source=0", "--set=" + "[" * 5000], "no offset of this source"),
        (["--source=1", "--reset"], "choose from 0"),
        (["--source=0"], "do not make one edit"),
        (["--set={}"], "do not make one edit"),
        (["--add-source=0", "--remove-source=0"], "do not make one edit"),
        (["--add-source=2"], "from 0 to 1"),
        (["--add-source=0", '--set={"logOffset": 1}'], "no log"),
        (["--remove-source=0"], "only source"),
    ],
)
def test_a_wrong_edit_changes_nothing(kafka, words, message):
    before = files_of(kafka)
    assert message in run("offsets", kafka, *words, "--apply", "--force", code=2).stderr
    assert files_of(kafka) == before


def logs_of(checkpoint):
    return {
        folder.name: {file.name: file.read_bytes() for file in folder.glob("[0-9]*")}
        for folder in (checkpoint / "sources").iterdir()
    }


def test_sources_take_their_logs_along(golden):
    checkpoint = golden("hdfs_window_eviction")
    before, log = own_files(checkpoint), logs_of(checkpoint)["0"]
    apply("offsets", checkpoint, "--add-source=0")
    assert lines_of(sound(checkpoint), 2) == ["-", '{"logOffset":2}']
    assert logs_of(checkpoint) == {"1": log}
    apply("offsets", checkpoint, "--remove-source=0")
    assert logs_of(sound(checkpoint)) == {"0": log}
    apply("offsets", checkpoint, "--source=0", "--reset")
    assert (lines_of(sound(checkpoint), 2), logs_of(checkpoint)) == (["-"], {})
    for _ in range(3):
        apply("undo", checkpoint)
    assert own_files(checkpoint) == before


def test_a_source_that_is_read_twice_moves_in_both_lines(golden):
    checkpoint = golden("hdfs_join")
    apply("offsets", checkpoint, "--source=1", "--reset")
    assert lines_of(sound(checkpoint), 6) == ["-", "-"]


def test_named_sources(golden):
    checkpoint = golden("spark42_named")
    assert "have names" in run("offsets", checkpoint, "--add-source=0", code=2).stderr
    apply("offsets", checkpoint, "--source=events", '--set={"logOffset": 0}')
    assert progress(checkpoint)["sources"][0]["offset"] == '{"logOffset":0}'


def test_a_killed_edit_is_finished(golden, tmp_path):
    original = golden("hdfs_window_eviction")
    finished = shutil.copytree(original, tmp_path / "finished")
    words = ["--add-source=0", "--apply", "--force"]
    run("offsets", finished, *words)
    for at in ("offsets/6", "sources/1/3", "offsets/2"):
        copy = shutil.copytree(original, tmp_path / at.replace("/", "-"))
        assert killed("offsets", copy, *words, at=f"{copy}/{at}")
        run("offsets", copy, *words)
        assert logs_of(sound(copy)) == logs_of(finished)
        assert lines_of(copy, 6) == lines_of(finished, 6)


def test_an_uncommitted_batch_that_a_sink_may_have_keeps_its_id_and_state(kafka):
    remove(kafka / "commits/6")
    shutil.copy(kafka / "state/0/0/6.snapshot", kafka / "state/0/0/7.snapshot")
    said = losses("offsets", kafka, "--source=0", '--set={"t": {"0": 99, "1": 5}}')
    assert "Batch 6 is not committed" in said
    assert lines_of(kafka, 5) == lines_of(kafka, 6) == ['{"t":{"0":99,"1":5}}']
    assert [file.name for file in kafka.glob("state/0/0/7.*t[a]")] == ["7.delta"]
    assert not (kafka / "state/0/0/7.snapshot").exists()


def test_an_uncommitted_batch_that_never_ran_is_dropped(kafka):
    remove(kafka / "commits/6")
    for file in kafka.glob("state/0/*/7.delta"):
        remove(file)
    assert progress(kafka)["sources"][0]["uncommittedOffset"] == '{"t":{"0":60,"1":6}}'
    assert "plans it anew" in losses("offsets", kafka, "--source=0", '--set={"t":{"0":0,"1":0}}')
    assert progress(sound(kafka))["uncommittedBatch"] is None


def test_verify_names_the_edit_for_a_line_that_only_the_last_entry_has(kafka):
    entry = kafka / "offsets/6"
    entry.write_text(entry.read_text() + "\n-")
    [found] = verify(kafka, code=1)["findings"]
    assert found["fix"].endswith(f"statekeep offsets {kafka} --add-source 1 --apply")
    apply("offsets", kafka, "--add-source=1")
    assert lines_of(sound(kafka), 6)[1:] == lines_of(kafka, 5)[1:] == ["-"]


@pytest.mark.parametrize(
    "time", ["2023-11-14T22:00:00Z", "2023-11-14 22:00", "2023-11-14 23:00:00+01:00"]
)
def test_the_watermark_goes_back_in_both_logs(golden, time):
    checkpoint = golden("spark43_named_checkpoint_v2")
    before = own_files(checkpoint)
    said = losses("watermark", checkpoint, "--set", time)
    assert "to 2023-11-14T22:00:00Z" in said
    assert "do not come back" in said
    assert progress(checkpoint)["watermarkMs"] == 1699999200000
    assert "nothing to do" in run("watermark", checkpoint, "--set", time).stdout
    apply("undo", checkpoint)
    assert own_files(checkpoint) == before


@pytest.mark.parametrize("time", ["01/02/2024", "1700000000", "1969-01-01", "2024-02-30", ""])
def test_an_unclear_time_is_refused(kafka, time):
    assert "year first" in run("watermark", kafka, "--set", time, code=2).stderr


def test_verify_names_the_edit_for_a_watermark_that_no_rewind_cures(kafka):
    edit_offsets(kafka, '"batchWatermarkMs":', '"batchWatermarkMs":4860000000000,"was":')
    [found] = verify(kafka)["findings"]
    assert found["remedy"]["command"] == "watermark"
    apply("watermark", kafka, "--set", found["remedy"]["options"]["set"])
    assert kinds(verify(kafka)) == set()
