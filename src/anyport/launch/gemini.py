"""Gemini CLI. It takes its way of signing in from the settings file alone.

So it gets a home in our state folder: links to all that the user has, and a copy of the settings.
"""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

from anyport.core.errors import SetupError
from anyport.core.json import Json
from anyport.core.tokens import BYTES_PER_TOKEN
from anyport.launch.recipe import (
    DUMMY_KEY,
    Command,
    Launch,
    Recipe,
    lookup,
    merged,
    read_settings,
    write_settings,
)
from anyport.launch.target import Target

_BY_KEY = "gemini-api-key"
_ASSUMED_WINDOW = 1_048_576
_COMPRESS_AT = 0.6  # of the real window; it compresses only between the user's turns
_MAX_RESULT_CHARACTERS = 40_000
_NO_WEB_SEARCH = '[[rule]]\ntoolName = "google_web_search"\ndecision = "deny"\npriority = 900\n'
_SYSTEM_SETTINGS = {
    "darwin": "/Library/Application Support/GeminiCli/settings.json",
    "win32": r"C:\ProgramData\gemini-cli\settings.json",
}.get(sys.platform, "/etc/gemini-cli/settings.json")


def command(launch: Launch) -> Command:
    target = launch.target
    system = Path(launch.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or _SYSTEM_SETTINGS)
    _refuse_other_sign_in(system, "Remove")
    project = Path.cwd() / ".gemini" / "settings.json"
    _refuse_other_sign_in(project, "Start it in another folder, or remove")
    home = Path(launch.environ.get("GEMINI_CLI_HOME") or Path.home())
    overlay = launch.state / "gemini-home"
    if home != overlay:  # as it is when the shell still has what `--print` gave
        _mirror(home, overlay)
    settings = merged(_defaults(target), read_settings(home / ".gemini" / "settings.json"))
    if not target.is_vendor("gemini"):
        settings = _without_web_search(settings, overlay)
    settings = merged(settings, _overrides(target) | _pinned(launch))
    write_settings(overlay / ".gemini" / "settings.json", settings)

    env = {"GEMINI_CLI_HOME": str(overlay), "GOOGLE_GEMINI_BASE_URL": target.url}
    if not target.relays_login("gemini"):
        env["GEMINI_API_KEY"] = target.key or DUMMY_KEY
    elif target.key:
        headers = launch.environ.get("GEMINI_CLI_CUSTOM_HEADERS", "")
        env["GEMINI_CLI_CUSTOM_HEADERS"] = f"{headers},api-key: {target.key}".lstrip(",")
    if target.model:
        env["GEMINI_MODEL"] = target.model
    # Its side calls do not stream, so no keep-alive can reach them.
    defaults = {"GEMINI_API_HEADERS_TIMEOUT_MS": str(target.patience_ms)}
    return Command(launch.arguments, env, defaults)


def _defaults(target: Target) -> Json:
    """The user's own settings beat these."""
    settings: Json = {}
    if target.window:
        limit = min(target.window // 8 * BYTES_PER_TOKEN, _MAX_RESULT_CHARACTERS)
        settings["tools"] = {"truncateToolOutputThreshold": limit}
    if target.local:
        settings["general"] = {"topicUpdateNarration": False}
    return settings


def _overrides(target: Target) -> Json:
    settings: Json = {"security": {"auth": {"selectedType": _BY_KEY}}}
    if target.window and not target.is_vendor("gemini"):
        share = min(target.window / _ASSUMED_WINDOW, 1) * _COMPRESS_AT
        settings["model"] = {"compressionThreshold": round(share, 6)}
    return settings


def _pinned(launch: Launch) -> Json:
    """Side calls name Google's models, so they get the proxy's default: perhaps a vendor's."""
    target = launch.target
    own_choice = any(word.partition("=")[0] in ("-m", "--model") for word in launch.arguments)
    if target.is_default or target.is_vendor("gemini") or own_choice:
        return {}
    every_call = [{"overrideScope": "core"}, {"model": "base"}]  # the latter for subagents
    overrides = [{"match": match, "modelConfig": {"model": target.model}} for match in every_call]
    return {"modelConfigs": {"customOverrides": overrides}}


def _without_web_search(settings: Json, overlay: Path) -> Json:
    """Only Google can run it: any other model would make the results up."""
    policy = overlay / "no-web-search.toml"
    if not policy.exists():
        policy.write_text(_NO_WEB_SEARCH, "utf-8")
    usual = [] if settings.get("policyPaths") else [str(overlay / ".gemini" / "policies")]
    return merged(settings, {"policyPaths": [*usual, str(policy)]})


def _refuse_other_sign_in(path: Path, advice: str) -> None:
    """These settings beat ours, and with a Google login the base URL is ignored."""
    chosen = lookup(read_settings(path), "security", "auth", "selectedType")
    if chosen not in (None, _BY_KEY):
        raise SetupError(
            f"Gemini CLI would sign in by `{chosen}`, as {path} says, and send your prompts to "
            f"Google. {advice} `security.auth.selectedType` there."
        )


def _mirror(home: Path, overlay: Path) -> None:
    (overlay / ".gemini").mkdir(mode=0o700, parents=True, exist_ok=True)
    for entry in [*overlay.iterdir(), *(overlay / ".gemini").iterdir()]:
        if entry.is_symlink() and not entry.exists():
            entry.unlink(missing_ok=True)
    for source in [home / ".agents", home / ".env", *home.glob(".gemini/*")]:
        if source.exists() and source.name != "settings.json":
            _link(source.absolute(), overlay / source.relative_to(home))


def _link(source: Path, link: Path) -> None:
    if link.is_symlink() and link.resolve() == source.resolve():
        return
    if link.is_symlink() or link.is_file():
        link.unlink(missing_ok=True)
    if link.is_dir():  # made here before the user had one: it holds sessions, so it stays
        for child in source.glob("*"):
            if child.is_file():  # where it scans a folder, it passes over links to files
                shutil.copyfile(child, link / child.name)
            else:
                _link(child, link / child.name)
        return
    try:
        with suppress(FileExistsError):  # another run was quicker
            link.symlink_to(source, target_is_directory=source.is_dir())
    except OSError:  # Windows allows links only in developer mode
        (shutil.copytree if source.is_dir() else shutil.copy2)(source, link)


RECIPE = Recipe(
    name="gemini",
    title="Gemini CLI",
    dialect="gemini",
    install="npm install -g @google/gemini-cli",
    resume="--resume latest",
    first_request=12_500,
    command=command,
)
