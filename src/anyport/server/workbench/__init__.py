"""The workbench: its page, the record of recent turns, and the routes that only it needs."""

from aiohttp import web

from anyport.server import api
from anyport.server.state import PIPELINE
from anyport.server.workbench import overview, page, requests
from anyport.server.workbench.recent import Recent
from anyport.server.workbench.requests import record_unreadable

__all__ = ["record_unreadable", "setup"]


def setup(app: web.Application) -> None:
    """Call it after `api.setup`."""
    pipeline = app[PIPELINE]
    app[requests.RECENT] = recent = Recent(api.hub_of(app), pipeline)
    pipeline.observers.append(recent.observe)
    pipeline.context.sessions.on_forget.append(recent.forget)
    for module in (page, requests, overview):
        app.add_routes(module.routes)
