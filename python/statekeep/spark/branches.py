"""Whether an operator's input is another branch of the query than it was."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

from statekeep.spark.lineage import Node
from statekeep.spark.meanings import Meaning, Tracer
from statekeep.spark.sources import Source


@dataclass
class _Fork:
    """The conditions that tell an input from the other branches that read the same data."""

    own: set[Meaning]
    others: set[Meaning]


def _conditions(leaf: Node, renames: Mapping[str, str], top: Node | None = None) -> set[Meaning]:
    way = leaf.way_up()
    tracer = Tracer(leaf.sources[0], renames)
    found = set()
    for below, node in itertools.pairwise(way[: way.index(top) + 1] if top else way):
        own = (each for each in node.conditions if set(each.references) <= set(below.output))
        found |= {tracer.of(each, below) for each in own}
    return found


def _other_readers(input: Node) -> list[Node]:
    own = input.leaves()
    return [
        leaf
        for leaf in input.way_up()[-1].leaves()
        if leaf not in own
        and any(one.reads_the_same(other) for one in leaf.sources for other in input.sources)
    ]


def _fork(input: Node, renames: Mapping[str, str]) -> _Fork:
    own = [_conditions(leaf, renames, input.parent) for leaf in input.leaves() if leaf.sources]
    others = [_conditions(leaf, renames) for leaf in _other_readers(input)]
    shared = set.intersection(*own, *others) if others else set()
    return _Fork(set().union(*own) - shared, set().union(*others) - shared)


def _has_other_sources(old: Node, new: Node, old_sources: Mapping[Source, Source]) -> bool:
    """A source may be replaced by a new one, but not by one that the query read elsewhere."""
    if any(old_sources.get(each) in old.sources for each in new.sources):
        return False
    return any(now in new.sources or was in old.sources for now, was in old_sources.items())


def _has_other_rows(old: Node, new: Node, renames: Mapping[str, str]) -> bool:
    if not (_other_readers(old) or _other_readers(new)):
        return False
    before, after = _fork(old, {}), _fork(new, renames)
    gained, lost = after.own - before.own, before.own - after.own
    # If both branches have new conditions, nothing shows which is which.
    is_rewritten = gained and lost and before.others != after.others
    return bool(gained & before.others or lost & after.others or is_rewritten)


def has_moved(
    old: Node, new: Node, old_sources: Mapping[Source, Source], renames: Mapping[str, str]
) -> bool:
    """For two stateful nodes of one kind."""
    return any(
        _has_other_sources(before, after, old_sources) or _has_other_rows(before, after, renames)
        for before, after in zip(old.children, new.children, strict=False)
        if before.sources and after.sources
    )
