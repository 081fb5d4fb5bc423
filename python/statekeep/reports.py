"""The command line's JSON reports, with their fields in snake case."""

import dataclasses
import json
import re
import types
import typing
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

Restart = Literal["yes", "unsafely", "no"]
Report = TypeVar("Report")


@dataclass(frozen=True)
class BatchRange:
    """Both ends are included."""

    first: int
    last: int


@dataclass(frozen=True)
class Remedy:
    """The call to make about a finding."""

    command: Literal["verify", "read", "repair", "rewind", "rewrite", "offsets", "watermark"]
    checkpoint: str
    options: dict[str, bool | int | str]


@dataclass(frozen=True)
class RestartCondition:
    kind: str
    text: str


@dataclass(frozen=True)
class Finding:
    severity: Literal["damage", "warning"]
    kind: str
    condition: str | None
    file: str
    cause: str
    batches: list[BatchRange]
    restart: Restart
    fix: str  # the advice, and then the remedy as a call to paste
    advice: str
    remedy: Remedy | None


@dataclass(frozen=True)
class VerifyReport:
    will_restart: bool
    restart: Restart
    conditions: list[RestartCondition]
    newest_loadable_batch: int | None
    damaged: bool
    committed_batches: BatchRange | None
    loadable_batches: list[BatchRange]
    findings: list[Finding]
    depth: Literal["quick", "files", "deep"]
    files_checked: int
    bytes_checked: int
    unprotected_files: list[str] = field(repr=False)


@dataclass(frozen=True)
class Step:
    action: str
    file: str
    detail: str


@dataclass(frozen=True)
class SourceOffset:
    source: str
    offset: str | None


@dataclass(frozen=True)
class SourcePosition:
    source: str
    kind: Literal["kafka", "files", "delta", "other", "unknown"]
    offset: str | None
    uncommitted_offset: str | None


@dataclass(frozen=True)
class Progress:
    batch_id: int
    uncommitted_batch: int | None
    sources: list[SourcePosition]
    watermark_ms: int
    batch_timestamp_ms: int | None


@dataclass(frozen=True)
class Erased:
    """What an erasure finds in one operator."""

    operator_id: int
    operator_name: str
    columns: list[str]
    records: int
    files: int


@dataclass(frozen=True)
class OperatorInfo:
    operator_id: int
    operator_name: str
    inferred: bool
    store_names: list[str]


@dataclass(frozen=True)
class FamilyInfo:
    name: str
    key_schema: str
    value_schema: str


@dataclass(frozen=True)
class SnapshotInfo:
    batch_id: int
    partitions: list[int]


@dataclass(frozen=True)
class StoreInfo:
    operator_id: int
    operator_name: str
    state_store_name: str
    num_partitions: int
    min_batch_id: int
    max_batch_id: int
    operator_properties: str | None
    partitions_in_use: int
    key_schema: str | None
    value_schema: str | None
    column_families: list[FamilyInfo]
    snapshots: list[SnapshotInfo]


@dataclass(frozen=True)
class Problem:
    condition: str
    file: str
    cause: str
    next_step: str


@dataclass(frozen=True)
class CheckpointInfo:
    query_id: str | None
    provider: str
    provider_class: str | None
    codec: str
    checkpoint_format: int
    committed_batches: BatchRange | None
    uncommitted_batch: int | None
    readable_batches: list[BatchRange]
    batch_timestamp_ms: int | None
    watermark_ms: int | None
    source_offsets: list[SourceOffset]
    operators: list[OperatorInfo]
    stores: list[StoreInfo]
    problems: list[Problem]


@dataclass(frozen=True)
class Sizes:
    rows: int | None
    bytes: int | None
    replay_depth: int
    files: int
    empty_files: int
    disk_bytes: int


@dataclass(frozen=True)
class PartitionStats(Sizes):
    partition: int
    health: str


@dataclass(frozen=True)
class LargeKey:
    partition: int
    family: str | None
    key: str
    bytes: int
    rows: int
    growth_bytes: int | None


@dataclass(frozen=True)
class BatchStats:
    batch_id: int
    rows: int | None
    updates: int
    removals: int
    bytes_written: int


@dataclass(frozen=True)
class StoreStats(Sizes):
    operator_id: int
    operator_name: str
    state_store_name: str
    skew: float
    partitions: list[PartitionStats]
    largest_keys: list[LargeKey]
    growing_keys: list[LargeKey]
    growth_since: int | None
    growth: list[BatchStats]


@dataclass(frozen=True)
class NotEvicted:
    operator_id: int
    operator_name: str
    reason: Literal["no_watermark", "no_event_time", "stalled_watermark", "nothing_removed"]
    text: str


@dataclass(frozen=True)
class Stats:
    batches: list[int]
    stores: list[StoreStats]
    not_evicted: list[NotEvicted]
    verify: VerifyReport
    html: str = field(default="", repr=False)


@dataclass(frozen=True)
class RewrittenOperator:
    operator_id: int
    operator_name: str
    partitions: int
    rows_kept: int
    rows_imported: int
    rows_deleted: int
    keys_not_found: int


@dataclass(frozen=True)
class RewriteReport:
    target: str
    batch_id: int
    operators: list[RewrittenOperator]
    bytes_spilled: int
    notes: list[str]


@dataclass(frozen=True)
class CheckpointHealth:
    path: str
    verdict: Literal["ok", "warnings", "stalled", "damaged", "cannot_restart", "check_failed"]
    exit_code: int
    last_batch_age_ms: int | None
    watermark_lag_ms: int | None
    state_bytes: int | None
    replay_depth: int | None
    verify: VerifyReport | None
    error: Problem | None  # why there is no report


@dataclass(frozen=True)
class Health:
    checkpoints: list[CheckpointHealth]
    prometheus: str = field(default="", repr=False)


@dataclass(frozen=True)
class BackupInfo:
    backup_id: int
    created_ms: int
    checkpoint: str
    batch_id: int
    batch_timestamp_ms: int | None
    files: int
    bytes: int


@dataclass(frozen=True)
class BackupReport:
    backup: BackupInfo
    is_new: bool
    files_sent: int
    bytes_sent: int
    pruned: list[int]
    notes: list[str]


def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)


def parse(kind: type[Report], text: str) -> Report:
    return typing.cast(Report, convert(kind, json.loads(text)))


def convert(kind: Any, value: Any) -> Any:
    if isinstance(kind, types.UnionType):
        kind = typing.get_args(kind)[0]
    if isinstance(value, list):
        return [convert(typing.get_args(kind)[0], item) for item in value]
    if not isinstance(value, dict) or typing.get_origin(kind) is dict:
        return value
    kinds = {each.name: each.type for each in dataclasses.fields(kind)}
    members = {snake_case(name): item for name, item in value.items()}
    return kind(**{name: convert(kinds[name], item) for name, item in members.items()})
