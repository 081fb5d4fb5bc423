"""Whole streaming queries on Spark's providers and on statekeep, with the same memory."""

from __future__ import annotations

import argparse
import re

from bench import checkpoints, query_large_batches, query_small_batches
from bench.read import FULL_KEYS
from tools import jars

CASES = {
    "small-batches": query_small_batches.compare_at_2m,
    "commits": query_small_batches.compare_commits,
    "large-batches": query_large_batches.compare,
    "large-state": query_small_batches.compare_at_20m,
}


def budget(text: str) -> str:
    if not re.fullmatch(r"[1-7]g|\d{2,4}m", text):
        raise argparse.ArgumentTypeError("give a part of the 8 GiB in all, such as 512m or 2g")
    return text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", choices=CASES, help="by default all but large-state run")
    parser.add_argument(
        "--budget", type=budget, default="2g", help="memory beside the heap (default: %(default)s)"
    )
    parser.add_argument("--query", action="append", help="only these")
    parser.add_argument("--provider", action="append", help="only these, by their short names")
    parser.add_argument(
        "--warm-up",
        type=int,
        default=10,
        help="small batches before the measured ones (default: %(default)s)",
    )
    parser.add_argument(
        "--runs", type=int, default=1, help="of each ratio in small batches (default: %(default)s)"
    )
    parser.add_argument(
        "--parts", action="store_true", help="also time small batches with each part turned off"
    )
    parser.add_argument(
        "--keys",
        type=int,
        default=FULL_KEYS,
        help="of the large batches' aggregation (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    jars.build([checkpoints.SPARK[:3]])
    for case in [args.only] if args.only else list(CASES)[:-1]:
        CASES[case](args)
    return 0
