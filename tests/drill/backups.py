"""Backups of a running query, and the output of Spark once it has resumed from one."""

import json
import os
import shutil
import time
from collections import Counter

from tests.cli.checking import apply
from tests.cli.damaging import remove
from tests.cli.support import run
from tests.golden.generator import settings
from tests.interop.session import session_with, unload_stores

from .changing import PROVIDERS
from .runbook import Files

BUSY = {
    "spark.sql.streaming.minBatchesToRetain": "4",
    "spark.sql.streaming.stateStore.minDeltasForSnapshot": "2",
    "spark.sql.streaming.stateStore.maintenanceInterval": "100ms",
}


class Deduplication:
    """Each file has a new word and the first one again, so lost state shows in the sink."""

    def __init__(self, query, sink_format, provider):
        self.spark, self.format = query.spark, sink_format
        self.session = session_with(self.spark, settings.partitions(2) | PROVIDERS[provider] | BUSY)
        self.source, self.words = Files(query), []
        self.checkpoint, self.sink = query.checkpoint, query.folder / "sink"
        self.backups = query.folder / "backups"

    def add(self, count):
        for _ in range(count):
            self.words.append(f"word-{len(self.words)}")
            file = self.source.place / self.words[-1]
            file.write_text(f"{self.words[0]}\n{self.words[-1]}")
            os.utime(file, (time.time() - 100 + len(self.words),) * 2)  # Spark reads in this order

    def run(self, meanwhile=lambda _: None):
        rows = self.session.readStream.option("maxFilesPerTrigger", 1).text(str(self.source.place))
        writer = rows.dropDuplicates().writeStream.format(self.format)
        running = writer.start(str(self.sink), checkpointLocation=str(self.checkpoint))
        try:
            meanwhile(running)
            running.processAllAvailable()
        finally:
            running.stop()
            unload_stores(self.spark)

    def back_up_while_running(self):
        """Returns a backup from which the query has moved on by several batches."""

        def back_up(running):
            while running.isActive and not (self.checkpoint / "commits/5").exists():
                if running.lastProgress:
                    run("backup", self.checkpoint, self.backups)

        self.add(7)
        self.run(back_up)
        run("verify", self.backups, "--deep")
        taken = json.loads(run("backup", "--list", self.backups, "--json").stdout)["backups"]
        return next(each for each in reversed(taken) if each["batchId"] <= 4)

    def resume(self):
        """How many words the sink has once, and how many twice."""
        self.add(1)
        self.run()
        rows = self.session.read.format(self.format).load(str(self.sink)).collect()
        counts = Counter(row.value for row in rows)
        assert set(counts) == set(self.words), counts
        assert counts[self.words[0]] == 1, counts
        return Counter(counts.values())


def checkpoint_lost_under_a_file_sink(query):
    query = Deduplication(query, "parquet", "hdfs")
    backup = query.back_up_while_running()
    shutil.rmtree(query.checkpoint)
    words = ["restore", query.backups, query.checkpoint, "--backup-id", backup["backupId"]]
    assert "SINK_EFFECTS_NOT_ACCEPTED" in run(*words, code=2).stderr
    run(*words, "--sink", query.sink)
    repeated = 6 - backup["batchId"]
    assert query.resume() == {1: 8 - repeated, 2: repeated}


def file_sink_rolled_back_after_a_restore(query):
    query = Deduplication(query, "parquet", "format 2" if query.spark.version >= "4" else "zips")
    backup = query.back_up_while_running()
    query.checkpoint = query.checkpoint.with_name("restored")
    words = ["restore", query.backups, query.checkpoint, "--backup-id", backup["backupId"]]
    run(*words, "--accept-sink-effects")
    options = ["--to-batch", backup["batchId"], "--sink", query.sink, "--accept-sink-effects"]
    apply("rewind", query.checkpoint, *options)
    assert query.resume() == {1: 8}


def checkpoint_replaced_under_a_file_sink(query):
    query = Deduplication(query, "parquet", "changelog")
    backup = query.back_up_while_running()
    apply("restore", query.backups, query.checkpoint, "--backup-id", backup["backupId"])
    repeated = 6 - backup["batchId"]
    assert query.resume() == {1: 8 - repeated, 2: repeated}


def checkpoint_replaced_under_a_delta_sink(query):
    query = Deduplication(query, "delta", "changelog")
    backup = query.back_up_while_running()
    options = ["--backup-id", backup["backupId"], "--sink", query.sink]
    plan = apply("restore", query.backups, query.checkpoint, *options)
    (advice,) = (each for each in plan["losses"] if "RESTORE" in each)
    repeated = 6 - backup["batchId"]
    if query.spark.version < "4":  # only there can Delta read a table that it has restored
        query.session.sql(advice[advice.index("RESTORE") :])
        repeated = 0
    assert query.resume() == Counter({1: 8 - repeated, 2: repeated})


def lost_files_taken_from_a_backup(query):
    query = Deduplication(query, "parquet", "hdfs")
    query.add(2)
    query.run()
    run("backup", query.checkpoint, query.backups)
    shutil.rmtree(query.checkpoint / "sources")
    remove(query.checkpoint / "state/0/1/1.delta")
    assert apply("repair", query.checkpoint, "--from-backup", query.backups)["verify"][
        "willRestart"
    ]
    assert query.resume() == {1: 3}


WITHOUT_CONNECTORS = [
    checkpoint_lost_under_a_file_sink,
    file_sink_rolled_back_after_a_restore,
    checkpoint_replaced_under_a_file_sink,
    lost_files_taken_from_a_backup,
]
WITH_DELTA = [checkpoint_replaced_under_a_delta_sink]
