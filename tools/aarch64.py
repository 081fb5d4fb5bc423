"""Cross-compiles statekeep::core for aarch64, and runs its tests under qemu-user.

python -m tools.aarch64 [GOOGLETEST OPTION...]

The compiler and most libraries are conda-forge's. RocksDB, xxHash, GoogleTest and the glibc that
the tests run on are Debian's, unpacked under .dev/ and not installed.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tools.environment import DEV, GLIBC, ROOT, ensure

COMPILER = DEV / "aarch64/compiler"
LIBRARIES = DEV / "aarch64/libraries"
DEBIAN = DEV / "aarch64/debian"
BUILD = ROOT / "build/aarch64"

FROM_CONDA = [
    "aws-sdk-cpp",
    "azure-identity-cpp",
    "azure-storage-blobs-cpp",
    "fmt",
    "libabseil",
    "libcrc32c",
    "libcurl",
    "libutf8proc",
    "lz4-c",
    "nlohmann_json",
    "openssl",
    "snappy",
    "zlib",
    "zstd",
]
FROM_DEBIAN = [
    "googletest",
    "libbz2-1.0",
    "libc6",
    "libgflags2.2",
    "librocksdb-dev",
    "librocksdb9.10",
    "libxxhash-dev",
    "libxxhash0",
]
SUITE = "trixie"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

OPENERS = "".join(
    f"""
  static Status {name}(const Options& options, const std::string& name, std::unique_ptr<DB>* db) {{
    DB* opened = nullptr;
    Status status = {name}(options, name, &opened);
    db->reset(opened);
    return status;
  }}
"""
    for name in ("Open", "OpenForReadOnly")
)
KEY_PARSER = """
  Status ParseTableIteratorKey(const Slice& key, ParsedEntryInfo* entry) const {
    return ParseEntry(key, BytewiseComparator(), entry);
  }
"""
# What we call of a newer RocksDB, in terms of Debian's: a header, a place in it, and the addition.
ADDITIONS = [
    ("db.h", "\nclass DB {\n public:", OPENERS),
    ("sst_file_reader.h", "#pragma once\n", '#include "rocksdb/utilities/types_util.h"\n'),
    ("sst_file_reader.h", "\nclass SstFileReader {\n public:", KEY_PARSER),
]


def run(*command: str | Path, cwd: Path = ROOT, env: dict[str, str] | None = None) -> None:
    subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), check=True)


def debian_mirror() -> str:
    """The one that this machine uses."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    mirrors = subprocess.check_output(query, text=True).split()
    if not mirrors:
        sys.exit("apt knows no Debian mirror; run `apt-get update`")
    return mirrors[0]


def unpack_debian() -> None:
    stamp, wanted = DEBIAN / ".packages", repr((SUITE, FROM_DEBIAN, ADDITIONS))
    if stamp.exists() and stamp.read_text() == wanted:
        return
    shutil.rmtree(DEBIAN, ignore_errors=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "lists/partial").mkdir(parents=True)
        (scratch / "none").mkdir()
        source = f"deb [signed-by={KEYRING}] {debian_mirror()} {SUITE} main\n"
        (scratch / "sources.list").write_text(source)
        settings = {
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
            "Dir::Cache": scratch,
            "Dir::Etc::SourceList": scratch / "sources.list",
            "Dir::Etc::SourceParts": scratch / "none",
            "Dir::State::Lists": scratch / "lists",
            "Dir::State::status": os.devnull,
        }
        apt = ["apt-get", "-qq", *(f"--option={key}={value}" for key, value in settings.items())]
        run(*apt, "update")
        run(*apt, "download", *FROM_DEBIAN, cwd=scratch)
        for package in scratch.glob("*.deb"):
            run("dpkg-deb", "--extract", package, DEBIAN)
    (DEBIAN / "lib").symlink_to("usr/lib")
    for file, place, addition in ADDITIONS:
        header = DEBIAN / "usr/include/rocksdb" / file
        header.write_text(header.read_text().replace(place, place + addition))
    stamp.write_text(wanted)


def build() -> None:
    ensure(COMPILER, ["gxx_impl_linux-aarch64=14", f"sysroot_linux-aarch64={GLIBC}"])
    ensure(LIBRARIES, FROM_CONDA, machine="aarch64")
    unpack_debian()
    debian_libraries = DEBIAN / "usr/lib/aarch64-linux-gnu"
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_COMPILER": COMPILER / "bin/aarch64-conda-linux-gnu-g++",
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CMAKE_CXX_FLAGS_RELEASE": "-O1 -DNDEBUG",
        "CMAKE_C_COMPILER": COMPILER / "bin/aarch64-conda-linux-gnu-gcc",
        "CMAKE_LIBRARY_PATH": debian_libraries,
        "CMAKE_PREFIX_PATH": LIBRARIES,
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "DEBIAN": DEBIAN,
        "PKG_CONFIG_ARGN": f"--define-variable=prefix={LIBRARIES}",
    }
    options = ["-GNinja", "--log-level=WARNING", *(f"-D{k}={v}" for k, v in settings.items())]
    search = {"PKG_CONFIG_LIBDIR": f"{LIBRARIES}/lib/pkgconfig:{debian_libraries}/pkgconfig"}
    run("cmake", "-S", "tests/packages/aarch64", "-B", BUILD, *options, env=search)
    run("cmake", "--build", BUILD)


def main(options: Sequence[str]) -> None:
    if not (shutil.which("qemu-aarch64") and shutil.which("apt-get") and KEYRING.exists()):
        sys.exit("testing for aarch64 needs Debian, with its package qemu-user")
    build()
    libraries = f"LD_LIBRARY_PATH={LIBRARIES}/lib:{DEBIAN}/usr/lib/aarch64-linux-gnu"
    run("qemu-aarch64", "-L", DEBIAN, "-E", libraries, BUILD / "core_tests", *options)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
