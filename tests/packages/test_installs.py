"""Each way to install reads a checkpoint, outside the checkout."""

import os
import shutil
import sys
import tarfile

import pytest

from tests.cli.checking import golden
from tests.cli.support import ROOT, lines
from tests.packages.support import output_of, pip, with_wheel
from tools.package import PYTHONS

BARE = {"PATH": os.defpath}
COUNT = "print(pyarrow.table(statekeep.open(sys.argv[1]).read()).num_rows)"


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return golden("changelog_aggregation", tmp_path)


def expect_the_command_reads(command, checkpoint, env):
    assert sorted(
        output_of(command, "read", checkpoint, "--format=jsonl", env=env).splitlines()
    ) == lines(checkpoint)


def expect_only_glibc_from_outside(binary, folder):
    for line in output_of("ldd", binary, env=BARE).splitlines():
        name = line.split()[0].rpartition("/")[2].partition(".")[0]
        glibc = (
            "linux-vdso",
            "libc",
            "libm",
            "libdl",
            "librt",
            "libpthread",
            "libresolv",
            "libutil",
        )
        assert name in glibc or name.startswith("ld-linux-") or f"=> {folder}" in line, line


@pytest.mark.parametrize("version", [*PYTHONS, "3.13"])
def test_the_wheel(version, checkpoint, tmp_path, store):
    python = with_wheel(version, tmp_path / "venv")
    expect_the_command_reads(tmp_path / "venv/bin/statekeep", checkpoint, BARE)
    expect_only_glibc_from_outside(next(tmp_path.rglob("_native*.so")), tmp_path)
    output_of(
        python,
        "-c",
        f"import statekeep; assert statekeep.open('{checkpoint}').verify().will_restart",
        env=BARE,
    )

    pip(python, "install", "pyarrow")
    uri = store.upload(checkpoint, "wheel")
    options = f"region='us-east-1', endpoint_override='{store.variables['AWS_ENDPOINT_URL']}'"
    both_clients = f"import pyarrow.fs as f; f.S3FileSystem({options}).get_file_info('state/wheel')"
    for imports in ("statekeep, pyarrow.parquet", "pyarrow.parquet, statekeep"):
        program = f"import sys, {imports}; {both_clients}; {COUNT}"
        for place in (checkpoint, uri):
            assert int(output_of(python, "-c", program, place, env=BARE | store.variables)) == len(
                lines(checkpoint)
            )


def test_the_archive(checkpoint, tmp_path):
    with tarfile.open(next(ROOT.glob("dist/*.tar.gz"))) as archive:
        archive.extractall("unpacked", filter="data")
    root = next((tmp_path / "unpacked").iterdir()).rename(tmp_path / "moved elsewhere")
    expect_the_command_reads(root / "bin/statekeep", checkpoint, BARE)
    expect_only_glibc_from_outside(root / "bin/statekeep", tmp_path)
    script = 'source "$0"; COMP_WORDS=(_ rewind --to); COMP_CWORD=2; _statekeep; echo $COMPREPLY'
    assert (
        output_of("bash", "-c", script, root / "share/bash-completion/completions/statekeep")
        == "--to-batch\n"
    )


def test_a_cmake_project(checkpoint, tmp_path):
    output_of("cmake", "--install", ROOT / "build", "--prefix", "installed")
    shutil.copytree(ROOT / "tests/packages/consumer", "consumer")
    prefixes = f"-DCMAKE_PREFIX_PATH={tmp_path / 'installed'};{sys.prefix}"
    output_of("cmake", "-S", "consumer", "-B", "built", "-G", "Ninja", prefixes)
    output_of("cmake", "--build", "built")
    assert sorted(output_of("built/consumer", checkpoint, env=BARE).splitlines()) == lines(
        checkpoint
    )
    expect_the_command_reads("installed/bin/statekeep", checkpoint, BARE)


def test_pip_from_git(checkpoint, tmp_path):
    output_of(sys.executable, "-m", "venv", "--system-site-packages", "venv")
    python = tmp_path / "venv/bin/python"
    output_of(python, "-m", "pip", "install", f"git+file://{ROOT}")
    assert int(
        output_of(python, "-c", f"import sys, pyarrow, statekeep; {COUNT}", checkpoint)
    ) == len(lines(checkpoint))
    expect_the_command_reads(tmp_path / "venv/bin/statekeep", checkpoint, BARE)

    asking = "import statekeep.spark as s\ntry: s.settings()\nexcept Exception as e: print(e)"
    assert "[STATEKEEP_NO_JARS]" in output_of(python, "-c", asking)
