"""The nodes and expressions of a physical plan, and where each column is defined."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from statekeep.spark import jvm, types
from statekeep.spark.jvm import Java
from statekeep.spark.sources import Source

# These give the same value if a number that goes into them is widened.
WIDTH_BLIND = {
    *("Sum", "Average", "Count", "Min", "Max", "First", "Last", "MaxBy", "MinBy"),
    *("Add", "Subtract", "Multiply", "UnaryMinus", "Abs", "If", "CaseWhen", "Coalesce"),
    *("EqualTo", "EqualNullSafe", "LessThan", "LessThanOrEqual", "GreaterThan", "In"),
    *("GreaterThanOrEqual", "And", "Or", "Not", "IsNull", "IsNotNull", "GetStructField"),
    *("Remainder", "Pmod", "AggregateExpression", "CreateNamedStruct", "CreateArray"),
    *("Greatest", "Least"),
}
_FUNCTIONS = ("UDF", "UDAF", "ScalaAggregator")
# These options of a parser only say which records it rejects.
_TOLERANCE = ("mode", "allow", "columnnameofcorruptrecord")
_ADDRESS = r"(\b(?:[a-z]\w*\.)+[A-Z][\w$/.]*)@[0-9a-f]+\b"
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


def _comparable(argument: Java) -> object:
    """An object's address differs between plans, but data that looks like one must stay."""
    if not hasattr(argument, "_target_id"):
        return str(argument)
    if jvm.is_instance(argument, "scala.collection.Set"):
        return frozenset(argument.mkString("\0").split("\0"))
    if jvm.is_instance(argument, "scala.collection.Seq"):
        return tuple(map(_comparable, jvm.items(argument)))
    text = argument.toString()
    is_data = jvm.is_instance(argument, "org.apache.spark.unsafe.types.UTF8String")
    return text if is_data else re.sub(_ADDRESS, r"\1", text)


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
    def references(self) -> list[int]:
        return ids_in(self.java.references().toSeq())

    @property
    def is_function(self) -> bool:
        """Whether it runs the user's own code."""
        return self.kind.endswith(_FUNCTIONS)

    @cached_property
    def code(self) -> object:
        """Equal for two functions only if they are the same. The reverse does not hold."""
        return self.java.func().command().hashCode() if "Python" in self.kind else self

    @property
    def conjuncts(self) -> list["Expression"]:
        if self.kind == "And":
            return [each for child in self.children for each in child.conjuncts]
        return [] if self.kind == "IsNotNull" else [self]  # Spark infers those

    def _value(self) -> object:
        text = self.java.toString()
        if text == "null" and self.java.nullable():
            return None
        if types.decimal_digits(self.type) or self.type in ("float", "double"):
            return Decimal(text) if re.fullmatch(r"[-\d.E]+", text) else text
        return self.java.sql()

    def _parser_arguments(self) -> tuple[object, ...]:
        """The schema grows with the fields that are used, and only CSV goes by their order."""
        options = jvm.options_in(self.java.options()).items()
        kept = frozenset(each for each in options if not each[0].startswith(_TOLERANCE))
        is_csv = self.kind == "CsvToStructs"
        return (kept, tuple(self.java.schema().fieldNames())) if is_csv else (kept,)

    @cached_property
    def arguments(self) -> tuple[object, ...]:
        """All that makes it what it is, but for its children."""
        java, kind = self.java, self.kind
        if kind == "Literal":
            is_object = java.dataType().typeName() == "object"
            return (_comparable(java.value()) if is_object else self._value(),)
        if kind == "Cast":
            zone = java.timeZoneId().toString() if java.needsTimeZone() else None
            digits = types.decimal_digits(self.type)
            return (digits[1] if digits else types.text_of(self.type), zone)
        if kind == "GetStructField":
            return (java.childSchema().fields()[java.ordinal()].name(),)
        if kind == "NamedLambdaVariable":
            return (re.sub(r"_\d+$", "", java.name()),)
        if self.is_function:
            return (text_of(java).partition("(")[0],)
        if kind.endswith("ToStructs"):
            return self._parser_arguments()
        if kind.endswith("DataToCatalyst") or kind in WIDTH_BLIND - {"First", "Last"}:
            return ()
        if not self.children and not java.deterministic():
            return ()  # a seed is new in each plan
        own = (java.productElement(i) for i in range(java.productArity()))
        return tuple(_comparable(each) for each in own if not _holds_expressions(each))


def expressions_in(seq: Java) -> list[Expression]:
    return list(map(Expression, jvm.items(seq)))


class Node:
    """A node of a physical plan."""

    def __init__(self, java: Java, sources: Mapping[int, Source]) -> None:
        """`sources` has the ids of their columns."""
        self.java = java
        self.kind: str = java.getClass().getSimpleName()
        self.children = [Node(child, sources) for child in jvm.items(java.children())]
        self.parent: Node | None = None
        for child in self.children:
            child.parent = self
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

    def way_up(self) -> list["Node"]:
        """From itself to the root."""
        return [self, *(self.parent.way_up() if self.parent else [])]

    def leaves(self) -> list["Node"]:
        return [node for node in self.walk() if not node.children]

    @cached_property
    def names(self) -> list[str]:
        return list(self.java.schema().fieldNames())

    @cached_property
    def table(self) -> str:
        """What a scan of a static table reads, if that has a name."""
        if self.kind == "FileSourceScanExec":
            return str(self.java.relation().location().rootPaths().mkString(", "))
        if self.kind == "RowDataSourceScanExec":
            return str(self.java.relation().toString())
        return str(self.java.table().name()) if self.kind == "BatchScanExec" else ""

    @cached_property
    def conditions(self) -> list[Expression]:
        """Of a filter, or of a join beside its keys."""
        if self.kind == "FilterExec":
            return Expression(self.java.condition()).conjuncts
        if not self.kind.endswith(("JoinExec", "CartesianProductExec")):
            return []
        given = self.java.condition()
        given = given.full() if self.kind.startswith("Streaming") else given
        return [each for whole in expressions_in(given.toList()) for each in whole.conjuncts]

    @cached_property
    def join_keys(self) -> list[tuple[Expression, Expression]]:
        if not self.kind.endswith(("HashJoinExec", "SortMergeJoinExec")):
            return []
        sides = (expressions_in(each) for each in (self.java.leftKeys(), self.java.rightKeys()))
        return list(zip(*sides, strict=True))

    @cached_property
    def projections(self) -> list[list[Expression]]:
        """The rows that an Expand makes of each one."""
        return [expressions_in(row) for row in jvm.items(self.java.projections())]

    @cached_property
    def aggregates(self) -> list[Expression]:
        return expressions_in(self.java.aggregateExpressions())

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
