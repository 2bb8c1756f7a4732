"""Codex. Its `-c` overrides beat the config file, and the user's own come after ours."""

import json
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress

from anyport.core.json import Json, json_object
from anyport.launch import hooks
from anyport.launch.recipe import DUMMY_KEY, Command, Launch, Recipe, write_settings
from anyport.launch.target import Target

_KEY_VARIABLE = "ANYPORT_CLIENT_KEY"
_LOCAL_OVERRIDES = {"features.multi_agent": False, "features.goals": False, "tui.auto_recap": False}
_HOOK_QUERY = [
    {
        "id": 1,
        "method": "initialize",
        "params": {"clientInfo": {"name": "anyport", "version": "1"}},
    },
    {"method": "initialized"},
    {"id": 2, "method": "hooks/list", "params": {}},
]
_HOOK_QUERY_SECS = 20


def command(launch: Launch) -> Command:
    target = launch.target
    overrides: Json = {"model_provider": "anyport", "model_providers.anyport": _provider(target)}
    if target.model:
        overrides["model"] = target.model
    if not target.is_vendor("responses"):
        overrides["web_search"] = "disabled"  # only OpenAI can run it
        if target.catalog:
            # A catalog fetched by URL would take the place of the user's cached one.
            path = launch.scratch / "models.json"
            overrides["model_catalog_json"] = write_settings(path, {"models": target.catalog})
    if target.local:
        overrides |= _LOCAL_OVERRIDES

    installed = {f"hooks.{event}": groups for event, groups in hooks.table(launch).items()}
    warnings = []
    if trusted := _trust(launch, installed):
        overrides |= installed | {"hooks.state": trusted}
    else:
        warnings.append("This Codex did not take our hooks, so the proxy itself will catch `ctx`.")
    env = {_KEY_VARIABLE: target.key or DUMMY_KEY}
    return Command([*_flags(overrides), *launch.arguments], env, warnings=warnings)


def _provider(target: Target) -> Json:
    provider: Json = {"name": "anyport", "base_url": f"{target.url}/v1"}
    if target.relays_login("responses"):
        provider["requires_openai_auth"] = True
        return provider | ({"env_http_headers": {"api-key": _KEY_VARIABLE}} if target.key else {})
    return provider | {"env_key": _KEY_VARIABLE}


def _trust(launch: Launch, installed: Json) -> Json:
    """Codex skips a hook unless given its hash, which only Codex can tell. Trusts ours alone."""
    home = launch.scratch / "codex-home"
    home.mkdir(parents=True, exist_ok=True)
    query = [launch.executable, *_flags(installed | {"features.plugins": False}), "app-server"]
    answer = _ask_app_server(query, {**launch.environ, "CODEX_HOME": str(home)})
    return {
        hook["key"]: {"trusted_hash": hook["currentHash"]}
        for folder in answer.get("data", ())
        for hook in folder.get("hooks", ())
        if hook.get("source") == "sessionFlags" and {"key", "currentHash"} <= hook.keys()
    }


def _ask_app_server(query: list[str], env: Mapping[str, str]) -> Json:
    pipe, silent = subprocess.PIPE, subprocess.DEVNULL
    with (
        suppress(OSError),
        subprocess.Popen(query, env=env, stdin=pipe, stdout=pipe, stderr=silent) as server,
    ):
        assert server.stdin and server.stdout
        deadline = threading.Timer(_HOOK_QUERY_SECS, server.terminate)
        deadline.start()
        try:
            server.stdin.write("".join(json.dumps(line) + "\n" for line in _HOOK_QUERY).encode())
            server.stdin.flush()
            for message in map(json_object, server.stdout):
                if message and message.get("id") == 2:
                    return message.get("result") or {}
        finally:
            deadline.cancel()
            server.terminate()
    return {}


def _flags(overrides: Json) -> list[str]:
    return [word for key, value in overrides.items() for word in ("-c", f"{key}={_toml(value)}")]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(k)}={_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


RECIPE = Recipe(
    name="codex",
    title="Codex",
    dialect="responses",
    install="npm install -g @openai/codex",
    resume="resume --last",
    first_request=5_500,
    command=command,
)
