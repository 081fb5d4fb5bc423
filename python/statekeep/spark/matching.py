"""Which old operator and column each new one takes its state from, without a guess."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from statekeep.spark import buffers, jvm, types
from statekeep.spark.comparing import Comparison
from statekeep.spark.operators import Column, Operator
from statekeep.spark.sources import Source, match_sources


class Arguments:
    """The user's `mapping` or `fill`. A name may start with its operator's id, as in "1:total"."""

    def __init__(self, name: str, given: Mapping[Any, Any] | None) -> None:
        if not isinstance(given, Mapping | None):
            raise jvm.refusal(f"{name} is no dict", f'give {name}={{"column": ...}}')
        self.name, self.given = name, dict(given or {})
        self.used: set[object] = set()

    def find(self, *names: object) -> list[Any]:
        """The value of the first of the names that is given, or nothing."""
        found = [name for name in names if name in self.given][:1]
        self.used.update(found)
        return [self.given[name] for name in found]

    def for_column(self, op: Operator, column: Column) -> list[Any]:
        names = [column.name, column.name.removeprefix(column.role + ".")]
        return self.find(*(f"{op.id}:{name}" for name in names), *names)

    def require_all_used(self) -> None:
        if unused := [name for name in self.given if name not in self.used]:
            raise jvm.refusal(
                f"{self.name} has {unused[0]!r}, which the new query does not need it for",
                "leave it out, or spell it as a dry run does",
            )


def checked_mapping(given: Mapping[Any, Any] | None) -> Arguments:
    mapping = Arguments("mapping", given)
    for name, value in mapping.given.items():
        if not isinstance(value, str | int | None):
            raise jvm.refusal(
                f"mapping has {value!r} for {name!r}", "give one old name or id there, or None"
            )
    return mapping


def matched_sources(
    old: list[Source], new: list[Source], mapping: Arguments
) -> dict[Source, Source]:
    given = {
        source.name: None if wanted is None else str(wanted).removeprefix("source ")
        for source in new
        for wanted in mapping.find(f"source {source.name}")
    }
    if unknown := set(given.values()) - {None, *(each.name for each in old)}:
        raise jvm.refusal(f"the old query has no source {unknown.pop()}", "correct the mapping")
    matched = match_sources(old, new, given)
    for source in (each for each in new if each not in matched and each.name not in given):
        for gone in (each for each in old if each not in matched.values()):
            # Other paths and topics are other input, but a table may have moved.
            is_other = source.kind == "files" or (source.topics and gone.topics)
            if source.overlaps(gone) or (gone.kind == source.kind and not is_other):
                raise jvm.refusal(
                    f"source {source.name} ({source}) may be the old source {gone.name} ({gone})",
                    f'give mapping={{"source {source.name}": "source {gone.name}"}} to go on from '
                    "its offsets, or None in its place to start as in a new query",
                )
    return matched


def matched_operators(
    old: list[Operator], new: list[Operator], mapping: Arguments, comparison: Comparison
) -> dict[Operator, Operator]:
    matched: dict[Operator, Operator] = {}
    waiting = []
    for op in new:
        wanted = mapping.find(op.id)
        fitting = [each for each in old if [each.id] == wanted and each.kind == op.kind]
        if wanted not in ([], [None]) and not fitting:
            raise jvm.refusal(
                f"the old query has no operator {wanted[0]} of the kind {op.name}",
                "correct the mapping",
            )
        if fitting:
            matched[op] = fitting[0]
        if not wanted:
            waiting.append(op)

    def shared(before: Operator, op: Operator, columns: list[Column]) -> list[bool]:
        return [
            any(
                each.role == c.role and comparison.is_same(before, op, each, c)
                for each in before.columns
            )
            for c in columns
        ]

    def has_same_keys(before: Operator, op: Operator) -> bool:
        return len(before.keys) == len(op.keys) and all(shared(before, op, op.keys))

    possible = [
        (before, op)
        for op in waiting
        for before in old
        if before.kind == op.kind and not comparison.has_moved(before, op)
    ]
    for fits in (
        lambda before, op: has_same_keys(before, op) and all(shared(before, op, op.columns)),
        has_same_keys,
        lambda before, op: any(shared(before, op, op.columns)),
        lambda before, op: True,
    ):
        free = [each for each in old if each not in matched.values()]
        pairs = [(b, op) for op in waiting for b in free if (b, op) in possible and fits(b, op)]
        for before, op in pairs:
            if sum(one is before or other is op for one, other in pairs) == 1:
                matched[op] = before
                waiting.remove(op)
    for op in waiting:
        if rivals := [e for e in old if e.kind == op.kind and e not in matched.values()]:
            if not any((each, op) in possible for each in rivals):
                raise jvm.refusal(
                    f"the new {op} gets the rows of another branch of the query than the old "
                    f"{rivals[0]} did",
                    f"put the branches back, or give mapping={{{op.id}: None}} to start it empty, "
                    f"or {{{op.id}: {rivals[0].id}}} if the stored rows still hold",
                )
            raise jvm.refusal(
                f"nothing tells whether the new {op} takes the state of the old "
                f"{' or '.join(map(str, rivals))}",
                f"give mapping={{{op.id}: {rivals[0].id}}}, or {{{op.id}: None}} to start it empty",
            )
    return matched


@dataclass
class ColumnMatch:
    """Each of the new operator's columns is in one of these, unless a transform has to give it."""

    kept: dict[Column, Column] = field(default_factory=dict)
    filled: dict[Column, object] = field(default_factory=dict)
    fresh: list[Column] = field(default_factory=list)  # aggregates that start from nothing
    from_rows: list[Column] = field(default_factory=list)  # join keys that the stored rows have


@dataclass
class ColumnMatcher:
    old: Operator
    new: Operator
    comparison: Comparison
    mapping: Arguments
    fill: Arguments
    has_transform: bool

    def run(self) -> ColumnMatch:
        match = ColumnMatch()
        given = {column: self.mapping.for_column(self.new, column) for column in self.new.columns}
        for column in self.new.columns:
            if (
                found := self._named(column, *given[column])
                if given[column]
                else self._alike(column)
            ):
                match.kept[column] = found
        for column in (each for each in match.kept if not given[each]):
            self._require_certain(column, match)
        # A join key comes last, since it may be a column of the rows.
        for column in sorted(self.new.columns, key=lambda each: each.role == "key"):
            if column not in match.kept:
                self._settle(column, match, is_meant=bool(given[column]))
        return match

    def _of_role(self, column: Column) -> list[Column]:
        return [each for each in self.old.columns if each.role == column.role]

    def _nested(self, column: Column) -> list[Column]:
        is_row = column.role in ("left", "right")
        return [f for each in self._of_role(column) if is_row for f in self.old.fields_of(each)]

    def _require_certain(self, column: Column, match: ColumnMatch) -> None:
        before = match.kept[column]
        both = self.old, self.new, before, column
        doubt = self.comparison.doubt(*both)
        names = [other.name for other, each in match.kept.items() if each is before]
        has_claim = len(names) == 1 or (
            column.name == before.name and names.count(column.name) == 1
        )
        is_vague = self.comparison.is_opaque(self.new, column)
        if is_vague and not has_claim and not self.comparison.has_same_code(*both):
            doubt = doubt or "another new column fits that as well"
        if doubt:
            other = "None in its place" if column.function else "another old column"
            raise jvm.refusal(
                f"{column} looks like the old {before}, but {doubt}",
                f'give mapping={{"{column.name}": "{before.name}"}} to go on from it, or {other}',
            )
        if not self.has_transform and refines_key(*both):
            raise jvm.refusal(
                f"the key {column.name} goes from FLOAT to DOUBLE, so a stored 0.1 becomes "
                "0.10000000149, which is another key than a new 0.1",
                f'give transform a function that rounds it, or mapping={{"{column.name}": '
                f'"{before.name}"}} if new rows bring the same FLOAT values',
            )

    def _named(self, column: Column, name: object) -> Column | None:
        if name is None:
            return None
        rivals = self._of_role(column) + self._nested(column)
        found = [each for each in rivals if each.name in (name, f"{each.role}.{name}")]
        if len(found) != 1:
            # The name may be that of a source's column, which the comparison knows.
            if (
                not found
                and name in self.comparison.renames.values()
                and (alike := self._alike(column))
            ):
                return alike
            raise jvm.refusal(
                f"the old {self.old} has {len(found) or 'no'} columns called {name} that "
                f"{column.name} could take",
                f"choose from {', '.join(each.name for each in rivals)}",
            )
        if (
            column.function
            and not self.has_transform
            and not buffers.have_same_form(found[0], column)
        ):
            raise jvm.refusal(
                f"the buffers of {found[0]} cannot stand for those of {column}",
                f'give transform a function that makes them, or mapping={{"{column.name}": None}} '
                "to start from nothing",
            )
        return found[0]

    def _alike(self, column: Column) -> Column | None:
        found = self.comparison.best_of(self.old, self.new, self._of_role(column), column)
        found = found or self.comparison.best_of(self.old, self.new, self._nested(column), column)
        if len(found) > 1 and self.comparison.is_opaque(self.new, column):
            raise jvm.refusal(
                f"{column} could be {' or '.join(each.name for each in found)} of the old query",
                f'say which with mapping={{"{column.name}": "{found[0].name}"}}',
            )
        return next(iter(found), None)

    def _may_be(self, gone: Column, column: Column) -> bool:
        """Whether an aggregate that seems new may be an old one, changed or on a renamed column."""
        if gone.name == column.name:
            return True
        if not gone.function or not column.function or gone.function.kind != column.function.kind:
            return False
        used = [
            {
                name
                for tracer in self.comparison.inputs(op, each, is_new=op is self.new)
                for name in tracer.columns
            }
            for op, each in ((self.old, gone), (self.new, column))
        ]
        return bool(
            used[0] - _source_columns(self.new) - used[1]
            and used[1] - _source_columns(self.old) - used[0]
        )

    def _settle(self, column: Column, match: ColumnMatch, *, is_meant: bool) -> None:
        gone = [each for each in self._of_role(column) if each not in match.kept.values()]
        in_rows = [self.new.stored_keys.get((column, side)) for side in ("left", "right")]
        if column.function:
            rivals = (
                []
                if is_meant or self.has_transform
                else [e for e in gone if self._may_be(e, column)]
            )
            if rivals:
                change = (
                    f"the input of {column} is computed in another way than before"
                    if str(column) == str(rivals[0])
                    else f"{column} is not computed as the old {rivals[0]} was"
                )
                raise jvm.refusal(
                    f"{change}, and it may be meant to go on from what is stored",
                    f'give mapping={{"{column.name}": "{rivals[0].name}"}} to go on, or None in '
                    "its place to start from nothing",
                )
            match.fresh.append(column)
        elif all(in_rows) and not all(each in match.filled for each in in_rows):
            match.from_rows.append(column)
        elif all(in_rows) and in_rows[0]:
            match.filled[column] = match.filled[in_rows[0]]
        elif value := self.fill.for_column(self.new, column):
            match.filled[column] = value[0]
        elif not self.has_transform:
            self._refuse(column, gone)

    def _refuse(self, column: Column, gone: list[Column]) -> None:
        ways = [f'fill={{"{column.name}": value}}', "transform=function"]
        cause = f"the state of the old {self.old} has nothing for {column}"
        if gone:
            rival = next((each for each in gone if each.name == column.name), gone[0])
            ways.append(
                f'mapping={{"{column.name}": "{rival.name}"}} if the stored values still hold'
            )
            if rival.name == column.name:
                cause = f"{column} of {self.new} is computed in another way than what is stored"
        raise jvm.refusal(cause, "give " + ", or ".join(ways))


def refines_key(old: Operator, new: Operator, before: Column, after: Column) -> bool:
    return after.role == "key" and types.refines_floats(old.type_of(before), new.type_of(after))


def _source_columns(op: Operator) -> set[str]:
    sources = op.node.sources if op.node else []
    return {name for source in sources for name in source.column_names}


def source_renames(old: list[Source], new: list[Source], mapping: Arguments) -> dict[str, str]:
    """The entries of the mapping that give a source's column its old name."""
    before, after = (
        {name for source in sources for name in source.column_names} for sources in (old, new)
    )
    renames = {
        name: was for name, was in mapping.given.items() if name in after - before and was in before
    }
    mapping.used.update(renames)
    return renames
