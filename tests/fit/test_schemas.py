import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anyport.core.profile import Profile
from anyport.fit.schemas import fit_schema

PLAIN, COMPAT = Profile(), Profile(compat_schemas=True)
STRING, NULL = {"type": "string"}, {"type": "null"}
ANY = STRING | {"description": "(any JSON value)"}
NULLABLE = STRING | {"description": "(null is accepted)"}


def fitted(member, profile=PLAIN, **root):
    return fit_schema({"type": "object", "properties": {"p": member}, **root}, profile)[
        "properties"
    ]["p"]


@pytest.mark.parametrize(
    ("given_form", "wanted"),
    [
        ({"type": "STRING"}, STRING),
        (True, ANY),
        ({"enum": [1, 2]}, {"enum": [1, 2], "type": "integer"}),
        ({"items": {}}, {"items": ANY, "type": "array"}),
        ({"anyOf": [STRING, NULL]}, NULLABLE),
        ({"type": ["string", "null"]}, NULLABLE),
        ({"enum": [1, "a"]}, {"enum": [1, "a"], "type": ["integer", "string"]}),
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"allOf": [STRING]}, STRING),
        ({"type": "string", "enum": []}, STRING),
        ({"$ref": "#/$defs/a~1b", "description": "Mine"}, STRING | {"description": "Mine"}),
        ({"$ref": "#/missing"}, ANY),
        ({"$ref": "http://127.0.0.1:1/schema"}, ANY),
    ],
)
def test_plain_forms(given_form, wanted):
    assert fitted(given_form, **{"$defs": {"a/b": STRING}}) == wanted


def test_all_that_the_backend_takes_is_kept():
    rich = {"type": "string", "pattern": "^a", "maxLength": 9, "enum": ["a"], "default": "a"}
    union = {"anyOf": [rich, {"type": "integer", "minimum": 1}]}
    named = {"type": "object", "properties": {"type": STRING, "pattern": STRING, "$ref": STRING}}
    assert [fitted(rich), fitted(union), fitted(named, COMPAT)] == [rich, union, named]


def test_what_it_refuses_is_described():
    profile = Profile(refused_keywords=frozenset({"format", "const"}), max_schema_bound=100)
    member = {"const": "a", "format": "uri", "maxLength": 5000, "minLength": 1, "description": "D"}
    assert fitted(member, profile) == {
        "type": "string",
        "enum": ["a"],
        "minLength": 1,
        "description": 'D (format: "uri"; maxLength: 5000)',
    }


def test_compat_merges_branches_and_filters_required():
    def shape(**properties):
        return {"type": "object", "properties": properties, "required": [*properties, "gone"]}

    merged = fitted(
        {"oneOf": [shape(a=STRING, b=STRING), shape(a=STRING, c={"enum": [1]})]}, COMPAT
    )
    assert (merged["required"], merged["description"][:7]) == (["a"], "(oneOf:")
    assert merged["properties"] == {
        "a": STRING,
        "b": STRING,
        "c": {"type": "integer", "description": "(enum: [1])"},
    }


def test_a_recursive_reference_ends():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
    member = fitted({"$ref": "#/$defs/Node"}, **{"$defs": {"Node": node}})
    assert member["properties"]["next"] == {"type": "object", "description": "(a nested Node)"}


@pytest.mark.parametrize("profile", [PLAIN, COMPAT])
@pytest.mark.parametrize("keyword", ["properties", "anyOf", "allOf"])
def test_exploding_references_stay_bounded(profile, keyword):
    def level(n):
        refs = {str(i): {"$ref": f"#/$defs/{n + 1}"} for i in range(8)}
        return {keyword: refs if keyword == "properties" else list(refs.values())}

    schema = {
        "properties": {"p": {"$ref": "#/$defs/0"}},
        "$defs": {str(n): level(n) for n in range(40)},
    }
    assert len(json.dumps(fit_schema(schema, profile))) < 60 * len(json.dumps(schema))


STRUCTURE = ["type", "properties", "items", "anyOf", "oneOf", "allOf", "not"]
KEYS = st.sampled_from([*STRUCTURE, "required", "enum", "const", "$ref", "$defs", "nullable"])
LEAVES = st.sampled_from([None, True, False, 1, "string", "null", "OBJECT", "#", "#/$defs/type"])
ANYTHING = st.recursive(LEAVES, lambda v: st.lists(v, max_size=3) | st.dictionaries(KEYS, v))


@given(st.dictionaries(KEYS, ANYTHING), st.sampled_from([PLAIN, COMPAT]))
def test_any_object_gives_a_schema_without_references(schema, profile):
    assert "$ref" not in fit_schema(schema, profile)
