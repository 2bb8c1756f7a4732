"""The hosted vendors: their addresses, their models, and whose credentials they may be sent."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from anyport.core.json import Json
from anyport.core.profile import Profile

CHATGPT_URL = "https://chatgpt.com/backend-api/codex"


@dataclass(frozen=True)
class Vendor:
    url: str
    dialects: tuple[str, ...]  # its own clients speak these; we speak the first
    key_variables: tuple[str, ...]
    key_headers: tuple[str, ...]
    account_headers: tuple[str, ...] = ()


VENDORS = {
    "openai": Vendor(
        "https://api.openai.com/v1",
        ("responses", "chat"),
        ("OPENAI_API_KEY",),
        ("authorization",),
        ("chatgpt-account-id", "openai-organization", "openai-project"),
    ),
    "anthropic": Vendor(
        "https://api.anthropic.com/v1",
        ("messages",),
        ("ANTHROPIC_API_KEY",),
        ("x-api-key", "authorization"),
    ),
    "gemini": Vendor(
        "https://generativelanguage.googleapis.com/v1beta",
        ("gemini",),
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        ("x-goog-api-key", "authorization"),
        ("x-goog-user-project",),
    ),
}

# What people type where a client insists on a key.
_DUMMY = re.compile(
    r".{0,7}|.*(dummy|placeholder).*|(sk-)?(ant-)?(x+|0+|1+|1234\d*|(anyport|fake|unused|ignored)([-_]\w+)*"
    r"|(not?|none)[-_ ]?(key|needed|required|used)([-_ ]\w+)*|lm-?studio|change-?me|anything"
    r"|whatever|(llamacpp-)?local([-_]\w+)?|(your|my|test)[-_](api[-_])?key([-_]here)?|api[-_]?key)",
    re.IGNORECASE,
)
_BUDGET_THINKING = re.compile(r"claude-(3|(opus|sonnet|haiku)-4(-[0-5])?(-\d{8}|-latest)?$)")


def client_credentials(vendor: Vendor, headers: Mapping[str, str], our_key: str) -> dict[str, str]:
    """The real credentials among the headers of one of the vendor's own clients."""
    found = {}
    for name in vendor.key_headers:
        value = headers.get(name, "")
        secret = value.split()[-1] if value.strip() else ""
        if secret != our_key and not _DUMMY.fullmatch(secret) and value.isascii():
            found[name] = value
    account = {name: headers[name] for name in vendor.account_headers if name in headers}
    return found | account if found else {}


def is_chatgpt_login(credentials: Mapping[str, str]) -> bool:
    return "chatgpt-account-id" in credentials


def vendor_profile(vendor: str, base: Profile, model: str) -> Profile:
    facts: Json = {
        "repair": False,
        "empty_replies": True,
        "volatile_lines": True,
        "plain_schemas": False,
        "special_tools": True,
        "late_system": vendor != "gemini",
    }
    if vendor == "anthropic":
        facts["adaptive_thinking"] = not _BUDGET_THINKING.match(model)
    elif vendor == "openai":
        facts["reasoning"] = not model.startswith(("gpt-3", "gpt-4", "chatgpt"))
        if base.dialect == "chat":
            facts["max_tokens_field"] = "max_completion_tokens"
            facts["dropped_fields"] = frozenset({"top_k"})
            facts["id_pattern"] = "[a-zA-Z0-9_-]{1,40}"
            facts["reasoning_field"] = ""
    return replace(base, **facts)
