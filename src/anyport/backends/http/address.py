"""A backend's URL, however it was typed."""

import ipaddress
import re
from base64 import b64encode
from dataclasses import dataclass

from yarl import URL

from anyport.core.errors import SetupError

_ENDPOINT = re.compile(
    r"/(chat/completions|completions|responses|messages|models)$|(?<=/api)/chat$"
)
_VERSION = re.compile(r"/v\d+[a-z]*\d*(/|$)")


def is_loopback(host: str) -> bool:
    host = host.strip("[]").lower().removesuffix(".")
    if host == "localhost" or host.endswith(".localhost"):
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Address:
    base: str  # scheme, host and path, without a trailing slash or credentials
    host: str
    query: str = ""
    login: str = ""  # an Authorization value, if the URL held a user name

    @classmethod
    def parse(cls, text: str) -> "Address":
        typed = text.strip()
        if re.fullmatch(r":?\d+", typed):
            typed = f"127.0.0.1:{typed.lstrip(':')}"
        try:
            url = URL(typed if "://" in typed else f"http://{typed}")
            if url.scheme not in ("http", "https") or not url.host or " " in typed:
                raise ValueError
        except ValueError:
            shown = typed.rpartition("@")[2]
            raise SetupError(f"The backend {shown!r} is not an http or https URL.") from None
        host = "127.0.0.1" if url.host == "0.0.0.0" else url.host  # as servers print it at start
        path = _ENDPOINT.sub("", url.raw_path.rstrip("/"))
        user = f"{url.user}:{url.password or ''}".encode()
        login = f"Basic {b64encode(user).decode()}" if url.user else ""
        return cls(f"{url.with_host(host).origin()}{path}", host, url.raw_query_string, login)

    @property
    def is_local(self) -> bool:
        return is_loopback(self.host)

    @property
    def server(self) -> str:
        """Where the server's own pages are, such as /health."""
        return re.sub(r"(?<!/)/(v1|v1beta|api)$", "", self.base)

    def api(self, root: str) -> str:
        """Where a protocol's paths start. A version in the URL beats the protocol's usual one."""
        path = URL(self.base).path
        if path.endswith(("/v1", "/v1beta")) and root == "/api":
            return self.server + root
        if _VERSION.search(path) or path.endswith(root):
            return self.base
        return (self.server if path == "/api" and self.is_local else self.base) + root
