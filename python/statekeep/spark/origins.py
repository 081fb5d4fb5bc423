"""Where each field of a new table comes from, in the terms of statekeep/migration.h."""

import json
from dataclasses import dataclass, field

from statekeep.checkpoint import spelled
from statekeep.spark import buffers, jvm, types
from statekeep.spark.matching import ColumnMatch
from statekeep.spark.operators import Column, Operator, Place, Table


@dataclass
class Origin:
    kind: str  # copy, copy_or_zero, is_null or constant; or unknown, for a transform to give
    place: Place = ("value", 0)
    power_of_ten: int = 0
    value: object = None
    fields: list["Origin"] = field(default_factory=list)
    name: str = ""  # of a field that is picked from a struct

    def as_json(self) -> dict[str, object]:
        return {
            "kind": self.kind,
            "is_of_key": self.place[0] == "key",
            "field": self.place[-1],
            "power_of_ten": self.power_of_ten,
            "fields": [each.as_json() for each in self.fields],
            "constant": json.dumps(self.value, default=spelled),
        }

    def is_copy_of(self, place: Place) -> bool:
        inner = (each.is_copy_of((*place, i)) for i, each in enumerate(self.fields))
        return (self.kind, self.place, self.power_of_ten) == ("copy", place, 0) and all(inner)


@dataclass
class TableOrigins:
    old: Table
    new: Table
    key: list[Origin]
    value: list[Origin]
    combine: list[str] | None = None

    @property
    def changes_nothing(self) -> bool:
        return (self.old.key, self.old.value) == (self.new.key, self.new.value) and all(
            origin.is_copy_of((row, i))
            for row, origins in (("key", self.key), ("value", self.value))
            for i, origin in enumerate(origins)
        )

    def as_json(self, *, is_imported: bool) -> dict[str, object]:
        key, value = ([] if is_imported else row for row in (self.key, self.value))
        return {
            "name": self.new.name,
            "key": [each.as_json() for each in key],
            "value": [each.as_json() for each in value],
            "combine": self.combine,
        }


@dataclass
class OriginFinder:
    op: Operator  # the new one
    old: Table
    new: Table
    match: ColumnMatch
    has_transform: bool

    def run(self) -> TableOrigins:
        value = [Origin("constant")] if self.op.name == "dedupe" else self._row(("value",))
        return TableOrigins(self.old, self.new, self._row(("key",)), value)

    def _row(self, row: Place) -> list[Origin]:
        fields = self.new.field_at(row)["type"]["fields"]
        return [self._origin((*row, i), each["name"]) for i, each in enumerate(fields)]

    def _origin(self, place: Place, name: str) -> Origin:
        if place in self.new.slots:
            return self._of_column(place, *self.new.slots[place])
        before = types.names_in(self.old.field_at(place[:-1])["type"])
        own = [
            i
            for i, each in enumerate(before)
            if each == name and (*place[:-1], i) not in self.old.slots
        ]
        if self.op.has_variables and place[0] == "key" and len(before) > place[1]:
            own = [place[1]]
        if not own and name == "timeoutTimestamp":
            return Origin("constant", value=-1)  # none is set
        if not own:
            raise jvm.refusal(
                f"the new {self.op} keeps a field of its own, {name}, that the old one lacks",
                "keep its TTL and its watermark as they were, or give "
                f"mapping={{{self.op.id}: None}} to start it empty",
            )
        old_place = (*place[:-1], own[-1])
        if any(other[: len(place)] == place for other in self.new.slots):
            return Origin("copy", old_place, fields=self._row(place))
        types_of = [self.old.field_at(old_place)["type"], self.new.field_at(place)["type"]]
        if not types.spark_accepts(*types_of, nulls_count=False):
            raise jvm.refusal(
                f"{name} in {self.new.name} was {types.text_of(types_of[0])}, and that cannot "
                "change",
                f"keep its type, or give mapping={{{self.op.id}: None}} to start the operator "
                "empty",
            )
        return Origin("copy", old_place)

    def _of_column(self, place: Place, column: Column, part: int) -> Origin:
        if column in self.match.filled:
            return Origin("constant", value=self.match.filled[column])
        if column in self.match.fresh:
            return Origin("constant", value=buffers.initial_values(column)[part])
        before = self.match.kept.get(column)
        if before is None or (column.function and not buffers.have_same_form(before, column)):
            return Origin("unknown")
        is_sum = buffers.is_widened_sum(before, column)
        first = self.old.place_of(before, 0)
        if is_sum and first and len(before.parts) <= len(column.parts):
            gains_flag = len(before.parts) < len(column.parts)  # a wide decimal's "isEmpty"
            if part == 0:
                return Origin(
                    "copy_or_zero" if gains_flag else "copy", first, column.scale - before.scale
                )
            if gains_flag:
                return Origin("is_null", first)
        old_place = self.old.place_of(before, part) if before.parts == column.parts else None
        if old_place and (part > 0 or before.scale == column.scale):
            old_field, new_field = self.old.field_at(old_place), self.new.field_at(place)
            if types.widens(*({"type": "struct", "fields": [f]} for f in (old_field, new_field))):
                return Origin("copy", old_place)
            is_row = column.role in ("left", "right")
            if is_row and (picked := _picked(old_field["type"], new_field["type"], old_place)):
                return picked
        if self.has_transform:
            return Origin("unknown")
        was = types.text_of(self.old.field_at(old_place or first or ("value",))["type"])
        raise jvm.refusal(
            f"{column.name_of(part)} is stored as {was}, and "
            f"{types.text_of(self.new.field_at(place)['type'])} may not hold that",
            "give transform a function that converts it",
        )


def _picked(old: types.Type, new: types.Type, place: Place, name: str = "") -> Origin | None:
    """A struct with some of the old one's fields, by their names."""
    if types.widens(old, new):
        return Origin("copy", place, name=name)
    if not types.kind_of(old) == types.kind_of(new) == "struct":
        return None
    names, fields = types.names_in(old), []
    for each in new["fields"]:
        if names.count(each["name"]) != 1:
            return None
        i = names.index(each["name"])
        inner = _picked(old["fields"][i]["type"], each["type"], (*place, i), each["name"])
        if inner is None:
            return None
        fields.append(inner)
    return Origin("copy", place, fields=fields, name=name)


def ways_to_combine(op: Operator, table: Table, fresh: list[Column]) -> list[str] | Column | None:
    """For each field of the value; or the aggregate that prevents it; or None for this operator."""
    if op.name.startswith("dedupe"):
        return ["max" if op.name == "dedupeWithinWatermark" else "either"]  # the later expiry
    if op.name != "stateStoreSave":
        return None
    ways = []
    for position in range(len(table.value["fields"])):
        column, part = table.slots["value", position]
        if not column.function or column in fresh:
            ways.append("either")
        elif own := buffers.ways_to_combine(column):
            ways.append(own[part])
        else:
            return column
    return ways
