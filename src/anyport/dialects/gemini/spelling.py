"""Google's API is protobuf in JSON, which can spell one request in several ways."""

import re

from msgspec import Raw

from anyport.core.json import FIELDS, dumps, parse
from anyport.dialects.gemini import wire

_NAMES = (
    *("systemInstruction", "functionDeclarations", "generateContentRequest"),
    *(name for kind in wire.Message.__subclasses__() for name in kind.__struct_encode_fields__),
)
_CAMEL = {re.sub("[A-Z]", r"_\g<0>", name).lower(): name for name in _NAMES}

# Objects of the API's own. Elsewhere, as in `args`, the names are the user's.
_NESTED = frozenset(
    {"inlineData", "fileData", "functionCall", "functionResponse"}
    | {"generationConfig", "thinkingConfig", "toolConfig", "functionCallingConfig"}
)


def camel_case(fields: dict[str, Raw], depth: int = 2) -> dict[str, Raw]:
    """The same fields, with every name that we read in its usual spelling."""
    spelt = {_CAMEL.get(name, name): raw for name, raw in fields.items()}
    for name in _NESTED.intersection(spelt) if depth else ():
        if is_object(spelt[name]):
            spelt[name] = Raw(dumps(camel_case(parse(spelt[name], FIELDS), depth - 1)))
    return spelt


def fields_of(data: Raw | bytes) -> dict[str, Raw]:
    return camel_case(parse(data, FIELDS))


def as_array(raw: Raw) -> Raw:
    """One object stands for a list of one, as in Google's own curl examples."""
    return Raw(b"[%b]" % bytes(raw)) if is_object(raw) else raw


def is_object(raw: Raw) -> bool:
    return bytes(memoryview(raw)[:1]) == b"{"


def standard_base64(data: str) -> str:
    """The Python SDK writes bytes in the URL alphabet, which only Google reads."""
    return data.replace("-", "+").replace("_", "/")
