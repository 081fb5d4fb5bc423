"""One versioned store of bytes, in Spark's files."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from statekeep import _native

if TYPE_CHECKING:
    from typing_extensions import Self


class Version(NamedTuple):
    """Version 0 is the empty store. Only checkpoint format 2 has ids."""

    number: int
    id: str = ""


def _as_version(version: Version | int) -> Version:
    return Version(version) if isinstance(version, int) else version


class Reader:
    """One version, which stays as it is."""

    def __init__(self, native: _native.Reader) -> None:
        self._reader = native

    @property
    def version(self) -> Version:
        """For a transaction, the one it began on, and after its commit the new one."""
        return Version(*self._reader.version())

    def key_count(self) -> int:
        return self._reader.key_count()

    def get(self, key: bytes, *, family: str = "default") -> bytes | None:
        return self._reader.get(key, self._id_of(family))

    def items(self, *, family: str = "default") -> Iterator[tuple[bytes, bytes]]:
        """It goes on working while rows are changed."""
        return self._reader.iterate(self._id_of(family))

    def scan_prefix(
        self, prefix: bytes, *, family: str = "default"
    ) -> Iterator[tuple[bytes, bytes]]:
        return self._reader.scan_prefix(prefix, self._id_of(family))

    def scan_range(
        self, begin: bytes, end: bytes | None = None, *, family: str = "default"
    ) -> Iterator[tuple[bytes, bytes]]:
        """In key order, up to but not including `end`."""
        return self._reader.scan_range(begin, end, self._id_of(family))

    def _id_of(self, family: str) -> int:
        found = self._reader.family(family)
        if found is None:
            raise KeyError(f"there is no column family {family!r}")
        return found


class Transaction(Reader):
    """The next version. A `with` block commits it at its end, or aborts it on an exception."""

    def __init__(self, native: _native.Transaction) -> None:
        super().__init__(native)
        self._writer = native
        self._is_open = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        if raised:
            self.abort()
        elif self._is_open:
            self.commit()

    def put(self, key: bytes, value: bytes, *, family: str = "default") -> None:
        self._writer.put(key, value, self._id_of(family))

    def merge(self, key: bytes, item: bytes, *, family: str = "default") -> None:
        """Appends to a list."""
        self._writer.merge(key, item, self._id_of(family))

    def remove(self, key: bytes, *, family: str = "default") -> None:
        self._writer.remove(key, self._id_of(family))

    def remove_range(
        self, begin: bytes, end: bytes | None = None, *, family: str = "default"
    ) -> None:
        self._writer.remove_range(begin, end, self._id_of(family))

    def create_family(self, name: str) -> None:
        self._writer.create_family(name)

    def drop_family(self, name: str) -> bool:
        return self._writer.drop_family(name)

    def commit(self) -> Version:
        """When it returns, the version is on stable storage."""
        version = Version(*self._writer.commit())
        self._is_open = False
        return version

    def abort(self) -> None:
        self._is_open = False
        self._writer.abort()


class Store:
    """A store's folder: in a checkpoint, `state/<operator>/<partition>`.

    `conf` sets the other options by the names of Spark's settings. `memory_budget`, in bytes,
    gives this store a budget apart from the process's.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        backend: Literal["memory", "rocksdb"] = "memory",
        changelog: bool = True,
        checkpoint_format: int = 1,
        column_families: bool = False,
        skip_damaged_snapshots: bool = False,
        memory_budget: int | None = None,
        conf: dict[str, str] | None = None,
        endpoint: str | None = None,
        encryption: str | None = None,
    ) -> None:
        options: dict[str, object] = {
            "backend": backend,
            "changelog": changelog,
            "checkpoint_format": checkpoint_format,
            "column_families": column_families,
            "skip_damaged_snapshots": skip_damaged_snapshots,
            "memory_budget": memory_budget,
            "conf": conf,
            "endpoint": endpoint,
            "encryption": encryption,
        }
        self._native = _native.open_store(os.fspath(path), options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def begin(self, base: Version | int) -> Transaction:
        """Starts the version after `base`. In format 1, refuses to cut off later ones."""
        return Transaction(self._native.begin(_as_version(base)))

    def rewind(self, version: Version | int) -> None:
        """Removes all later versions for good, once `version` has loaded."""
        self._native.rewind(_as_version(version))

    def read(self, version: Version | int) -> Reader:
        return Reader(self._native.read(_as_version(version)))

    def versions(self) -> list[int]:
        return self._native.versions()

    def maintain(self) -> None:
        """Takes a snapshot if one is due, and removes what no retained version needs."""
        self._native.maintain()

    def close(self) -> None:
        self._native.close()
