"""State as a DataFrame. It needs Spark 4, and this package on every executor."""

import typing
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

import statekeep
from statekeep.checkpoint import ReadOptions

_KINDS = {**typing.get_type_hints(ReadOptions), "key": str, "path": str, "endpoint": str}
del _KINDS["limit"]  # each task would apply it; DataFrame.limit() does the job


def _refusal(condition: str, cause: str, next_step: str) -> statekeep.RequestError:
    return statekeep.RequestError(condition, "", cause, next_step)


def _typed(name: str, text: str, kind: object) -> object:
    try:
        if kind is bool:
            return bool(["false", "true"].index(text.lower()))
        return int(text) if int in (kind, *typing.get_args(kind)) else text
    except ValueError:
        raise _refusal(
            "STDS_INVALID_OPTION_VALUE.WITH_MESSAGE", f"{name} cannot be {text!r}", "correct it"
        ) from None


def _parse_options(given: dict[str, str]) -> dict[str, Any]:
    """Spark's option names ignore case. A misspelt one would give other rows, so it is refused."""
    names = {name.replace("_", ""): name for name in _KINDS}
    options = {}
    for spelled, text in given.items():
        name = names.get(spelled.lower().replace("_", ""))
        if name is None:
            raise _refusal(
                "STATEKEEP_INVALID_OPTION",
                f"there is no option {spelled}",
                "use those of statestore",
            )
        options[name] = _typed(spelled, text, _KINDS[name])
    if "path" not in options:
        raise _refusal("STDS_REQUIRED_OPTION_UNSPECIFIED", "there is no path", "give it to load()")
    return options


def _read(path: str, endpoint: str | None = None, **options: Any) -> statekeep.Rows:
    return statekeep.open(path, endpoint=endpoint).read(**options)


class _Reader(DataSourceReader):  # type: ignore[misc]
    def __init__(self, options: dict[str, Any]) -> None:
        # Every task reads the batch that was the last when the read was planned.
        rows = _read(**options)
        self._options = options | rows._options
        self._partitions = rows._planned.partitions

    def partitions(self) -> list[InputPartition]:
        return [InputPartition(number) for number in self._partitions]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        options: dict[str, Any] = {"threads": 1, **self._options, "partition": partition.value}
        yield from _read(**options)


class StatekeepDataSource(DataSource):  # type: ignore[misc]
    """`spark.read.format("statekeep")`: the options of `statestore`, and a task a partition."""

    @classmethod
    def name(cls) -> str:
        return "statekeep"

    def schema(self) -> StructType:
        rows = _read(**_parse_options(self.options))
        return from_arrow_schema(pa.schema(rows), prefer_timestamp_ntz=True)

    def reader(self, schema: StructType) -> DataSourceReader:
        return _Reader(_parse_options(self.options))
