"""What statekeep does inside PySpark: starting it, changing a query, and working as Spark tasks."""

import importlib
from typing import TYPE_CHECKING

from statekeep.spark.session import configure, settings

if TYPE_CHECKING:
    from statekeep.spark.bootstrap import init
    from statekeep.spark.checking import CheckResult, check
    from statekeep.spark.data_source import StatekeepDataSource as StatekeepDataSource
    from statekeep.spark.migrating import MigrationReport, migrate
    from statekeep.spark.tasks import rewrite, verify

__all__ = [
    "CheckResult",
    "MigrationReport",
    "check",
    "configure",
    "init",
    "migrate",
    "rewrite",
    "settings",
    "verify",
]

# Imported on first use, since they need pyarrow, and the data source needs Spark 4.
_MODULES = {
    "CheckResult": "checking",
    "MigrationReport": "migrating",
    "StatekeepDataSource": "data_source",
    "check": "checking",
    "init": "bootstrap",
    "migrate": "migrating",
    "rewrite": "tasks",
    "verify": "tasks",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
