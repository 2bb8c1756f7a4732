"""What every handler needs."""

from typing import Any

from aiohttp import web

from anyport.core.json import dumps
from anyport.pipeline import Pipeline

PIPELINE = web.AppKey("pipeline", Pipeline)


def pipeline_of(http: web.Request) -> Pipeline:
    return http.app[PIPELINE]


def json_response(value: Any, status: int = 200) -> web.Response:
    return web.Response(body=dumps(value), status=status, content_type="application/json")
