"""Claude Code and Codex as backends.

Clients are stateless and agents are not. `registry` finds the live session that already holds a
request's history, so that only what is new is sent; any other request seeds a new session. When
the model calls a tool, the agent's handler stays parked until a later request brings the result.

`backend` and `registry` serve both agents. `claude/` and `codex/` are the drivers: they fill in
`driver.Agent` and `driver.Session`, over a `child` process that speaks JSON lines.
"""

import os
from importlib import import_module

from anyport.backends.base import Backend
from anyport.core.errors import SetupError
from anyport.settings import BackendSettings, Settings


def agent_backend(name: str, config: BackendSettings, settings: Settings) -> Backend:
    from anyport.backends.agents.backend import AgentBackend
    from anyport.backends.agents.registry import registry_for

    driver = import_module(f"{__name__}.{config.agent}").DRIVER
    return AgentBackend(name, driver(config, _api_key(name, config)), registry_for(settings))


def _api_key(name: str, config: BackendSettings) -> str:
    """A key that was named, and so beats the login. For any other, see `Agent.inherited_key`."""
    if config.api_key or not config.api_key_env:
        return config.api_key.strip()
    if key := os.environ.get(config.api_key_env, "").strip():
        return key
    raise SetupError(
        f"The backend `{name}` takes its key from {config.api_key_env}, which is unset."
    )
