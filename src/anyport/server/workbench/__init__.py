"""The workbench: its page, the record of recent turns, and the routes that only it needs."""

from aiohttp import web

from anyport.server import api
from anyport.server.state import PIPELINE
from anyport.server.workbench import overview, page, requests
from anyport.server.workbench.recent import Recent


def setup(app: web.Application) -> None:
    """Call it after `api.setup`, whose access rules cover these routes too."""
    pipeline = app[PIPELINE]
    app[requests.RECENT] = recent = Recent(api.hub_of(app), pipeline)
    pipeline.observers.append(recent.observe)
    pipeline.context.sessions.watchers.append(recent.drop_if_forgotten)
    app.middlewares.append(requests.record_unreadable)
    for module in (page, requests, overview):
        app.add_routes(module.routes)
