"""The part of the Hugging Face hub's HTTP API that a download uses."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REVISION = "1" * 40


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}  # name: {file name: bytes}; any other is refused, as by a mirror
        self.statuses = {}  # (method, file name): the status to answer instead
        self.gated = set()  # repos whose files are listed but not given
        self.stall = None  # a file of which only half arrives
        self.stalled = threading.Event()
        self.closing = threading.Event()
        self.requests = []
        self.downloads = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        path = unquote(urlsplit(self.path).path)
        hub.requests.append(path)
        match = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)(?:/resolve/\w+/(.+))?", path)
        repo, name = match.groups() if match else (None, None)
        if repo not in hub.repos:
            self._send(403)
        elif name is None:
            siblings = [{"rfilename": name} for name in hub.repos[repo]]
            self._send(
                200, json.dumps({"id": repo, "sha": REVISION, "siblings": siblings}).encode()
            )
        elif repo in hub.gated:
            self._send(401, headers={"X-Error-Code": "GatedRepo"})
        elif status := hub.statuses.get((self.command, name)):
            self._send(status)
        else:
            data = hub.repos[repo][name]
            if self.command == "GET":
                hub.downloads.append(name)
            headers = {"X-Repo-Commit": REVISION, "ETag": hashlib.sha256(data).hexdigest()}
            self._send(200, data, headers, stall=name == hub.stall)

    def do_HEAD(self):
        self.do_GET()

    def _send(self, status, body=b"", headers=None, stall=False):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if stall else body)
            if stall:
                self.server.stalled.set()
                self.server.closing.wait()

    def log_message(self, *_):
        pass
