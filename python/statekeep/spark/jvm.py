"""Spark's internals through Py4J. Their packages differ between releases."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

from pyspark import SparkContext
from pyspark.java_gateway import ensure_callback_server_started
from pyspark.sql import DataFrame

from statekeep.errors import RequestError

Java = Any

_SQL = "org.apache.spark.sql."
_PACKAGES = (
    *("catalyst.expressions.", "catalyst.plans.logical.", "catalyst.analysis."),
    *("execution.streaming.runtime.", "execution.streaming.checkpointing."),
    *("execution.streaming.sinks.", "execution.streaming.", "catalyst.streaming."),
    *("classic.", "streaming.", ""),
)


def refusal(cause: str, next_step: str) -> RequestError:
    return RequestError("STATEKEEP_CANNOT_MIGRATE", "", cause, next_step)


def view() -> Java:
    return SparkContext._jvm


@functools.cache
def _find(jvm: Java, name: str) -> Java:
    for package in _PACKAGES:
        found = getattr(jvm, _SQL + package + name)
        if type(found).__name__ == "JavaClass":
            return found
    raise refusal(f"this Spark has no class {name}", "use a release from 3.5 to 4.3")


def spark_class(name: str) -> Java:
    return _find(view(), name)


def singleton(name: str) -> Java:
    return getattr(spark_class(name + "$"), "MODULE$")


@functools.cache
def _java_class(jvm: Java, name: str) -> Java:
    return getattr(jvm, name)._java_lang_class


def is_instance(value: object, class_name: str) -> bool:
    return hasattr(value, "_target_id") and bool(_java_class(view(), class_name).isInstance(value))


def items(seq: Java) -> list[Java]:
    return [seq.apply(i) for i in range(seq.size())]


def seq_of(values: list[Java]) -> Java:
    return view().PythonUtils.toSeq(values)


def option_of(value: object) -> Java:
    return view().scala.Option.apply(value)


def value_in(option: Java) -> Java:
    return option.get() if option.isDefined() else None


def options_in(map: Java) -> dict[str, str]:
    """Of a Scala map, with the names in lower case."""
    return {pair._1().lower(): pair._2() for pair in items(map.toList())}


def java_frame(df: Any, name: str) -> Java:
    if not isinstance(df, DataFrame) or type(df).__module__.startswith("pyspark.sql.connect"):
        raise refusal(
            f"{name} is no DataFrame of a classic Spark session",
            "give the DataFrame before writeStream; a Spark Connect client cannot plan a query",
        )
    return df._jdf


class Rule:
    """A function as the PartialFunction that Spark's transforms take. It returns what stays."""

    class Java:
        implements: ClassVar = ["scala.PartialFunction"]

    def __init__(self, function: Callable[[Any], Any]) -> None:
        ensure_callback_server_started(SparkContext._gateway)
        self._function = function

    def applyOrElse(self, node: Any, default: Any) -> Any:
        return self._function(node)
