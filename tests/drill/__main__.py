"""Causes incidents under real queries, and has Spark judge our verdicts and our advice."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.interop import programs
from tools import environment, jars, sparks

from . import setups

HERE = Path(__file__).parent
JARS = environment.DEV / "drill"


def fetch_connectors(release):
    profiles, scala = ["kafka"], "2.12" if release < "4" else "2.13"
    options = [f"-Dspark={setups.KAFKA[release]}", f"-Dscala={scala}"]
    if release in setups.DELTA:
        artifact, version = setups.DELTA[release]
        profiles.append("delta")
        options += [f"-Ddelta.artifact={artifact}", f"-Ddelta.version={version}"]
    jars.fetch(HERE, JARS / "broker", "-Pbroker")
    jars.fetch(HERE, JARS / release, f"-P{','.join(profiles)}", "-DincludeScope=runtime", *options)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.drill", description=__doc__)
    parser.add_argument("releases", nargs="*", metavar="RELEASE", help=", ".join(setups.RELEASES))
    parser.add_argument("--quick", action="store_true", help="a few, with files on both sides")
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--count", type=int, help="by default 500 on Spark 4.1, and otherwise 50")
    parser.add_argument("--seeds", type=int, nargs="+", metavar="SEED", help="only these")
    parser.add_argument("--runbook", action="store_true", help="only its cures")
    parser.add_argument(
        "--changes", nargs="?", const="", metavar="REGEX", help="only changed queries"
    )
    parser.add_argument("--extension", action="store_true", help="run the queries with ours")
    args = parser.parse_args()
    if args.changes is None and not set(args.releases) <= set(setups.RELEASES):
        parser.error(f"choose releases from {', '.join(setups.RELEASES)}")
    os.environ["STATEKEEP_BIN"] = str(programs.BIN)  # workers run in another folder

    has_failed = False
    for release in args.releases or ([setups.QUICK_RELEASE] if args.quick else setups.RELEASES):
        count = args.count or (
            setups.QUICK_DRILLS if args.quick else setups.RELEASES.get(release, 0)
        )
        is_whole = not (args.runbook or args.seeds or args.count or args.changes is not None)
        seeds = args.seeds or list(range(args.first, args.first + count))
        seeds = [] if args.runbook or args.changes is not None else seeds
        changes = (setups.QUICK_CHANGES if args.quick else "") if is_whole else args.changes
        with_runbook = args.runbook or (is_whole and not args.quick)
        has_connectors = not args.quick and (with_runbook or seeds)
        if args.extension:
            jars.build([release[:3]])
            os.environ["STATEKEEP_DRILL_JAR"] = str(jars.jar_for(release))
        if has_connectors:
            fetch_connectors(release)
        scratch = Path(tempfile.mkdtemp(prefix="statekeep-drill-"))
        job = [str(JARS) if has_connectors else "", seeds, with_runbook, changes, args.first]
        if (
            sparks.run_with_statekeep(
                release, "-m", "tests.drill.worker", json.dumps(job), cwd=scratch
            )
            == 0
        ):
            shutil.rmtree(scratch)
        else:
            has_failed = True
            print(f"Failed, with its files in {scratch}")
    return 1 if has_failed else 0


if __name__ == "__main__":
    sys.exit(main())
