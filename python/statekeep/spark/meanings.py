"""What a column of a physical plan means: its expression, down to the columns of the sources.

A meaning is nested tuples, and leaves out names, ids and the width of numbers. It is taken for one
source at a time, so that it stays the same when another source is added to a union.
"""

import typing
from collections.abc import Mapping
from dataclasses import dataclass, field

from statekeep.spark import types
from statekeep.spark.lineage import WIDTH_BLIND, Expression, Node, ids_in
from statekeep.spark.sources import Source

Meaning = tuple[object, ...]
ELSEWHERE: Meaning = ("of another source",)
_NULL: Meaning = ("Literal", (None,))

_TRANSPARENT = {
    *("Alias", "UnscaledValue", "KnownNotNull", "KnownNullable", "AssertNotNull"),
    *("KnownFloatingPointNormalized", "NormalizeNaNAndZero"),
}


@dataclass(frozen=True)
class Reading:
    """Two columns are the same if their meanings are equal in any one reading."""

    # A cast to DOUBLE loses nothing of an INT, but may of the BIGINT that takes its place.
    keeps_casts_to_double: bool = False
    # Otherwise a static table may move, as long as no other has a column of that name.
    names_all_tables: bool = False


READINGS = [Reading(casts, tables) for casts in (False, True) for tables in (False, True)]


@dataclass
class Tracer:
    """Gives meanings for one source, and notes what it passes."""

    source: Source | None
    renames: Mapping[str, str]  # the old names of the source's columns
    reading: Reading = READINGS[0]
    opaque: set[str] = field(default_factory=set)  # what cannot be compared
    code: list[object] = field(default_factory=list)  # of the user's functions
    columns: set[str] = field(default_factory=set)
    _open_joins: set[Node] = field(default_factory=set)
    _orders: dict[Node, list[int]] = field(default_factory=dict)

    def of(self, expression: Expression, node: Node, *, with_type: bool = False) -> Meaning:
        meaning = self._of(expression, node)
        if not with_type or meaning == ELSEWHERE:
            return meaning
        return (*meaning, types.text_of(expression.type).replace(" not null", ""))

    def _changes_nothing(self, expression: Expression) -> bool:
        if expression.kind != "Cast":
            return expression.kind in _TRANSPARENT
        is_kept = self.reading.keeps_casts_to_double and expression.type == "double"
        return not is_kept and types.widens(expression.children[0].type, expression.type)

    def _of(self, expression: Expression, node: Node) -> Meaning:
        kind = expression.kind
        if kind == "AttributeReference":
            return self.of_column(expression.id, node)
        children = expression.children
        if self._changes_nothing(expression):
            return self.of(children[0], node)
        if kind == "GetStructField":
            return self.of_field(self.of(children[0], node), str(expression.arguments[0]))
        if expression.is_function:
            self.opaque.add(f"the code of the function {expression.arguments[0]}")
            self.code.append(expression.code)
        elif kind.endswith("DataToCatalyst"):
            parser = "from_" + kind.removesuffix("DataToCatalyst").lower()
            self.opaque.add(f"the schema and the options of {parser}")
        is_blind = kind in WIDTH_BLIND or (kind == "Cast" and expression.type != "string")
        parts = [self.of(child, node, with_type=not is_blind) for child in children]
        if ELSEWHERE in parts and all(part == ELSEWHERE or part[0] == "Literal" for part in parts):
            return ELSEWHERE
        return (kind, expression.arguments, *parts)

    def of_field(self, struct: Meaning, name: str) -> Meaning:
        if struct == ELSEWHERE:
            return struct
        self.columns.add(name)
        if struct[0] == "CsvToStructs":
            options, names = typing.cast(tuple[object, tuple[str, ...]], struct[1])
            return ("CSV field", names.index(name), options, *struct[2:])
        return ("GetStructField", (self.renames.get(name, name),), struct)

    def of_column(self, id: int, node: Node) -> Meaning:
        if node.sources and self.source not in node.sources:
            return ELSEWHERE
        if defined := node.definition(id):
            # An aggregation's results are made of its own keys, and a key may keep its input's id.
            is_result = node.is_aggregate and id not in defined.references
            return self.of(defined, node if is_result else node.children[0])
        if node.kind in ("UnionExec", "ExpandExec"):
            return self._of_alternatives(node.output.index(id), node)
        if node.kind == "GenerateExec" and id in (made := ids_in(node.java.generatorOutput())):
            generator = self.of(Expression(node.java.generator()), node.children[0])
            return generator if generator == ELSEWHERE else (*generator, made.index(id))
        below = next((child for child in node.children if id in child.output), None)
        if below and node.sources and not below.sources:
            return self._looked_up(id, node, below)
        if below or (id not in node.output and node.children):
            return self.of_column(id, below or node.children[0])
        position = node.output.index(id) if id in node.output else None
        name = "" if position is None else node.names[position]
        if node.children:
            self.opaque.add(f"how {node.kind.removesuffix('Exec')} computes its columns")
        self.columns.add(name)
        is_csv = not node.children and any(each.format == "csv" for each in node.sources)
        place = position if is_csv else None
        return ("column", bool(node.sources), self.renames.get(name, name), place)

    def _looked_up(self, id: int, join: Node, static: Node) -> Meaning:
        """A static table's column means the row that the join finds."""
        self.opaque.add("the rows of static tables")
        column = self.of_column(id, static)
        if join in self._open_joins:
            return column
        self._open_joins.add(join)
        how: set[object] = {
            frozenset(self.of(key, join) for key in pair) for pair in join.join_keys
        }
        how |= {self.of(each, join) for each in join.conditions}
        self._open_joins.remove(join)
        if not self.reading.names_all_tables and not self._has_rival(id, static):
            return ("looked up", column, frozenset(how))
        tables = tuple(leaf.table for leaf in static.leaves())
        return ("looked up", column, frozenset(how), tables, self._filters(static))

    def _has_rival(self, id: int, static: Node) -> bool:
        """Whether the plan has two static tables with a column that this one is made of."""
        alone = Tracer(self.source, {})
        alone.of_column(id, static)
        tables = [leaf for leaf in static.way_up()[-1].leaves() if not leaf.sources]
        return any(sum(name in each.names for each in tables) > 1 for name in alone.columns)

    def _filters(self, top: Node) -> frozenset[Meaning]:
        return frozenset(self.of(each, node) for node in top.walk() for each in node.conditions)

    def _alternative(self, node: Node, row: int, position: int) -> Meaning:
        if node.kind == "ExpandExec":
            return self.of(node.projections[row][position], node.children[0])
        return self.of_column(node.children[row].output[position], node.children[row])

    def _order(self, node: Node) -> list[int]:
        """Any order is sound if all columns share it. This one outlasts a reordering."""
        if node in self._orders:
            return self._orders[node]
        is_union = node.kind == "UnionExec"
        rows = (
            [i for i, c in enumerate(node.children) if not c.sources or self.source in c.sources]
            if is_union
            else list(range(len(node.projections)))
        )
        quiet = Tracer(self.source, self.renames, self.reading, _orders=self._orders)

        def rank(row: int) -> list[list[str]]:
            all = [quiet._alternative(node, row, i) for i in range(len(node.output))]
            labels = [each for each in all if each[0] == "Literal" and each != _NULL]
            filters = quiet._filters(node.children[row]) if is_union else frozenset()
            return [sorted(map(repr, each)) for each in (filters, labels, all)]

        self._orders[node] = sorted(rows, key=rank) if len(rows) > 1 else rows
        return self._orders[node]

    def _of_alternatives(self, position: int, node: Node) -> Meaning:
        """They stay in order, since that ties a value to the other columns of its row."""
        rows = self._order(node)
        found = [self._alternative(node, row, position) for row in rows]
        if node.kind == "ExpandExec" and node.names[position] == "spark_grouping_id":
            # Each of its bits stands for one column of a cube or a rollup.
            places = range(len(node.output))
            columns = [tuple(self._alternative(node, row, i) for row in rows) for i in places]
            return ("grouping id", *found, frozenset(each for each in columns if _NULL in each))
        if len(set(found) - {ELSEWHERE}) > 1:
            return ("one of", *found)
        return next((each for each in found if each != ELSEWHERE), ELSEWHERE)
