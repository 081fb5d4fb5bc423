"""A query's first checkpoint, from a table.

Spark itself runs the query on the table for one batch, into nothing. The target takes the state
of that run, and none of its offsets.
"""

import contextlib
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import statekeep
from statekeep import _native
from statekeep.checkpoint import Offset, offset_text
from statekeep.rewriting import Import, RewriteOptions
from statekeep.spark import comparing, history, jvm, migrating, planning, types
from statekeep.spark.jvm import Java
from statekeep.spark.operators import Operator, stored_operators
from statekeep.spark.origins import Origin, TableOrigins
from statekeep.spark.sources import Source, sources_of


def _uri(path: str | os.PathLike[str]) -> str:
    """Spark would look for a bare path on its default file system."""
    text = os.fspath(path).rstrip("/")
    return text if ":/" in text else "file:" + str(Path(text).absolute())


def _frame(session: Java, plan: Java) -> Java:
    return jvm.singleton("Dataset").ofRows(session, plan)


def _session(df: Any, settings: Mapping[str, str]) -> Java:
    session = df._jdf.sparkSession().cloneSession()
    for name, value in settings.items():
        session.sessionState().conf().setConfString(name, value)
    return session


def _by_source(name: str, given: Mapping[Any, Any], sources: list[Source]) -> dict[int, Any]:
    positions = {source.name: i for i, source in enumerate(sources)}
    if unknown := [key for key in given if str(key) not in positions]:
        raise jvm.refusal(
            f"{name} has {unknown[0]!r}, which is no source of the query",
            f"give {name}={{source: ...}}, with sources from {', '.join(positions)}",
        )
    return {positions[str(key)]: value for key, value in given.items()}


def _table(spark: Any, given: Any) -> Any:
    if isinstance(given, str | os.PathLike):
        return spark.read.parquet(_uri(given))
    if not hasattr(given, "isStreaming"):
        is_arrow = hasattr(given, "to_pandas") and spark.version < "4"
        return spark.createDataFrame(given.to_pandas() if is_arrow else given)
    if given.isStreaming:
        raise jvm.refusal("state is a stream", "give a table, from spark.read")
    return given


def _entries(
    df: Any, state: Any, sources: list[Source]
) -> tuple[Java, list[tuple[history.Entry, Any]]]:
    """With the plan that they are in."""
    plan, source_of = history.inlined(planning.analyzed_plan(df, "df"))
    entries = history.entries_of(plan)
    if state is not None and not isinstance(state, Mapping):
        tables = [(list(range(len(sources))), _table(df.sparkSession, state))]
    else:
        given = _by_source("state", state or {}, sources)
        tables = [
            ([i], _table(df.sparkSession, given[i]) if i in given else None)
            for i in range(len(sources))
        ]
    found = []
    for own, table in tables:
        streams = [i for i, source in enumerate(source_of) if source in own]
        is_one = all(sources[own[0]].reads_the_same(sources[i]) for i in own)
        fitting = history.entries_for(entries, streams, table, is_one_input=is_one)
        found += [(each, table) for each in fitting]
    return plan, found


def _run_batch(
    df: Any, plan: Java, entries: list[tuple[history.Entry, Any]], output_mode: str, scratch: str
) -> None:
    casting = _session(
        df,
        {
            "spark.sql.ansi.enabled": "true",
            "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        },
    )
    # A second batch would evict closed windows, and their output would go nowhere.
    running = _session(
        df,
        {
            "spark.sql.streaming.noDataMicroBatches.enabled": "false",
            "spark.sql.streaming.queryEvolution.enableSinkEvolution": "false",
        },
    )
    for number, (entry, table) in enumerate(entries):
        rows = (
            (df.sparkSession.range(0) if table is None else table)._jdf.queryExecution().analyzed()
        )
        attributes = enumerate(jvm.items(entry.node.output()))
        columns = [f"{entry.column_for(each, table)} AS c{i}" for i, each in attributes]
        rows = _frame(casting, rows).selectExpr(jvm.seq_of(columns))
        rows.write().parquet(f"{scratch}/rows/{number}")
        reader = running.readStream().schema(rows.schema())
        if planning.has_named_sources(df, None):
            reader = reader.name(f"history_{number}")
        stream = reader.parquet(f"{scratch}/rows/{number}").queryExecution().analyzed()
        plan = history.with_stream(plan, entry.path, entry, stream)
    writer = _frame(running, plan).writeStream().format("noop").outputMode(output_mode)
    writer = writer.option("checkpointLocation", f"{scratch}/checkpoint")
    query = writer.trigger(jvm.spark_class("Trigger").AvailableNow()).start()
    try:
        query.awaitTermination()
    finally:
        query.stop()


@contextlib.contextmanager
def _scratch(df: Any, uri: str) -> Iterator[str]:
    path = jvm.view().org.apache.hadoop.fs.Path(uri)
    file_system = path.getFileSystem(df._jdf.sparkSession().sessionState().newHadoopConf())
    try:
        yield uri
    finally:
        file_system.delete(path, True)


def _taken_over(trial: Operator, op: Operator) -> dict[str, object]:
    """The trial's schemas may differ from the query's in names and in what can be null."""
    tables = []
    for name, new in op.tables.items():
        old = trial.tables.get(name)
        if old is None or not all(
            types.spark_accepts(a, b, nulls_count=False)
            for a, b in ((old.key, new.key), (old.value, new.value))
        ):
            raise jvm.refusal(
                f"Spark planned {op} in another way for the table than for the stream",
                "give state rows with the columns of the source",
            )
        key, value = (
            [Origin("copy", (row, i)) for i in range(len(new.field_at((row,))["type"]["fields"]))]
            for row in ("key", "value")
        )
        if not (table := TableOrigins(old, new, key, value)).changes_nothing:
            tables.append(table.as_json(is_imported=False))
    return {"id": op.id, "old_id": op.id, "tables": tables}


def _sink_log(df: Any, sink: str) -> Java:
    if _has_delta_log(df, sink):
        return None  # Delta goes by the query's id, which is new
    return jvm.spark_class("FileStreamSinkLog")(
        1, df._jdf.sparkSession(), f"{sink}/_spark_metadata", jvm.option_of(None)
    )


def _has_delta_log(df: Any, sink: str) -> bool:
    path = jvm.view().org.apache.hadoop.fs.Path(f"{sink}/_delta_log")
    return bool(
        path.getFileSystem(df._jdf.sparkSession().sessionState().newHadoopConf()).exists(path)
    )


def init(
    df: Any,
    target: str | os.PathLike[str],
    *,
    state: Any = None,
    offsets: Mapping[Any, Offset] | None = None,
    output_mode: str = "append",
    sink: str | os.PathLike[str] | None = None,
    scratch: str | os.PathLike[str] | None = None,
    endpoint: str | None = None,
) -> migrating.MigrationReport:
    """Writes a first checkpoint for the streaming DataFrame, and reads none of its sources.

    `state` has rows as the stream would have brought them: a DataFrame, a local table or a Parquet
    path, or a dict of those by source. It may also be statekeep.Imports of the state itself.
    `offsets` says by source where the stream goes on. A file sink needs its folder in `sink`.
    """
    planning.require_supported(df, output_mode)
    sources = sources_of(
        planning.analyzed_plan(df, "df"), may_have_names=planning.has_named_sources(df, None)
    )
    starts = {
        i: _native.checked_offset(sources[i].kind, offset_text(offset))
        for i, offset in _by_source("offsets", offsets or {}, sources).items()
    }
    imports = [state] if isinstance(state, Import) else []
    if isinstance(state, Sequence) and state and all(isinstance(each, Import) for each in state):
        imports = list(state)
    plan, entries = _entries(df, None if imports else state, sources)

    place = f"{_uri(scratch)}/init" if scratch else f"{_uri(target)}.init"
    with _scratch(df, f"{place}-{uuid.uuid4()}") as folder:
        _run_batch(df, plan, entries, output_mode, folder)
        trial = statekeep.open(f"{folder}/checkpoint", endpoint=endpoint)
        stored = comparing.stored_schemas(f"{folder}/checkpoint", endpoint)
        new = comparing.new_query(df, output_mode, stored, infers=False)
        operators = [
            _taken_over(*pair) for pair in zip(stored_operators(stored), new.operators, strict=True)
        ]
        lines = [{"name": each.name, "offset": starts.get(i)} for i, each in enumerate(sources)]
        options: RewriteOptions = {
            "migration": migrating.migration_of(new, operators, lines, {}),
            "imports": imports,
            "zip_version": migrating.zip_version_for(df, stored),
        }
        log = _sink_log(df, _uri(sink)) if sink else None
        last = jvm.value_in(log.getLatestBatchId()) if log else None
        if last:
            options |= {"sink": sink, "accept_sink_effects": True}
        done = trial.rewrite(target, **options)
    if log and last is None:
        log.add(
            0, df.sparkSession.sparkContext._gateway.new_array(jvm.spark_class("SinkFileStatus"), 0)
        )
    return _report(
        done,
        entries,
        sources,
        starts,
        statekeep.open(target, endpoint=endpoint),
        has_sink=sink is not None,
    )


def _report(
    done: statekeep.RewriteReport,
    entries: list[tuple[history.Entry, Any]],
    sources: list[Source],
    starts: Mapping[int, str],
    target: statekeep.Checkpoint,
    *,
    has_sink: bool,
) -> migrating.MigrationReport:
    notes = [
        "The table's rows went through the whole query."
        if entry.node.children().isEmpty()
        else "The table's rows stood for the result of the step with the columns "
        f"{', '.join(entry.node.schema().fieldNames())}."
        for entry, table in entries
        if table is not None
    ]
    notes = list(dict.fromkeys(notes))
    notes += [
        f"Source {each.name} goes on from {starts[i]}."
        if i in starts
        else f"Source {each.name} starts as in a new query, so it must not hold the table's rows "
        "again."
        for i, each in enumerate(sources)
    ]
    if watermark := target.watermark():
        notes.append(
            f"The watermark is at {watermark:%Y-%m-%dT%H:%M:%SZ}, and earlier events are late."
        )
    if not has_sink:
        notes.append("A file sink cannot start from here unless init is given its folder as sink.")
    operators = [
        migrating.MigratedOperator(
            op.operator_id, op.operator_name, None, rows=op.rows_kept + op.rows_imported
        )
        for op in done.operators
    ]
    moved = [migrating.MigratedSource(each.name, str(each), None) for each in sources]
    return migrating.MigrationReport(
        done.target, target._progress().batch_id, False, operators, moved, notes
    )
