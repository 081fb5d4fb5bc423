"""The wheel and the jars on a standalone Spark cluster with two executor processes."""

import pytest

from tools import cluster, jars, sparks


@pytest.mark.parametrize("release", ["4.0.1", "4.1.2", "4.3.0"])
def test_the_data_source_and_verify(release, tmp_path):
    cluster.run(release, "-m", "tests.packages.on_cluster", cwd=tmp_path)


@pytest.mark.parametrize("release", ["3.5.5", "4.3.0"])
def test_the_provider_survives_a_killed_executor(release, tmp_path):
    sparks.run(release, "-m", "tests.packages.provider_on_cluster", cwd=tmp_path)


@pytest.mark.parametrize(
    ("release", "jar", "option", "words"),
    [
        ("4.3.0", "4.1", "", "is for Spark 4.1 with Scala 2.13, and this is Spark 4.3.0"),
        ("4.1.2", "3.5", "", "is for Spark 3.5 with Scala 2.12, and this is Spark 4.1.2"),
        ("3.5.5", "4.3", "", "is for Spark 4.3 with Scala 2.13, and this is Spark 3.5.5"),
        ("4.1.2", "4.1", "s390x", "and this executor is linux-s390x"),
    ],
)
def test_the_wrong_jar_says_so(release, jar, option, words, tmp_path, capfd):
    sparks.run(
        release,
        "-m",
        "tests.packages.wrong_jar",
        jars.jar_for(jar),
        option,
        cwd=tmp_path,
        check=False,
    )
    assert words in "".join(capfd.readouterr())
