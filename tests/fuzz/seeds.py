"""Sound inputs for each target to start from."""

import re
import struct
import tarfile
import zipfile
from collections import defaultdict

import pyarrow as pa

from tests.cli.forging import END, blob, row
from tests.cli.support import CASES

FILES = {
    "codecs": r"/0/[23]\.(delta|changelog)$",
    "zip": r"/0/2\.zip$",
    "metadata": r"/(offsets/1|commits/1|metadata|v2/0|0/1\.delta\.crc)$",
    "schemas": r"/(schema|_stateSchema/default/0_.*)$",
}
DDL = b"a int, s string, d decimal(20,2), t time, l array<long>, m map<string,int>, v variant"
KEYS = [
    b'a int, s string\n{"a": 1, "s": "x"}',
    b'w struct<start: timestamp, d: date>, n timestamp_ntz\n[["2024-06-01T12:00:00.5+02:00", '
    b'"2024-02-29"], "2024-06-01 12:00"]',
    b"d decimal(9,2), b binary, i interval day, t time, f float\n"
    b'["-1.2e1","AAE=","PT1.5S","1:00",1]',
    b'm map<string,array<boolean>>, c interval, v variant\n[{"k":[true]},[1,2,3],["AA==","AA=="]]',
]


def array(*longs):
    return struct.pack(f"<qq{len(longs)}q", len(longs), 0, *longs)


def sized(data):
    return struct.pack("<i", len(data)) + data


def first_lz4_block(data):
    token, packed, size = struct.unpack_from("<BII", data, 8)
    block = data[21 : 21 + packed]
    return block if token >> 4 == 1 else pa.decompress(block, size, "lz4_raw", asbytes=True)


def from_golden_checkpoints(found):
    for path in sorted(CASES.glob("*.tar.gz")):
        with tarfile.open(path) as archive:
            for member in archive:
                for target, pattern in FILES.items():
                    if member.isfile() and re.search(pattern, member.name):
                        data = archive.extractfile(member).read()
                        found[target].append(data[:4096])
                        if target == "codecs" and data.startswith(b"LZ4Block"):
                            found["records"].append(first_lz4_block(data)[:4096])
                        if target == "zip" and zipfile.is_zipfile(archive.extractfile(member)):
                            entries = zipfile.ZipFile(archive.extractfile(member))
                            found["metadata"].append(entries.read("metadata"))


def seeds():
    found = defaultdict(list)
    from_golden_checkpoints(found)
    found["records"].append(blob(row(1)) + END + END)
    found["schemas"] += [DDL, b"struct<`a b` interval day to second not null comment 'x'>"]
    keys = struct.pack("<qqII", 1, 0, 1, 24) + b"k" + bytes(7)
    entries = struct.pack("<q", len(keys)) + keys + array(5)
    values = row(1, b"text", b"\x83", 1000, array(1, 2), entries, sized(b"\x0c\x01") + b"\1\0\0")
    found["rows"] = [
        DDL + b"\n" + values,
        b"s struct<a: array<struct<b: boolean>>>, i interval\n" + row(row(array()), bytes(16)),
        b"n timestamp_ntz(9), f float, d date, t timestamp\n" + row(bytes(16), 1, 2, 3),
    ]
    found["encodings"] = [
        b"a string, b long\n" + sized(b"\0" + row(b"k")) + b"\0" + row(1),
        b"a string, b long\n\0" + row(b"k") + bytes(8),
        b"a long\n" + sized(b"\0" + row(1)) + b"," + sized(b"\0" + row(2)),
        b"a string, l array<struct<d: decimal(5,2)>>, m map<string,double>\n"
        + bytes.fromhex("000000 02046b30 02 02 02 02ffff83 00 02 02 026b 0000000000000000 00"),
    ]
    found["keys"] = KEYS
    found["imports"] = [
        b'a int, s string\nkey.a,value.s\r\n1,"x""y\n"\r\n2,\'=1\r\n',
        b"d decimal(9,2), l array<long>\n\xef\xbb\xbfsep=;\nd;l\n1.5;[1]\n\n",
        b't timestamp, f float\n{"key":{"t":"2024-06-01 12:00"},"f":1}\n{"key": null, "f": 2}\n',
    ]
    found["times"] = [
        b"2024-06-01T03:10:05.5+02:00",
        b"Jun 1, 2024 at 3:10 pm Europe/Oslo",
        b"yesterday 03:10 UTC",
        b"1.5 hours 3m ago",
        b"13/06/2024",
    ]
    table = b'{"reservoirId":"a","reservoirVersion":%d,"index":-1,"isStartingVersion":false}'
    found["offsets"] = [
        b'{"t":{"0":5,"1":7}}\n{"t":{"0":9,"2":1}}',
        b'{"logOffset":3}\n{"logOffset":1}',
        table % 3 + b"\n" + table % 5,
        b"5\n7",
    ]
    found["sinks"] = [
        b'1\nv1\n{"path":"file:///in/a","timestamp":1,"batchId":1}',
        b'999999999999999999.compact\nv1\n{"path":"file:///t/part-0","size":1,"action":"add"}',
        b'00000000000000000001.json\n{"add":{}}\n{"txn":{"appId":"id","version":3}}',
        b".statekeep-relisted-1\nv1",
    ]
    found["own_files"] = [
        b'v1\n{"command":"gc","folder":"1-a","lines":2}\n{"log":"offsets/0","crc32c":1}\n'
        b'{"path":"state/0/1.delta","phase":2,"hadOld":true,"size":1,"crc32c":2}',
        b'v1\n{"timeMs":1,"batchId":2,"change":"1-a"}',
        b'v1\n{"createdMs":1,"checkpoint":"/a","batchId":2,"commitWrittenMs":3}\n'
        b'{"path":"offsets/2","size":1,"sha256":"%s"}' % (b"0" * 64),
    ]
    return found
