"""A checkpoint, and what can be asked of it. Options are the command line's, in snake case."""

from __future__ import annotations

import base64
import dataclasses
import json
import os
import warnings
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

from statekeep import _native, reports
from statekeep.errors import StatekeepWarning
from statekeep.reports import (
    BackupReport,
    CheckpointInfo,
    Erased,
    Finding,
    RewriteReport,
    SourcePosition,
    Stats,
    Step,
    VerifyReport,
)
from statekeep.rewriting import Request, RewriteOptions, RowInput, place_of
from statekeep.rows import Rows
from statekeep.signals import unwinding_on_sigterm

if TYPE_CHECKING:
    from typing_extensions import Unpack


# A batch id, or the last batch begun by a time.
Batch = int | datetime | str


class TableOptions(TypedDict, total=False):
    operator_id: int
    store_name: str
    join_side: Literal["left", "right", "none"]
    state_var_name: str | None
    read_registered_timers: bool
    flatten_collection_types: bool
    key_schema: str | None
    value_schema: str | None
    raw: bool
    partition: int | None
    limit: int | None
    verify_checksums: bool
    file_checksum_thread_pool_size: int | None
    skip_damaged_snapshots: bool
    threads: int


class ReadOptions(TableOptions, total=False):
    batch_id: Batch | None
    at: datetime | str | None
    snapshot_start_batch_id: Batch | None
    snapshot_partition_id: int | None
    read_change_feed: bool
    change_start_batch_id: Batch | None
    change_end_batch_id: Batch | None


class CheckOptions(TypedDict, total=False):
    deep: bool
    threads: int


class SinkOptions(CheckOptions, total=False):
    sink: str | os.PathLike[str] | None


# Some or all of a key's fields, or the same as JSON.
Key = Mapping[str, object] | str
# A source's offset in its own notation, or the same as JSON.
Offset = Mapping[str, object] | int | str


def offset_text(offset: Offset) -> str:
    return offset if isinstance(offset, str) else json.dumps(offset, default=dict)


def time_text(time: datetime | str) -> str:
    """A datetime without a zone is in the local one, as everywhere in Python."""
    return time.astimezone().isoformat() if isinstance(time, datetime) else time


def spelled(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


class Plan:
    """What a change would do. Nothing happens before apply()."""

    def __init__(self, native: _native.Plan) -> None:
        about = json.loads(native.json())
        self._native = native
        self.steps: list[Step] = reports.convert(list[Step], about["steps"])
        self.losses: list[str] = about["losses"]
        self.statements: list[str] = about["statements"]
        self.unresolved: list[Finding] = reports.convert(list[Finding], about["unresolved"])
        self.erased: list[Erased] = reports.convert(list[Erased], about.get("erased", []))
        self.has_sink_effects: bool = about["hasSinkEffects"]
        self.running_change: str | None = about["runningChange"]

    def __repr__(self) -> str:
        return f"Plan(steps={self.steps}, losses={self.losses}, unresolved={self.unresolved})"

    def apply(self, *, force: bool = False, accept_sink_effects: bool = False) -> VerifyReport:
        """Carries it out under the checkpoint's lease, and verifies the result."""
        with unwinding_on_sigterm():
            return reports.parse(VerifyReport, self._native.apply(force, accept_sink_effects))


class Checkpoint:
    """Made by statekeep.open(). It caches nothing, so it follows a running query."""

    def __init__(
        self, native: _native.Checkpoint, storage: Mapping[str, object] | None = None
    ) -> None:
        self._native = native
        self._storage = dict(storage or {})

    def __repr__(self) -> str:
        return f"Checkpoint({self.path!r})"

    @property
    def path(self) -> str:
        """Without any credentials that its URI had."""
        return self._native.path

    def read(self, *, key: Key | None = None, **options: Unpack[ReadOptions]) -> Rows:
        """The state after a batch, by default the last; or a replay, or the change feed."""
        return self._rows("read", key, {**options})

    def diff(
        self,
        from_batch: Batch,
        to_batch: Batch | None = None,
        *,
        key: Key | None = None,
        **options: Unpack[TableOptions],
    ) -> Rows:
        """The rows that were added, changed and removed between two batches."""
        return self._rows("diff", key, {**options, "from_batch": from_batch, "to_batch": to_batch})

    def history(
        self,
        key: Key,
        from_batch: Batch | None = None,
        to_batch: Batch | None = None,
        **options: Unpack[TableOptions],
    ) -> Rows:
        """One key's state, batch by batch."""
        return self._rows(
            "history", key, {**options, "from_batch": from_batch, "to_batch": to_batch}
        )

    def log(
        self,
        from_batch: Batch | None = None,
        to_batch: Batch | None = None,
        *,
        at: datetime | str | None = None,
        quick: bool = False,
        threads: int = 0,
    ) -> Rows:
        """A row for each retained batch: its time, its offsets, and what it did to the state."""
        if at is not None:
            if (from_batch, to_batch) != (None, None):
                raise TypeError("at cannot go with from_batch or to_batch")
            from_batch = to_batch = self.batch_at(at)
        batches = {"from_batch": from_batch, "to_batch": to_batch}
        return self._rows("log", None, {**batches, "quick": quick, "threads": threads})

    def batch_at(self, time: datetime | str) -> int:
        """The last committed batch that began at or before a time."""
        return self._batch_at(time, or_oldest=False)

    def backup(
        self, destination: str | os.PathLike[str], *, keep: int | None = None, threads: int = 0
    ) -> BackupReport:
        """Copies the last committed batch, also while the query runs, and verifies the copy."""
        keywords = self._storage | {"keep": keep, "threads": threads}
        with unwinding_on_sigterm():
            text = _native.backup(self._native, os.fspath(destination), keywords)
        return reports.parse(BackupReport, text)

    def restore(
        self,
        destination: str | os.PathLike[str],
        *,
        backup_id: int | None = None,
        at: datetime | str | None = None,
        **options: Unpack[SinkOptions],
    ) -> Plan:
        """Replaces this checkpoint by a backup. statekeep.restore() writes to an empty folder."""
        choice = {"backup_id": backup_id, "at": at and time_text(at)}
        keywords = self._storage | self._with_sink({**options, **choice})
        return Plan(_native.restore(os.fspath(destination), self._native, keywords))

    def inspect(self) -> CheckpointInfo:
        return reports.parse(CheckpointInfo, _native.inspect(self._native))

    def verify(self, *, quick: bool = False, **options: Unpack[SinkOptions]) -> VerifyReport:
        """Damage is a result, not an exception."""
        keywords = self._with_sink({**options, "quick": quick})
        return reports.parse(VerifyReport, _native.verify(self._native, keywords))

    def stats(self, *, memory: int | str | None = None, **options: Unpack[CheckOptions]) -> Stats:
        size = None if memory is None else str(memory)
        text, html = _native.stats(self._native, size, {**options})
        return dataclasses.replace(reports.parse(Stats, text), html=html)

    def repair(
        self,
        *,
        query_id: str | None = None,
        relocate: bool = False,
        zip_version: int | None = None,
        from_backup: str | os.PathLike[str] | None = None,
        **options: Unpack[SinkOptions],
    ) -> Plan:
        more: dict[str, object] = {**options, "query_id": query_id, "zip_version": zip_version}
        if from_backup is not None:
            more.update(from_backup=os.fspath(from_backup), endpoint=self._storage.get("endpoint"))
        return self._plan("repair", relocate=relocate, **more)

    def rewind(
        self,
        to_batch: Batch | None = None,
        *,
        at: datetime | str | None = None,
        reuse_batch_ids: bool = False,
        **options: Unpack[SinkOptions],
    ) -> Plan:
        batch = self._with_batch_ids({"to_batch": to_batch, "at": at}, "to_batch")
        if batch["to_batch"] is None:
            raise TypeError("rewind() needs to_batch or at")
        return self._plan("rewind", reuse_batch_ids=reuse_batch_ids, **batch, **options)

    def compact(self, **options: Unpack[CheckOptions]) -> Plan:
        return self._plan("compact", **options)

    def gc(
        self,
        *,
        retain_batches: int | None = None,
        free_kept: bool = False,
        **options: Unpack[CheckOptions],
    ) -> Plan:
        return self._plan("gc", retain_batches=retain_batches, free_kept=free_kept, **options)

    def switch_provider(
        self, to: Literal["statekeep", "spark"], **options: Unpack[CheckOptions]
    ) -> Plan:
        if to not in ("statekeep", "spark"):
            raise ValueError('to is "statekeep" or "spark"')
        return self._plan("switch-provider", to_spark=to == "spark", **options)

    @overload
    def offsets(self) -> list[SourcePosition]: ...
    @overload
    def offsets(
        self,
        *,
        source: int | str | None = None,
        set: Offset | None = None,
        reset: bool = False,
        add_source: int | None = None,
        remove_source: int | str | None = None,
        **options: Unpack[SinkOptions],
    ) -> Plan: ...
    def offsets(self, **edit: Any) -> list[SourcePosition] | Plan:
        """Where each source goes on; or, given an edit, the plan that changes that."""
        if not edit:
            return self._progress().sources
        for name in ("source", "remove_source"):
            if edit.get(name) is not None:
                edit[name] = str(edit[name])
        if edit.get("set") is not None:
            edit["set"] = offset_text(edit["set"])
        return self._plan("offsets", **edit)

    @overload
    def watermark(self) -> datetime | None: ...
    @overload
    def watermark(self, set: datetime | str, **options: Unpack[SinkOptions]) -> Plan: ...
    def watermark(
        self, set: datetime | str | None = None, **options: Unpack[SinkOptions]
    ) -> datetime | Plan | None:
        """The next batch's watermark; or the plan that sets it. A time with no zone is in UTC."""
        if set is not None:
            return self._plan("watermark", set=str(set), **options)
        millis = self._progress().watermark_ms
        return datetime.fromtimestamp(millis / 1000, timezone.utc) if millis else None

    def erase(
        self,
        where: Mapping[str, object] | None = None,
        *,
        keys: RowInput | None = None,
        **options: Unpack[CheckOptions],
    ) -> Plan:
        """Removes the matching rows from every version. Once applied, that cannot be undone."""
        if None in (where or {}).values():
            raise ValueError("a value to erase cannot be None")
        conditions = [(name, spelled(value)) for name, value in (where or {}).items()]
        rows = {} if keys is None else place_of(keys)
        endpoint = self._storage.get("endpoint")
        return self._plan("erase", where=conditions, endpoint=endpoint, **rows, **options)

    def rewrite(
        self,
        target: str | os.PathLike[str],
        *,
        at: datetime | str | None = None,
        **options: Unpack[RewriteOptions],
    ) -> RewriteReport:
        """Writes a new checkpoint from one batch of this one, which it only reads."""
        options["batch_id"] = self._with_batch_ids({**options, "at": at}).get("batch_id")
        batch_id, _ = _native.rewrite_ticket(self._native, options.get("batch_id"))
        request = Request(self._native, options, batch_id)
        with unwinding_on_sigterm(), request.raising_failures():
            keywords = self._storage | request.keywords()
            text = _native.rewrite(self._native, os.fspath(target), keywords)
        return reports.parse(RewriteReport, text)

    def undo(self, **options: Unpack[CheckOptions]) -> Plan:
        return self._plan("undo", **options)

    def _progress(self) -> reports.Progress:
        return reports.parse(reports.Progress, _native.progress(self._native))

    def _rows(self, question: str, key: Key | None, options: dict[str, object]) -> Rows:
        text = json.dumps(dict(key), default=spelled) if isinstance(key, Mapping) else key
        chosen = self._with_batch_ids(options, or_oldest=question in ("history", "log"))
        return Rows(self._native, question, chosen | {"key": text})

    def _batch_at(self, time: datetime | str, or_oldest: bool) -> int:
        batch, explanation = _native.batch_at(self._native, time_text(time), or_oldest)
        if isinstance(time, str) and "this machine's zone" in explanation:
            warnings.warn(explanation, StatekeepWarning, stacklevel=3)
        return batch

    def _with_batch_ids(
        self, options: dict[str, object], name_of_at: str = "batch_id", or_oldest: bool = False
    ) -> dict[str, Any]:
        """The same options, with a batch id in place of each time."""
        chosen = dict(options)
        if (at := chosen.pop("at", None)) is not None:
            if chosen.get(name_of_at) is not None:
                raise TypeError(f"at cannot go with {name_of_at}")
            chosen[name_of_at] = at
        for name, value in chosen.items():
            is_time = isinstance(value, datetime) or (at is not None and name == name_of_at)
            is_time |= isinstance(value, str) and not value.isdigit()
            if (
                name.endswith(("batch", "batch_id"))
                and is_time
                and isinstance(value, datetime | str)
            ):
                chosen[name] = self._batch_at(value, or_oldest and name == "from_batch")
        return chosen

    def _plan(self, command: str, **options: object) -> Plan:
        return Plan(_native.plan(self._native, command, self._with_sink(options)))

    def _with_sink(self, options: dict[str, object]) -> dict[str, object]:
        sink = options.get("sink")
        if not isinstance(sink, str | os.PathLike):
            return options
        return options | {"sink": os.fspath(sink), "endpoint": self._storage.get("endpoint")}


def open(
    path: str | os.PathLike[str],
    *,
    endpoint: str | None = None,
    max_requests: int = 32,
    encryption: str | None = None,
) -> Checkpoint:
    """A query's checkpointLocation: a local path, or a URI of S3, GCS, Azure or HDFS."""
    native = _native.open(os.fspath(path), endpoint or "", max_requests, encryption or "")
    storage = {"endpoint": endpoint, "max_requests": max_requests, "encryption": encryption}
    return Checkpoint(native, storage)


def lease_holder(path: str | os.PathLike[str], *, endpoint: str | None = None) -> str | None:
    """Who is changing this checkpoint or rewrite target, and since when, in words."""
    return _native.lease(os.fspath(path), endpoint or "", False)


def break_lease(path: str | os.PathLike[str], *, endpoint: str | None = None) -> str | None:
    """Takes the lease away from that holder, who stops at its next step, and says who that was."""
    return _native.lease(os.fspath(path), endpoint or "", True)
