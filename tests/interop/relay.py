"""Runs a relay. Each turn ends inside a batch, which the other side must then repeat."""

import json
import subprocess

import pyarrow.parquet as pq

from tests.golden.generator.writing import wait_until_still

from . import programs, query, snapshots
from .session import scala_object, session_with
from .waiting import END_OF_RUN, wait_for_the_end, wait_until

BATCHES_PER_TURN = 5


def run(spark, relay, folder):
    checkpoint = folder / "checkpoint"
    answer = query.Answer(relay)
    for turn, side in enumerate(relay.turns):
        batches = range(turn * BATCHES_PER_TURN, (turn + 1) * BATCHES_PER_TURN)
        for batch in batches:
            answer.add_batch(batch, side)
        if side == "spark":
            output = folder / f"output-{turn}"
            key_count = spark_turn(spark, relay, checkpoint, batches, output)
            answer.check(pq.read_table(output).to_pylist(), f"Spark's output in turn {turn}")
            assert key_count == len(answer.totals), f"Spark counts {key_count} keys in turn {turn}"
        else:
            statekeep_turn(spark.version, relay, checkpoint, batches)

        versions = [batches.stop] if relay.backend == "zips" else own_versions(batches)
        kept = snapshots.keep_only_newest(checkpoint, versions, batches.stop)
        if relay.budget_bytes and turn == 0:  # later zips may name Spark's SSTs too
            check_compacted(kept)
        answer.check(read_state(checkpoint, folder), f"statekeep read after turn {turn} ({side})")


def own_versions(batches):
    """Without the first, which the other side also attempted, and the last, to be replayed."""
    return range(batches.start + 2, batches.stop)


def statekeep_turn(release, relay, checkpoint, batches):
    settings = relay.conf | {"keys": relay.keys, "rows_per_batch": relay.rows_per_batch}
    if relay.budget_bytes:
        settings["budget_bytes"] = relay.budget_bytes
    if release.startswith("4.0.") and relay.checkpoint_format == 2:
        settings["zip_version"] = 2
    command = [programs.BIN / "interop_aggregation", checkpoint]
    command += [f"{name}={value}" for name, value in settings.items()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as us:
        for batch in batches:
            if batch == batches[-1]:
                snapshots.wait_for(checkpoint, own_versions(batches))
            us.stdin.write(b"\n")
            assert us.stdout.readline(), f"statekeep failed in batch {batch}"
        us.communicate()
    assert us.returncode == 0, f"statekeep exited with {us.returncode}"


def spark_turn(spark, relay, checkpoint, batches, output):
    """Writes the last batch's complete result to `output`, and returns Spark's count of keys."""
    session = session_with(spark, relay.spark_conf)
    seen = []
    loaded = []

    def sink(result, batch):
        seen.append(batch)
        if batch == batches[-1]:
            snapshots.wait_for(checkpoint, own_versions(batches))
            result.write.parquet(str(output))
        else:
            result.write.format("noop").mode("append").save()
        if batch == batches.stop:
            loaded.extend(loaded_stores(spark, session.streams.active[0], relay, checkpoint))
            raise RuntimeError(END_OF_RUN)  # after the batch's state, and before its commit

    writer = query.totals(session, relay).writeStream.outputMode("complete")
    running = writer.foreachBatch(sink).option("checkpointLocation", str(checkpoint)).start()
    wait_for_the_end(running)
    assert seen == [*batches, batches.stop], f"Spark ran batches {seen}"
    # Maintenance outlives the query, and StateStore.stop() can deadlock with it.
    assert len(loaded) == relay.partitions
    wait_until(lambda: not loaded_stores(spark, running, relay, checkpoint), "Spark to unload")
    wait_until_still(checkpoint)
    progress = json.loads(running._jsq.lastProgress().json())
    return progress["stateOperators"][0]["numRowsTotal"]


def loaded_stores(spark, running, relay, checkpoint):
    state = spark._jvm.org.apache.spark.sql.execution.streaming.state
    root = f"file:{checkpoint}/state"
    stores = [state.StateStoreId(root, 0, each, "default") for each in range(relay.partitions)]
    ids = [state.StateStoreProviderId(store, running._jsq.runId()) for store in stores]
    return list(filter(scala_object(spark, "StateStore").isLoaded, ids))


def read_state(checkpoint, folder):
    file = folder / "state.parquet"
    file.unlink(missing_ok=True)
    programs.run("statekeep", "read", checkpoint, "--output", file)
    return [row["key"] | row["value"] for row in pq.read_table(file).to_pylist()]


def check_compacted(zips):
    """statekeep ingests its SSTs, which marks them. Those without the mark are a compaction's."""
    ssts = [sst for file in zips for sst in snapshots.ssts_of(file)]
    assert any(b"external_sst_file" not in sst.read_bytes() for sst in ssts), "no compaction"
