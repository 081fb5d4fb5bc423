"""A query's sources, and which of the old ones each new one is."""

import functools
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from statekeep.spark import jvm
from statekeep.spark.jvm import Java

# For each kind of source that is known, the options that choose among the data at its place.
_CHOOSING = {
    "files": ("pathglobfilter", "recursivefilelookup", "modifiedbefore", "modifiedafter"),
    "kafka": ("assign", "kafka.bootstrap.servers"),
    "delta": ("readchangefeed", "readchangedata", "excluderegex"),
}
_PACING = r"(max|min)\w+pertrigger|maxtriggerdelay|(min|num)partitions"
_GLOB = r"[*?{\[]"


@dataclass(frozen=True, eq=False)
class Source:
    """One line of the offset log."""

    name: str  # its position, unless the query names it
    folder: str  # under sources/
    kind: str  # kafka, files, delta or other
    format: str
    places: frozenset[str]  # a path, a table or topics
    options: Mapping[str, str] = field(repr=False)  # they may hold passwords
    leaf: Java

    def __str__(self) -> str:
        glob = self.options.get("pathglobfilter", "")
        return " ".join([self.format, ", ".join(sorted(self.places)), glob]).strip()

    @property
    def servers(self) -> str:
        return self.options.get("kafka.bootstrap.servers", "")

    @property
    def choice(self) -> object:
        """All that says which data it reads."""
        names = _CHOOSING.get(self.kind, self.options)
        chosen = frozenset((name, self.options[name]) for name in names if name in self.options)
        return self.kind, self.kind == "delta" or self.format, self.places, chosen

    def reads_the_same(self, other: "Source") -> bool:
        return self.choice == other.choice

    def changed_options(self, old: "Source") -> list[str]:
        names = (self.options.keys() | old.options.keys()) - {"path", "subscribe"}
        return sorted(name for name in names if self.options.get(name) != old.options.get(name))

    @functools.cached_property
    def column_names(self) -> list[str]:
        return list(self.leaf.schema().fieldNames())

    @property
    def topics(self) -> frozenset[str]:
        is_pattern = any(place.startswith("pattern ") for place in self.places)
        return self.places if self.kind == "kafka" and not is_pattern else frozenset()

    def is_same(self, other: "Source") -> bool:
        if not self.name.isdigit() and self.name != other.name:
            return False
        return (self.kind, self.places) == (other.kind, other.places) and (
            self.kind != "other" or self.format == other.format
        )

    def contains(self, other: "Source") -> bool:
        """Whether a file source takes the other's files, as it does any if its path has a glob."""
        own, theirs = (min(each.places, default="") + "/" for each in (self, other))
        return bool(re.search(_GLOB, own)) or theirs.startswith(own)

    def overlaps(self, other: "Source") -> bool:
        """Whether its offsets still tell what the other has read."""
        if self.kind != other.kind or (not self.name.isdigit() and self.name != other.name):
            return False
        if self.kind != "files":
            return bool(self.topics & other.topics)
        one, two = (
            re.split(_GLOB, min(each.places, default="") + "/")[0] for each in (self, other)
        )
        return one.startswith(two) or two.startswith(one)


def is_source(node: Java) -> bool:
    return bool(node.nodeName().startswith("Streaming") and node.children().isEmpty())


def _about(leaf: Java) -> tuple[str, dict[str, str], str | None]:
    """Its format, options and table."""
    if leaf.nodeName() == "StreamingRelation":
        source = leaf.dataSource()
        table = jvm.value_in(source.catalogTable())
        options = jvm.options_in(source.options())
        return source.className(), options, table and table.qualifiedName()
    if leaf.nodeName() != "StreamingRelationV2":
        return leaf.nodeName(), {}, None
    identifier = jvm.value_in(leaf.identifier())
    is_delta = "delta" in leaf.table().getClass().getName().lower()
    options = {name.lower(): value for name, value in leaf.extraOptions().items()}
    return "delta" if is_delta else leaf.sourceName(), options, identifier and identifier.toString()


def _places(options: Mapping[str, str], table: str | None) -> list[str]:
    if "subscribe" in options:
        return [topic.strip() for topic in options["subscribe"].split(",")]
    if "assign" in options:
        return list(json.loads(options["assign"]))
    if "subscribepattern" in options:
        return ["pattern " + options["subscribepattern"]]
    if options.get("path"):
        return [re.sub("^file:/*", "/", options["path"]).rstrip("/")]
    return [table] if table else []


def sources_of(analyzed: Java, *, may_have_names: bool) -> list[Source]:
    sources: list[Source] = []
    for leaf in filter(is_source, jvm.items(analyzed.collectLeaves())):
        format, options, table = _about(leaf)
        kind = next((each for each in ("kafka", "delta") if each in format.lower()), "other")
        if leaf.nodeName() == "StreamingRelation" and leaf.sourceName().startswith("FileSource"):
            kind = "files"
        name = jvm.value_in(leaf.sourceIdentifyingName().nameOpt()) if may_have_names else None
        twin = next((each.folder for each in sources if each.leaf.equals(leaf)), None)
        numbered = {each.folder for each in sources if each.folder.isdigit()}
        sources.append(
            Source(
                name or str(len(sources)),
                name or twin or str(len(numbered)),
                kind,
                format.lower(),
                frozenset(_places(options, table)),
                {name: text for name, text in options.items() if not re.fullmatch(_PACING, name)},
                leaf,
            )
        )
    return sources


def match_sources(
    old: list[Source], new: list[Source], given: Mapping[str, str | None]
) -> dict[Source, Source]:
    """For each new source that goes on from an old one, that one. `given` has names."""
    matched = {
        source: each for source in new for each in old if given.get(source.name) == each.name
    }
    tests: list[Callable[[Source, Source], bool]] = [
        lambda a, b: a.is_same(b) and a.reads_the_same(b) and not a.changed_options(b),
        lambda a, b: a.is_same(b) and a.reads_the_same(b),
        Source.is_same,
        Source.overlaps,
    ]
    for fits in tests:
        for source in new:
            waiting = [each for each in new if each not in matched and each.name not in given]
            if source not in waiting:
                continue
            free = [each for each in old if fits(source, each) and each not in matched.values()]
            rivals = [each for each in waiting if any(fits(each, one) for one in free)]
            if any(len({each.choice for each in side}) > 1 for side in (free, rivals)):
                continue  # only the position would tell
            twins = [matched[each] for each in matched if each.folder == source.folder]
            if found := [each for each in free if each.name == source.name] or free or twins:
                matched[source] = found[0]
    return matched
