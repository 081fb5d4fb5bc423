"""What a column of a physical plan means: its expression, down to the columns of the sources.

A meaning is nested tuples, and leaves out names, ids and the width of numbers. It is taken for one
source at a time, so that it stays the same when another source is added to a union.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from statekeep.spark import jvm, types
from statekeep.spark.jvm import Java
from statekeep.spark.sources import Source

Meaning = tuple[object, ...]
ELSEWHERE: Meaning = ("of another source",)

# These give the same value if a number that goes into them is widened.
WIDTH_BLIND = {
    *("Sum", "Average", "Count", "Min", "Max", "First", "Last", "MaxBy", "MinBy"),
    *("Add", "Subtract", "Multiply", "UnaryMinus", "Abs", "If", "CaseWhen", "Coalesce"),
    *("EqualTo", "EqualNullSafe", "LessThan", "LessThanOrEqual", "GreaterThan", "In"),
    *("GreaterThanOrEqual", "And", "Or", "Not", "IsNull", "IsNotNull", "GetStructField"),
    *("Remainder", "Pmod", "AggregateExpression"),
}
_TRANSPARENT = {
    *("Alias", "UnscaledValue", "KnownNotNull", "KnownNullable", "AssertNotNull"),
    *("KnownFloatingPointNormalized", "NormalizeNaNAndZero"),
}
_FUNCTIONS = ("UDF", "UDAF", "ScalaAggregator")
_EXPRESSION = "org.apache.spark.sql.catalyst.expressions.Expression"


def id_of(attribute: Java) -> int:
    return int(attribute.exprId().id())


def ids_in(attributes: Java) -> list[int]:
    return list(map(int, re.findall(r"#(\d+)[^#\0]*(?:\0|$)", attributes.mkString("\0"))))


def type_of(expression: Java) -> types.Type:
    return json.loads(expression.dataType().json())


def text_of(expression: Java) -> str:
    return re.sub(r"#\d+L?(-T\d+ms)?|, 0, 0(?=\))", "", expression.toString())


def _holds_expressions(argument: Java) -> bool:
    if jvm.is_instance(argument, _EXPRESSION):
        return True
    if jvm.is_instance(argument, "scala.Tuple2"):
        return _holds_expressions(argument._1())
    if any(jvm.is_instance(argument, name) for name in ("scala.Option", "scala.collection.Seq")):
        return bool(argument.isEmpty()) or _holds_expressions(argument.iterator().next())
    return False


@dataclass(eq=False)
class Expression:
    java: Java

    @cached_property
    def kind(self) -> str:
        return str(self.java.nodeName())

    @cached_property
    def children(self) -> list["Expression"]:
        return list(map(Expression, jvm.items(self.java.children())))

    @cached_property
    def type(self) -> types.Type:
        return type_of(self.java)

    @cached_property
    def id(self) -> int:
        return id_of(self.java)

    @cached_property
    def arguments(self) -> tuple[object, ...]:
        """All that makes it what it is, but for its children."""
        java, kind = self.java, self.kind
        if kind == "Literal":
            is_number = types.decimal_digits(self.type) or self.type in ("float", "double")
            text = java.toString()
            is_plain = is_number and re.fullmatch(r"[-\d.E]+", text)
            return (Decimal(text) if is_plain else re.sub(r"@[0-9a-f]+\b", "", text),)
        if kind == "Cast":
            zone = java.timeZoneId().toString() if java.needsTimeZone() else None
            digits = types.decimal_digits(self.type)
            return (digits[1] if digits else types.text_of(self.type), zone)
        if kind == "GetStructField":
            return (java.childSchema().fields()[java.ordinal()].name(),)
        if kind == "NamedLambdaVariable":
            return (re.sub(r"_\d+$", "", java.name()),)
        if kind.endswith(_FUNCTIONS):
            return (text_of(java).partition("(")[0],)
        # A parser's schema grows with the fields that are used, and a seed is new in each plan.
        if kind.endswith(("ToStructs", "DataToCatalyst")) or kind in WIDTH_BLIND - {
            "First",
            "Last",
        }:
            return ()
        if not self.children and not java.deterministic():
            return ()
        own = (java.productElement(i) for i in range(java.productArity()))
        texts = (str(each) for each in own if not _holds_expressions(each))
        return tuple(re.sub(r"@[0-9a-f]+\b", "", text) for text in texts)


class Node:
    """A node of a physical plan."""

    def __init__(self, java: Java, sources: Mapping[int, Source]) -> None:
        """`sources` has the ids of their columns."""
        self.java = java
        self.kind: str = java.getClass().getSimpleName()
        self.children = [Node(child, sources) for child in jvm.items(java.children())]
        self.sources: list[Source] = [each for child in self.children for each in child.sources]
        if not self.children and self.output and self.output[0] in sources:
            self.sources = [sources[self.output[0]]]
        self._definitions: dict[int, Expression | None] = {}

    @cached_property
    def output(self) -> list[int]:
        return ids_in(self.java.output())

    @property
    def is_aggregate(self) -> bool:
        return self.kind.endswith("AggregateExec") or self.kind == "MergingSessionsExec"

    def walk(self) -> list["Node"]:
        return [self, *(node for child in self.children for node in child.walk())]

    @cached_property
    def aggregates(self) -> list[Expression]:
        return list(map(Expression, jvm.items(self.java.aggregateExpressions())))

    def definition(self, id: int) -> Expression | None:
        if id not in self._definitions:
            found = self._define(id)
            is_own = found is not None and found.nodeName() != "AttributeReference"
            self._definitions[id] = Expression(found) if is_own else None
        return self._definitions[id]

    def _define(self, id: int) -> Java:
        java = self.java
        if self.kind == "ProjectExec" and id in self.output:
            return java.projectList().apply(self.output.index(id))
        if self.kind.endswith("EvalPythonExec") and id in (results := ids_in(java.resultAttrs())):
            return java.udfs().apply(results.index(id))
        if not self.is_aggregate:
            return None
        if id in self.output:
            result = java.resultExpressions().apply(self.output.index(id))
            if result.nodeName() == "Alias":
                return result
        if id in (keys := ids_in(java.groupingExpressions())):
            return java.groupingExpressions().apply(keys.index(id))
        return next(
            (each.java for each in self.aggregates if each.java.resultId().id() == id), None
        )


@dataclass
class Tracer:
    """Gives meanings for one source, and notes what it passes."""

    source: Source | None
    renames: Mapping[str, str]  # the old names of the source's columns
    opaque: set[str]  # functions whose code cannot be compared
    columns: set[str]

    def of(self, expression: Expression, node: Node, *, with_type: bool = False) -> Meaning:
        meaning = self._of(expression, node)
        if not with_type or meaning == ELSEWHERE:
            return meaning
        return (*meaning, types.text_of(expression.type).replace(" not null", ""))

    def _of(self, expression: Expression, node: Node) -> Meaning:
        kind = expression.kind
        if kind == "AttributeReference":
            return self.of_column(expression.id, node)
        children = expression.children
        if kind in _TRANSPARENT or (
            kind == "Cast" and types.widens(children[0].type, expression.type)
        ):
            return self.of(children[0], node)
        if kind.endswith(_FUNCTIONS):
            self.opaque.add(f"the code of the function {expression.arguments[0]}")
        is_blind = kind in WIDTH_BLIND or (kind == "Cast" and expression.type != "string")
        parts = [self.of(child, node, with_type=not is_blind) for child in children]
        if ELSEWHERE in parts and all(part == ELSEWHERE or part[0] == "Literal" for part in parts):
            return ELSEWHERE
        arguments = expression.arguments
        if kind == "GetStructField":
            self.columns.add(str(arguments[0]))
            arguments = (self.renames.get(str(arguments[0]), arguments[0]),)
        return (kind, arguments, *parts)

    def of_column(self, id: int, node: Node) -> Meaning:
        if node.sources and self.source not in node.sources:
            return ELSEWHERE
        if defined := node.definition(id):
            inner = defined.children[0] if defined.kind == "Alias" else None
            is_itself = inner and inner.kind == "AttributeReference" and inner.id == id
            return self.of(
                defined, node if node.is_aggregate and not is_itself else node.children[0]
            )
        if node.kind == "UnionExec":
            position = node.output.index(id)
            return self._one_of([self.of_column(c.output[position], c) for c in node.children])
        if node.kind == "ExpandExec":
            position = node.output.index(id)
            rows = jvm.items(node.java.projections())
            return self._one_of(
                [self.of(Expression(r.apply(position)), node.children[0]) for r in rows]
            )
        if node.kind == "GenerateExec" and id in (made := ids_in(node.java.generatorOutput())):
            generator = self.of(Expression(node.java.generator()), node.children[0])
            return generator if generator == ELSEWHERE else (*generator, made.index(id))
        below = next((child for child in node.children if id in child.output), None)
        if below or (id not in node.output and node.children):
            return self.of_column(id, below or node.children[0])
        name = node.java.output().apply(node.output.index(id)).name() if id in node.output else ""
        if node.children:
            self.opaque.add(f"how {node.kind.removesuffix('Exec')} computes its columns")
        self.columns.add(name)
        return ("column", bool(node.sources), self.renames.get(name, name))

    @staticmethod
    def _one_of(meanings: list[Meaning]) -> Meaning:
        distinct = frozenset(meanings) - {ELSEWHERE}
        return ("one of", distinct) if len(distinct) > 1 else next(iter(distinct), ELSEWHERE)
