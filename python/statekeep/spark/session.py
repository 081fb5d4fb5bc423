"""Starts a PySpark session with the extension, from the jars that the wheel carries."""

import argparse
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from statekeep.errors import RequestError

Builder = TypeVar("Builder")

JARS = "spark.jars"
EXTENSIONS = "spark.sql.extensions"
CHANGELOGS = "spark.sql.streaming.stateStore.rocksdb.changelogCheckpointing.enabled"
EXTENSION = "io.statekeep.spark.StatekeepExtensions"
FOLDER = Path(__file__).resolve().parent.parent / "jars"
NATIVE_JAR = "statekeep-native.jar"


def settings(existing: Mapping[str, Any] | None = None) -> dict[str, str]:
    """What turns the extension on, for the installed PySpark.

    Keeps the jars, the extensions and the choice of changelogs in `existing`.
    """
    existing = existing or {}
    return {
        JARS: _appended(existing.get(JARS), *(jar.as_uri() for jar in _jars())),
        **_session_settings(existing),
    }


def configure(builder: Builder) -> Builder:
    """Adds `settings()` to a `SparkSession.builder`, and returns it. Call it before Spark starts.

    Keeps what the builder, PYSPARK_SUBMIT_ARGS or spark-defaults.conf has for the same settings.
    """
    own: dict[str, Any] = getattr(builder, "_options", {})
    if _is_for_connect(builder, own):
        raise _refusal(
            "SPARK_CONNECT",
            "this session is a Spark Connect client, whose queries run on its server",
            f"Start the server with statekeep's jar and --conf {EXTENSIONS}={EXTENSION}.",
        )
    jvm = _running_jvm()
    added = _before_launch(own) if jvm is None else _after_launch(jvm, own)
    for name, value in added.items():
        builder.config(name, value)  # type: ignore[attr-defined]
    return builder


def _refusal(condition: str, cause: str, next_step: str) -> RequestError:
    return RequestError(f"STATEKEEP_{condition}", "", cause, next_step)


def _items(listed: object) -> list[str]:
    return [item.strip() for item in str(listed or "").split(",") if item.strip()]


def _appended(listed: object, *more: str) -> str:
    return ",".join(dict.fromkeys([*_items(listed), *more]))


def _session_settings(existing: Mapping[str, Any]) -> dict[str, str]:
    return {
        EXTENSIONS: _appended(existing.get(EXTENSIONS), EXTENSION),
        CHANGELOGS: str(existing.get(CHANGELOGS, "true")).lower(),
    }


def _pyspark() -> Any:
    try:
        import pyspark
    except ModuleNotFoundError as error:
        if error.name != "pyspark":
            raise
        raise _refusal(
            "UNSUPPORTED_SPARK", "PySpark is not installed", "Run `pip install pyspark`."
        ) from None
    return pyspark


def _jars() -> list[Path]:
    """The classes for this Spark, and the native library that all releases share."""
    minors = sorted(jar.stem.rpartition("-")[2] for jar in FOLDER.glob("statekeep-classes-*.jar"))
    if not minors or not (FOLDER / NATIVE_JAR).exists():
        raise _refusal(
            "NO_JARS",
            "this statekeep was built without its jars, as pip builds it from source",
            "Install a wheel from `./dev package`. Or build a jar with `./dev jars`, add it to "
            f"{JARS}, and add {EXTENSION} to {EXTENSIONS}.",
        )
    version = _pyspark().__version__
    minor = ".".join(version.split(".")[:2])
    if minor not in minors:
        raise _refusal(
            "UNSUPPORTED_SPARK",
            f"statekeep has no jar for PySpark {version}",
            f"Use one of Spark {', '.join(minors)}.",
        )
    if "," in str(FOLDER):  # Spark splits its list there, even if the comma is escaped
        raise _refusal(
            "NO_JARS",
            f"Spark cannot load the jars in {FOLDER}, since that path has a comma",
            "Install statekeep in another folder.",
        )
    return [FOLDER / f"statekeep-classes-{minor}.jar", FOLDER / NATIVE_JAR]


def _is_for_connect(builder: object, own: Mapping[str, Any]) -> bool:
    mode = own.get("spark.api.mode") or os.environ.get("SPARK_API_MODE", "")
    return (
        type(builder).__module__.startswith("pyspark.sql.connect")
        or bool(own.get("spark.remote") or os.environ.get("SPARK_REMOTE"))
        or str(mode).lower() == "connect"
    )


def _running_jvm() -> Any:
    context_class = _pyspark().SparkContext
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit started the JVM, and then Python
        context_class._ensure_initialized()
    return context_class._jvm


def _before_launch(own: Mapping[str, Any]) -> dict[str, str]:
    submitted, file = _submit_arguments()
    found = settings({**_properties(file or _defaults_file()), **submitted, **own})
    # These replace the builder's jars on the driver's class path.
    if JARS in submitted and not all(jar.name in submitted[JARS] for jar in _jars()):
        raise _refusal(
            "JARS_OVERRIDDEN",
            "PYSPARK_SUBMIT_ARGS names jars, so Spark would start without statekeep's",
            f'Name them with `builder.config("{JARS}", ...)` instead.',
        )
    return found


def _after_launch(jvm: Any, own: Mapping[str, Any]) -> dict[str, str]:
    """A JVM takes no more jars, and a SparkContext no more extensions. They may have ours."""
    context = _pyspark().SparkContext._active_spark_context
    started = context.getConf() if context else jvm.org.apache.spark.SparkConf()
    names = [name for name in (JARS, EXTENSIONS, CHANGELOGS) if started.contains(name)]
    existing = {name: started.get(name) for name in names}
    has_classes = jvm.org.apache.spark.util.Utils.classIsLoadable(EXTENSION)
    if not has_classes or (context and EXTENSION not in _items(existing.get(EXTENSIONS))):
        found = settings(existing)
        flags = ["--jars", found.pop(JARS)]
        for name, value in found.items():
            flags += ["--conf", f"{name}={value}"]
        raise _refusal(
            "JVM_RUNNING",
            "Spark's JVM is already running without statekeep's extension",
            "Restart Python, and call configure() before the first session. With spark-submit or "
            f"pyspark, pass: {shlex.join(flags)}",
        )
    added = _session_settings({**existing, **own})
    if JARS in own:  # they would replace the list that the executors get
        added[JARS] = _appended(own[JARS], *_items(existing.get(JARS)))
    return added


def _submit_arguments() -> tuple[dict[str, str], Path | None]:
    parser = argparse.ArgumentParser("PYSPARK_SUBMIT_ARGS", add_help=False, allow_abbrev=False)
    parser.add_argument("--conf", "-c", action="append", default=[])
    parser.add_argument("--jars")
    parser.add_argument("--properties-file", type=Path)
    given, _ = parser.parse_known_args(shlex.split(os.environ.get("PYSPARK_SUBMIT_ARGS", "")))
    found = dict(pair.partition("=")[::2] for pair in given.conf)
    return found | ({JARS: given.jars} if given.jars else {}), given.properties_file


def _defaults_file() -> Path:
    home = Path(os.environ.get("SPARK_HOME") or Path(_pyspark().__file__).parent)
    return Path(os.environ.get("SPARK_CONF_DIR") or home / "conf", "spark-defaults.conf")


def _properties(file: Path) -> dict[str, str]:
    """As much of Java's format as lists of paths and classes need."""
    if not file.is_file():
        return {}
    text = re.sub(r"(?m)^[ \t]*[#!].*", "", file.read_text(encoding="utf-8", errors="replace"))
    pairs = re.findall(r"(?m)^[ \t]*([^\s=:]+)[ \t]*[=:]?(.*)", re.sub(r"\\\n[ \t]*", "", text))
    return {name: re.sub(r"\\(.)", r"\1", value).strip() for name, value in pairs}
