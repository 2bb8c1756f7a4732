"""Assembles the web application."""

from aiohttp import web
from aiohttp.typedefs import Handler

from anyport import __version__
from anyport.core.errors import ProxyError
from anyport.pipeline import Pipeline
from anyport.server import api, workbench
from anyport.server.body import read_body
from anyport.server.endpoints import chat, gemini, messages, ollama, responses, status
from anyport.server.errors import dialect_of, error_response, unexpected
from anyport.server.guard import Guard, let_origin_read
from anyport.server.relay import pass_through
from anyport.server.state import PIPELINE

# These have access rules of their own, in `api`, and no other origin may read them.
_WORKBENCH_PATHS = ("/api/proxy/", "/ui/")


def build_app(pipeline: Pipeline) -> web.Application:
    guard = Guard(pipeline.settings)

    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        http = request
        try:
            guard.check_host(http)
            if _is_workbench(http):
                return await api.guarded(http, handler)
            if http.method == "OPTIONS":
                return guard.preflight(http)
            guard.check(http)
            if (failure := http.match_info.http_exception) is not None:
                return await _unrouted(http, failure)
            try:
                return await handler(http)
            except ProxyError as error:
                workbench.record_unreadable(http, error)
                raise
        except ProxyError as error:
            return error_response(error, dialect_of(http))
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as fault:
            return error_response(unexpected(fault), dialect_of(http))

    app = web.Application(middlewares=[guarded])
    app[PIPELINE] = pipeline
    app.on_response_prepare.append(_add_common_headers)
    for endpoints in (chat, responses, messages, gemini, ollama, status):
        app.add_routes(endpoints.routes)
        if setup := getattr(endpoints, "setup", None):
            setup(app)
    api.setup(app)
    workbench.setup(app)
    return app


def _is_workbench(http: web.Request) -> bool:
    return f"{http.path}/".startswith(_WORKBENCH_PATHS)


async def _unrouted(http: web.Request, failure: web.HTTPException) -> web.StreamResponse:
    # A base URL with /v1 or a slash too many is the commonest slip in a client's settings.
    tidy = "/" + "/".join(filter(None, http.rel_url.raw_path.split("/")))
    for doubled in ("/v1/v1/", "/v1/v1beta/", "/v1/api/"):
        tidy = tidy.removeprefix("/v1") if tidy.startswith(doubled) else tidy
    if tidy != http.rel_url.raw_path:
        meant = http.rel_url.with_path(tidy, encoded=True, keep_query=True)
        raise web.HTTPPermanentRedirect(meant, text=f"Check the base URL: the path is {tidy}.")
    if http.method == "GET" and isinstance(failure, web.HTTPMethodNotAllowed):
        raise ProxyError(405, "method_not_allowed", f"{http.path[:200]} does not take GET.")
    body = await read_body(http)
    if http.method == "POST" and gemini.is_gemini_body(body):
        return await gemini.serve_stray(http, body)
    return await pass_through(http, body)


async def _add_common_headers(http: web.Request, response: web.StreamResponse) -> None:
    response.headers["Server"] = f"anyport/{__version__}"
    if "origin" in http.headers and not _is_workbench(http):
        let_origin_read(http, response)
