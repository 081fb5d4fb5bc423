"""The buffers of Spark's aggregate functions."""

from statekeep.spark import jvm, lineage, types
from statekeep.spark.jvm import Java
from statekeep.spark.operators import Column

_AGGREGATE = "org.apache.spark.sql.catalyst.expressions.aggregate."
_ORDERED = ("boolean", "float", "double", "decimal", "date", "timestamp", "timestamp_ntz", "binary")


def _plain(value: Java, column: Column) -> object:
    if isinstance(value, bytearray):
        return bytes(value)
    if jvm.is_instance(value, "org.apache.spark.sql.types.Decimal"):
        return str(value.toJavaBigDecimal())
    if hasattr(value, "_target_id"):
        raise jvm.refusal(
            f"the initial value of {column} is of a type that cannot be written from here",
            "give transform a function that returns its buffers",
        )
    return value


def initial_values(column: Column) -> list[object]:
    """What each buffer holds before the aggregate has had a row."""
    assert column.function
    function = column.function.java
    if jvm.is_instance(function, _AGGREGATE + "DeclarativeAggregate"):
        values = [each.eval(None) for each in jvm.items(function.initialValues())]
    elif jvm.is_instance(function, _AGGREGATE + "TypedImperativeAggregate"):
        values = [function.serialize(function.createAggregationBuffer())]
    else:
        row = jvm.spark_class("GenericInternalRow")(len(column.parts))
        function.withNewMutableAggBufferOffset(0).initialize(row)
        values = list(row.values())
    return [_plain(value, column) for value in values]


def ways_to_combine(column: Column) -> list[str] | None:
    """For each buffer, what two groups that become one give. None if only Spark can tell."""
    assert column.function
    kind, type = column.function.kind, column.input.type if column.input else None
    if kind in ("Count", "Average") or (kind == "Sum" and len(column.parts) == 1):
        return ["sum"] * len(column.parts)
    if kind == "Sum" and types.kind_of(type) == "decimal":
        return ["sum", "min"]  # the second says whether it is empty
    is_ordered = type and (
        type == "string" or types.is_integer(type) or types.kind_of(type) in _ORDERED
    )
    return [kind.lower()] if kind in ("Min", "Max") and is_ordered else None


def have_same_form(old: Column, new: Column) -> bool:
    """Whether one's buffers can stand for the other's, once their numbers are widened."""
    assert old.function and new.function
    before, after = old.function, new.function
    if before.kind != after.kind:
        return False
    if before.kind in lineage.WIDTH_BLIND:
        return True
    inputs = ([types.text_of(child.type) for child in each.children] for each in (before, after))
    return before.arguments == after.arguments and next(inputs) == next(inputs)


def is_widened_sum(old: Column, new: Column) -> bool:
    """Its buffer may then be of a type that does not hold every value of the old one's."""
    is_sum = old.function and old.function.kind in ("Sum", "Average")
    return bool(is_sum and old.input and new.input and types.widens(old.input.type, new.input.type))
