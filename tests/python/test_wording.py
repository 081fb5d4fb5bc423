"""Advice is spelled for the front that shows it."""

import re

import pytest

import statekeep
from tests.cli.checking import golden
from tests.cli.forging import flip
from tests.cli.support import ROOT, run

COMMANDS = (
    "offsets",
    "watermark",
    "erase",
    "read",
    "history",
    "verify",
    "repair",
    "rewind",
    "gc",
    "rewrite",
)


def test_a_remedy_is_a_call_to_paste(tmp_path):
    folder = golden("hdfs_aggregation", tmp_path / 'it\'s "here"')
    flip(folder / "state/0/0/7.delta")
    (found,) = statekeep.open(folder).verify().findings
    assert (found.remedy.command, found.remedy.options["to_batch"]) == ("rewind", 5)
    assert eval(found.fix.removeprefix(found.advice + ": ")).will_restart


def test_errors_name_keywords(tmp_path):
    checkpoint = statekeep.open(golden("hdfs_corrupt_snapshot", tmp_path))
    with pytest.raises(statekeep.DamageError, match=r"skip_damaged_snapshots=True.* repair\(\)"):
        checkpoint.read().to_arrow()


def test_every_option_that_a_message_names_exists_on_both_fronts():
    sources = "".join(file.read_text() for file in ROOT.glob("src/**/*.cc"))
    texts = "".join(re.findall(r'worded\(((?:\s*"(?:[^"\\]|\\.)*")+)', sources))
    names = set(re.findall(r"<(\w+)[=>]", re.sub(r'"\s*"', "", texts)))
    assert len(names) > 20
    manual = "".join(run(command, "--help").stdout for command in [*COMMANDS, "backup", "restore"])
    flags = set(re.findall(r"--(?:no-)?([a-z-]+)", manual))
    assert {name.replace("_", "-") for name in names} <= flags
    python = "".join(file.read_text() for file in ROOT.glob("python/statekeep/*.py"))
    renamed = {"from", "import", "reset_operator", "output"}  # Python has no output file
    assert names - renamed <= set(re.findall(r"(\w+): ", python))
