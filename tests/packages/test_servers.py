"""The provider with its checkpoint on a real HDFS, and on MinIO through S3A."""

from pathlib import Path

import pytest

from tools import environment, jars, sparks

RELEASE = "4.1.2"


@pytest.fixture(scope="module")
def hadoop_jars():
    return jars.fetch(Path(__file__).with_name("hadoop"), environment.DEV / "hadoop")


def test_the_provider_on_hdfs(hadoop_jars, tmp_path):
    sparks.run(
        RELEASE, "-m", "tests.packages.provider_on_servers", "hdfs", hadoop_jars, cwd=tmp_path
    )


@pytest.mark.usefixtures("s3")
def test_the_provider_on_s3(hadoop_jars, tmp_path):
    sparks.run(RELEASE, "-m", "tests.packages.provider_on_servers", "s3", hadoop_jars, cwd=tmp_path)
