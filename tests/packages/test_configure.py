"""statekeep.spark.configure, from an installed wheel, with real PySpark and no pyarrow."""

import functools
import json
import os
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.packages.support import with_wheel
from tools import jars, sparks

EXTENSION = "io.statekeep.spark.StatekeepExtensions"
CHANGELOGS = "spark.sql.streaming.stateStore.rocksdb.changelogCheckpointing.enabled"
PYTHON_OF = {"3.5.5": "3.10", "4.0.1": "3.11", "4.1.2": "3.12", "4.2.1": "3.12", "4.3.0": "3.13"}
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
LOCAL = [word for pair in sparks.SETTINGS.items() for word in ("--conf", "=".join(pair))]
PROGRAM = """
import json, pyspark, statekeep.spark
from pyspark.sql import SparkSession
builder = SparkSession.builder
{}
print(json.dumps(statekeep.spark.configure(builder)._options))
"""


class Installation:
    def __init__(self, release, folder):
        prefix = sparks.install(release)
        self.python = with_wheel(PYTHON_OF[release], folder)
        [self.site] = folder.glob("lib/*/site-packages")
        [self.home] = prefix.glob("lib/python3.??/site-packages/pyspark")
        for name in ("pyspark", "py4j"):
            (self.site / name).symlink_to(self.home.with_name(name))
        self.variables = {
            "AWS_EC2_METADATA_DISABLED": "true",
            "JAVA_HOME": str(prefix / "lib/jvm"),
            "JAVA_TOOL_OPTIONS": QUICK_JVM,
            "PATH": os.defpath,
            "PYSPARK_PYTHON": str(self.python),
            "PYSPARK_SUBMIT_ARGS": shlex.join([*LOCAL, "pyspark-shell"]),
            "SPARK_HOME": str(self.home),
            "SPARK_LOCAL_HOSTNAME": sparks.LOOPBACK,
            "SPARK_LOCAL_IP": sparks.LOOPBACK,
            "SPARK_SCALA_VERSION": "2.12" if release < "4" else "2.13",
        }

    def run(self, *command, succeeds=True, **variables):
        env = self.variables | variables
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done

    def options(self, before="", **variables):
        return json.loads(self.run(self.python, "-c", PROGRAM.format(before), **variables).stdout)

    def refusal(self, before="", **variables):
        done = self.run(self.python, "-c", PROGRAM.format(before), succeeds=False, **variables)
        return next(line for line in done.stderr.splitlines() if "RequestError: " in line)

    def jars(self, minor):
        names = (f"statekeep-classes-{minor}.jar", "statekeep-native.jar")
        return ",".join((self.site / "statekeep/jars" / name).resolve().as_uri() for name in names)

    def submit(self, script, *options):
        command = [self.home / "bin/spark-submit", *LOCAL, "--master=local[1]", *options]
        # spark-submit splits the name of its Python at spaces.
        path = f"{self.python.parent}:{os.defpath}"
        return functools.partial(self.run, *command, script, PATH=path, PYSPARK_PYTHON="python")


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return functools.cache(lambda of: Installation(of, tmp_path_factory.mktemp(of) / "my venv"))


@pytest.fixture
def oldest(installed):
    return installed("3.5.5")


def query_script():
    return shutil.copy(Path(__file__).with_name("configured.py"), ".")


@pytest.mark.parametrize("release", PYTHON_OF)
def test_one_call_puts_a_query_on_statekeep(release, installed):
    spark = installed(release)
    done = spark.run(spark.python, query_script(), "local[1]")
    assert "Traceback" not in done.stderr


def test_an_executor_process_gets_both_jars(installed):
    spark = installed("4.1.2")
    spark.run(spark.python, query_script(), "local-cluster[1,1,1024]")


def test_under_spark_submit_the_advice_works(oldest):
    script = query_script()
    done = oldest.submit(script)("local[1]", succeeds=False)
    [line] = [line for line in done.stdout.splitlines() if "[STATEKEEP_JVM_RUNNING]" in line]
    oldest.submit(script, *shlex.split(line.partition("pass: ")[2]))("local[1]")


def test_a_session_that_already_runs_is_refused(oldest):
    assert "STATEKEEP_JVM_RUNNING" in oldest.refusal("builder.master('local[1]').getOrCreate()")


@pytest.mark.parametrize("minor", jars.MINORS)
def test_the_two_jars_hold_what_the_one_in_dist_does(minor, oldest):
    def contents(jar):
        with zipfile.ZipFile(jar) as archive:
            return [(entry.filename, entry.CRC) for entry in archive.infolist()]

    folder = oldest.site / "statekeep/jars"
    parts = [folder / f"statekeep-classes-{minor}.jar", folder / "statekeep-native.jar"]
    assert sorted(contents(parts[0]) + contents(parts[1])) == sorted(contents(jars.jar_for(minor)))


def test_the_settings(oldest):
    ours = {"spark.jars": oldest.jars("3.5"), "spark.sql.extensions": EXTENSION, CHANGELOGS: "true"}
    assert oldest.options(f"assert statekeep.spark.settings() == {ours}") == ours
    assert oldest.options("statekeep.spark.configure(builder)") == ours


def test_what_the_user_set_is_kept(oldest, tmp_path):
    theirs = {"spark.jars": "a.jar, b.jar", "spark.sql.extensions": "x.Y", CHANGELOGS: False}
    merged = {
        "spark.jars": f"a.jar,b.jar,{oldest.jars('3.5')}",
        "spark.sql.extensions": f"x.Y,{EXTENSION}",
        CHANGELOGS: "false",
    }
    assert oldest.options(f"builder.config(map={theirs})") == merged

    defaults = tmp_path / "spark-defaults.conf"
    defaults.write_text(
        f"# spark.jars old.jar\nspark.jars  a.jar,\\\n  b.jar\nspark.sql.extensions=x.Y\n"
        f"{CHANGELOGS} : false\n"
    )
    assert oldest.options(SPARK_CONF_DIR=str(tmp_path)) == merged
    arguments = f"--properties-file {defaults} --conf spark.sql.extensions=z.Z pyspark-shell"
    assert oldest.options(PYSPARK_SUBMIT_ARGS=arguments) == merged | {
        "spark.sql.extensions": f"z.Z,{EXTENSION}"
    }


def test_a_comma_in_the_path_is_refused(tmp_path):
    assert "that path has a comma" in Installation("3.5.5", tmp_path / "a,b").refusal()


@pytest.mark.parametrize(
    ("before", "variables", "words"),
    [
        ("pyspark.__version__ = '3.4.4'", {}, "3.4.4. Next: Use one of Spark 3.5, 4.0, 4.1, 4.2,"),
        ("pyspark.__version__ = '4.10.0'", {}, "STATEKEEP_UNSUPPORTED_SPARK"),
        ("import sys; sys.modules['pyspark'] = None", {}, "PySpark is not installed"),
        ("builder.remote('sc://127.0.0.1')", {}, "STATEKEEP_SPARK_CONNECT"),
        ("", {"PYSPARK_SUBMIT_ARGS": "--jars a.jar pyspark-shell"}, "STATEKEEP_JARS_OVERRIDDEN"),
    ],
)
def test_refusals(before, variables, words, oldest):
    assert words in oldest.refusal(before, **variables)
