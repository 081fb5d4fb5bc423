"""Times migrations of the aggregation that bench.spark_jobs writes, with their planning."""

from __future__ import annotations

import json
import shutil
import sys
import time
from pathlib import Path

import pyarrow.compute as pc
from pyspark.sql import functions

import statekeep
import statekeep.spark
from bench.spark_jobs import events_of, start_spark, totals_of

RUNS = 5


def total_of(checkpoint: str | Path, field: str) -> tuple[int, int]:
    values = statekeep.open(checkpoint).read().to_arrow()["value"].combine_chunks()
    return len(values), pc.sum(values.field(field)).as_py()


def main(source: str, keys: str, plain: str) -> None:
    events = events_of(start_spark({}), int(keys))
    aggregates = [functions.max("timestamp"), functions.sum("value"), functions.count("*")]
    changes = {
        plain: None,
        "Aggregates reordered, and one added": events.groupBy("id", "name").agg(
            *aggregates, functions.avg("value")
        ),
        "Keys reordered too, which moves every row": events.groupBy("name", "id").agg(
            *aggregates, functions.avg("value")
        ),
    }
    seconds: dict[str, list[float]] = {name: [] for name in changes}
    wanted = total_of(source, "sum")
    for run in range(RUNS):
        for name, new in changes.items():
            start = time.perf_counter()
            if new is None:
                statekeep.open(source).rewrite("target")
            else:
                statekeep.spark.migrate(
                    new, source, "target", output_mode="update", previous=totals_of(events)
                )
            seconds[name].append(time.perf_counter() - start)
            if run == 0 and total_of("target", "sum") != wanted:
                sys.exit(f"the rows differ after: {name}")
            shutil.rmtree("target")
    Path("seconds.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
