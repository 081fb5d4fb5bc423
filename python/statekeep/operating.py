"""What works on many checkpoints, or on a query's backups."""

import dataclasses
import json
import os
import warnings
from datetime import datetime, timedelta

from statekeep import _native, reports
from statekeep.checkpoint import time_text
from statekeep.errors import StatekeepWarning
from statekeep.reports import BackupInfo, Health, RewriteReport
from statekeep.signals import unwinding_on_sigterm


def verify_all(
    root: str | os.PathLike[str],
    *,
    quick: bool = False,
    deep: bool = False,
    max_age: timedelta | str | None = None,
    threads: int = 0,
    endpoint: str | None = None,
    max_requests: int = 32,
) -> Health:
    """Every checkpoint at or under a folder, or every backup in a destination, the worst first."""
    if isinstance(max_age, timedelta):
        max_age = f"{max_age.days}d {max_age.seconds}s"
    checks: dict[str, object] = {"quick": quick, "deep": deep, "max_age": max_age}
    more = {"threads": threads, "endpoint": endpoint, "max_requests": max_requests}
    text, metrics = _native.verify_all(os.fspath(root), checks | more)
    return dataclasses.replace(reports.parse(Health, text), prometheus=metrics)


def list_backups(
    destination: str | os.PathLike[str], *, endpoint: str | None = None
) -> list[BackupInfo]:
    """Oldest first."""
    text, messages = _native.list_backups(os.fspath(destination), {"endpoint": endpoint})
    for message in messages:
        warnings.warn(message, StatekeepWarning, stacklevel=2)
    return [reports.convert(BackupInfo, each) for each in json.loads(text)["backups"]]


def restore(
    destination: str | os.PathLike[str],
    target: str | os.PathLike[str],
    *,
    backup_id: int | None = None,
    at: datetime | str | None = None,
    sink: str | os.PathLike[str] | None = None,
    accept_sink_effects: bool = False,
    threads: int = 0,
    endpoint: str | None = None,
    max_requests: int = 32,
    encryption: str | None = None,
) -> RewriteReport:
    """Writes a backup to a new or empty folder. Checkpoint.restore() replaces a checkpoint."""
    keywords: dict[str, object] = {
        "backup_id": backup_id,
        "at": at and time_text(at),
        "sink": sink and os.fspath(sink),
        "accept_sink_effects": accept_sink_effects,
        "threads": threads,
        "endpoint": endpoint,
        "max_requests": max_requests,
        "encryption": encryption,
    }
    with unwinding_on_sigterm():
        text = _native.restore(os.fspath(destination), os.fspath(target), keywords)
    return reports.parse(RewriteReport, text)
