"""Which query a seed stands for."""

import random
from dataclasses import dataclass

from tests.golden.generator import settings

RELEASES = {"3.5.5": 50, "4.1.2": 500, "4.3.0": 50}  # with their numbers of drills
QUICK_RELEASE, QUICK_DRILLS = "4.1.2", 8
QUICK_CHANGES = "aggregate_put_first|key_dropped|join_columns_changed|manual"
DELTA = {"3.5.5": ("delta-spark_2.12", "3.3.2"), "4.1.2": ("delta-spark_4.1_2.13", "4.1.0")}
KAFKA = {"3.5.5": "3.5.5", "4.1.2": "4.1.1", "4.3.0": "4.3.0"}  # the connector's release
DRILLS_PER_SETUP = 10  # they share one undisturbed run
PROVIDERS = {"hdfs": settings.HDFS, "zips": settings.ROCKSDB, "changelog": settings.CHANGELOG}


@dataclass(frozen=True)
class Setup:
    operator: str
    provider: str
    checkpoint_format: int
    source: str
    sink: str

    def __str__(self):
        state = f"{self.operator} on {self.provider} in format {self.checkpoint_format}"
        return f"{state}, {self.source} to {self.sink}"

    @property
    def conf(self):
        return {
            **settings.partitions(2),
            **PROVIDERS[self.provider],
            **(settings.CHECKPOINT_V2 if self.checkpoint_format == 2 else {}),
            **(settings.state_format("join", 3) if self.operator == "join3" else {}),
            settings.STORE + "minDeltasForSnapshot": "2",
            settings.STREAMING + "fileSource.log.compactInterval": "3",
            settings.STREAMING + "fileSink.log.compactInterval": "3",
        }

    @property
    def sink_has_record(self):
        return self.sink in ("files", "delta")


def setup_of(release, seed, quick=False):
    chance = random.Random(f"{release} {seed // DRILLS_PER_SETUP}")
    if quick:
        return Setup("dedupe", "hdfs", 1, "files", "files")
    has_delta = release in DELTA
    source = chance.choice(["files"] * 5 + ["kafka"] * 2 + ["delta"] * has_delta)
    sink = chance.choice(["files"] * 4 + ["kafka", "foreach"] + ["delta"] * 2 * has_delta)
    if release == "3.5.5" and seed // DRILLS_PER_SETUP % 2 == 0:
        sink = "delta"  # only there can Delta read a table that it has restored
    provider = chance.choice(list(PROVIDERS))
    is_recent_rocksdb = provider != "hdfs" and release >= "4"
    operators = ["dedupe", "window", "session", "join", "chain", "stateless"]
    operators += ["aggregation", "global"] * (sink != "files")
    operators += ["join3"] * is_recent_rocksdb
    checkpoint_format = chance.choice([1, 2]) if is_recent_rocksdb else 1
    return Setup(chance.choice(operators), provider, checkpoint_format, source, sink)
