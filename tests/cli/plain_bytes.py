"""Every file's bytes, decompressed by other code than the product's."""

import io
import struct
import zipfile

import pyarrow as pa

SST_MAGIC = struct.pack("<Q", 0x88E241B785F4CFF7)


def varint(data):
    number = shift = 0
    while (byte := data.read(1)[0]) & 0x80:
        number |= (byte & 0x7F) << shift
        shift += 7
    return number | byte << shift


def lz4_stream(data):
    stream = io.BytesIO(data)
    while stream.read(8) == b"LZ4Block":
        token, packed, size, _ = struct.unpack("<BIII", stream.read(13))
        block = stream.read(packed)
        yield block if token & 0x10 else pa.decompress(block, size, "lz4_raw", asbytes=True)


def sst_block(data, offset, size):
    """Its entries, without the restart points and the hash index."""
    block, kind = data[offset : offset + size], data[offset + size]
    if kind:
        stream = io.BytesIO(block)
        size, codec = varint(stream), {1: "snappy", 4: "lz4_raw", 7: "zstd"}[kind]
        block = pa.decompress(block if kind == 1 else stream.read(), size, codec, asbytes=True)
    footer = int.from_bytes(block[-4:], "little")
    hash_index = 2 + int.from_bytes(block[-6:-4], "little") if footer >> 31 else 0
    return block[: -4 * ((footer & 0x0FFFFFFF) + 1) - hash_index]


def blocks_under(index_blocks, data):
    for entries in index_blocks:
        index = io.BytesIO(entries)
        while index.tell() < len(entries):
            assert varint(index) == 0
            index.read(varint(index))
            yield sst_block(data, varint(index), varint(index))


def sst_entries(data):
    footer = io.BytesIO(data[-52:])
    handles = [varint(footer) for _ in range(4)]
    indexes = [sst_block(data, *handles[2:])]
    yield from indexes
    if b"index.type\2\0\0\0" in data:  # it has two levels
        indexes = list(blocks_under(indexes, data))
        yield from indexes
    for block in blocks_under(indexes, data):
        rows, key = io.BytesIO(block), b""
        while rows.tell() < len(block):
            shared, own, value_size = (varint(rows) for _ in range(3))
            key = key[:shared] + rows.read(own)
            yield key + rows.read(value_size)


def plain_bytes(file):
    data = file.read_bytes()
    if data.startswith(b"LZ4Block"):
        return b"".join(lz4_stream(data))
    if data.startswith(b"PK"):
        with zipfile.ZipFile(file) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    if data.endswith(SST_MAGIC):
        return data + b"".join(sst_entries(data))
    assert file.suffix not in (".delta", ".snapshot", ".changelog", ".zip", ".sst"), file
    return data


def files_with(text, folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return [file for file in files if text.encode() in plain_bytes(file)]
