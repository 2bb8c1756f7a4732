"""Models, as /api/tags, /api/ps and /api/show describe them."""

from hashlib import sha256

from anyport.core.json import Json, present
from anyport.core.profile import Model
from anyport.dialects.ollama.wire import timestamp

_NEVER = "2999-01-01T00:00:00Z"
_LATEST_DATE = 253_402_300_799  # the end of the year 9999


def tags_entry(model: Model) -> Json:
    """Made of the backend's facts alone, never the clock, so that it is the same every time."""
    digest = model.listed.get("digest")
    return {
        "name": model.name,
        "model": model.name,
        "modified_at": _modified(model),
        "size": _count(model.listed, "size") or _count(_meta(model), "size") or 0,
        "digest": digest or sha256(model.name.encode()).hexdigest(),  # `ollama list` needs one
        "details": _details(model),
    }


def ps_entry(model: Model) -> Json:
    running = present(expires_at=_NEVER, size_vram=0, context_length=model.profile.window)
    return tags_entry(model) | running


def shown(model: Model) -> Json:
    details, window = _details(model), model.profile.window
    architecture = details["family"]
    facts = {
        "general.architecture": architecture,
        "general.basename": model.name,
        "general.parameter_count": _count(_meta(model), "n_params"),
        f"{architecture}.context_length": window,
        f"{architecture}.embedding_length": _count(_meta(model), "n_embd"),
    }
    return {
        "modelfile": f"FROM {model.name}\n",
        "parameters": f"num_ctx {window}" if window else "",
        "template": _text(model, "template") or "{{ .Prompt }}",
        "license": _text(model, "license"),
        "details": details,
        "model_info": present(**facts),
        "capabilities": _capabilities(model),
        "modified_at": _modified(model),
    }


def _capabilities(model: Model) -> list[str]:
    if not model.chat:
        return ["embedding"]
    optional = {"vision": model.profile.images, "thinking": model.profile.reasoning}
    # Tools always work: a model that has none is told of them in its system text.
    return ["completion", "tools", *(name for name, has in optional.items() if has)]


def _details(model: Model) -> Json:
    parameters = _count(_meta(model), "n_params")
    details = {
        "parent_model": "",
        "format": "gguf" if parameters else "",
        "family": "unknown",
        "families": None,
        "parameter_size": _parameter_size(parameters) if parameters else "",
        "quantization_level": "",
    }
    own = model.listed.get("details")
    return details | ({k: v for k, v in own.items() if v} if isinstance(own, dict) else {})


def _parameter_size(count: int) -> str:
    return f"{count / 1e9:.1f}B" if count >= 10**9 else f"{count / 1e6:.0f}M"


def _modified(model: Model) -> str:
    created = model.created if 0 <= model.created <= _LATEST_DATE else 0
    return _text(model, "modified_at") or timestamp(created)


def _meta(model: Model) -> Json:
    """What llama.cpp's server tells of its model."""
    meta = model.listed.get("meta")
    return meta if isinstance(meta, dict) else {}


def _count(fields: Json, name: str) -> int | None:
    return value if type(value := fields.get(name)) is int else None


def _text(model: Model, name: str) -> str:
    return value if isinstance(value := model.listed.get(name), str) else ""
