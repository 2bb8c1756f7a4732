"""An output schema within the subset that the Messages API can enforce."""

from typing import Any

from anyport.core.json import ANY, Json, dumps, parse

_KEPT = frozenset({"type", "title", "description", "enum", "const", "required", "default", "$ref"})
_MAPS = frozenset({"properties", "$defs", "definitions"})
_FORMATS = (
    *("date-time", "time", "date", "duration"),
    *("email", "hostname", "uri", "ipv4", "ipv6", "uuid"),
)


def closed_schema(schema: bytes) -> tuple[Json, bool]:
    """Every object closed and every other constraint described; and whether that changed it."""
    given = parse(schema, ANY)
    closed = _closed(given)
    return closed, closed != given


def _closed(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    closed: Json = {}
    described: Json = {}
    for key, value in schema.items():
        if key in _MAPS and isinstance(value, dict):
            closed[key] = {name: _closed(member) for name, member in value.items()}
        elif key in ("anyOf", "oneOf", "allOf") and isinstance(value, list):
            closed["anyOf" if key == "oneOf" else key] = [_closed(branch) for branch in value]
        elif key == "items":
            closed[key] = _closed(value)
        elif _is_enforced(key, value):
            closed[key] = value
        elif key not in ("$schema", "additionalProperties"):
            described[key] = value
    kind = schema.get("type")
    if "properties" in closed or "object" in (kind if isinstance(kind, list) else [kind]):
        closed["additionalProperties"] = False
    if described:
        closed["description"] = (
            f"{closed.get('description', '')} {dumps(described).decode()}".strip()
        )
    return closed


def _is_enforced(key: str, value: Any) -> bool:
    if key == "format":
        return value in _FORMATS
    return key in _KEPT or (key == "minItems" and value in (0, 1))
