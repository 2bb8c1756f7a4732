"""Each agent takes only some schemas for its answer."""

import jsonschema_rs
import pytest

from anyport.backends.agents.claude import structured
from anyport.backends.agents.codex.content import strict_schema

POINT = {"type": "object", "properties": {"x": {"type": "integer"}}, "required": ["x"]}


def test_codex_gets_every_object_closed():
    path = {"type": "array", "items": {"anyOf": [POINT, {"type": "null"}]}}
    strict = strict_schema({"type": "object", "properties": {"p": path}, "required": ["p"]})
    assert strict["additionalProperties"] is False
    assert strict["properties"]["p"]["items"]["anyOf"][0] == POINT | {"additionalProperties": False}


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"type": "object"},
        {"type": "array", "items": POINT},
        POINT | {"required": []},
        POINT | {"additionalProperties": {"type": "string"}},
        POINT | {"properties": {"x": True}},
    ],
)
def test_codex_gets_no_schema_that_strictness_would_change(schema):
    assert strict_schema(schema) is None


def test_a_wrapped_schema_still_finds_its_references():
    nested = {"anyOf": [{"$ref": "#/$defs/point"}, {"$ref": "#"}]}
    schema = {"type": "array", "items": nested, "$defs": {"point": POINT}}
    check = jsonschema_rs.validator_for(structured.tool_schema(schema), offline=True)
    assert check.is_valid({"answer": [{"x": 1}, [{"x": 2}]]})
    assert not check.is_valid({"answer": [[{"y": 2}]]})
    assert structured.answer(schema, {"answer": [{"x": 1}]}, "") == '[{"x":1}]'
