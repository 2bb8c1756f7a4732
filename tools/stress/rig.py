"""The proxy under test, with its backend and a client, and what can be seen of it from outside."""

import asyncio
import os
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import aiohttp

from tests.support.http import eventually
from tools.stress.backend import mock_backend
from tools.stress.client import HANG_SECS, Client

MEMORY_CAP_MB = 768
_TRACEBACK = re.compile(r"^(?:Unexpected \w+|Traceback.*):\n(?: .*\n)+", re.MULTILINE)


@dataclass
class Report:
    lines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class Level(NamedTuple):
    sockets: int
    tasks: int
    objects: int
    megabytes: float

    def __str__(self):
        counts = f"{self.sockets} sockets, {self.tasks} tasks, {self.objects:,} objects"
        return f"{counts}, {self.megabytes:.0f} MB"


class Rig:
    def __init__(self, process, census, home, backend, client):
        self.pid = process.pid
        self.backend = backend
        self.client = client
        self._process, self._census, self._home = process, census, home

    def megabytes(self, kind="VmRSS"):
        """`VmHWM` is the peak since `forget_peak`."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{kind}:\s*(\d+)", status)[1]) / 1024

    def forget_peak(self):
        with suppress(OSError):  # not every kernel can, and the peak is then an upper bound
            Path(f"/proc/{self.pid}/clear_refs").write_text("5")

    def sockets(self):
        count = 0
        for descriptor in Path(f"/proc/{self.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                count += str(descriptor.readlink()).startswith("socket:")
        return count

    def level(self):
        self._process.stdin.write(b"\n")
        tasks, objects = map(int, self._census.readline().split())
        return Level(self.sockets(), tasks, objects, self.megabytes())

    def crashes(self):
        """Each distinct traceback in the log."""
        found = Counter(_TRACEBACK.findall((self._home / "log").read_text("utf-8")))
        problems = [f"{count} times in the log: {_brief(text)}" for text, count in found.items()]
        status = self._process.poll()
        return problems if status is None else [f"The proxy exited with {status}.", *problems]


async def until(condition, seconds=HANG_SECS):
    """Whether it came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.02)
    return True


@asynccontextmanager
async def started(*flags):
    async with mock_backend() as backend:
        with TemporaryDirectory() as folder:
            home = Path(folder)
            (home / "config.toml").write_text(backend.config())
            with _proxy(home, flags) as (process, census):
                url = await asyncio.to_thread(eventually, lambda: _address(process, home), 100)
                async with aiohttp.ClientSession(
                    url,
                    connector=aiohttp.TCPConnector(limit=0, force_close=True),
                    timeout=aiohttp.ClientTimeout(total=HANG_SECS),
                ) as http:
                    yield Rig(process, census, home, backend, Client(http))


@contextmanager
def _proxy(home, flags):
    """Its environment is empty, so that no setting or key of the user's applies."""
    ours, theirs = os.pipe()
    arguments = map(str, [theirs, MEMORY_CAP_MB, "--port", 0, *flags])
    with os.fdopen(ours, "rb") as census, (home / "log").open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "tools.stress.watched", *arguments],
            bufsize=0,
            cwd=Path(__file__).parents[2],
            env={"HOME": str(home), "ANYPORT_HOME": str(home), "PYTHONUTF8": "1"},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[theirs],
        )
        os.close(theirs)
        with process:
            try:
                yield process, census
            finally:
                process.kill()


def _address(process, home):
    output = (home / "log").read_text("utf-8")
    assert process.poll() is None, output
    found = re.search(r"listening on (http://\S+)", output)
    return found and found[1]


def _brief(traceback):
    first, *rest = traceback.splitlines()
    return "\n    ".join([first, *[line.strip() for line in rest if '  File "' in line][-4:]])
