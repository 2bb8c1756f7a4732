"""The home and the settings that leave Codex with the client's prompt and tools alone."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from anyport.backends.agents.child import clean_environment, home_in, typed
from anyport.backends.agents.driver import Agent
from anyport.core.json import Json
from anyport.core.toml import toml_value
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
_NO_RETRIES = {"request_max_retries": 0, "stream_max_retries": 0}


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
    usual = _usual_home(agent)
    if (usual / "auth.json").is_file():
        with suppress(OSError):  # Windows allows links only in developer mode
            (private / "auth.json").symlink_to(usual / "auth.json")
            return Home(private, "file", usual)
    # A keyring files each login under the path of its home, so this one must not move.
    lasting = state_dir().absolute() / "codex"
    lasting.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Home(lasting, "auto")


def may_have_login(agent: Agent) -> bool:
    """Whether the user's own Codex could be logged in where a private home does not see it."""
    usual, store = _usual_home(agent), "file"
    with suppress(OSError, ValueError):
        config = tomllib.loads((usual / "config.toml").read_text("utf-8-sig"))
        store = config.get("cli_auth_credentials_store", store)
    return store != "file" or (usual / "auth.json").exists()


def command(agent: Agent, home: Home, catalog: bytes, folder: Path) -> list[str]:
    (folder / "models.json").write_bytes(catalog)
    settings = {
        **_SETTINGS,
        **_options(agent),
        "model_catalog_json": str(folder / "models.json"),
        "cli_auth_credentials_store": home.store,
        "sqlite_home": str(folder),  # its logs quote tool results
        "log_dir": str(folder),
    }
    overrides = [f"--config={key}={toml_value(value)}" for key, value in settings.items()]
    return [str(agent.binary), "app-server", *overrides]


def environment(agent: Agent, home: Home) -> dict[str, str]:
    keys = [str(value) for key, value in _options(agent).items() if key.endswith(".env_key")]
    ours = {"CODEX_HOME": str(home.path), "NO_COLOR": "1"}
    return clean_environment(*keys) | agent.config.env | ours


def _usual_home(agent: Agent) -> Path:
    env = clean_environment("CODEX_HOME") | agent.config.env
    return Path(env.get("CODEX_HOME") or home_in(env) / ".codex").expanduser().absolute()


def _options(agent: Agent) -> Json:
    """The user's overrides. A server that they name gets plain HTTP and no retries by default."""
    options = dict(_flat(agent.config.options))
    url = options.get("openai_base_url") or agent.config.env.get(agent.url_variable)
    if url and options.get("model_provider", "openai") == "openai":
        # The built-in provider takes no settings, and spends seconds on trying WebSocket.
        twin = {"name": "OpenAI", "base_url": url, "requires_openai_auth": True}
        options.update(_flat({"model_provider": "anyport", "model_providers": {"anyport": twin}}))
    provider = f"model_providers.{options.get('model_provider')}."
    if provider + "base_url" in options:
        return dict(_flat(_NO_RETRIES, provider)) | options
    return options


def _flat(table: Json, prefix: str = "") -> Iterator[tuple[str, object]]:
    """One override for each value, so that a table adds to ours instead of replacing it."""
    for key, value in table.items():
        if isinstance(value, dict) and not any("." in name for name in value):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
