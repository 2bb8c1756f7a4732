"""`run` and `check` use the proxy that is already running, or one of their own."""

import argparse
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from msgspec.structs import replace

from anyport.cli.options import given_flags
from anyport.cli.running import find_running, running
from anyport.settings import Settings

_OWN_PROXY = ("backend", "discover", "context_window", "config", "host", "port")
_FOR_ANY_PROXY = ("model", "key")


class Reached(NamedTuple):
    url: str
    is_own: bool


@asynccontextmanager
async def shared_or_own_proxy(
    args: argparse.Namespace, settings: Settings, own_port: bool = True
) -> AsyncIterator[Reached]:
    """Our own takes a free port, unless `own_port` allows the one that `--port` names."""
    in_flags = any(name.startswith(_OWN_PROXY) for name in vars(args))
    wants_own = in_flags or os.environ.get("ANYPORT_BACKEND")
    if not wants_own and (url := find_running(lasting=True)):
        if idle := [name for name in given_flags(args) if name not in _FOR_ANY_PROXY]:
            flags = ", ".join("--" + name.replace("_", "-") for name in idle)
            advice = "Name a --backend to get a proxy of its own."
            print(f"anyport: {flags} cannot change the proxy at {url}. {advice}", file=sys.stderr)
        yield Reached(url, is_own=False)
        return
    if not (own_port and "port" in args):
        settings = replace(settings, port=[0])
    async with running(settings, lasting=False) as proxy:
        yield Reached(proxy.url, is_own=True)
