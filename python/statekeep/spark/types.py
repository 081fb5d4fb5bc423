"""Spark's types, in its JSON."""

import re
from typing import Any

Type = Any  # a name, or a dict

_INTEGER_DIGITS = {"byte": 3, "short": 5, "integer": 10, "long": 19}


def kind_of(type: Type) -> str:
    return str(type["type"]) if isinstance(type, dict) else re.split(r"[( ]", type)[0]


def is_integer(type: Type) -> bool:
    return kind_of(type) in _INTEGER_DIGITS


def decimal_digits(type: Type) -> tuple[int, int] | None:
    """Before and after the point, of an integer or a decimal."""
    if is_integer(type):
        return _INTEGER_DIGITS[type], 0
    if kind_of(type) != "decimal":
        return None
    precision, scale = map(int, re.findall(r"-?\d+", type))
    return precision - scale, scale


def _parts(type: Type) -> list[tuple[Type, bool, object]]:
    """Each with whether it may be null, and its collations."""
    match kind_of(type):
        case "struct":
            return [
                (each["type"], each["nullable"], each.get("metadata", {}).get("__COLLATIONS"))
                for each in type["fields"]
            ]
        case "array":
            return [(type["elementType"], type["containsNull"], None)]
        case "map":
            value = (type["valueType"], type["valueContainsNull"], None)
            return [(type["keyType"], False, None), value]
        case "udt":
            return [(type["sqlType"], False, None)]
    return []


def _pairs(old: Type, new: Type) -> list[tuple[Any, Any]] | None:
    if not isinstance(old, dict) or not isinstance(new, dict) or old["type"] != new["type"]:
        return None
    before, after = _parts(old), _parts(new)
    return list(zip(before, after, strict=True)) if len(before) == len(after) else None


def spark_accepts(stored: Type, new: Type, *, nulls_count: bool = True) -> bool:
    """Spark's own test of a state schema: it goes by position, and ignores names."""
    pairs = _pairs(stored, new)
    if pairs is None:
        return bool(stored == new)
    return all(
        spark_accepts(old[0], now[0], nulls_count=nulls_count)
        and (old[1] or not now[1] or not nulls_count)
        and old[2] == now[2]
        for old, now in pairs
    )


def names_in(struct: Type) -> list[str]:
    return [each["name"] for each in struct["fields"]]


def moves_fields(old: Type, new: Type) -> bool:
    """Whether a field of some struct has taken another's place."""
    if kind_of(old) == kind_of(new) == "struct":
        before, after = names_in(old), names_in(new)
        if any(a != b and (a in after or b in before) for a, b in zip(before, after, strict=False)):
            return True
    return any(moves_fields(one[0], other[0]) for one, other in _pairs(old, new) or [])


def widens(old: Type, new: Type) -> bool:
    """Whether the new type holds every value of the old one."""
    if (pairs := _pairs(old, new)) is not None:
        fit = all(widens(one[0], other[0]) and one[2] == other[2] for one, other in pairs)
        return fit and not moves_fields(old, new)
    if old == new:
        return True
    before, after = decimal_digits(old), decimal_digits(new)
    if before and after:
        fits = before[0] <= after[0] and before[1] <= after[1]
        return fits and (is_integer(old) or not is_integer(new))
    exact = {"double": ("byte", "short", "integer", "float"), "float": ("byte", "short")}
    return old in exact.get(kind_of(new), ())


def refines_floats(old: Type, new: Type) -> bool:
    """Whether a FLOAT has become a DOUBLE, at any depth."""
    inner = (refines_floats(one[0], other[0]) for one, other in _pairs(old, new) or [])
    return (old, new) == ("float", "double") or any(inner)


def text_of(type: Type) -> str:
    if not isinstance(type, dict):
        return {"integer": "int", "long": "bigint"}.get(type, str(type))
    if kind_of(type) != "struct":
        return f"{type['type']}<{', '.join(text_of(part[0]) for part in _parts(type))}>"
    fields = (
        f"{each['name']} {text_of(each['type'])}{'' if each['nullable'] else ' not null'}"
        for each in type["fields"]
    )
    return f"({', '.join(fields)})"


def distinct_names(struct: Type) -> list[str]:
    """As a read gives them: sum, count, sum_2."""
    own = names_in(struct)
    names: list[str] = []
    for name in own:
        free, number = name, 1
        while free in names or (number > 1 and free in own):
            number += 1
            free = f"{name}_{number}"
        names.append(free)
    return names
