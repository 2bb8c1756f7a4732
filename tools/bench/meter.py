"""The CPU time and memory of a process and its descendants, from Linux's /proc."""

import asyncio
import re
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path


class Meter:
    """Adds up the CPU time spent inside `async with meter.running()`."""

    def __init__(self, pid):
        self.cpu_ms = 0.0
        self._pids = _tree(pid)

    @asynccontextmanager
    async def running(self):
        before = self._clock_ms()
        yield
        await asyncio.sleep(0.05)  # work that a proxy puts off until after the reply counts too
        self.cpu_ms += self._clock_ms() - before

    def _clock_ms(self):
        # The id is that of clock_getcpuclockid(3). /proc/PID/stat counts only in 10 ms ticks.
        return sum(time.clock_gettime_ns(~pid << 3 | 2) for pid in self._pids) / 1e6


def resident_mb(pid):
    status = "".join(Path(f"/proc/{member}/status").read_text() for member in _tree(pid))
    return sum(map(int, re.findall(r"VmRSS:\s*(\d+)", status))) / 1024


def _tree(pid):
    children = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    tree = [pid]
    for member in tree:
        tree.extend(children.get(member, []))
    return tree
