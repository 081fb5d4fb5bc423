"""Runs the cases of changed queries."""

import functools
import re
import shutil
import time
import traceback

from tools.environment import ROOT

from . import aggregation_changes, lookalikes, plan_changes
from .changing import PROVIDERS, Query

RANDOM_PAIRS = 40


def manual(query):
    """The page's Python blocks run in order, and print what it shows."""
    page = (ROOT / "docs/changing.md").read_text()
    printed = []
    names = {"spark": query.session, "print": lambda each: printed.append(str(each))}
    for language, block in re.findall(r"```(python|text)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block.replace('"/data', f'"{query.folder}'), names)
        else:
            assert printed[-1].replace(str(query.folder), "/data") == block.strip(), printed[-1]


def cases_for(release):
    cases = aggregation_changes.CASES + plan_changes.CASES + [manual] + lookalikes.CASES
    cases += [case for case, first in plan_changes.FROM_RELEASE.items() if release >= first]
    named = {case.__name__: case for case in cases}
    for seed in range(RANDOM_PAIRS):
        named[f"random_pair_{seed}"] = functools.partial(
            aggregation_changes.random_pair, seed=f"{release} {seed}"
        )
    return named


def try_changes(spark, scratch, pattern, shift):
    """Each case takes the next provider, so another `shift` gives each case another one."""
    providers = [name for name in PROVIDERS if name != "format 2" or spark.version >= "4"]
    for number, (name, case) in enumerate(cases_for(spark.version).items()):
        if not re.search(pattern, name):
            continue
        provider, start = providers[(number + shift) % len(providers)], time.monotonic()
        try:
            outcome = case(Query(spark, scratch / name, provider))
            ending = f"passed ({outcome})" if isinstance(outcome, str) else "passed"
            shutil.rmtree(scratch / name)
        except Exception:
            ending = "FAILED"
            print(traceback.format_exc()[:5000])
        print(
            f"Spark {spark.version}, {name} on {provider}: {ending} in "
            f"{time.monotonic() - start:.0f} s"
        )
        yield ending
