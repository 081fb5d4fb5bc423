"""What Spark would do if a changed query started on a checkpoint."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from pyspark.errors import AnalysisException

import statekeep
from statekeep.reports import SourcePosition
from statekeep.spark import comparing, planning, types
from statekeep.spark.comparing import Comparison
from statekeep.spark.operators import Operator, Table, stored_operators
from statekeep.spark.sources import Source, match_sources

Outcome = Literal["resume", "silently misread", "fail"]
RESUME: Outcome = "resume"
MISREAD: Outcome = "silently misread"
FAIL: Outcome = "fail"
Findings = Iterator[tuple[Outcome, str]]


def _worst(outcomes: list[Outcome]) -> Outcome:
    return max(outcomes, key=(RESUME, MISREAD, FAIL).index, default=RESUME)


@dataclass(frozen=True)
class OperatorCheck:
    operator_id: int
    operator_name: str
    spark_would: Outcome
    changes: list[str]


@dataclass(frozen=True)
class SourceCheck:
    source: str
    spark_would: Outcome
    changes: list[str]


@dataclass(frozen=True)
class CheckResult:
    operators: list[OperatorCheck] = field(default_factory=list)
    sources: list[SourceCheck] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    error: str | None = None  # why Spark would not start the query on any checkpoint

    @property
    def spark_would(self) -> Outcome:
        """A failure comes first, since Spark then reads nothing."""
        parts: list[OperatorCheck | SourceCheck] = [*self.operators, *self.sources]
        return FAIL if self.error else _worst([each.spark_would for each in parts])

    @property
    def compatible(self) -> bool:
        return self.spark_would == RESUME

    def __bool__(self) -> bool:
        return self.compatible

    def __str__(self) -> str:
        if self.error:
            return f"Not compatible: Spark would not start this query. {self.error}"
        lines = [f"{'Compatible' if self else 'Not compatible'}: Spark would {self.spark_would}."]
        for op in self.operators:
            lines.append(f"  operator {op.operator_id} ({op.operator_name}): {op.spark_would}")
            lines += [f"    {change}" for change in op.changes]
        for source in self.sources:
            lines.append(f"  source {source.source}: {source.spark_would}")
            lines += [f"    {change}" for change in source.changes]
        lines += [f"Not checked: {'; '.join(self.unchecked)}."] * bool(self.unchecked)
        lines += ["statekeep.spark.migrate() writes a checkpoint for the new code."] * (not self)
        return "\n".join(lines)


def _evolves(old: types.Type, new: types.Type) -> bool:
    """Under Avro, Spark itself matches the fields of a variable by name."""
    if not types.kind_of(old) == types.kind_of(new) == "struct":
        is_promoted = types.widens(old, new) and "decimal" not in types.text_of(new)
        return is_promoted or types.spark_accepts(old, new, nulls_count=False)
    before = {each["name"]: each["type"] for each in old["fields"]}
    return all(_evolves(before[f["name"]], f["type"]) for f in new["fields"] if f["name"] in before)


def _schema_findings(old: Table, new: Table, *, values: str) -> Findings:
    where = "" if old.name == "default" else f" of {old.name}"
    for row, stored, now in (("key", old.key, new.key), ("value", old.value, new.value)):
        if row == "value" and values == "ignored":
            continue
        change = f"the {row}{where} was {types.text_of(stored)}, and is now {types.text_of(now)}"
        if row == "value" and values == "avro":
            if types.text_of(stored) != types.text_of(now):
                yield RESUME if _evolves(stored, now) else FAIL, change
        elif not types.spark_accepts(stored, now):
            yield FAIL, change


def _variable_findings(old: Operator, new: Operator) -> Findings:
    for name in ("timeMode", "outputMode"):
        if old.properties.get(name) != new.properties.get(name):
            yield FAIL, f"its {name} was {old.properties.get(name)}"
    before, after = (
        {each["stateName"]: each["stateVariableType"] for each in op.properties["stateVariables"]}
        for op in (old, new)
    )
    for name in sorted(before.keys() | after.keys()):
        if name not in before or name not in after:
            yield (
                RESUME,
                f"the variable {name} is {'new' if name in after else 'no longer declared'}",
            )
        elif before[name] != after[name]:
            yield FAIL, f"the variable {name} was a {before[name]}, and is now a {after[name]}"


def _name_findings(old: Table, new: Table, rows: tuple[str, ...]) -> Findings:
    """Without the previous code, a renamed column looks like another one."""
    for row in rows:
        before, after = (table.field_at((row,))["type"] for table in (old, new))
        if types.names_in(before) != types.names_in(after) or types.moves_fields(before, after):
            yield (
                MISREAD,
                f"the stored {row} {types.text_of(before)} would be read as "
                f"{types.text_of(after)}; if that is only a rename, previous shows it",
            )


def _meaning_findings(
    old: Operator, new: Operator, name: str, comparison: Comparison, rows: tuple[str, ...]
) -> Findings:
    stored, planned = old.tables[name], new.tables[name]
    for place, (column, part) in planned.slots.items():
        if place[0] not in rows or place not in stored.slots:
            continue
        before, old_part = stored.slots[place]
        if part != old_part or not comparison.is_same(old, new, before, column):
            if str(before) == str(column):
                yield MISREAD, f"{column} is computed in another way than what is stored"
            else:
                yield MISREAD, f"{column} would read what was stored for {before}"
        elif doubt := comparison.doubt(old, new, before, column):
            yield MISREAD, f"{column} would read what was stored for {before}, and {doubt}"
        elif part == 0 and before.scale != column.scale:
            yield MISREAD, f"{column} has another scale, and its sum is stored without one"
        elif types.moves_fields(stored.field_at(place)["type"], planned.field_at(place)["type"]):
            yield MISREAD, f"the fields of {column} are in another order"
        elif before.name != column.name and before.name != before.text:
            yield RESUME, f"{before.name} is now called {column.name}"


def behaviour_findings(old: Operator, new: Operator, comparison: Comparison) -> Findings:
    """What changes how rows are treated, and not where their fields are."""
    if old.join_type != new.join_type:
        yield MISREAD, f"the join was {old.join_type}, and kept its rows and their matches for that"
    if comparison.has_moved(old, new):
        yield MISREAD, "the state was built from the rows of another branch of the query"
    elif comparison.filters_differ(old, new):
        yield (
            RESUME,
            "a filter or a condition has changed, and the state stays as the old one left it",
        )
    before, after = comparing.delays_of(old), comparing.delays_of(new)
    if before != after:
        yield RESUME, f"the watermark's delay was {', '.join(before) or 'none'}"
    if before and after and comparison.event_times_differ(old, new):
        yield MISREAD, "the watermark is on another column, and the stored one came from the old"


def _state_findings(
    old: Operator, new: Operator, comparison: Comparison | None, *, is_avro: bool
) -> Findings:
    values = "ignored" if new.name == "dedupe" else "avro" if is_avro and new.has_variables else ""
    shared = [name for name in new.tables if name in old.tables]
    findings = list(_variable_findings(old, new)) if new.has_variables else []
    for name in shared:
        findings += _schema_findings(old.tables[name], new.tables[name], values=values)
    yield from findings
    if any(outcome == FAIL for outcome, _ in findings):
        return
    rows = ("key",) if values else ("key", "value")
    for name in shared:
        if comparison:
            yield from _meaning_findings(old, new, name, comparison, rows)
        else:
            yield from _name_findings(old.tables[name], new.tables[name], rows)
    if not comparison:
        return
    yield from behaviour_findings(old, new, comparison)
    for before, after in zip(old.keys, new.keys, strict=False) if new.has_variables else []:
        is_same = comparison.is_same(old, new, before, after)
        if not is_same or comparison.doubt(old, new, before, after):
            yield MISREAD, f"the key {after} would read what was stored for {before}"


def _operator_findings(
    old: Operator | None,
    new: Operator | None,
    comparison: Comparison | None,
    *,
    is_avro: bool,
    knows_names: bool,
) -> Findings:
    if old is None:
        yield FAIL, "it is new, and has no state to load"
    elif new is None:
        yield FAIL if knows_names else RESUME, "the query no longer has it"
    elif old.kind == new.kind:
        yield from _state_findings(old, new, comparison, is_avro=is_avro)
    else:
        values = "ignored" if new.name == "dedupe" else ""
        fits = old.tables.keys() == new.tables.keys() and not any(
            any(_schema_findings(old.tables[name], table, values=values))
            for name, table in new.tables.items()
        )
        yield (
            MISREAD if fits and not knows_names else FAIL,
            f"the stored state is that of {old.name}",
        )


def _source_findings(
    source: Source,
    line: SourcePosition | None,
    old: Source | None,
    matched: Source | None,
    *,
    has_moved: bool,
) -> Findings:
    if line is None or line.offset is None:
        yield RESUME, "it has read nothing, and starts as in a new query"
    elif line.kind != source.kind:
        yield FAIL, f"it would get the offsets of a source of the kind {line.kind}"
    elif old and has_moved and source.kind == "files" and not source.contains(old):
        yield FAIL, f"it is {source}, and would get the last batch's files of {old}"
    elif old and matched is not old:
        yield MISREAD, f"it is {source}, and would go on from the offsets of {old}"
    elif source.topics and not source.topics & json.loads(line.offset).keys():
        yield MISREAD, f"it would get the offsets of {', '.join(json.loads(line.offset))}"
    elif old and old.places != source.places:
        yield RESUME, f"it was {old}"


def _source_checks(
    new: list[Source],
    lines: list[SourcePosition],
    old: list[Source],
    matched: dict[Source, Source],
    stored: planning.Schemas,
) -> list[SourceCheck]:
    may_differ = stored["offset_log_version"] > 1
    by_name, previous = {line.source: line for line in lines}, {each.name: each for each in old}
    checks = []
    for source in new:
        line = by_name.pop(source.name, None)
        findings = list(
            _source_findings(
                source,
                line,
                previous.get(source.name),
                matched.get(source),
                has_moved=source.name in stored["sources_of_last_batch"],
            )
        )
        if line is None and not may_differ:
            findings = [(FAIL, "the offset log has no line for it")]
        checks.append(SourceCheck(source.name, *_summary(findings)))
    gone = RESUME if may_differ else FAIL
    return checks + [SourceCheck(name, gone, ["the query no longer has it"]) for name in by_name]


def _summary(findings: list[tuple[Outcome, str]]) -> tuple[Outcome, list[str]]:
    return _worst([each[0] for each in findings]), list(dict.fromkeys(each[1] for each in findings))


def option_changes(comparison: Comparison) -> list[str]:
    return [
        f"what source {source.name} reads with another {', '.join(names)}"
        for source, old in comparison.old_sources.items()
        if (names := [n for n in source.changed_options(old) if n != "kafka.bootstrap.servers"])
    ]


def _depends_on_first_batch(op: Operator) -> bool:
    tables = (table for table in op.tables.values() if table.holds_join_rows)
    return any(not each["nullable"] for table in tables for each in table.value["fields"])


def _unchecked(
    stored: list[Operator], new: comparing.Query, comparison: Comparison | None
) -> list[str]:
    unchecked = [
        f"what the function of {op} does with its state"
        for op in new.operators
        if "WithState" in op.name
    ]
    unchecked += [
        f"whether both sides of {op} have rows in the first batch, without which Spark may "
        "reject its NOT NULL columns"
        for op in stored
        if _depends_on_first_batch(op)
    ]
    if comparison is None:
        return [
            *unchecked,
            "what each key and aggregate is computed from, the order of aggregates of one type, "
            "window sizes, join types, and each source's path, all of which need previous",
        ]
    unchecked += [f"the columns of {op}" for op in new.operators if op.name.startswith("Stateful")]
    for source, old in comparison.old_sources.items():
        if source.servers != old.servers:
            unchecked.append(f"whether {source.servers} is the cluster that {old.servers} was")
    unchecked += option_changes(comparison)
    return unchecked + sorted(comparison.opaque)


def check(
    df: Any,
    checkpoint: str | os.PathLike[str],
    *,
    output_mode: str = "append",
    previous: Any = None,
    endpoint: str | None = None,
) -> CheckResult:
    """Whether the streaming DataFrame can go on from the checkpoint that `previous` wrote.

    It runs no batch and writes nothing there, so the old query may be running.
    """
    stored = comparing.stored_schemas(checkpoint, endpoint)
    lines = statekeep.open(checkpoint, endpoint=endpoint).offsets()
    try:
        planning.analyze_for(df, output_mode)
        new = comparing.new_query(df, output_mode, stored, infers=True)
    except AnalysisException as error:
        return CheckResult(error=str(error).partition(";\n")[0])
    old_operators, old_sources, comparison = stored_operators(stored), [], None
    if previous is not None:
        old = comparing.previous_query(
            previous, output_mode, stored, [each.source for each in lines], infers=True
        )
        old_operators, old_sources = old.operators, old.plan.sources
        comparison = Comparison(match_sources(old_sources, new.plan.sources, {}))

    before, after = ({op.id: op for op in each} for each in (old_operators, new.operators))
    is_avro = stored["settings"].get("spark.sql.streaming.stateStore.encodingFormat") == "avro"
    operators = []
    for id in sorted(before.keys() | after.keys()):
        findings = _operator_findings(
            before.get(id),
            after.get(id),
            comparison,
            is_avro=is_avro,
            knows_names=planning.release_of(df) >= (4, 0),
        )
        operators.append(
            OperatorCheck(id, (after.get(id) or before[id]).name, *_summary(list(findings)))
        )
    matched = dict(comparison.old_sources) if comparison else {}
    sources = _source_checks(new.plan.sources, lines, old_sources, matched, stored)
    return CheckResult(operators, sources, _unchecked(old_operators, new, comparison))
