"""Takes one proxy through the workloads.

Its result is {"process": figures, "dialects": {name: figures}, "problems": [text]}, or
{"skipped": reason}.
"""

import asyncio
import sys
import time
from contextlib import ExitStack
from statistics import median

import aiohttp

from tools.bench.client import Client
from tools.bench.meter import resident_mb
from tools.bench.proxies import PROXIES, Unavailable
from tools.bench.script import WrongAnswer
from tools.bench.workloads import WORKLOADS, ask_small

_PATIENCE_SECS = 300
_FAILURES = (WrongAnswer, aiohttp.ClientError, OSError, LookupError, ValueError)


async def measure_own(name, backend_port, options):
    """Start the proxy of that name, measure it and stop it."""
    proxy = PROXIES[name]
    try:
        program = proxy.program()
    except Unavailable as reason:
        return {"skipped": str(reason)}
    times, process = [], {}
    with ExitStack() as running:
        for _ in range(options.starts if "start" in options.workloads else 1):
            running.close()
            _progress(f"{name}: start")
            started = running.enter_context(proxy.started(program, backend_port))
            try:
                times.append(await _first_answer(started, proxy.dialects[0]))
            except _FAILURES as error:
                return {"process": {}, "dialects": {}, "problems": [f"start: {_told(error)}"]}
        pid = started.process.pid
        if "start" in options.workloads:
            await asyncio.sleep(1)
            process = {"start_s": median(times), "idle_mb": resident_mb(pid)}
        dialects = [dialect for dialect in options.dialects if dialect in proxy.dialects]
        # nginx translates nothing: its Chat figures are the floor for every dialect.
        dialects = proxy.dialects if name == "nginx" else dialects
        result = await measure_running(name, started.url, pid, dialects, options)
    result["process"] = process | result["process"]
    return result


async def measure_running(name, url, pid, dialects, options):
    figures, problems = {}, []
    chosen = [workload for workload in WORKLOADS if workload in options.workloads]
    for dialect in dialects:
        for workload in chosen:
            _progress(f"{name}: {workload} in {dialect}")
            try:
                limit = asyncio.timeout(_PATIENCE_SECS + 2 * options.seconds)
                async with limit, Client(url, dialect) as client:
                    measured = await WORKLOADS[workload](client, pid, options.seconds)
                figures.setdefault(dialect, {}).update(measured)
            except _FAILURES as error:
                problems.append(f"{workload} in {dialect}: {_told(error)}")
    process = {"after_mb": resident_mb(pid)} if chosen else {}
    return {"process": process, "dialects": figures, "problems": problems}


async def _first_answer(started, dialect):
    async with asyncio.timeout(_PATIENCE_SECS), Client(started.url, dialect) as client:
        while started.process.poll() is None:
            try:
                await ask_small(client)
            except aiohttp.ClientConnectorError:
                await asyncio.sleep(0.005)
            else:
                return time.monotonic() - started.at
    raise WrongAnswer(f"it ended with: {started.log.read_text()[-500:]}")


def _told(error):
    return " ".join(f"{type(error).__name__}: {error}".split())


def _progress(text):
    print(text, file=sys.stderr, flush=True)
