"""Has Spark plan a query's next batch, without running it and away from its checkpoint."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.errors import AnalysisException

from statekeep import _native
from statekeep.rewriting import write_files
from statekeep.spark import jvm, lineage, schemas_35
from statekeep.spark.jvm import Java
from statekeep.spark.sources import Source, sources_of

_KEY_ORDER = "spark.sql.dropDuplicates.deterministicKeyOrder.enabled"
_NAMED_SOURCES = "spark.sql.streaming.queryEvolution.enableSourceEvolution"
# None of these changes the state, and each would hide a part of the plan.
_TURNED_OFF = (
    "spark.sql.adaptive.enabled",
    "spark.sql.codegen.wholeStage",
    "spark.sql.exchange.reuse",
)
_EXCLUDED_RULES = "spark.sql.optimizer.excludedRules"
_INFERENCE = "org.apache.spark.sql.catalyst.optimizer.InferFiltersFromConstraints"
_STATE_WRITERS = (
    "StoreSaveExec",
    "StreamingDeduplicate",
    "StreamingSymmetricHashJoin",
    "WithState",
    "StreamingGlobalLimit",
    "StatefulStreamlineAggregate",
)

Schemas = dict[str, Any]  # what _native.describe_schemas() gives


@dataclass
class Plan:
    sources: list[Source]
    root: lineage.Node
    operators: list[lineage.Node]  # by their ids
    files: dict[str, bytes]  # a checkpoint with their metadata and schemas, and no state
    schemas: Schemas


def release_of(df: Any) -> tuple[int, ...]:
    return tuple(int(part) for part in df.sparkSession.version.split(".")[:2])


def output_mode_named(name: str) -> Java:
    if name.lower() not in ("append", "update", "complete"):
        raise ValueError('output_mode is "append", "update" or "complete"')
    return jvm.singleton("InternalOutputModes").apply(name)


def analyzed_plan(df: Any, name: str) -> Java:
    frame = jvm.java_frame(df, name)
    if not frame.isStreaming():
        raise jvm.refusal(f"{name} is not a streaming DataFrame", "build it on readStream")
    return frame.queryExecution().analyzed()


def has_named_sources(df: Any, settings: Mapping[str, str] | None) -> bool:
    if release_of(df) < (4, 2):
        return False
    own = df.sparkSession.conf.get(_NAMED_SOURCES, "false")
    return bool((own if settings is None else settings.get(_NAMED_SOURCES)) == "true")


def analyze_for(df: Any, output_mode: str) -> None:
    """Raises the AnalysisException that starting the query would."""
    analyzed, mode = analyzed_plan(df, "df"), output_mode_named(output_mode)
    if df.sparkSession.conf.get("spark.sql.streaming.unsupportedOperationCheck", "true") == "true":
        jvm.singleton("UnsupportedOperationChecker").checkForStreaming(analyzed, mode)


def require_supported(df: Any, output_mode: str) -> None:
    try:
        analyze_for(df, output_mode)
    except AnalysisException as error:
        cause = str(error).partition(";\n")[0].rstrip(".")
        raise jvm.refusal(
            f"Spark would not start this query in {output_mode} mode: {cause}",
            "give the output_mode that the query is started with, or change the query",
        ) from None


def _with_batch_time(analyzed: Java) -> Java:
    """A stream keeps the current time from being folded into a constant, which would drop a key."""
    patterns = getattr(
        getattr(jvm.view(), "org.apache.spark.sql.catalyst.trees.TreePattern$"), "MODULE$"
    )
    if not analyzed.containsPattern(patterns.CURRENT_LIKE()):
        return analyzed

    def replace(expression: Java) -> Java:
        if expression.nodeName() not in ("CurrentTimestamp", "LocalTimestamp", "CurrentDate"):
            return expression
        return jvm.spark_class("CurrentBatchTimestamp")(
            0, expression.dataType(), jvm.option_of("UTC")
        )

    return analyzed.transformAllExpressions(jvm.Rule(replace))


def _with_key_order(node: Java, conf: Java) -> Java:
    """Spark 4.3 orders a deduplication's keys as the offset log says, not as the session does."""
    children = [_with_key_order(child, conf) for child in jvm.items(node.children())]
    node = node.withNewChildren(jvm.seq_of(children))
    if not node.nodeName().startswith("Deduplicate") or node.dedupSpec().isEmpty():
        return node
    keys = jvm.singleton("ResolveDeduplicate").recomputeKeysPreservingMetadataBoundary(
        node.keys(),
        node.child(),
        node.dedupSpec().get(),
        conf.getConfString(_KEY_ORDER) == "true",
        conf.resolver(),
    )
    return node.copy(keys, node.child(), node.dedupSpec())


def _execution(
    df: Any,
    analyzed: Java,
    output_mode: str,
    header: str,
    state: Path,
    *,
    writes: bool,
    infers: bool,
) -> Java:
    release = release_of(df)
    session = df._jdf.sparkSession().cloneSession()
    conf = session.sessionState().conf()
    key_order = conf.getConfString(_KEY_ORDER, "true")
    logs = jvm.singleton("OffsetSeqMetadata")
    metadata = logs.apply(header)
    logs.setSessionConf(metadata, conf if release >= (4, 0) else session.conf())
    for name in _TURNED_OFF:
        conf.setConfString(name, "false")
    if not infers:
        excluded = filter(None, [conf.getConfString(_EXCLUDED_RULES, ""), _INFERENCE])
        conf.setConfString(_EXCLUDED_RULES, ",".join(excluded))
    # The scratch folder is local, whatever storage the session's own manager is for.
    manager = jvm.spark_class("FileSystemBasedCheckpointFileManager")._fqn
    conf.setConfString("spark.sql.streaming.checkpointFileManagerClass", manager)
    if release >= (4, 3) and conf.getConfString(_KEY_ORDER) != key_order:
        analyzed = _with_key_order(analyzed, conf)

    id = jvm.view().java.util.UUID.randomUUID()
    arguments = [
        session,
        _with_batch_time(analyzed),
        output_mode_named(output_mode),
        state.as_uri(),
    ]
    arguments += [
        id,
        id,
        0,
        jvm.option_of(None),
        metadata,
        jvm.singleton("WatermarkPropagator").noop(),
    ]
    execution = jvm.spark_class("IncrementalExecution")
    if release >= (4, 0):
        arguments.append(writes)
        count = execution._java_lang_class.getConstructors()[0].getParameterCount()
        for number in range(len(arguments) + 1, count + 1):
            arguments.append(getattr(execution, f"$lessinit$greater$default${number}")())
    return execution(*arguments)


def plan(
    df: Any,
    output_mode: str,
    settings: Mapping[str, str],
    *,
    is_previous: bool = False,
    infers: bool = True,
) -> Plan:
    """With the offset log's settings. The previous query's schemas are the checkpoint's own.

    The filters that Spark `infers` make a join's columns NOT NULL, but only in a batch in which
    their side has rows. A schema that is planned without them fits every batch.
    """
    analyzed = analyzed_plan(df, "previous" if is_previous else "df")
    sources = sources_of(analyzed, may_have_names=has_named_sources(df, settings))
    header = json.dumps({"batchWatermarkMs": 0, "batchTimestampMs": 0, "conf": settings})
    logs = {"offsets/0": f"v1\n{header}\n-".encode(), "commits/0": b"v1\n{}"}
    with tempfile.TemporaryDirectory(prefix="statekeep-") as scratch:
        write_files(logs, scratch)
        execution = _execution(
            df,
            analyzed,
            output_mode,
            header,
            Path(scratch, "state"),
            writes=not is_previous,
            infers=infers,
        )
        by_id = {
            id: each for each in reversed(sources) for id in lineage.ids_in(each.leaf.output())
        }
        root = lineage.Node(execution.executedPlan(), by_id)
        operators = [node for node in root.walk() if any(n in node.kind for n in _STATE_WRITERS)]
        operators.sort(key=lambda node: node.java.stateInfo().get().operatorId())
        if is_previous:
            return Plan(sources, root, operators, {}, {})
        if release_of(df) < (4, 0):
            write_files(schemas_35.files_of(operators), scratch)
        files = (path for path in Path(scratch).rglob("[!.]*") if path.is_file())
        return Plan(
            sources,
            root,
            operators,
            {str(path.relative_to(scratch)): path.read_bytes() for path in files},
            json.loads(_native.describe_schemas(_native.open(scratch, "", 1, ""))),
        )
