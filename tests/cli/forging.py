"""Makes and alters checkpoint files, for the inputs that Spark does not write."""

import json
import struct
import zipfile

END = struct.pack(">i", -1)


def flip(file, at=None):
    data = bytearray(file.read_bytes())
    data[len(data) // 2 if at is None else at] ^= 0x10
    file.write_bytes(data)


def truncate(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def drop_sidecars(checkpoint):
    for sidecar in checkpoint.rglob("*.crc"):
        sidecar.unlink()


def framed(plain):
    """Stored lzf blocks, the simplest of the four framings."""
    blocks = (plain[at : at + 60000] for at in range(0, len(plain), 60000))
    return b"".join(b"ZV\0" + struct.pack(">H", len(block)) + block for block in blocks)


def blob(data):
    return struct.pack(">i", len(data)) + data


def row(*values):
    """An UnsafeRow of integers, bytes and nulls."""
    nulls, slots, heap = 0, b"", b""
    for index, value in enumerate(values):
        if isinstance(value, bytes):
            slots += struct.pack("<II", len(value), 8 + 8 * len(values) + len(heap))
            heap += value + b"\0" * (-len(value) % 8)
        else:
            slots += struct.pack("<q", value or 0)
            nulls |= (value is None) << index
    return struct.pack("<Q", nulls) + slots + heap


def delta(pairs):
    return framed(b"".join(blob(k) + (END if v is None else blob(v)) for k, v in pairs) + END)


def schema_file(key, value):
    def text(fields):
        marks = {"event_time": {"spark.watermarkDelayMs": 0}}
        members = [
            {"name": n, "type": t, "nullable": True, "metadata": marks.get(n, {})}
            for n, t in fields
        ]
        data = json.dumps({"type": "struct", "fields": members}).encode()
        return struct.pack(">H", len(data)) + data

    return b"\0\2v1" + text(key) + text(value)


def checkpoint_of(folder, pairs, key=(("k", "string"),), value=(("v", "long"),), partitions=1):
    """One batch, with the same rows in each partition."""
    conf = json.dumps({"conf": {"spark.sql.shuffle.partitions": str(partitions)}})
    files = {
        "offsets/0": f"v1\n{conf}\n0".encode(),
        "commits/0": b"v1\n{}",
        "metadata": b'{"id":"forged"}',
        "state/0/0/_metadata/schema": schema_file(key, value),
        **{f"state/0/{partition}/1.delta": delta(pairs) for partition in range(partitions)},
    }
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def rezip(file, change):
    """Rewrites a zip with what `change` makes of its entries, and drops its sidecar."""
    with zipfile.ZipFile(file) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in change(entries).items():
            archive.writestr(name, data)
    file.with_name(file.name + ".crc").unlink(missing_ok=True)
