"""Times real Spark and statekeep in one run."""

from __future__ import annotations

import argparse
import subprocess
import sys

from bench import cluster, gc, migrate, monitor, query, read, remote, rewrite, scale, store, verify

# A benchmark is a module with a docstring, add_arguments(parser) and run(args) -> exit code.
BENCHMARKS = {
    "read": read,
    "store": store,
    "verify": verify,
    "remote": remote,
    "gc": gc,
    "monitor": monitor,
    "scale": scale,
    "cluster": cluster,
    "rewrite": rewrite,
    "migrate": migrate,
    "query": query,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    commands = parser.add_subparsers(required=True, dest="benchmark")
    for name, module in BENCHMARKS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__))
    args = parser.parse_args()
    try:
        return int(BENCHMARKS[args.benchmark].run(args))
    except subprocess.CalledProcessError as error:
        sys.exit(f"exit {error.returncode} from: {' '.join(map(str, error.cmd))}")


if __name__ == "__main__":
    sys.exit(main())
