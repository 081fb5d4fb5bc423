"""A query's stateful operators, with the column of the query that each stored field holds."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from statekeep.spark import jvm, lineage, types
from statekeep.spark.lineage import Expression, Node
from statekeep.spark.meanings import Meaning, Tracer
from statekeep.spark.planning import Plan

# "key" or "value", and then the positions that lead to a field.
Place = tuple[Any, ...]


@dataclass(eq=False)
class Column:
    name: str  # as the user knows it
    role: str  # key, aggregate, left, right or state
    meaning: Callable[[Tracer], Meaning]
    text: str = ""
    parts: list[str] = field(default_factory=lambda: [""])  # an aggregate may have several buffers
    function: Expression | None = None  # of an aggregate
    within: tuple["Column", int] | None = None  # the struct that it is a field of, and where

    def __str__(self) -> str:
        return self.name if self.text in ("", self.name) else f"{self.name} = {self.text}"

    def name_of(self, part: int) -> str:
        return self.name if len(self.parts) == 1 else f"{self.name}.{self.parts[part]}"

    @property
    def input(self) -> Expression | None:
        """What an aggregate takes, as the query has it."""
        given = next(iter(self.function.children), None) if self.function else None
        return given.children[0] if given and given.kind == "UnscaledValue" else given

    @property
    def scale(self) -> int:
        """Spark adds up small decimals without their point."""
        is_unscaled = self.function and self.input is not next(iter(self.function.children), None)
        digits = types.decimal_digits(self.input.type) if is_unscaled and self.input else None
        return digits[1] if digits else 0


@dataclass
class Table:
    name: str
    key: types.Type
    value: types.Type
    # The fields that are not here are the operator's own, such as a join row's index.
    slots: dict[Place, tuple[Column, int]] = field(default_factory=dict)

    def field_at(self, place: Place) -> dict[str, Any]:
        found: dict[str, Any] = {"type": self.key if place[0] == "key" else self.value}
        for position in place[1:]:
            found = found["type"]["fields"][position]
        return found

    def fill(self, row: Place, slots: list[tuple[Column, int]]) -> None:
        self.slots |= {(*row, i): slot for i, slot in enumerate(slots)}

    def place_of(self, column: Column, part: int) -> Place | None:
        if column.within:
            outer = self.place_of(column.within[0], part)
            return outer and (*outer, column.within[1])
        return next((place for place, slot in self.slots.items() if slot == (column, part)), None)

    @property
    def holds_join_rows(self) -> bool:
        return self.name.endswith(("keyWithIndexToValue", "keyWithTsToValues"))


@dataclass(eq=False)
class Operator:
    id: int
    name: str
    tables: dict[str, Table]
    properties: dict[str, Any]  # of transformWithState
    node: Node | None = None  # unless only the checkpoint tells of it
    columns: list[Column] = field(default_factory=list)
    fits_code: bool = True  # whether the stored fields are the plan's, in number and in types
    # For a join key and a side, the column of that side's rows that holds it.
    stored_keys: dict[tuple[Column, str], Column] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"operator {self.id} ({self.name})"

    @property
    def keys(self) -> list[Column]:
        return [column for column in self.columns if column.role == "key"]

    def type_of(self, column: Column) -> types.Type:
        """Of its first stored field, or None."""
        places = ((table, table.place_of(column, 0)) for table in self.tables.values())
        return next((table.field_at(place)["type"] for table, place in places if place), None)

    def fields_of(self, column: Column) -> list[Column]:
        """Those of a struct, at any depth. Spark has a join store only the ones that are used."""
        type = self.type_of(column)
        found = []
        for i, name in enumerate(
            types.names_in(type) if types.kind_of(type or "") == "struct" else []
        ):
            inner = Column(f"{column.name}.{name}", column.role, _field(column, name))
            inner.within = column, i
            found += [inner, *self.fields_of(inner)]
        return found

    @property
    def is_join(self) -> bool:
        return self.name == "symmetricHashJoin"

    @property
    def has_variables(self) -> bool:
        return self.name.startswith("transformWithState")

    @property
    def kind(self) -> str:
        """The same for operators that store the same rows, whatever language they are for."""
        if self.name in ("flatMapGroupsWithState", "applyInPandasWithState"):
            return "group state"
        return "transformWithState" if self.has_variables else self.name

    @property
    def join_type(self) -> str:
        return str(self.node.java.joinType().sql()) if self.node and self.is_join else ""


def stored_operators(schemas: dict[str, Any]) -> list[Operator]:
    operators = []
    for each in schemas["operators"]:
        tables = {table["name"]: Table(**table) for table in each["tables"]}
        if len(tables) > 1:
            tables.pop("default", None)
        properties = json.loads(each["properties"] or "{}")
        operators.append(Operator(each["id"], each["name"], tables, properties))
    return operators


def _column(name: str, role: str, expression: Expression, node: Node) -> Column:
    return Column(name, role, lambda tracer: tracer.of(expression, node))


def _field(struct: Column, name: str) -> Callable[[Tracer], Meaning]:
    return lambda tracer: tracer.of_field(struct.meaning(tracer), name)


class _Describer:
    def __init__(self, op: Operator, node: Node, root: Node) -> None:
        self.op, self.node, self.root = op, node, root

    def run(self) -> None:
        kind = self.node.kind
        if self.op.is_join:
            self.join()
        elif kind.endswith("StateStoreSaveExec"):
            self.aggregation()
        elif kind.startswith("StreamingDeduplicate"):
            self.place(self.op.tables["default"], "key", self.keys(self.node.java.keyExpressions()))
        elif "WithState" in kind:
            self.custom_state()

    def add(self, column: Column) -> Column:
        self.op.columns.append(column)
        return column

    def keys(self, attributes: jvm.Java) -> list[tuple[Column, int, types.Type]]:
        found = []
        for each in map(Expression, jvm.items(attributes)):
            column = _column(each.java.name(), "key", each, self.node.children[0])
            found.append((self.add(column), 0, each.type))
        return found

    def place(
        self, table: Table, row: str, fields: list[tuple[Column, int, types.Type]], own: int = 0
    ) -> None:
        """The row may end in up to `own` fields of the operator's."""
        stored = table.field_at((row,))["type"]["fields"]
        self.op.fits_code &= len(fields) <= len(stored) <= len(fields) + own and all(
            types.spark_accepts(each["type"], type, nulls_count=False)
            for each, (_, _, type) in zip(stored, fields, strict=False)
        )
        table.fill((row,), [(column, part) for column, part, _ in fields])

    def output_names(self) -> dict[int, str]:
        """What the final aggregation calls the keys and the aggregates."""
        final = [n for n in self.root.walk() if n.is_aggregate and self.node in n.walk()][-1]
        names: dict[int, str] = {}
        for result in jvm.items(final.java.resultExpressions()):
            used = lineage.ids_in(result.references().toSeq())
            if len(used) == 1 and (
                used[0] not in names
                or result.nodeName() != "Alias"
                or result.child().nodeName() == "AttributeReference"
            ):
                names[used[0]] = result.name()
        return names

    def aggregation(self) -> None:
        table, child = self.op.tables["default"], self.node.children[0]
        merge = next(node for node in child.walk() if node.is_aggregate)
        names = self.output_names()
        keys = self.keys(merge.java.groupingExpressions())
        key_ids = lineage.ids_in(merge.java.groupingExpressions())
        for (column, _, _), id in zip(keys, key_ids, strict=True):
            if column.name == "_groupingexpression":
                column.name = names.get(id, column.name)
        buffers = []
        for aggregate in merge.aggregates:
            function = aggregate.children[0]
            text = lineage.text_of(function.java)
            attributes = jvm.items(function.java.aggBufferAttributes())
            # Only the first phase still has the aggregate's filter.
            id = aggregate.java.resultId().id()
            first = [n for n in merge.walk() if n.is_aggregate and n.definition(id)][-1]
            column = _column(
                names.get(id, text), "aggregate", first.definition(id) or aggregate, first
            )
            column.text, column.function = text, function
            column.parts = [each.name() for each in attributes]
            buffers += [(self.add(column), 0, lineage.type_of(attributes[0]))]
            buffers += [(column, i, lineage.type_of(a)) for i, a in enumerate(attributes) if i]
        is_session = self.node.kind.startswith("SessionWindow")
        in_key = lineage.ids_in(self.node.java.keyExpressions())
        self.place(table, "key", [keys[key_ids.index(id)] for id in in_key], own=is_session)
        repeats_key = is_session or self.node.java.stateFormatVersion() == 1
        self.place(table, "value", keys + buffers if repeats_key else buffers)

    def join(self) -> None:
        java, sides = self.node.java, dict(zip(("left", "right"), self.node.children, strict=True))
        rows = {}
        for side, child in sides.items():
            attributes = map(Expression, jvm.items(child.java.output()))
            rows[side] = [
                (self.add(_column(f"{side}.{each.java.name()}", side, each, child)), 0, each.type)
                for each in attributes
            ]
        keys = []
        for pair in zip(jvm.items(java.leftKeys()), jvm.items(java.rightKeys()), strict=True):
            both = [(Expression(each), side) for each, side in zip(pair, sides, strict=True)]
            column = self.add(
                Column(lineage.text_of(pair[0]), "key", self.meaning_of_both(both, sides))
            )
            keys.append((column, 0, both[0][0].type))
            for key, side in both:
                while key.kind == "Cast" and types.widens(key.children[0].type, key.type):
                    key = key.children[0]
                if key.kind == "AttributeReference":
                    self.op.stored_keys[column, side] = rows[side][
                        sides[side].output.index(key.id)
                    ][0]
        for table in self.op.tables.values():
            self.place(table, "key", keys, own=2)
            if table.holds_join_rows:
                self.place(table, "value", rows[table.name.partition("-")[0]], own=1)

    @staticmethod
    def meaning_of_both(
        both: list[tuple[Expression, str]], sides: dict[str, Node]
    ) -> Callable[[Tracer], Meaning]:
        return lambda tracer: tuple(tracer.of(key, sides[side]) for key, side in both)

    def custom_state(self) -> None:
        keys = self.keys(self.node.java.groupingAttributes())
        if not self.op.has_variables:
            self.place(self.op.tables["default"], "key", keys)
        describe_state(self.op)


def _state_tables(op: Operator) -> Iterator[tuple[Table, str, bool]]:
    """Each with the start of its columns' names, and whether the first field wraps them."""
    if not op.has_variables:
        table = op.tables["default"]
        yield table, "", types.names_in(table.value)[:1] == ["groupState"]
    for variable in op.properties.get("stateVariables", []):
        if variable["stateVariableType"] != "TimerState":
            yield (
                op.tables[variable["stateName"]],
                variable["stateName"] + ".",
                variable["ttlEnabled"],
            )


def describe_state(op: Operator) -> None:
    """Only their names tell what the fields of a user's own state are."""
    for table, prefix, is_wrapped in _state_tables(op):
        row = ("value", 0) if is_wrapped else ("value",)
        names = types.names_in(table.field_at(row)["type"])
        if not is_wrapped and names[-1:] == ["timeoutTimestamp"]:
            names.pop()
        columns = [Column(prefix + name, "state", _named(prefix + name)) for name in names]
        op.columns += columns
        table.fill(row, [(column, 0) for column in columns])


def _named(name: str) -> Callable[[Tracer], Meaning]:
    return lambda tracer: (name,)


_NAMES: dict[str, str | tuple[str, ...]] = {
    "StateStoreSaveExec": "stateStoreSave",
    "SessionWindow": "sessionWindow",
    "StreamingDeduplicateExec": "dedupe",
    "StreamingDeduplicateWithin": "dedupeWithinWatermark",
    "StreamingSymmetricHashJoin": "symmetricHashJoin",
    "StreamingGlobalLimit": "globalLimit",
    "FlatMapGroups": ("flatMapGroupsWithState", "applyInPandasWithState"),
    "TransformWithState": "transformWithState",
}


def described(plan: Plan, schemas: dict[str, Any]) -> list[Operator] | None:
    """None unless the schemas are those of the plan's operators."""
    operators = stored_operators(schemas)
    if [op.id for op in operators] != list(range(len(plan.operators))):
        return None
    for op, node in zip(operators, plan.operators, strict=True):
        if not op.name.startswith(
            next((n for k, n in _NAMES.items() if node.kind.startswith(k)), "")
        ):
            return None
        op.node = node
        _Describer(op, node, plan.root).run()
    return operators if all(op.fits_code for op in operators) else None
