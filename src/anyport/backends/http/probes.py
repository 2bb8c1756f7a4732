"""Finds out what a server is, and what it says of its models."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from anyport.backends.http.address import Address
from anyport.core.errors import ProxyError
from anyport.core.json import Json
from anyport.dialects import dialect_named

Ask = Callable[[str, Any], Awaitable[tuple[int, Any]]]  # a URL, and a body to POST or None

AGENT_WINDOW = 32768  # what we ask of Ollama: a coding agent's first request alone is over 10,000
_OLLAMA_USUAL_WINDOW = 4096
_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|(^|[-/])tts|dall-e|moderation", re.IGNORECASE)
_WINDOW_FIELDS = (
    "max_model_len",
    "context_length",
    "context_window",
    "max_context_length",
    "max_input_tokens",
    "inputTokenLimit",
)


@dataclass
class Entry:
    name: str
    facts: Json = field(default_factory=dict)  # profile fields; None where unknown
    chat: bool = True
    loaded: bool = False
    created: int = 0
    listed: Json = field(default_factory=dict)


@dataclass
class Survey:
    server: str  # a key of profiles.OF_SERVER, or "" for any other
    dialect: str
    entries: list[Entry]
    is_complete: bool = True  # if not, it is worth asking again soon
    is_locked: bool = False  # it refused our key


async def survey(ask: Ask, address: Address, dialect: str | None, is_vendor: bool) -> Survey:
    """Raises ProxyError if nothing answers, or if the server says that it is still loading."""
    root = dialect_named(dialect or "chat").root
    limit = {"messages": "?limit=1000", "gemini": "?pageSize=1000"}.get(dialect or "", "")
    status, listing = await ask(
        f"{address.api('/v1' if root == '/api' else root)}/models{limit}", None
    )
    if status == 503 and "loading" in str(listing).lower():
        raise still_loading()
    entries = [_entry(row) for row in _rows(listing, "data") or _rows(listing, "models")]
    found = Survey("", dialect or "chat", [entry for entry in entries if entry.name], status < 500)
    found.is_locked = status in (401, 403)
    owners = {str(entry.listed.get("owned_by")) for entry in entries}
    if is_vendor or dialect == "gemini" or any("anyport" in entry.listed for entry in entries):
        return found
    if "vllm" in owners:
        found.server = "vLLM"
        return found

    async def page(path: str) -> Any:
        try:
            status, content = await ask(address.server + path, None)
        except ProxyError:
            return None
        return content if status == 200 else None

    paths = ("/props", "/api/v1/models", "/api/version", "/api/tags")
    props, studio, version, tags = await asyncio.gather(*map(page, paths))
    if "llamacpp" in owners or _at(props, "default_generation_settings") is not None:
        _add_llama_facts(found, props)
    elif any("key" in row for row in _rows(studio, "models")):
        found.server, found.entries = "LM Studio", list(map(_studio_entry, _rows(studio, "models")))
    elif dialect == "ollama" or (
        _at(version, "version") and isinstance(tags, dict) and "models" in tags
    ):
        running = await page("/api/ps")
        found.server, found.dialect = "Ollama", dialect or "ollama"
        found.entries = [
            _ollama_entry(row, running) for row in _rows(tags, "models")
        ] or found.entries
        found.is_complete = True
    elif "organization_owner" in owners:  # LM Studio before it had its /api/v1
        found.server = "LM Studio"
    return found


async def ollama_facts(ask: Ask, address: Address, entry: Entry, dialect: str) -> Entry:
    """Ollama tells a model's abilities and length only when asked about that model."""
    status, shown = await ask(f"{address.server}/api/show", {"model": entry.name})
    if status >= 500:
        raise ProxyError(502, "backend_error", f"Ollama cannot describe {entry.name} just now.")
    info = _at(shown, "model_info")
    lengths = (
        [v for k, v in info.items() if k.endswith(".context_length")] if type(info) is dict else []
    )
    trained = _count(lengths[0]) if lengths else None
    own = re.search(r"^num_ctx\s+(\d+)", str(_at(shown, "parameters")), re.MULTILINE)
    loaded = entry.facts.get("window")
    if dialect == "ollama":
        wanted = max(AGENT_WINDOW, loaded or 0, int(own[1]) if own else 0)
        facts: Json = {"window": min(wanted, trained or wanted)}
    else:  # its other protocols cannot set the window, and cut what does not fit
        usual = int(own[1]) if own else _OLLAMA_USUAL_WINDOW
        facts = {"window": loaded or min(usual, trained or usual), "truncates": True}
    chat = entry.chat
    if isinstance(able := _at(shown, "capabilities"), list):
        facts |= {
            "tools": "tools" in able,
            "images": "vision" in able,
            "reasoning": "thinking" in able,
        }
        chat = "embedding" not in able or "completion" in able
    return Entry(entry.name, facts, chat, entry.loaded, entry.created, entry.listed)


def still_loading() -> ProxyError:
    error = ProxyError(503, "backend_loading", "The backend is still loading its model.")
    error.retry_after = "5"
    return error


def _entry(row: Json) -> Entry:
    name = str(row.get("id") or row.get("slug") or row.get("name") or "")
    windows = [_at(row, "meta", "n_ctx"), *map(row.get, _WINDOW_FIELDS)]
    outputs = [row.get("max_tokens"), row.get("outputTokenLimit"), row.get("max_completion_tokens")]
    facts: Json = {
        "reasoning": _flag(row.get("thinking")),
        "window": next(filter(None, map(_count, windows)), None),
        "max_output": next(filter(None, map(_count, outputs)), None),
    }
    if isinstance(takes := _at(row, "architecture", "input_modalities"), list):
        facts["images"] = "image" in takes
    chat = not _NOT_FOR_CHAT.search(name)
    if isinstance(methods := row.get("supportedGenerationMethods"), list):
        name, chat = name.removeprefix("models/"), "generateContent" in methods
    loaded = _at(row, "status", "value") == "loaded"
    return Entry(name, facts, chat, loaded, _time(row.get("created") or row.get("created_at")), row)


def _add_llama_facts(found: Survey, props: Any) -> None:
    found.server = "llama-server"
    if not found.entries and (path := _at(props, "model_alias") or _at(props, "model_path")):
        found.entries = [Entry(re.split(r"[/\\]", str(path))[-1])]
    if len(found.entries) != 1 or _at(props, "role") == "router":
        return
    facts = {
        "window": _count(_at(props, "default_generation_settings", "n_ctx")),
        "tools": _flag(_at(props, "chat_template_caps", "supports_tools")),
        "images": _flag(_at(props, "modalities", "vision")),
        "documents": _flag(_at(props, "modalities", "audio")),
    }
    entry = found.entries[0]
    entry.facts |= {name: value for name, value in facts.items() if value is not None}
    entry.loaded = entry.chat = True


def _studio_entry(row: Json) -> Entry:
    instances = _rows(row, "loaded_instances")
    facts = {
        "window": _count(_at(instances[0], "config", "context_length")) if instances else None,
        "images": _flag(_at(row, "capabilities", "vision")),
        "tools": _flag(_at(row, "capabilities", "trained_for_tool_use")),
    }
    chat = not str(row.get("type")).startswith("embedding")
    name = (instances[0].get("id") if instances else None) or row.get("key")
    return Entry(str(name), facts, chat, bool(instances), listed=row)


def _ollama_entry(row: Json, running: Any) -> Entry:
    name = str(row.get("name") or row.get("model"))
    loaded = [r for r in _rows(running, "models") if name in (r.get("name"), r.get("model"))]
    facts = {"window": _count(loaded[0].get("context_length")) if loaded else None}
    chat = not _NOT_FOR_CHAT.search(name) and "bert" not in str(_at(row, "details", "family"))
    return Entry(name, facts, chat, bool(loaded), _time(row.get("modified_at")), row)


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _rows(value: Any, key: str) -> list[Json]:
    rows = value if isinstance(value, list) else _at(value, key)
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def _count(value: Any) -> int | None:
    return value if type(value) is int and value > 0 else None


def _flag(value: Any) -> bool | None:
    return value if type(value) is bool else None


def _time(value: Any) -> int:
    try:
        seconds = int(datetime.fromisoformat(value).timestamp()) if type(value) is str else value
    except (ValueError, OverflowError, OSError):
        return 0
    return seconds if type(seconds) is int and 0 < seconds < 1 << 33 else 0
