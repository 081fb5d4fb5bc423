"""Two versions of a query, side by side."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import statekeep
from statekeep import _native
from statekeep.spark import branches, jvm, planning
from statekeep.spark.lineage import Expression, Node
from statekeep.spark.meanings import ELSEWHERE, READINGS, Meaning, Reading, Tracer
from statekeep.spark.operators import Column, Operator, described
from statekeep.spark.sources import Source


@dataclass
class Query:
    plan: planning.Plan
    operators: list[Operator]


def stored_schemas(path: str | os.PathLike[str], endpoint: str | None) -> planning.Schemas:
    native = statekeep.open(path, endpoint=endpoint)._native
    return dict(json.loads(_native.describe_schemas(native)))


def new_query(df: Any, output_mode: str, stored: planning.Schemas, *, infers: bool) -> Query:
    plan = planning.plan(df, output_mode, stored["settings"], infers=infers)
    if (operators := described(plan, plan.schemas)) is None:
        raise jvm.refusal(
            "this Spark plans a stateful operator in a way that statekeep does not know",
            "please report this, with the output of df.explain()",
        )
    return Query(plan, operators)


def previous_query(
    df: Any, output_mode: str, stored: planning.Schemas, lines: list[str], *, infers: bool
) -> Query:
    plan = planning.plan(df, output_mode, stored["settings"], is_previous=True, infers=infers)
    operators = described(plan, stored)
    has_sources = stored["offset_log_version"] > 1 or len(plan.sources) == len(lines)
    if operators is None or not has_sources:
        raise jvm.refusal(
            "previous is not the query that wrote this checkpoint: "
            + ("its operators or their schemas differ" if has_sources else "its sources differ"),
            "build previous from the code that is deployed; check(previous, ...) says what differs",
        )
    return Query(plan, operators)


@dataclass
class Comparison:
    old_sources: Mapping[Source, Source]  # by the new ones
    renames: Mapping[str, str] = field(default_factory=dict)
    opaque: set[str] = field(default_factory=set)
    _known: dict[object, tuple[Meaning, Tracer]] = field(default_factory=dict)

    def _pairs(self, old: Operator, new: Operator) -> list[tuple[Source | None, Source | None]]:
        """A source that has taken another's place is held against that one."""
        before, after = (op.node.sources if op.node else [] for op in (old, new))
        kept = {
            each: self.old_sources[each] for each in after if self.old_sources.get(each) in before
        }
        gone = [each for each in before if each not in kept.values()]
        replaced = zip(gone, [each for each in after if each not in kept], strict=False)
        return [*zip(kept.values(), kept, strict=True), *replaced] or [(None, None)]

    def trace(
        self, column: Column, source: Source | None, reading: Reading = READINGS[0], *, is_new: bool
    ) -> tuple[Meaning, Tracer]:
        key = column, source, reading
        if key not in self._known:
            tracer = Tracer(source, self.renames if is_new else {}, reading)
            self._known[key] = column.meaning(tracer), tracer
            self.opaque |= tracer.opaque
        return self._known[key]

    def is_same(self, old: Operator, new: Operator, before: Column, after: Column) -> bool:
        for reading in READINGS:
            meanings = [
                (
                    self.trace(before, one, reading, is_new=False)[0],
                    self.trace(after, other, reading, is_new=True)[0],
                )
                for one, other in self._pairs(old, new)
            ]
            is_known = any(one != ELSEWHERE for one, _ in meanings)
            if is_known and all(one == other for one, other in meanings):
                return True
        return False

    def inputs(self, op: Operator, column: Column, *, is_new: bool) -> list[Tracer]:
        sources = op.node.sources if op.node else []
        return [self.trace(column, source, is_new=is_new)[1] for source in sources]

    def is_opaque(self, new: Operator, column: Column) -> bool:
        return any(each.opaque for each in self.inputs(new, column, is_new=True))

    def has_same_code(
        self, old: Operator, new: Operator, before: Column, after: Column
    ) -> bool | None:
        """Whether the user's functions are known to be the same. None if there are none."""
        codes = [
            (
                self.trace(before, one, is_new=False)[1].code,
                self.trace(after, other, is_new=True)[1].code,
            )
            for one, other in self._pairs(old, new)
        ]
        return all(a == b for a, b in codes) if any(a for a, _ in codes) else None

    def best_of(
        self, old: Operator, new: Operator, candidates: list[Column], column: Column
    ) -> list[Column]:
        """Those that mean the same as the new column; of several, by their code and their name."""
        found = [each for each in candidates if self.is_same(old, new, each, column)]
        found = [each for each in found if self.has_same_code(old, new, each, column)] or found
        return [each for each in found if each.name == column.name] or found

    def doubt(self, old: Operator, new: Operator, before: Column, after: Column) -> str | None:
        """Why two columns of the same meaning may still hold different things."""
        was, now = ([c for c in op.columns if c.role == after.role] for op in (old, new))
        if before.name != after.name:
            if after.name in (c.name for c in was) and before.name in (c.name for c in now):
                return "their names have changed places"
            if self.has_same_code(old, new, before, after) is False:
                return "its function may be another one"
        if self.is_opaque(new, after) and before not in self.best_of(
            old, new, [before, *was], after
        ):
            return "another old column fits it better"
        return None

    def has_moved(self, old: Operator, new: Operator) -> bool:
        return bool(
            old.node
            and new.node
            and branches.has_moved(old.node, new.node, self.old_sources, self.renames)
        )

    def _differ(
        self, old: Operator, new: Operator, of: Callable[[Node], list[tuple[Expression, Node]]]
    ) -> bool:
        def meanings(
            op: Operator, source: Source | None, renames: Mapping[str, str]
        ) -> set[Meaning]:
            tracer = Tracer(source, renames)
            found = of(op.node) if op.node else []
            return {tracer.of(expression, node) for expression, node in found} - {ELSEWHERE}

        return any(
            meanings(old, one, {}) != meanings(new, other, self.renames)
            for one, other in self._pairs(old, new)
        )

    def filters_differ(self, old: Operator, new: Operator) -> bool:
        return self._differ(
            old, new, lambda top: [(each, n) for n in top.walk() for each in n.conditions]
        )

    def event_times_differ(self, old: Operator, new: Operator) -> bool:
        return self._differ(
            old, new, lambda top: [(Expression(n.java.eventTime()), n) for n in _watermarks(top)]
        )


def _watermarks(top: Node | None) -> list[Node]:
    return [node for node in (top.walk() if top else []) if node.kind == "EventTimeWatermarkExec"]


def delays_of(op: Operator) -> list[str]:
    return sorted({node.java.delay().toString() for node in _watermarks(op.node)})
