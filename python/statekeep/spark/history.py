"""Where in a query's plan a table of historical rows can stand in for its stream."""

from dataclasses import dataclass
from typing import Any

from statekeep.spark import jvm, lineage, types
from statekeep.spark.jvm import Java
from statekeep.spark.sources import is_source

_STATEFUL = (
    "Aggregate",
    "Deduplicate",
    "Distinct",
    "GlobalLimit",
    "FlatMapGroups",
    "TransformWithState",
)
Path = tuple[int, ...]


def _is_join(node: Java) -> bool:
    return bool(
        node.nodeName() == "Join" and node.left().isStreaming() and node.right().isStreaming()
    )


def _is_stateful(node: Java) -> bool:
    return bool(node.isStreaming() and node.nodeName().startswith(_STATEFUL)) or _is_join(node)


def _has(node: Java, test: Any) -> bool:
    return bool(test(node)) or any(_has(child, test) for child in jvm.items(node.children()))


def _references(of: Java) -> set[int]:
    return set(lineage.ids_in(of.references().toSeq()))


def _needed_below(node: Java, child: Java, needed: set[int]) -> set[int]:
    """The child's columns that the node needs to give those."""
    kind, output = node.nodeName(), lineage.ids_in(node.output())
    own = lineage.ids_in(child.output())
    positions = [i for i, id in enumerate(output) if id in needed]
    if kind == "Union":
        return {own[i] for i in positions}
    if kind in ("Project", "Expand"):
        rows = [node.projectList()] if kind == "Project" else jvm.items(node.projections())
        return {id for row in rows for i in positions for id in _references(row.apply(i))}
    return set(own) if kind == "Distinct" else (needed | _references(node)) & set(own)


@dataclass
class Entry:
    """A node with no state at or below it."""

    path: Path
    node: Java
    needed: set[int]  # its columns that the state depends on
    sources: frozenset[int]

    def misfits(self, table: Any) -> list[str]:
        fields = {each["name"].lower(): each["type"] for each in table.schema.jsonValue()["fields"]}
        return [
            f"{each.name()} {types.text_of(lineage.type_of(each))}"
            for each in jvm.items(self.node.output())
            if lineage.id_of(each) in self.needed
            and not _can_cast(fields.get(each.name().lower()), lineage.type_of(each))
        ]

    def column_for(self, attribute: Java, table: Any) -> str:
        """As SQL. A column that no state depends on is left null."""
        given = table is not None and lineage.id_of(attribute) in self.needed
        names = [n for n in table.columns if n.lower() == attribute.name().lower()] if given else []
        value = f"`{names[0].replace('`', '``')}`" if names else "NULL"
        return f"CAST({value} AS {attribute.dataType().sql()})"


def _can_cast(given: types.Type, wanted: types.Type) -> bool:
    """The cast is ANSI's, so a number out of range or a text that is no value fails."""
    if given is None:
        return False
    is_parsed = given in ("string", "void") and not isinstance(wanted, dict)
    is_narrowed = types.is_integer(given) and types.kind_of(wanted) in (
        "byte",
        "short",
        "integer",
        "double",
        "decimal",
    )
    return is_parsed or is_narrowed or types.widens(given, wanted)


def entries_of(root: Java) -> list[Entry]:
    """The deepest come first."""
    entries: list[Entry] = []
    count = 0

    def walk(
        node: Java, path: Path, needed: set[int], *, counts: bool
    ) -> tuple[frozenset[int], bool]:
        nonlocal count
        sources, has_state = frozenset[int](), _is_stateful(node)
        counts = counts or has_state
        if is_source(node):
            sources, count = frozenset([count]), count + 1
        for i, child in enumerate(jvm.items(node.children())):
            below = _needed_below(node, child, needed) if counts else set()
            found, is_stateful = walk(child, (*path, i), below, counts=counts)
            sources, has_state = sources | found, has_state or is_stateful
        if sources and not has_state:
            entries.append(Entry(path, node, needed, sources))
        return sources, has_state

    # A join stores whatever the rest of the query uses.
    has_join = _has(root, _is_join)
    walk(root, (), set(lineage.ids_in(root.output())) if has_join else set(), counts=has_join)
    return entries


def entry_for(entries: list[Entry], sources: frozenset[int], table: Any) -> Entry:
    """The first place after those sources at which the table has all columns that count."""
    fitting = [each for each in entries if each.sources == sources]
    if not fitting:
        raise jvm.refusal(
            "one table cannot stand for all of this query's sources",
            "give state={0: table, 1: table}, by the sources' positions in the query",
        )
    for entry in fitting:
        if table is None or not entry.misfits(table):
            return entry
    raise jvm.refusal(
        f"state lacks {', '.join(fitting[0].misfits(table))}, or has them in types that do not fit",
        "give rows with the columns of the source, or of a later step before the stateful one",
    )


def with_stream(node: Java, path: Path, entry: Entry, stream: Java) -> Java:
    """The plan with a stream, whose columns are in the entry's order, in the entry's place."""
    if path:
        children = jvm.items(node.children())
        children[path[0]] = with_stream(children[path[0]], path[1:], entry, stream)
        return node.withNewChildren(jvm.seq_of(children))
    none = jvm.seq_of([])
    aliases = []
    for own, given in zip(jvm.items(node.output()), jvm.items(stream.output()), strict=True):
        if not own.nullable() and lineage.id_of(own) in entry.needed:
            given = jvm.spark_class("objects.AssertNotNull")(given, none)
        metadata = jvm.option_of(own.metadata())
        aliases.append(
            jvm.spark_class("Alias")(given, own.name(), own.exprId(), none, metadata, none)
        )
    return jvm.spark_class("Project")(jvm.seq_of(aliases), stream)
