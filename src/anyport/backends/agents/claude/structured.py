"""JSON output. Claude Code offers the model one more tool, whose input is the answer."""

import re

from anyport.core.errors import BadField, ProxyError
from anyport.core.json import ANY, Json, dumps, parse

TOOL = "StructuredOutput"
_LOCAL_REFERENCE = re.compile(rb'(?<=[{,]"\$ref":"#)(?=[/"])')


def tool_schema(schema: Json) -> Json:
    """A tool's input is an object, so any other answer travels inside one."""
    schema = {key: value for key, value in schema.items() if key != "$schema"}
    if not _is_wrapped(schema):
        return {**schema, "type": "object"}
    moved = ANY.decode(_LOCAL_REFERENCE.sub(b"/properties/answer", dumps(schema)))
    return {"type": "object", "properties": {"answer": moved}, "required": ["answer"]}


def answer(schema: Json, output: Json | None, text: str) -> str:
    """`output` is the tool's input; where the model never called it, its `text` may still do."""
    if output is not None:
        return dumps(output["answer"] if _is_wrapped(schema) else output).decode()
    if _follows(schema or {"type": "object"}, text):
        return text
    message = "Claude Code's answer does not follow the JSON schema that was asked for."
    raise ProxyError(502, "bad_backend_reply", message)


def _is_wrapped(schema: Json) -> bool:
    unions = schema.keys() & {"anyOf", "oneOf", "allOf"}
    return bool(schema) and (schema.get("type") != "object" or bool(unions))


def _follows(schema: Json, text: str) -> bool:
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(schema, offline=True).is_valid(parse(text, ANY))
    except (BadField, ValueError):
        return False
