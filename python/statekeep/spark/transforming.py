"""A migration of one table in Arrow, for a user's function or a new join key, and for samples."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from statekeep.checkpoint import Checkpoint, TableOptions
from statekeep.errors import DamageError, RequestError
from statekeep.spark import types
from statekeep.spark.operators import Place, Table
from statekeep.spark.origins import Origin, TableOrigins

# Returns the batch with other columns or fewer rows, or a dict of the columns to set.
Function = Callable[[pa.RecordBatch], Any]
Arrays = dict[str, pa.Array]


def _names(table: Table) -> dict[Place, str]:
    return {place: column.name_of(part) for place, (column, part) in table.slots.items()}


def _array_at(batch: pa.RecordBatch, place: Place) -> pa.Array:
    array = batch[place[0]]
    for position in place[1:]:
        array = array.flatten()[position]
    return array


def _array_of(origin: Origin, batch: pa.RecordBatch) -> pa.Array:
    if origin.kind == "constant":
        return pa.repeat(origin.value, batch.num_rows)
    array = _array_at(batch, origin.place)
    if origin.fields:
        parts = [_array_of(each, batch) for each in origin.fields]
        names = [each.name for each in origin.fields]
        return pa.StructArray.from_arrays(parts, names, mask=array.is_null())
    if origin.kind == "is_null":
        return array.is_null()
    if origin.kind == "copy_or_zero":
        array = array.fill_null(0)
    if not origin.power_of_ten:
        return array
    shifted = (n and Decimal(int(n)).scaleb(origin.power_of_ten) for n in array.to_pylist())
    return pa.array([None if n is None else f"{Decimal(n):f}" for n in shifted], pa.string())


@dataclass
class TableTransform:
    """It holds nothing of the JVM's, so Spark can send it to its tasks."""

    schemas: dict[str, types.Type]
    origins: dict[str, list[Origin]]
    old_names: dict[Place, str]
    new_names: dict[Place, str]
    function: Function | None
    keys_in_rows: dict[str, str] = field(default_factory=dict)  # of a join, with their columns
    numbered: int = 0

    @classmethod
    def of(cls, table: TableOrigins, function: Function | None) -> "TableTransform":
        schemas = {"key": table.new.key, "value": table.new.value}
        origins = {"key": table.key, "value": table.value}
        return cls(schemas, origins, _names(table.old), _names(table.new), function)

    def old_columns(self, batch: pa.RecordBatch) -> Arrays:
        return {name: _array_at(batch, place) for place, name in self.old_names.items()}

    def _origin_at(self, place: Place) -> Origin:
        origin = self.origins[place[0]][place[1]]
        return origin.fields[place[2]] if len(place) > 2 else origin

    def new_columns(self, batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Arrays]:
        """With the old rows that they are of."""
        origins = {name: self._origin_at(place) for place, name in self.new_names.items()}
        columns = {name: _array_of(o, batch) for name, o in origins.items() if o.kind != "unknown"}
        if self.function:
            old = {f"old.{name}": array for name, array in self.old_columns(batch).items()}
            row_numbers = {"_row": pa.array(range(batch.num_rows), pa.int64())}
            given = self.function(pa.RecordBatch.from_pydict(columns | old | row_numbers))
            result = _table_of(given, columns | row_numbers, list(origins))
            columns = {name: result[name].combine_chunks() for name in result.column_names}
            if "_row" not in columns and result.num_rows != batch.num_rows:
                raise _misfit("it changed the number of rows, and dropped _row", list(origins))
            batch = batch.take(columns["_row"]) if "_row" in columns else batch
        columns |= {
            key: columns[name] for key, name in self.keys_in_rows.items() if name in columns
        }
        if missing := [name for name in origins if name not in columns]:
            raise _misfit(f"it did not return {missing[0]}", list(origins))
        return batch, {name: columns[name] for name in origins}

    def __call__(self, batch: pa.RecordBatch) -> pa.Table:
        batch, columns = self.new_columns(batch)
        arrays = {}
        for row, schema in self.schemas.items():
            for i, name in enumerate(types.distinct_names(schema)):
                arrays[f"{row}.{name}"] = self._field((row, i), schema["fields"][i], batch, columns)
        return pa.table(arrays)

    def _field(
        self, place: Place, about: dict[str, Any], batch: pa.RecordBatch, columns: Arrays
    ) -> pa.Array:
        origin = self._origin_at(place)
        if place in self.new_names:
            return columns[self.new_names[place]]
        if origin.fields:
            fields = enumerate(about["type"]["fields"])
            parts = [self._field((*place, i), each, batch, columns) for i, each in fields]
            nulls = _array_at(batch, origin.place).is_null()
            return pa.StructArray.from_arrays(
                parts, types.distinct_names(about["type"]), mask=nulls
            )
        if about["name"] == "index":
            # Rows of several old keys may get one key. The import numbers them from 0 again.
            first, self.numbered = self.numbered, self.numbered + batch.num_rows
            partition = pc.shift_left(batch["partition_id"].cast(pa.int64()), 40)
            return pc.add(partition, pa.array(range(first, self.numbered), pa.int64()))
        if about["name"] == "sessionStartTime":
            window = next(
                i
                for i, f in enumerate(self.schemas["value"]["fields"])
                if "spark.sessionWindow" in f["metadata"]
            )
            return columns[self.new_names["value", window]].flatten()[0]
        return _array_of(origin, batch)


def sample_of(checkpoint: Checkpoint, operator_id: int, store_name: str) -> pa.RecordBatch | None:
    """One row. The last batch's changes are tried first, since they take no replay."""
    table: TableOptions = {
        "operator_id": operator_id,
        "store_name": store_name,
        "threads": 1,
        "limit": 1,
    }
    with contextlib.suppress(DamageError, RequestError):  # a snapshot has no change feed
        last = checkpoint._progress().batch_id
        feed = checkpoint.read(read_change_feed=True, change_start_batch_id=last, **table)
        for batch in feed:
            if batch["change_type"][0].as_py() == "update":
                return batch
    return next(iter(checkpoint.read(**table)), None)


def _table_of(given: Any, known: Arrays, wanted: list[str]) -> pa.Table:
    """What a function has returned."""
    if not isinstance(given, Mapping):
        if not hasattr(given, "columns"):
            raise _misfit(f"it returned {given!r:.40}, and not a batch or a dict", wanted)
        return pa.table(given)
    count = len(known["_row"])
    arrays = {}
    for name, values in given.items():
        if name not in wanted:
            raise _misfit(f"it returned {name}, which is no column", wanted)
        if isinstance(values, str | bytes | Mapping | pa.Scalar) or not hasattr(values, "__len__"):
            raise _misfit(f"it returned one value for {name}, and not an array", wanted)
        if len(values) != count:
            raise _misfit(f"its {name} has the length {len(values)}, and the batch {count}", wanted)
        try:
            arrays[name] = pa.table({name: values})[name]
        except (pa.ArrowException, TypeError) as error:
            raise _misfit(f"Arrow cannot hold its {name}: {error}", wanted) from None
    return pa.table(known | arrays)


def _misfit(cause: str, wanted: list[str]) -> RequestError:
    next_step = f"the new columns are {', '.join(wanted)}"
    return RequestError(
        "STATEKEEP_CANNOT_MIGRATE", "", f"transform does not fit: {cause}", next_step
    )
