"""Runs rounds in one JVM, under one Spark release. A round that passes removes its folder."""

import shutil
import sys
import time
import traceback
from pathlib import Path

from . import (
    families,
    hashes,
    provider,
    provider_faults,
    relay,
    repairs,
    rewrites,
    rounds,
    sinks,
    word_count,
)
from .operators import compile_operators
from .session import start_spark

RUNNERS = {
    rounds.Relay: relay,
    rounds.WordCount: word_count,
    rounds.Families: families,
    rounds.Repairs: repairs,
    rounds.Sinks: sinks,
    rounds.Rewrites: rewrites,
    rounds.Hashes: hashes,
    rounds.Provider: provider,
    rounds.ProviderFaults: provider_faults,
}


def main(names):
    scratch = Path.cwd()
    compile_operators(scratch / "classes")
    spark = start_spark(scratch / "tmp", scratch / "classes", any("provider" in n for n in names))
    known = {each.name: each for each in rounds.quick_rounds() + rounds.rounds_of(spark.version)}
    for name in names:
        start = time.monotonic()
        try:
            RUNNERS[type(known[name])].run(spark, known[name], scratch / name)
        except Exception:
            traceback.print_exc()
            verdict = "FAILED"
        else:
            shutil.rmtree(scratch / name)
            verdict = "passed"
        print(f"Spark {spark.version} {name}: {verdict} in {time.monotonic() - start:.0f} s")
    spark.stop()


if __name__ == "__main__":
    main(sys.argv[1:])
