"""Where in a query's plan a table of historical rows can stand in for its stream."""

import itertools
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
    used = _references(node)
    below = {id for each in jvm.items(node.children()) for id in lineage.ids_in(each.output())}
    takes_all = kind == "Distinct" or (needed - below and not used)
    return set(own) if takes_all else (needed | used) & set(own)


def _as_columns_of(node: Java, values: list[Java], child: Java) -> Java:
    none = jvm.seq_of([])
    aliases = [
        jvm.spark_class("Alias")(
            value, own.name(), own.exprId(), none, jvm.option_of(own.metadata()), none
        )
        for own, value in zip(jvm.items(node.output()), values, strict=True)
    ]
    return jvm.spark_class("Project")(jvm.seq_of(aliases), child)


def inlined(root: Java) -> tuple[Java, list[int]]:
    """The plan with each streaming CTE where it is used, and the source of each stream in it."""
    definitions: dict[int, tuple[Java, list[int]]] = {}
    positions = itertools.count()

    def walk(node: Java) -> tuple[Java, list[int]]:
        kind, children = node.nodeName(), jvm.items(node.children())
        if is_source(node):
            return node, [next(positions)]
        if kind == "CTERelationRef" and node.cteId() in definitions:
            body, sources = definitions[node.cteId()]
            return _as_columns_of(node, jvm.items(body.output()), body), sources
        if kind == "WithCTE":
            static = []
            for definition in children[:-1]:
                body, sources = walk(definition.child())
                if sources:
                    definitions[definition.id()] = body, sources
                else:
                    static.append(definition)
            body, sources = walk(children[-1])
            return (node.copy(body, jvm.seq_of(static)) if static else body), sources
        below = [walk(child) for child in children]
        if below:
            node = node.withNewChildren(jvm.seq_of([each for each, _ in below]))
        return node, [source for _, sources in below for source in sources]

    return walk(root)


@dataclass
class Entry:
    """A node with no state at or below it."""

    path: Path
    node: Java
    needed: set[int]  # its columns that the state depends on
    streams: frozenset[int]  # the plan's streaming leaves below it, by their positions
    counts: bool  # whether its rows reach any state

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
        streams, has_state = frozenset[int](), _is_stateful(node)
        counts = counts or has_state
        if is_source(node):
            streams, count = frozenset([count]), count + 1
        for i, child in enumerate(jvm.items(node.children())):
            below = _needed_below(node, child, needed) if counts else set()
            found, is_stateful = walk(child, (*path, i), below, counts=counts)
            streams, has_state = streams | found, has_state or is_stateful
        if streams and not has_state:
            entries.append(Entry(path, node, needed, streams, counts))
        return streams, has_state

    # A join stores whatever the rest of the query uses.
    has_join = _has(root, _is_join)
    walk(root, (), set(lineage.ids_in(root.output())) if has_join else set(), counts=has_join)
    return entries


def _first_fit(entries: list[Entry], streams: frozenset[int], table: Any) -> Entry | None:
    own = (each for each in entries if each.streams == streams)
    return next((each for each in own if table is None or not each.misfits(table)), None)


def _passes_rows_on(node: Java) -> bool:
    kind = node.nodeName()
    if kind == "Union":
        return len({tuple(each.schema().fieldNames()) for each in jvm.items(node.children())}) == 1
    if kind != "Project":
        return kind in ("SubqueryAlias", "View")
    for column in jvm.items(node.projectList()):
        value = column.child() if column.nodeName() == "Alias" else column
        if value.nodeName() != "AttributeReference" or value.name() != column.name():
            return False
    return True


def _skips_steps(later: Entry, earlier: Entry) -> bool:
    node = later.node
    for position in earlier.path[len(later.path) :]:
        if not _passes_rows_on(node):
            return True
        node = node.children().apply(position)
    return False


def _is_one_step(entries: list[Entry]) -> bool:
    nodes = [each.node for each in entries if each.counts]
    return all(map(is_source, nodes)) or all(nodes[0].sameResult(each) for each in nodes[1:])


def entries_for(
    entries: list[Entry], streams: list[int], table: Any, *, is_one_input: bool
) -> list[Entry]:
    """The first places after those streams at which the table has all columns that count.

    Rows of one input go down each branch that reads it. Otherwise they enter after the union.
    """
    firsts = [_first_fit(entries, frozenset([each]), table) for each in streams]
    found = [each for each in firsts if each]
    if len(found) == len(streams) and (table is None or (is_one_input and _is_one_step(found))):
        return found
    joint = _first_fit(entries, frozenset(streams), table)
    if joint and not any(_skips_steps(joint, each) for each in found):
        return [joint]
    has_union = any(each.streams == frozenset(streams) for each in entries)
    if None in firsts and (is_one_input or (has_union and not found)):
        stream = frozenset([streams[firsts.index(None)]])
        missing = next(each for each in entries if each.streams == stream).misfits(table)
        raise jvm.refusal(
            f"state lacks {', '.join(missing)}, or has them in types that do not fit",
            "give rows with the columns of the source, or of a later step before the stateful one",
        )
    if is_one_input:
        raise jvm.refusal(
            "state fits the branches that read its source at different steps",
            "give rows with the columns of the source",
        )
    raise jvm.refusal(
        "one table cannot stand for all of this query's sources",
        "give state={0: table, 1: table}, by the sources' positions in the query",
    )


def with_stream(node: Java, path: Path, entry: Entry, stream: Java) -> Java:
    """The plan with a stream, whose columns are in the entry's order, in the entry's place."""
    if path:
        children = jvm.items(node.children())
        children[path[0]] = with_stream(children[path[0]], path[1:], entry, stream)
        return node.withNewChildren(jvm.seq_of(children))
    values = [
        jvm.spark_class("objects.AssertNotNull")(given, jvm.seq_of([]))
        if not own.nullable() and lineage.id_of(own) in entry.needed
        else given
        for own, given in zip(jvm.items(node.output()), jvm.items(stream.output()), strict=True)
    ]
    return _as_columns_of(node, values, stream)
