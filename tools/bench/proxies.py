"""How each proxy is found or installed, started and stopped."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from tools.bench.client import KEY
from tools.bench.dialects import DIALECTS

LITELLM_VERSION = "1.108.22"
_LITELLM = Path(__file__).parents[2] / ".cache" / "litellm"
_LITELLM_ENV = {
    "LITELLM_MASTER_KEY": KEY,
    # Without these it fetches tables from the internet, which would count against it.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
}


class Unavailable(Exception):
    """Why a proxy cannot be measured here."""


@dataclass(frozen=True)
class Started:
    url: str
    process: subprocess.Popen
    at: float
    log: Path


@dataclass(frozen=True)
class Proxy:
    dialects: tuple[str, ...]
    program: Callable  # gives the executable, or raises Unavailable
    arguments: str
    config: str = ""  # a file of peers/
    env: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def started(self, program, backend_port):
        """It runs in an empty folder and environment, so that no setting of the user's applies."""
        port = _free_port()

        def filled(text):
            return text.replace("BACKEND_PORT", str(backend_port)).replace("PROXY_PORT", str(port))

        with TemporaryDirectory() as folder, (log := Path(folder, "log")).open("wb") as output:
            if self.config:
                template = Path(__file__).with_name("peers") / self.config
                Path(folder, self.config).write_text(filled(template.read_text()))
            at = time.monotonic()
            process = subprocess.Popen(
                [program, *filled(self.arguments).split()],
                cwd=folder,
                env={"PATH": os.defpath, "HOME": folder, **self.env},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            try:
                yield Started(f"http://127.0.0.1:{port}", process, at, log)
            finally:
                process.kill()
                process.wait()


def _anyport():
    return _found("anyport", Path(sys.executable).parent)


def _nginx():
    return _found("nginx", f"{os.environ.get('PATH', '')}:/usr/sbin")


def _litellm():
    if not any(_LITELLM.glob(f"lib/*/site-packages/litellm-{LITELLM_VERSION}.dist-info")):
        pin = f"litellm[proxy]=={LITELLM_VERSION}"
        print(f"Installing {pin} into {_LITELLM}", file=sys.stderr)
        try:
            subprocess.run([sys.executable, "-m", "venv", "--clear", _LITELLM], check=True)
            install = [_LITELLM / "bin" / "python", "-m", "pip", "install", "--quiet", pin]
            subprocess.run(install, stdout=sys.stderr, check=True)
        except subprocess.CalledProcessError:
            raise Unavailable(f"{pin} could not be installed") from None
    return _found("litellm", _LITELLM / "bin")


def _found(name, path):
    if program := shutil.which(name, path=str(path)):
        return program
    raise Unavailable(f"`{name}` is not installed")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


PROXIES = {
    "anyport": Proxy(
        tuple(DIALECTS), _anyport, "--backend http://127.0.0.1:BACKEND_PORT/v1 --port PROXY_PORT"
    ),
    "litellm": Proxy(
        ("messages", "chat", "responses", "gemini"),
        _litellm,
        "--config litellm.yaml --host 127.0.0.1 --port PROXY_PORT",
        "litellm.yaml",
        _LITELLM_ENV,
    ),
    "nginx": Proxy(("chat",), _nginx, "-e stderr -p . -c nginx.conf", "nginx.conf"),
}
