"""Two versions of a query, side by side."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import statekeep
from statekeep import _native
from statekeep.spark import jvm, planning
from statekeep.spark.lineage import ELSEWHERE, Expression, Meaning, Node, Tracer
from statekeep.spark.operators import Column, Operator, described
from statekeep.spark.sources import Source


@dataclass
class Query:
    plan: planning.Plan
    operators: list[Operator]


def stored_schemas(path: str | os.PathLike[str], endpoint: str | None) -> planning.Schemas:
    native = statekeep.open(path, endpoint=endpoint)._native
    return dict(json.loads(_native.describe_schemas(native)))


def new_query(df: Any, output_mode: str, stored: planning.Schemas) -> Query:
    plan = planning.plan(df, output_mode, stored["settings"])
    if (operators := described(plan, plan.schemas)) is None:
        raise jvm.refusal(
            "this Spark plans a stateful operator in a way that statekeep does not know",
            "please report this, with the output of df.explain()",
        )
    return Query(plan, operators)


def previous_query(df: Any, output_mode: str, stored: planning.Schemas, lines: list[str]) -> Query:
    plan = planning.plan(df, output_mode, stored["settings"], is_previous=True)
    operators = described(plan, stored)
    has_sources = stored["offset_log_version"] > 1 or len(plan.sources) == len(lines)
    if operators is None or not has_sources:
        raise jvm.refusal(
            "previous is not the query that wrote this checkpoint: "
            + ("its operators or their schemas differ" if has_sources else "its sources differ"),
            "build previous from the code that is deployed; check(previous, ...) says what differs",
        )
    return Query(plan, operators)


def _conjuncts(condition: Expression) -> list[Expression]:
    if condition.kind == "And":
        return [each for child in condition.children for each in _conjuncts(child)]
    return [] if condition.kind == "IsNotNull" else [condition]  # Spark infers those


@dataclass
class Comparison:
    old_sources: Mapping[Source, Source]  # by the new ones
    renames: Mapping[str, str] = field(default_factory=dict)
    opaque: set[str] = field(default_factory=set)
    _known: dict[tuple[Column, Source | None], tuple[Meaning, Tracer]] = field(default_factory=dict)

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
        self, column: Column, source: Source | None, *, is_new: bool
    ) -> tuple[Meaning, Tracer]:
        if (column, source) not in self._known:
            tracer = Tracer(source, self.renames if is_new else {}, set(), set())
            self._known[column, source] = column.meaning(tracer), tracer
            self.opaque |= tracer.opaque
        return self._known[column, source]

    def is_same(self, old: Operator, new: Operator, before: Column, after: Column) -> bool:
        meanings = [
            (self.trace(before, one, is_new=False)[0], self.trace(after, other, is_new=True)[0])
            for one, other in self._pairs(old, new)
        ]
        is_known = any(one != ELSEWHERE for one, _ in meanings)
        return is_known and all(one == other for one, other in meanings)

    def inputs(self, op: Operator, column: Column, *, is_new: bool) -> list[Tracer]:
        sources = op.node.sources if op.node else []
        return [self.trace(column, source, is_new=is_new)[1] for source in sources]

    def _differ(
        self, old: Operator, new: Operator, of: Callable[[Node], list[tuple[Expression, Node]]]
    ) -> bool:
        def meanings(
            op: Operator, source: Source | None, renames: Mapping[str, str]
        ) -> set[Meaning]:
            tracer = Tracer(source, renames, set(), set())
            found = of(op.node) if op.node else []
            return {tracer.of(expression, node) for expression, node in found} - {ELSEWHERE}

        return any(
            meanings(old, one, {}) != meanings(new, other, self.renames)
            for one, other in self._pairs(old, new)
        )

    def filters_differ(self, old: Operator, new: Operator) -> bool:
        def conditions(top: Node) -> list[tuple[Expression, Node]]:
            found = [(n.java.condition(), n) for n in top.walk() if n.kind == "FilterExec"]
            if top.kind == "StreamingSymmetricHashJoinExec":
                found += [(each, top) for each in jvm.items(top.java.condition().full().toList())]
            return [(each, node) for java, node in found for each in _conjuncts(Expression(java))]

        return self._differ(old, new, conditions)

    def event_times_differ(self, old: Operator, new: Operator) -> bool:
        return self._differ(
            old, new, lambda top: [(Expression(n.java.eventTime()), n) for n in _watermarks(top)]
        )


def _watermarks(top: Node | None) -> list[Node]:
    return [node for node in (top.walk() if top else []) if node.kind == "EventTimeWatermarkExec"]


def delays_of(op: Operator) -> list[str]:
    return sorted({node.java.delay().toString() for node in _watermarks(op.node)})
