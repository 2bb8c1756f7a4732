"""Gemini's own schema language, a dialect of OpenAPI's, as JSON Schema."""

import re
from typing import Any

from anyport.core.json import ANY, Json, dumps, parse

_BOUNDS = {
    f"{end}_{what.lower()}": f"{end}{what}"
    for end in ("min", "max")
    for what in ("Items", "Length", "Properties")
}
_KEYWORDS = _BOUNDS | {
    "any_of": "anyOf",
    "additional_properties": "additionalProperties",
    "property_ordering": "propertyOrdering",
    "defs": "$defs",
    "ref": "$ref",
}
_SUBSCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")
_NAMED_SUBSCHEMAS = ("properties", "$defs", "definitions")
_GEMINI_WORDS = re.compile(rb'"type"\s*:\s*\[?\s*"[A-Z]|"nullable"|"propertyOrdering"')
_FRACTION = re.compile(r"-?\d{1,20}\.\d{1,20}")
_INTEGER = re.compile(r"-?[0-9]{1,19}")


def from_openapi(schema: bytes) -> bytes:
    """For `parameters` and `responseSchema`."""
    return dumps(_convert(parse(schema, ANY)))


def from_json_schema(schema: bytes) -> bytes:
    """For the fields meant for JSON Schema, where Google takes its own words too."""
    return from_openapi(schema) if _GEMINI_WORDS.search(schema) else schema


def _convert(given: Any) -> Any:
    if isinstance(given, list):
        return [_convert(member) for member in given]
    if not isinstance(given, dict):
        return given
    schema: Json = {
        _KEYWORDS.get(keyword) or keyword: value
        for keyword, value in given.items()
        if value is not None or keyword in ("const", "default")
    }
    for keyword, value in schema.items():
        if keyword in _SUBSCHEMAS:
            schema[keyword] = _convert(value)
        elif keyword in _NAMED_SUBSCHEMAS and isinstance(value, dict):
            schema[keyword] = {name: _convert(member) for name, member in value.items()}
        elif keyword in _BOUNDS.values():
            schema[keyword] = _integer(value)
        elif keyword == "$ref" and isinstance(value, str):
            schema[keyword] = value.replace("#/defs/", "#/$defs/")
    if "example" in schema:
        schema.setdefault("examples", [schema.pop("example")])
    _settle_type(schema)
    _order_properties(schema)
    return _or_null(schema) if schema.pop("nullable", None) is True else schema


def _settle_type(schema: Json) -> None:
    kind = schema.get("type")
    if kind == "TYPE_UNSPECIFIED":
        del schema["type"]
    elif isinstance(kind, str):
        schema["type"] = kind.lower()
    elif isinstance(kind, list):
        schema["type"] = [k.lower() if isinstance(k, str) else k for k in kind]
    if schema.get("format") == "enum":
        del schema["format"]
    if schema.get("type") in ("integer", "number") and isinstance(schema.get("enum"), list):
        schema["enum"] = [_number(member) for member in schema["enum"]]


def _order_properties(schema: Json) -> None:
    """Other servers write properties in the order in which the schema lists them."""
    order, properties = schema.pop("propertyOrdering", None), schema.get("properties")
    if isinstance(order, list) and isinstance(properties, dict):
        first = [name for name in order if isinstance(name, str) and name in properties]
        schema["properties"] = dict.fromkeys(first) | properties


def _or_null(schema: Json) -> Json:
    if isinstance(members := schema.get("enum"), list) and None not in members:
        members.append(None)
    if isinstance(branches := schema.get("anyOf"), list):
        branches.append({"type": "null"})
    if isinstance(kind := schema.get("type"), str) and kind != "null":
        schema["type"] = [kind, "null"]
    return {"anyOf": [schema, {"type": "null"}]} if "$ref" in schema else schema


def _number(value: Any) -> Any:
    is_fraction = isinstance(value, str) and _FRACTION.fullmatch(value)
    return float(value) if is_fraction else _integer(value)


def _integer(value: Any) -> Any:
    """Protobuf writes 64-bit integers as strings, and Gemini's enums are always strings."""
    return int(value) if isinstance(value, str) and _INTEGER.fullmatch(value) else value
