"""A client that stops reading, while the backend offers far more than sockets can hold."""

import asyncio

from tests.support.script import Say
from tests.support.sdks import DIALECTS
from tools.stress.backend import spelt
from tools.stress.client import request
from tools.stress.rig import Report, until

_OFFERED_MB = 48
_PIECE = b"word " * 2000


async def slow_reader(rig, dialects=DIALECTS):
    report = Report()
    for dialect in dialects:
        await _pause_and_read(rig, dialect, report)
        if not await until(lambda: not rig.backend.busy):
            report.problems.append(f"{dialect}: the backend request outlived its client.")
    return report


async def _pause_and_read(rig, dialect, report):
    frames = spelt("chat", Say("@@@@@"), stream=True)
    frame = next(each for each in frames if b"@@@@@" in each).replace(b"@@@@@", _PIECE)
    offered, sent = _OFFERED_MB << 20, 0

    async def flood(asked):
        nonlocal sent
        while sent < offered:
            await asked.write(frame)
            sent += len(_PIECE)

    rig.backend.answer, before = flood, rig.megabytes()
    async with rig.client.open(*request(dialect, "chat", "Go on and on.")) as response:
        held = await _standstill(lambda: sent)
        report.lines.append(
            f"{dialect}: the backend was held at {held / 2**20:.1f} of {_OFFERED_MB} MB; "
            f"memory grew by {rig.megabytes() - before:.1f} MB"
        )
        if held >= offered:
            report.problems.append(f"{dialect}: the proxy read on although its client did not.")
            return
        await response.content.readexactly(held)
        if not await until(lambda: sent > held):
            report.problems.append(f"{dialect}: the stream did not go on once it was read.")


async def _standstill(progress):
    while True:
        before = progress()
        await asyncio.sleep(0.3)
        if progress() == before:
            return before
