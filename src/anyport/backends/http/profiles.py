"""What each protocol and each known server accepts, before a probe adds the facts of a model."""

import re

from msgspec.structs import replace

from anyport.core.json import Json
from anyport.core.profile import Profile

_CHAT = Profile(id_pattern=r"[!-~]{1,64}")
_RICH = Profile(special_tools=True, plain_schemas=False, result_media=True)

OF_DIALECT = {
    "chat": _CHAT,
    "responses": replace(_RICH, dialect="responses", late_system=True, stops=False),
    "messages": replace(
        _RICH,
        dialect="messages",
        name_pattern="[a-zA-Z0-9_-]{1,128}",
        property_pattern="[a-zA-Z0-9_.-]{1,64}",
        id_pattern="[a-zA-Z0-9_-]+",
    ),
    "gemini": replace(
        _RICH,
        dialect="gemini",
        result_media=False,
        named_results=True,
        name_pattern="[a-zA-Z_][a-zA-Z0-9_.:-]{0,63}",
        id_pattern=".+",
    ),
    "ollama": Profile(
        dialect="ollama",
        named_results=True,
        id_pattern=".+",
        documents=False,
        media_urls=False,
        tool_choices=frozenset(),
    ),
}

# Whatever protocol they are spoken to in, local servers take only plain function tools.
_LOCAL: Json = {
    "special_tools": False,
    "plain_schemas": True,
    "late_system": False,
    "result_media": False,
    "documents": False,
}
OF_SERVER: dict[str, Json] = {
    "llama-server": _LOCAL
    | {
        # Its grammar misreads these, and then blocks the model from writing valid values.
        "refused_keywords": frozenset({"pattern", "allOf"}),
        "max_schema_bound": 1000,
        "tool_choices": frozenset({"required"}),
        "json_object": False,
        "reuse_streams": False,
        "echoes_prefill": True,
        "verbose_stops": True,
    },
    "Ollama": _LOCAL
    | {
        # It strips these before the model sees the schema.
        "refused_keywords": frozenset(
            {"const", "default", "pattern", "format", "oneOf", "allOf", "additionalProperties"}
            | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
            | {"minLength", "maxLength", "minItems", "maxItems", "uniqueItems"}
        ),
        "tool_choices": frozenset(),
        "reasoning_field": "reasoning",
        "media_urls": False,
        "swallows_calls": True,
    },
    "vLLM": _LOCAL | {"reasoning_field": "reasoning", "shared_window": True, "documents": True},
    "LM Studio": _LOCAL
    | {"tool_choices": frozenset({"none", "required"}), "json_object": False, "media_urls": False},
}

_MISTRAL = re.compile(r"(mi|mini|dev|code|magi)stral|[mp]ixtral", re.IGNORECASE)


def profile_for(server: str, dialect: str, model: str, is_local: bool, facts: Json) -> Profile:
    known = OF_SERVER.get(server, {}) | {k: v for k, v in facts.items() if v is not None}
    if dialect == "chat" and (is_local or server in OF_SERVER):
        known["dropped_fields"] = frozenset({"thinking"})
    if dialect == "chat" and _MISTRAL.search(model):
        known["id_pattern"] = "[a-zA-Z0-9]{9}"
    return replace(OF_DIALECT[dialect], **known)
