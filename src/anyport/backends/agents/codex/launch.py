"""The home and the settings that leave Codex with the client's prompt and tools alone."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from anyport.backends.agents.child import clean_environment, typed
from anyport.backends.agents.driver import Agent
from anyport.core.json import Json, dumps
from anyport.settings import state_dir

TITLE = "Codex"

_FEATURES = (
    *("shell_tool", "unified_exec", "shell_snapshot", "view_image", "image_generation"),
    *("apps", "plugins", "hooks", "memories", "goals", "multi_agent", "multi_agent_v2"),
    *("browser_use", "computer_use", "sleep_tool", "tool_suggest", "workspace_dependencies"),
    *("skill_search", "skill_mcp_dependency_install", "unbounded_connection_retries"),
)
_SWITCHES = (
    *("include_environment_context", "include_permissions_instructions"),
    *("include_apps_instructions", "include_collaboration_mode_instructions"),
    *("skills.include_instructions", "skills.bundled.enabled", "agents.enabled"),
    *("tools.update_plan.enabled", "tools.experimental_request_user_input.enabled"),
    "analytics.enabled",
)
_SETTINGS: Json = {
    **{f"features.{feature}": False for feature in _FEATURES},
    **dict.fromkeys(_SWITCHES, False),
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "developer_instructions": "",
    "notify": [],
    "tool_output_token_limit": 100_000_000,
    "model_reasoning_summary": "auto",
    "thread_unload_delay_secs": 0,
}


@dataclass(frozen=True)
class Home:
    """Never the user's own CODEX_HOME, whose AGENTS.md no setting keeps out."""

    path: Path
    store: str  # where Codex keeps the login
    linked_to: Path | None = None

    def login_command(self, binary: Path) -> str:
        home = self.linked_to or self.path
        login = typed(binary, "login", "-c", f"cli_auth_credentials_store={self.store}")
        if os.name == "nt":
            return f'cmd /c "set CODEX_HOME={home}&& {login}"'
        return f"CODEX_HOME={typed(home)} {login}"


def make_home(agent: Agent, folder: Path) -> Home:
    private = folder / "home"
    private.mkdir()
    if agent.api_key:
        return Home(private, "ephemeral")
    named = agent.config.env.get("CODEX_HOME") or os.environ.get("CODEX_HOME")
    usual = Path(named or "~/.codex").expanduser().absolute()
    if (usual / "auth.json").is_file():
        with suppress(OSError):  # Windows allows links only in developer mode
            (private / "auth.json").symlink_to(usual / "auth.json")
            return Home(private, "file", usual)
    # A keyring files each login under the path of its home, so this one must not move.
    lasting = state_dir().absolute() / "codex"
    lasting.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Home(lasting, "auto")


def command(agent: Agent, home: Home, catalog: bytes, folder: Path) -> list[str]:
    (folder / "models.json").write_bytes(catalog)
    settings = {
        **_SETTINGS,
        **dict(_flat(agent.config.options)),
        "model_catalog_json": str(folder / "models.json"),
        "cli_auth_credentials_store": home.store,
        "sqlite_home": str(folder),  # its logs quote tool results
        "log_dir": str(folder),
    }
    overrides = [f"--config={key}={_toml(value)}" for key, value in settings.items()]
    return [str(agent.binary), "app-server", *overrides]


def environment(agent: Agent, home: Home) -> dict[str, str]:
    return clean_environment() | agent.config.env | {"CODEX_HOME": str(home.path), "NO_COLOR": "1"}


def _flat(table: Json, prefix: str = "") -> Iterator[tuple[str, object]]:
    """One override for each value, so that a table adds to ours instead of replacing it."""
    for key, value in table.items():
        if isinstance(value, dict) and not any("." in name for name in value):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(v)}" for key, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return dumps(value).decode()
