"""What the tests of `rewrite` share."""

import json
import re
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.cli.support import CASES, lines, run

SOUND = sorted(
    name
    for name in (archive.name.removesuffix(".tar.gz") for archive in CASES.glob("*.tar.gz"))
    if not re.search("^errors|^spark24|corrupt|wrong_sidecar", name)
)


def rewrite(source, *options):
    target = Path(tempfile.mkdtemp(dir=source.parent))
    run("rewrite", source, target, *options)
    return target


def sound(checkpoint):
    assert json.loads(run("verify", checkpoint, "--deep", "--json").stdout)["findings"] == []
    return checkpoint


def tables(checkpoint):
    """The options that select each store or variable that can be read."""
    found = []
    for store in json.loads(run("inspect", checkpoint, "--json").stdout)["stores"]:
        variables = json.loads(store["operatorProperties"] or "{}").get("stateVariables")
        if variables is None:
            names = [family["name"] for family in store["columnFamilies"]] or [
                store["stateStoreName"]
            ]
            choices = [f"--store-name={n}" for n in names if n != "default" or len(names) == 1]
        else:
            choices = [
                "--read-registered-timers"
                if variable["stateVariableType"] == "TimerState"
                else f"--state-var-name={variable['stateName']}"
                for variable in variables
            ]
        found += [(f"--operator-id={store['operatorId']}", choice) for choice in choices]
    assert found
    return found


def state(checkpoint, *options):
    """Every table's rows. Only raw ones say which partition they are in."""
    if "--raw" in options:
        stores = json.loads(run("inspect", checkpoint, "--json").stdout)["stores"]
        return [
            lines(
                checkpoint,
                f"--operator-id={store['operatorId']}",
                f"--store-name={store['stateStoreName']}",
                "--raw",
            )
            for store in stores
        ]
    return {
        table: sorted(line.rpartition(',"partition_id"')[0] for line in lines(checkpoint, *table))
        for table in tables(checkpoint)
    }


def edit_offsets(checkpoint, old, new):
    for entry in checkpoint.glob("offsets/[0-9]*"):
        assert old in entry.read_text()
        entry.write_text(entry.read_text().replace(old, new))
        entry.with_name(f".{entry.name}.crc").unlink(missing_ok=True)


def many_rows(golden, count):
    source = golden("hdfs_aggregation")
    table = pa.table({"id": range(count), "text": [f"row {n:050}" for n in range(count)]})
    pq.write_table(table, source.with_name("many.parquet"))
    schemas = ["--key-schema=id BIGINT", "--value-schema=text STRING"]
    return rewrite(source, "--import", source.with_name("many.parquet"), *schemas)
