"""Spark 3.5 writes its schemas only as a batch runs, so they are taken from the plan's nodes."""

import json

from statekeep import _native
from statekeep.spark import jvm, types
from statekeep.spark.jvm import Java
from statekeep.spark.lineage import Node, id_of, type_of

Fields = list[dict[str, object]]


def _field(name: str, type: types.Type, nullable: bool = True) -> dict[str, object]:
    return {"name": name, "type": type, "nullable": nullable, "metadata": {}}


def _fields(attributes: list[Java]) -> Fields:
    return [
        _field(each.name(), type_of(each), each.nullable())
        | {"metadata": json.loads(each.metadata().json())}
        for each in attributes
    ]


def _join_stores(join: Java) -> dict[str, tuple[Fields, Fields]]:
    stores = {}
    for side in ("left", "right"):
        keys = jvm.items(getattr(join, side + "Keys")())
        key = [_field(f"field{i}", type_of(each), each.nullable()) for i, each in enumerate(keys)]
        row = _fields(jvm.items(getattr(join, side)().output()))
        row += [_field("matched", "boolean")] * (join.stateFormatVersion() > 1)
        stores[f"{side}-keyToNumValues"] = (key, [_field("value", "long")])
        stores[f"{side}-keyWithIndexToValue"] = ([*key, _field("index", "long")], row)
    return stores


def _only_store(node: Node) -> tuple[str, Fields, Fields]:
    java = node.java
    if node.kind == "StreamingGlobalLimitExec":
        return "globalLimit", [_field("key", "void")], [_field("value", "long")]
    if "WithState" in node.kind:
        state = json.loads(java.stateManager().stateSchema().json())["fields"]
        return java.shortName(), _fields(jvm.items(java.groupingAttributes())), state
    keys = jvm.items(java.keyExpressions())
    row = jvm.items(java.child().output())
    if node.kind == "SessionWindowStateStoreSaveExec":
        start = _field("sessionStartTime", "timestamp", nullable=False)
        return "sessionWindowStateStoreSaveExec", [*_fields(keys), start], _fields(row)
    if node.kind == "StateStoreSaveExec":
        left_out = set(map(id_of, keys)) if java.stateFormatVersion() > 1 else set()
        return (
            "stateStoreSave",
            _fields(keys),
            _fields([a for a in row if id_of(a) not in left_out]),
        )
    value = json.loads(java.schemaForValueRow().json())["fields"]
    return java.shortName(), _fields(keys), value


def files_of(operators: list[Node]) -> dict[str, bytes]:
    """With the operator metadata that Spark 4 would write, which 3.5 passes over."""
    files = {}
    for id, node in enumerate(operators):
        if node.kind == "StreamingSymmetricHashJoinExec":
            name, stores = "symmetricHashJoin", _join_stores(node.java)
        else:
            name, key, value = _only_store(node)
            stores = {"default": (key, value)}
        about = []
        for store, rows in stores.items():
            folder = f"state/{id}/0" if store == "default" else f"state/{id}/0/{store}"
            texts = (json.dumps({"type": "struct", "fields": each}) for each in rows)
            files[f"{folder}/_metadata/schema"] = _native.schema_file(*texts)
            prefix = len(rows[0]) - 1 if name.startswith("session") else 0
            partitions = node.java.stateInfo().get().numPartitions()
            about.append(
                {"storeName": store, "numColsPrefixKey": prefix, "numPartitions": partitions}
            )
        metadata = {
            "operatorInfo": {"operatorId": id, "operatorName": name},
            "stateStoreInfo": about,
        }
        files[f"state/{id}/_metadata/metadata"] = f"v1\n{json.dumps(metadata)}".encode()
    return files
