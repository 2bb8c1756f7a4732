"""Who may use the model routes: the Host rule, the key, and the origin rule."""

import hmac
from collections.abc import Iterator

from aiohttp import web
from yarl import URL

from anyport.backends.http.address import is_loopback
from anyport.core.errors import ProxyError, SetupError
from anyport.settings import Settings

_KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")
_NOT_DESKTOP_SCHEMES = ("", "http", "https", "ws", "wss", "ftp", "data", "blob", "ipfs", "ipns")
_USUAL_HEADERS = (
    "content-type, authorization, api-key, x-api-key, anthropic-version, anthropic-beta, "
    "anthropic-dangerous-direct-browser-access"
)


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._key = settings.key.encode()
        self._origins = set(map(_origin, settings.allow_origin))
        self._known_host = ""

    def check_host(self, http: web.Request) -> None:
        """A foreign name that resolves to us is how a web page gets around the origin rule."""
        host = http.headers.get("host", "")
        if self._key or host == self._known_host:
            return
        name = host if host.endswith("]") else host.rpartition(":")[0] or host
        if not is_loopback(name):
            message = "anyport answers to localhost only. To use another name, start it with --key."
            raise ProxyError(403, "host_not_allowed", message)
        self._known_host = host

    def check(self, http: web.Request) -> None:
        if self._key and any(hmac.compare_digest(self._key, key) for key in _offered_keys(http)):
            return
        origin = http.headers.get("origin")
        if origin is not None and not self._allows(origin):
            message = (
                f"anyport does not serve pages from {origin[:100]}. "
                f"To allow them, start it with --allow-origin {origin[:100]}."
            )
            raise ProxyError(403, "origin_not_allowed", message)
        is_embedded = http.headers.get("sec-fetch-mode") == "no-cors" and origin is None
        if is_embedded and http.headers.get("sec-fetch-site") == "cross-site":
            raise ProxyError(403, "origin_not_allowed", "Another site may not embed this address.")
        if self._key:
            message = "anyport needs its key (the value of --key) as the API key."
            raise ProxyError(401, "invalid_api_key", message)

    def preflight(self, http: web.Request) -> web.Response:
        """It passes for every origin, so that a page can read why its request is refused."""
        headers = {"Access-Control-Max-Age": "600"}
        if self._key or self._allows(http.headers.get("origin", "")):
            headers["Access-Control-Allow-Private-Network"] = "true"
        return web.Response(status=204, headers=headers)

    def _allows(self, origin: str) -> bool:
        if origin.lower() in self._origins or "*" in self._origins:
            return True
        try:
            url = URL(origin)
        except ValueError:
            return False
        if url.scheme in ("http", "https"):
            return is_loopback(url.host or "")
        return url.scheme not in _NOT_DESKTOP_SCHEMES and not url.scheme.endswith("-extension")


def let_origin_read(http: web.Request, response: web.StreamResponse) -> None:
    origin = http.headers.get("origin")
    if origin and origin.isascii():
        response.headers["Access-Control-Allow-Origin"] = origin
        response.headers["Access-Control-Allow-Methods"] = "GET, POST, DELETE, OPTIONS"
        asked = http.headers.get("access-control-request-headers", "")
        response.headers["Access-Control-Allow-Headers"] = (
            asked if asked and asked.isascii() else _USUAL_HEADERS
        )
        response.headers["Access-Control-Expose-Headers"] = (
            "retry-after, x-anyport-reason, x-anyport-path"
        )
        response.headers["Vary"] = "Origin"


def _offered_keys(http: web.Request) -> Iterator[bytes]:
    for value in (*[http.headers.get(name) for name in _KEY_HEADERS], http.query.get("key")):
        if value:
            key = value[7:] if value[:7].lower() == "bearer " else value
            yield key.strip().encode(errors="replace")


def _origin(typed: str) -> str:
    """An origin as a browser sends it, from a URL as a person pastes it."""
    if typed in ("*", "null"):
        return typed
    try:
        return str(URL(typed if "://" in typed else f"https://{typed}").origin()).lower()
    except ValueError:
        raise SetupError(
            f"--allow-origin {typed} is not a URL such as https://app.example."
        ) from None
