"""Check forty checkpoints on MinIO at 20 ms a request: concurrently, and one request at a time."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import time

from bench import checkpoints, report
from bench.checkpoints import Workload
from bench.gc import STATEKEEP
from bench.report import Target
from tools.stores import s3
from tools.stores.proxy import Proxy

WORKLOAD = Workload("hdfs", keys=34, partitions=200)
COUNT = 40


def add_arguments(_: argparse.ArgumentParser) -> None:
    """It has none."""


def run(_: argparse.Namespace) -> int:
    with checkpoints.scratch_folder() as scratch, s3.serve(scratch) as server:
        # One snapshot for each partition, so that the uploads take a minute and not an hour.
        checkpoint = scratch / "checkpoint"
        source = checkpoints.written_by_spark(WORKLOAD)
        subprocess.check_output([STATEKEEP, "rewrite", source, checkpoint])
        uris = [server.upload(checkpoint, f"queries/{number}") for number in range(COUNT)]
        root = uris[0].rsplit("/", 1)[0]

        def check(requests: int) -> tuple[float, int]:
            with Proxy(server) as proxy:
                options = ["--recursive", "--quick", "--json", f"--max-requests={requests}"]
                start = time.perf_counter()
                output = subprocess.check_output(
                    [STATEKEEP, "verify", root, "--endpoint", proxy.endpoint, *options],
                    env=os.environ | server.variables,
                )
                seconds = time.perf_counter() - start
            if [each["verdict"] for each in json.loads(output)["checkpoints"]] != ["ok"] * COUNT:
                sys.exit("not every checkpoint was found to be sound")
            return seconds, len(proxy.requests)

        concurrent, requests = check(32)
        serial, _requests = check(1)

    targets = [Target("speed-up", serial / concurrent, "at least", 15, "x")]
    print(f"\n{report.machine()}, which MinIO and the proxy share. Requests: {requests}.")
    report.print_table(
        ["Requests at once", "Time"], [["1", f"{serial:.0f} s"], ["32", f"{concurrent:.1f} s"]]
    )
    report.print_targets(targets)
    results: dict[str, object] = {"serial": serial, "concurrent": concurrent, "requests": requests}
    report.save("monitor", results, targets)
    return 0
