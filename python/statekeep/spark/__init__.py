"""What statekeep does inside PySpark: changing a query, and working as Spark tasks."""

from statekeep.spark.bootstrap import init
from statekeep.spark.checking import CheckResult, check
from statekeep.spark.migrating import MigrationReport, migrate
from statekeep.spark.tasks import rewrite, verify

__all__ = ["CheckResult", "MigrationReport", "check", "init", "migrate", "rewrite", "verify"]


def __getattr__(name: str) -> object:
    if name != "StatekeepDataSource":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from statekeep.spark.data_source import StatekeepDataSource  # Spark 3.5 cannot import it

    return StatekeepDataSource
