"""The flags and variables that leave Claude Code with the client's prompt and tools alone."""

from pathlib import Path

from anyport.backends.agents.child import clean_environment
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
_EFFORTS = {"none": "low", "minimal": "low", "ultra": "max"} | {
    level: level for level in ("low", "medium", "high", "xhigh", "max")
}


def command(agent: Agent, setup: Setup, folder: Path) -> list[str]:
    """Long values go through files in `folder`, as a command line has a size limit."""
    system = folder / "system.txt"
    system.write_bytes(setup.system.encode())
    flags = [*_FLAGS, f"--model={setup.model}", f"--system-prompt-file={system}"]
    flags.append(
        "--thinking=disabled" if setup.effort == "none" else "--thinking-display=summarized"
    )
    if effort := _EFFORTS.get(setup.effort or ""):
        flags.append(f"--effort={effort}")
    settings = folder / "settings.json"
    settings.write_bytes(dumps(_settings(agent)))
    return [str(agent.binary), *flags, f"--settings={settings}"]


def environment(agent: Agent, folder: Path) -> dict[str, str]:
    key = {"ANTHROPIC_API_KEY": agent.api_key} if agent.api_key else {}
    scratch = {"CLAUDE_CODE_TMPDIR": str(folder)}
    return clean_environment(*_LOGIN) | _VARIABLES | scratch | key | agent.config.env


def _settings(agent: Agent) -> Json:
    """~/.claude.json is always read, and its `env` table yields only to one in these settings."""
    options, given = agent.config.options, agent.config.env
    pinned = {name: given.get(name, value) for name, value in (_VARIABLES | _VENDOR).items()}
    own = options.get("env")
    return options | {"env": pinned | (own if isinstance(own, dict) else {})}
