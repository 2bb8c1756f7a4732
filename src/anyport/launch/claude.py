"""Claude Code. Only `--settings` beats the `env` of the user's settings file."""

from pathlib import Path

from anyport.core.errors import SetupError
from anyport.core.json import Json
from anyport.launch import hooks
from anyport.launch.recipe import (
    DUMMY_KEY,
    Command,
    Launch,
    Recipe,
    lookup,
    merged,
    parse_settings,
    read_settings,
    write_settings,
)
from anyport.launch.target import Target

# It keeps back 13,000 tokens and the output cap. Told of less than this, it compacts after every
# step and gives up; told nothing, it compacts when the backend overflows, and goes on.
SMALLEST_WINDOW_TO_TELL = 64_000

# Scheduling, agent teams and worktrees: three fifths of the first request.
_BULKY_TOOLS = [
    *("CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "Monitor", "Workflow"),
    *("ListAgents", "SendMessage", "ReportFindings", "EnterWorktree", "ExitWorktree"),
]
_OTHER_PROVIDERS = ("BEDROCK", "VERTEX", "FOUNDRY", "ANTHROPIC_AWS")
_LOCAL_DEFAULTS = {
    "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",  # a line that changes, at the very start of the prompt
    "CLAUDE_CODE_TOTAL_TOKENS_REMINDER": "off",
    "ENABLE_TOOL_SEARCH": "false",  # every search rewrites the tool list
    "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1",
    "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
    "CLAUDE_CODE_ENABLE_AWAY_SUMMARY": "0",
    "CLAUDE_CODE_DISABLE_AGENT_PROGRESS_SUMMARIES": "1",
}


def command(launch: Launch) -> Command:
    target = launch.target
    own_settings, arguments = _take_settings(launch.arguments)
    routing = _routing(target)
    settings = merged({"hooks": hooks.table(launch)}, own_settings)
    if not target.is_vendor("messages"):
        settings = merged({"permissions": _permissions(launch)}, settings)
    path = write_settings(launch.scratch / "settings.json", merged(settings, {"env": routing}))

    env = dict(routing)
    if target.key:  # in a header of its own, so that a login can travel beside it
        headers = launch.environ.get("ANTHROPIC_CUSTOM_HEADERS", "")
        env["ANTHROPIC_CUSTOM_HEADERS"] = f"{headers}\napi-key: {target.key}".strip()
    return Command(["--settings", path, *arguments], env, _tuning(target))


def _routing(target: Target) -> dict[str, str]:
    env = {"ANTHROPIC_BASE_URL": target.url}
    env |= {f"CLAUDE_CODE_USE_{provider}": "0" for provider in _OTHER_PROVIDERS}
    if target.model:
        env["ANTHROPIC_MODEL"] = target.model
    if not target.relays_login("messages"):
        env |= {"ANTHROPIC_AUTH_TOKEN": DUMMY_KEY, "ANTHROPIC_API_KEY": ""}
    return env


def _tuning(target: Target) -> dict[str, str]:
    env = {"CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1", "API_TIMEOUT_MS": str(target.patience_ms)}
    if target.is_vendor("messages"):
        return env
    if target.window:
        env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(target.output_cap)
        if target.window >= SMALLEST_WINDOW_TO_TELL:
            env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(target.window)
    return env | _LOCAL_DEFAULTS if target.local else env


def _permissions(launch: Launch) -> Json:
    """Its auto mode would have this model judge whether its own commands are safe."""
    small = (launch.target.window or SMALLEST_WINDOW_TO_TELL) < SMALLEST_WINDOW_TO_TELL
    denied = ["WebSearch", *(_BULKY_TOOLS if small else ())]  # only Anthropic can run the search
    return {"deny": denied} | ({} if _user_chose_mode(launch) else {"defaultMode": "default"})


def _user_chose_mode(launch: Launch) -> bool:
    def mode(path: Path) -> object:
        try:
            return lookup(read_settings(path), "permissions", "defaultMode")
        except SetupError:
            return None  # Claude Code reports a broken file itself, and ignores it

    home = Path(launch.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    project = [mode(Path(".claude", name)) for name in ("settings.json", "settings.local.json")]
    # It does not let a project grant auto mode, and would fall back to its own default.
    return bool(mode(home / "settings.json")) or any(m not in (None, "auto") for m in project)


def _take_settings(arguments: list[str]) -> tuple[Json, list[str]]:
    """A second `--settings` would replace ours, so the user's is merged into it."""
    for index, argument in enumerate(arguments):
        if argument == "--":
            break
        flag, equals, value = argument.partition("=")
        if flag == "--settings" and (equals or arguments[index + 1 :]):
            value = value if equals else arguments[index + 1]
            later, rest = _take_settings(arguments[index + (1 if equals else 2) :])
            return merged(_settings_at(value), later), arguments[:index] + rest
    return {}, arguments


def _settings_at(value: str) -> Json:
    if value.lstrip().startswith("{"):
        return parse_settings(value, "--settings")
    if not Path(value).exists():
        raise SetupError(f"--settings: there is no file {value}.")
    return read_settings(Path(value))


RECIPE = Recipe(
    name="claude",
    title="Claude Code",
    dialect="messages",
    install="npm install -g @anthropic-ai/claude-code",
    resume="--continue",
    first_request=11_500,
    command=command,
)
