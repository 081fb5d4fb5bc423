"""Writes a checkpoint for a changed query."""

import dataclasses
import json
import os
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import pyarrow as pa

import statekeep
from statekeep import _native
from statekeep.rewriting import Import, Migration, Request, RewriteOptions
from statekeep.spark import comparing, jvm, matching, planning, types
from statekeep.spark.checking import behaviour_findings, option_changes
from statekeep.spark.comparing import Comparison, Query
from statekeep.spark.matching import Arguments, ColumnMatch
from statekeep.spark.operators import Operator
from statekeep.spark.origins import OriginFinder, TableOrigins, ways_to_combine
from statekeep.spark.sources import Source
from statekeep.spark.tasks import rewrite as on_executors
from statekeep.spark.transforming import Function, TableTransform, sample_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


class TargetOptions(TypedDict, total=False):
    """As a rewrite takes them."""

    partitions: int | None
    provider: Literal["hdfs", "rocksdb"] | None
    accept_sink_effects: bool
    sink: str | os.PathLike[str] | None
    memory: int | str | None
    threads: int
    endpoint: str | None
    encryption: str | None


@dataclass(frozen=True)
class ColumnMapping:
    new: str | None  # None if the old one is dropped
    old: str | None
    how: str


@dataclass(frozen=True)
class MigratedOperator:
    operator_id: int
    operator_name: str
    old_operator_id: int | None  # None if it starts empty
    columns: list[ColumnMapping] = field(default_factory=list)
    sample_before: dict[str, object] | None = None
    sample_after: dict[str, object] | None = None
    rows: int | None = None  # those that were read; None in a dry run


@dataclass(frozen=True)
class MigratedSource:
    source: str
    description: str
    old_source: str | None  # None unless it goes on from that one's offsets


@dataclass(frozen=True)
class MigrationReport:
    target: str
    batch_id: int
    dry_run: bool
    operators: list[MigratedOperator]
    sources: list[MigratedSource]
    notes: list[str]

    def __str__(self) -> str:
        lines = [
            f"{'Would write' if self.dry_run else 'Wrote'} batch {self.batch_id} to {self.target}."
        ]
        for op in self.operators:
            origin = (
                "is new" if op.old_operator_id is None else f"was operator {op.old_operator_id}"
            )
            rows = "" if op.rows is None else f", with {op.rows:,} row{'s' * (op.rows != 1)}"
            lines.append(f"  operator {op.operator_id} ({op.operator_name}) {origin}{rows}")
            lines += [f"    {each.new or each.old}: {each.how}" for each in op.columns]
            if op.sample_before is not None:
                lines += [
                    f"    a row before: {op.sample_before}",
                    f"    and after:    {op.sample_after}",
                ]
        for source in self.sources:
            origin = "is new" if source.old_source is None else f"was source {source.old_source}"
            lines.append(f"  source {source.source} ({source.description}) {origin}")
        return "\n".join(lines + self.notes)


@dataclass
class _OperatorPlan:
    old: Operator
    new: Operator
    match: ColumnMatch
    function: Function | None
    tables: list[TableOrigins] = field(init=False)

    def __post_init__(self) -> None:
        if self.function and self.new.has_variables:
            raise jvm.refusal(
                f"transform cannot take the variables of {self.new}",
                "edit them with rewrite(imports=[statekeep.Import(function, state_var_name=...)])",
            )
        self.tables = [
            OriginFinder(
                self.new, self.old.tables[name], table, self.match, bool(self.function)
            ).run()
            for name, table in self.new.tables.items()
            if name in self.old.tables
        ]
        if self.new.has_variables and (self.merges or len(self.new.keys) != len(self.old.keys)):
            raise jvm.refusal(
                f"the key of {self.new} cannot change",
                f"keep it, or give mapping={{{self.new.id}: None}} to start the operator empty",
            )
        if (self.merges or self.function) and not self.new.is_join:
            self._combine()

    @property
    def merges(self) -> bool:
        return any(key not in self.match.kept.values() for key in self.old.keys)

    @property
    def goes_through_arrow(self) -> bool:
        is_rebuilt = (
            self.merges or self.match.from_rows or any(c.within for c in self.match.kept.values())
        )
        return bool(self.function or (self.new.is_join and is_rebuilt))

    @property
    def tables_of_rows(self) -> list[TableOrigins]:
        return [
            each for each in self.tables if any(place[0] == "value" for place in each.new.slots)
        ] or ([] if self.new.has_variables else self.tables[:1])

    def _combine(self) -> None:
        [table] = self.tables
        ways = ways_to_combine(self.new, table.new, [] if self.function else self.match.fresh)
        if isinstance(ways, list):
            table.combine = ways
        elif not self.function:
            what = f"the buffers of {ways}" if ways else f"the rows of {self.new}"
            raise jvm.refusal(
                f"the new key puts groups together, and statekeep cannot merge {what}",
                "give transform a function that keeps one row for each key"
                + (
                    f', or mapping={{"{ways.name}": None}} to start it from nothing' if ways else ""
                ),
            )

    def transform_of(self, table: TableOrigins) -> TableTransform:
        transform = TableTransform.of(table, self.function)
        for (key, side), column in self.new.stored_keys.items():
            if table.new.name.startswith(side) and self.goes_through_arrow:
                transform.keys_in_rows[key.name] = column.name
        return transform

    def imports(self) -> list[Import]:
        return [
            Import(self.transform_of(table), operator_id=self.new.id, store_name=table.new.name)
            for table in (self.tables_of_rows if self.goes_through_arrow else [])
        ]

    def as_json(self) -> dict[str, object]:
        changes = self.goes_through_arrow or self.merges
        tables = [each for each in self.tables if changes or not each.changes_nothing]
        return {
            "id": self.new.id,
            "old_id": self.old.id,
            "tables": [each.as_json(is_imported=self.goes_through_arrow) for each in tables],
        }

    def columns(self) -> list[ColumnMapping]:
        found = []
        for column in self.new.columns:
            before = self.match.kept.get(column)
            if before:
                was, now = (
                    types.text_of(each or "")
                    for each in (self.old.type_of(before), self.new.type_of(column))
                )
                how = f"from {before}" + (f", {was} to {now}" if was != now else "")
            elif column in self.match.fresh:
                how = "new, and starts from its initial value" + " unless transform sets it" * bool(
                    self.function
                )
            elif column in self.match.filled:
                how = f"new, with the value {self.match.filled[column]!r}"
            else:
                how = "from the stored rows" if column in self.match.from_rows else "from transform"
            found.append(ColumnMapping(column.name, before.name if before else None, how))
        for column in self.old.columns:
            if column not in self.match.kept.values():
                merged = ", and groups that only it told apart are merged" * (column.role == "key")
                found.append(ColumnMapping(None, column.name, "dropped" + merged))
        return found

    def report(self, checkpoint: statekeep.Checkpoint) -> MigratedOperator:
        report = MigratedOperator(self.new.id, self.new.name, self.old.id, self.columns())
        for table in [] if self.new.has_variables else self.tables_of_rows:
            if batch := sample_of(checkpoint, self.old.id, table.new.name):
                transform = self.transform_of(table)
                before, after = (
                    {name: array[0].as_py() for name, array in arrays.items() if len(array)}
                    for arrays in (transform.old_columns(batch), transform.new_columns(batch)[1])
                )
                return dataclasses.replace(report, sample_before=before, sample_after=after)
        return report


def _functions(
    transform: Function | Mapping[int, Function] | None, kept: list[Operator]
) -> dict[int, Function]:
    ids = [op.id for op in kept]
    if transform is None:
        return {}
    if not all(
        map(callable, transform.values() if isinstance(transform, Mapping) else [transform])
    ):
        raise jvm.refusal("transform is no function", "give one that takes a pyarrow.RecordBatch")
    if not isinstance(transform, Mapping) and len(ids) == 1:
        return {ids[0]: transform}
    if isinstance(transform, Mapping) and transform.keys() <= set(ids):
        return dict(transform)
    raise jvm.refusal(
        "transform does not say which operator it is for",
        f"give transform={{id: function}}, with ids from: {', '.join(map(str, kept)) or 'none'}",
    )


def _checked_fill(given: Mapping[str, object] | None) -> Arguments:
    fill = Arguments("fill", given)
    for name, value in fill.given.items():
        try:
            pa.scalar(value)
        except (pa.ArrowException, OverflowError):
            raise jvm.refusal(
                f"fill has {value!r:.40} for {name!r}, which no column can hold",
                "give a plain value, such as a number, a text or a datetime",
            ) from None
    return fill


def _source_folders(matched: Mapping[Source, Source]) -> dict[str, str]:
    folders = {(old.folder, new.folder) for new, old in matched.items()}
    if len(dict(folders)) != len(folders) or len({new for _, new in folders}) != len(folders):
        raise jvm.refusal(
            "a source that one query reads twice is two sources in the other",
            'keep using one DataFrame twice, or two, as before; or give mapping={"source N": None}',
        )
    return dict(folders)


def migration_of(
    new: Query,
    operators: list[dict[str, Any]],
    sources: list[dict[str, Any]],
    folders: dict[str, str],
) -> Migration:
    text = json.dumps({"operators": operators, "sources": sources, "source_folders": folders})
    old_ids = {op["id"]: op["old_id"] for op in operators if op["old_id"] is not None}
    return Migration(new.plan.files, text, old_ids)


def zip_version_for(df: Any, stored: planning.Schemas) -> int | None:
    return (
        None if stored["checkpoint_format"] == 1 else 2 if planning.release_of(df) == (4, 0) else 1
    )


def _notes(
    old: Query, plans: Mapping[Operator, _OperatorPlan], comparison: Comparison
) -> list[str]:
    kept = [plan.old for plan in plans.values()]
    notes = [f"The state of the old {op} is dropped." for op in old.operators if op not in kept]
    for source in old.plan.sources:
        if source not in comparison.old_sources.values():
            notes.append(
                f"The old source {source.name} ({source}) is dropped, with any unread input."
            )
    for plan in plans.values():
        findings = behaviour_findings(plan.old, plan.new, comparison)
        notes += [f"In {plan.new}, {text}." for _, text in findings]
        notes += [
            f"In {plan.new}, the key {column.name} was a FLOAT, whose 0.1 is not a DOUBLE's."
            for column, before in plan.match.kept.items()
            if matching.refines_key(plan.old, plan.new, before, column)
        ]
    notes += [f"Not checked: {each}." for each in option_changes(comparison)]
    return notes + [f"Taken to be unchanged: {each}." for each in sorted(comparison.opaque)]


def _require_same_time_keys(plan: _OperatorPlan, comparison: Comparison) -> None:
    is_timed = any(name.endswith("keyWithTsToValues") for name in plan.new.tables)
    if is_timed and comparison.event_times_differ(plan.old, plan.new):
        raise jvm.refusal(
            f"{plan.new} keeps its rows by their event time, and the watermark is on another "
            "column",
            f"keep the watermarks, or give mapping={{{plan.new.id}: None}} to start the join empty",
        )


def migrate(
    df: Any,
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    *,
    output_mode: str = "append",
    previous: Any = None,
    mapping: Mapping[str | int, str | int | None] | None = None,
    fill: Mapping[str, object] | None = None,
    transform: Function | Mapping[int, Function] | None = None,
    dry_run: bool = False,
    tasks: int | None = None,
    **options: "Unpack[TargetOptions]",
) -> MigrationReport:
    """Writes a checkpoint for the streaming DataFrame, from the one that `previous` wrote.

    It runs in this process, or with `tasks` on the executors, and only reads the source.
    """
    if previous is None:
        raise jvm.refusal(
            "only the old code tells what the stored fields mean",
            "give previous, the streaming DataFrame of the query that wrote the checkpoint",
        )
    names, values = matching.checked_mapping(mapping), _checked_fill(fill)
    checkpoint = statekeep.open(source, endpoint=options.get("endpoint"))
    stored = comparing.stored_schemas(source, options.get("endpoint"))
    planning.require_supported(df, output_mode)
    new = comparing.new_query(df, output_mode, stored, infers=False)
    old = comparing.previous_query(
        previous, output_mode, stored, [each.source for each in checkpoint.offsets()], infers=False
    )

    sources = matching.matched_sources(old.plan.sources, new.plan.sources, names)
    comparison = Comparison(
        sources, matching.source_renames(old.plan.sources, new.plan.sources, names)
    )
    pairs = matching.matched_operators(old.operators, new.operators, names, comparison)
    functions = _functions(transform, [op for op in new.operators if op in pairs])
    plans = {}
    for op, before in pairs.items():
        match = matching.ColumnMatcher(
            before, op, comparison, names, values, op.id in functions
        ).run()
        plans[op] = _OperatorPlan(before, op, match, functions.get(op.id))
        _require_same_time_keys(plans[op], comparison)
    names.require_all_used()
    values.require_all_used()

    moved = [
        MigratedSource(s.name, str(s), sources[s].name if s in sources else None)
        for s in new.plan.sources
    ]
    rewriting: RewriteOptions = {
        "zip_version": zip_version_for(df, stored),
        "imports": [each for plan in plans.values() for each in plan.imports()],
        "migration": migration_of(
            new,
            [
                plans[op].as_json() if op in plans else {"id": op.id, "old_id": None, "tables": []}
                for op in new.operators
            ],
            [{"name": each.source, "old_name": each.old_source} for each in moved],
            _source_folders(sources),
        ),
    }
    rewriting.update(typing.cast(RewriteOptions, options))
    operators = [
        plans[op].report(checkpoint) if op in plans else MigratedOperator(op.id, op.name, None)
        for op in new.operators
    ]
    notes = _notes(old, plans, comparison)
    if dry_run:
        return MigrationReport(
            os.fspath(target),
            _rehearse(checkpoint, target, rewriting),
            True,
            operators,
            moved,
            notes,
        )
    if tasks is None:
        done = checkpoint.rewrite(target, **rewriting)
    else:
        done = on_executors(
            df.sparkSession, os.fspath(source), os.fspath(target), tasks=tasks, **rewriting
        )
    operators = [
        dataclasses.replace(op, rows=written.rows_kept + written.rows_imported)
        for op, written in zip(operators, done.operators, strict=True)
    ]
    return MigrationReport(done.target, done.batch_id, False, operators, moved, notes + done.notes)


def _rehearse(
    checkpoint: statekeep.Checkpoint, target: str | os.PathLike[str], options: RewriteOptions
) -> int:
    """Makes the refusals that need no row, and returns the batch."""
    ticket = _native.rewrite_ticket(checkpoint._native, None)
    request = Request(checkpoint._native, options, ticket[0], share=(1, 1))
    with request.raising_failures():
        _native.rewrite_job(checkpoint._native, os.fspath(target), request.keywords(), ticket)
    return ticket[0]
