"""Reads, verifies, repairs and writes Spark Structured Streaming state, with no JVM."""

from statekeep import _native
from statekeep.checkpoint import Checkpoint, Plan, break_lease, lease_holder, open
from statekeep.errors import DamageError, Error, FailureError, RequestError, StatekeepWarning
from statekeep.operating import list_backups, restore, verify_all
from statekeep.reports import (
    BackupInfo,
    BackupReport,
    CheckpointHealth,
    CheckpointInfo,
    Finding,
    Health,
    Remedy,
    RestartCondition,
    RewriteReport,
    Stats,
    VerifyReport,
)
from statekeep.rewriting import Import
from statekeep.rows import Rows
from statekeep.store import Reader, Store, Transaction, Version

__version__ = _native.version
__all__ = [
    "BackupInfo",
    "BackupReport",
    "Checkpoint",
    "CheckpointHealth",
    "CheckpointInfo",
    "DamageError",
    "Error",
    "FailureError",
    "Finding",
    "Health",
    "Import",
    "Plan",
    "Reader",
    "Remedy",
    "RequestError",
    "RestartCondition",
    "RewriteReport",
    "Rows",
    "StatekeepWarning",
    "Stats",
    "Store",
    "Transaction",
    "VerifyReport",
    "Version",
    "break_lease",
    "lease_holder",
    "list_backups",
    "open",
    "restore",
    "verify_all",
]
