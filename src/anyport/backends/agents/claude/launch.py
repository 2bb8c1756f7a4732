"""The flags and variables that leave Claude Code with the client's prompt and tools alone."""

from contextlib import suppress
from pathlib import Path

import msgspec

from anyport.backends.agents.child import clean_environment, home_in
from anyport.backends.agents.driver import Agent, Setup
from anyport.core.json import Json, dumps

TITLE = "Claude Code"
SERVER = "client"  # the MCP server that we play, over the same pipes

_FLAGS = (
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    "--tools=",
    "--setting-sources=",
    "--disable-slash-commands",
    "--no-session-persistence",
    "--strict-mcp-config",
    "--mcp-config=" + dumps({"mcpServers": {SERVER: {"type": "sdk", "name": SERVER}}}).decode(),
    "--permission-mode=dontAsk",
    f"--allowedTools=mcp__{SERVER}",
)
_UNLIMITED = str(2**31 - 1)
_VARIABLES = {
    # The client's tools, whole and under their own names.
    "CLAUDE_AGENT_SDK_MCP_NO_PREFIX": "1",
    "ENABLE_TOOL_SEARCH": "false",
    "CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH": "10000000",
    "MAX_MCP_OUTPUT_TOKENS": "100000000",
    # A parked call waits until the registry ends its session.
    "MCP_TOOL_TIMEOUT": _UNLIMITED,
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    # The history is the client's: nothing is added to it or summarised away.
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_TOTAL_TOKENS_REMINDER": "off",
    "DISABLE_COMPACT": "1",
    # A failure reaches the client at once.
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}
_VENDOR = {"ANTHROPIC_BASE_URL": "https://api.anthropic.com"}
_LOGIN = ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN")
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_EFFORTS = {"none": "low", "minimal": "low", "ultra": "max"} | {
    level: level for level in ("low", "medium", "high", "xhigh", "max")
}


class _State(msgspec.Struct):
    """Of ~/.claude.json, only the names in this table are decoded."""

    env: dict[str, msgspec.Raw] = {}


def command(agent: Agent, setup: Setup, folder: Path) -> list[str]:
    """Long values go through files in `folder`, as a command line has a size limit."""
    system = folder / "system.txt"
    system.write_bytes(setup.system.encode())
    flags = [*_FLAGS, f"--system-prompt-file={system}"]
    if setup.model != "default":  # the flag would overrule a default chosen in `env` or `options`
        flags.append(f"--model={setup.model}")
    flags.append(
        "--thinking=disabled" if setup.effort == "none" else "--thinking-display=summarized"
    )
    if effort := _EFFORTS.get(setup.effort or ""):
        flags.append(f"--effort={effort}")
    settings = folder / "settings.json"
    settings.write_bytes(dumps(_settings(agent, environment(agent, folder))))
    return [str(agent.binary), *flags, f"--settings={settings}"]


def environment(agent: Agent, folder: Path) -> dict[str, str]:
    # With a key, it needs nothing from the user's own folder.
    apart = {"CLAUDE_CONFIG_DIR": str(folder / "config")} if has_key(agent) else {}
    return _VARIABLES | {"CLAUDE_CODE_TMPDIR": str(folder)} | _given(agent) | apart


def has_key(agent: Agent) -> bool:
    return any(map(_given(agent).get, _KEYS))


def _given(agent: Agent) -> dict[str, str]:
    named = agent.config.env | ({"ANTHROPIC_API_KEY": agent.api_key} if agent.api_key else {})
    return clean_environment(*(() if any(map(named.get, _KEYS)) else _LOGIN)) | named


def _settings(agent: Agent, env: dict[str, str]) -> Json:
    """~/.claude.json is always read, and its `env` table yields only to one in these settings."""
    options, wanted = agent.config.options, _VENDOR | env
    pinned = {name: wanted.get(name, "") for name in _set_by_user(env)}
    own = options.get("env")
    return options | {"env": pinned | (own if isinstance(own, dict) else {})}


def _set_by_user(env: dict[str, str]) -> set[str]:
    home, moved = home_in(env), env.get("CLAUDE_CONFIG_DIR")
    older = Path(moved or home / ".claude", ".config.json")
    names: set[str] = set()
    for path in (Path(moved or home, ".claude.json"), older):
        with suppress(OSError, ValueError):
            names.update(msgspec.json.decode(path.read_bytes(), type=_State).env)
    return names
