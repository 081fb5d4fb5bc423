"""What a rewrite takes."""

import contextlib
import dataclasses
import itertools
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict

from statekeep import _native
from statekeep.errors import Error
from statekeep.rows import Rows

if TYPE_CHECKING:
    import pyarrow as pa


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


# A file or a folder of files, or a table of pyarrow, pandas, Polars or DuckDB.
RowInput = str | os.PathLike[str] | ArrowStream
# Given a batch as read() gives it, returns the rows that take its place.
Transform = Callable[["pa.RecordBatch"], "pa.RecordBatch | ArrowStream"]


@dataclasses.dataclass(frozen=True)
class Import:
    """Replaces one store or variable: by these rows, or by what this function makes of its own."""

    rows: RowInput | Transform
    _: dataclasses.KW_ONLY
    operator_id: int | None = None
    store_name: str = "default"
    state_var_name: str | None = None
    read_registered_timers: bool = False
    key_schema: str | None = None
    value_schema: str | None = None
    schema_from: str | os.PathLike[str] | None = None
    mapping: dict[str, str] | None = None  # for a field whose name is repeated, its column


class RewriteOptions(TypedDict, total=False):
    batch_id: int | None
    accept_sink_effects: bool
    reuse_batch_ids: bool
    sink: str | os.PathLike[str] | None
    provider: Literal["hdfs", "rocksdb"] | None
    codec: Literal["lz4", "zstd", "snappy", "lzf"] | None
    checkpoint_format: int | None
    zip_version: int | None
    partitions: int | None
    reset_operators: Sequence[int]
    operator_id: int | None
    delete_keys: RowInput | None
    imports: Sequence[Import]
    transform: Transform | None  # short for imports=[Import(transform)]
    memory: int | str | None
    threads: int
    endpoint: str | None
    encryption: str | None
    migration: "Migration | None"  # for statekeep.spark alone


@dataclasses.dataclass(frozen=True)
class Migration:
    """What statekeep.spark has worked out, in a form that Spark can send to its tasks."""

    planned_files: dict[str, bytes]  # the new query's metadata and schemas, by their paths
    json: str
    old_ids: dict[int, int]


def write_files(files: Mapping[str, bytes], folder: str) -> str:
    for name, contents in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(contents)
    return folder


@dataclasses.dataclass
class Request:
    """The options as the native module takes them. With a share, for one of some Spark tasks."""

    checkpoint: _native.Checkpoint
    options: RewriteOptions
    batch_id: int
    share: tuple[int, int] | None = None
    failures: list[BaseException] = dataclasses.field(default_factory=list)
    cleanup: contextlib.ExitStack = dataclasses.field(default_factory=contextlib.ExitStack)

    def keywords(self) -> dict[str, object]:
        given: dict[str, Any] = dict(self.options)
        operator_id = given.pop("operator_id", None)
        imports = list(given.pop("imports", ()))
        if transform := given.pop("transform", None):
            imports.append(Import(transform))
        given["imports"] = [self._import(each, operator_id) for each in imports]
        if (keys := given.pop("delete_keys", None)) is not None:
            given["delete_keys"] = {"operator_id": operator_id, **place_of(keys)}
        if migration := given.get("migration"):
            folder = self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="statekeep-"))
            given["migration"] = (write_files(migration.planned_files, folder), migration.json)
        if given.get("sink") is not None:
            given["sink"] = os.fspath(given["sink"])
        if given.get("memory") is not None:
            given["memory"] = str(given["memory"])
        return given | {"pinned_batch_id": self.batch_id}

    @contextlib.contextmanager
    def raising_failures(self) -> Iterator[None]:
        """Arrow's stream can only carry a message, so a function's own exception is kept here."""
        try:
            with self.cleanup:
                yield
        except Error:
            if self.failures:
                raise self.failures[0] from None
            raise

    def _import(self, wanted: Import, operator_id: int | None) -> dict[str, object]:
        given = {field.name: getattr(wanted, field.name) for field in dataclasses.fields(wanted)}
        del given["rows"]
        if wanted.operator_id is None:
            given["operator_id"] = operator_id
        if wanted.schema_from is not None:
            given["schema_from"] = os.fspath(wanted.schema_from)
        if callable(wanted.rows):
            return given | self._transformed(wanted.rows, given)
        place = place_of(wanted.rows)
        return given | ({} if "stream" in place and self.share and self.share[0] else place)

    def _transformed(self, transform: Transform, table: dict[str, Any]) -> dict[str, object]:
        import pyarrow as pa

        names = ("operator_id", "store_name", "state_var_name", "read_registered_timers")
        options = {name: table[name] for name in names} | {"batch_id": self.batch_id}
        if migration := self.options.get("migration"):
            options["operator_id"] = migration.old_ids[table["operator_id"]]
        reads = [Rows(self.checkpoint, "read", options)]
        if self.share:
            part, parts = self.share
            if part >= parts:
                return {}
            reads = [
                Rows(self.checkpoint, "read", options | {"partition": number, "threads": 1})
                for number in reads[0]._planned.partitions[part::parts]
            ]
        results = (pa.table(transform(batch)) for rows in reads for batch in rows)
        filled = (result for result in results if result.num_rows)
        first = next(filled, None)
        if first is None:
            return {}
        batches = self._alike(itertools.chain([first], filled), first.schema)
        return place_of(pa.RecordBatchReader.from_batches(first.schema, batches))

    def _alike(
        self, tables: Iterable["pa.Table"], schema: "pa.Schema"
    ) -> Iterator["pa.RecordBatch"]:
        try:
            for table in tables:
                if not table.schema.equals(schema):
                    raise TypeError(
                        "the function must give every batch the same types; "
                        f"it gave\n{schema}\nand then\n{table.schema}"
                    )
                yield from table.to_batches()
        except GeneratorExit:
            raise
        except BaseException as failure:
            self.failures.append(failure)
            raise


def place_of(rows: RowInput) -> dict[str, object]:
    if isinstance(rows, (str, os.PathLike)):
        if not os.fspath(rows):
            raise ValueError("the path of the rows is empty")
        return {"file": os.fspath(rows)}
    if not hasattr(rows, "__arrow_c_stream__"):
        raise TypeError(f"rows come from a path or an Arrow stream, not a {type(rows).__name__}")
    return {"stream": rows.__arrow_c_stream__()}
