"""What large requests and replies cost, for themselves and for other clients."""

import asyncio
import itertools
import time

from tests.support.script import Say
from tools.bench.dialects import DIALECTS
from tools.bench.meter import Meter
from tools.bench.script import Call
from tools.stress.backend import say_hello, spelt
from tools.stress.client import request
from tools.stress.rig import Report

_WORST_RATIO = 30  # a cost that is linear gives 10, and one that is quadratic 100
_TICK_SECS = 0.005
_CODE = 'if path["name"] is not None: → return {"wörd": 1}\n'
_serials = itertools.count()


def _tool(name):
    fields = {"path": {"type": "string"}, "limit": {"type": ["integer", "null"]}}
    schema = {"type": "object", "properties": fields, "description": name}
    return {"name": name, "description": "Reads a file.", "parameters": schema}


def _text(size):
    return _CODE * (size // len(_CODE))


def _talk(speaker, texts):
    """The user and the model in turn, without calls."""

    def as_model(message):
        model = "model" if "parts" in message else "assistant"
        return message | {"role": model}

    messages = [speaker.user(text) for text in texts]
    return [as_model(message) if n % 2 else message for n, message in enumerate(messages)]


# Each shape gives a history, tools and a reply. `own` is in all, so that no cache has seen them.


def _bytes(speaker, size, own):
    return [speaker.user(own + _text(size))], [], Say("Done.")


def _messages(speaker, count, own):
    return _talk(speaker, [f"{own} {n}" for n in range(count + 1)]), [], Say("Done.")


def _equal_messages(speaker, count, own):
    return _talk(speaker, [own] * (count + 1)), [], Say("Done.")


def _tools(speaker, count, own):
    return [speaker.user(own)], [_tool(f"{own}_{n}") for n in range(count)], Say("Done.")


def _calls(speaker, count, own, result="A file."):
    history = [speaker.user(own)]
    for number in range(count):
        call = Call(f"{own}_{number}", "read", {"path": f"{own}/{number}"})
        history += speaker.assistant("Next.", call)
        history.append(speaker.result(call, f"{call.id} {result}"))
    return history, [_tool("read")], Say("Done.")


def _reply_chunks(speaker, count, own):
    return [speaker.user(own)], [_tool("read")], Say(_text(count * 5))


def _reply_calls(speaker, count, own):
    calls = [("read", {"path": f"{own}/{number}"}) for number in range(count)]
    return [speaker.user(own)], [_tool("read")], Say(calls=calls)


def _argument_chunks(speaker, count, own):
    return [speaker.user(own)], [_tool("read")], Say(calls=[("read", {"path": _text(count * 5)})])


SHAPES = {
    "bytes": (_bytes, 200_000),
    "messages": (_messages, 500),
    "equal messages": (_equal_messages, 500),
    "tools": (_tools, 200),
    "calls": (_calls, 200),
    "chunks of text": (_reply_chunks, 1000),
    "chunks of a call": (_argument_chunks, 1000),
    "calls in a reply": (_reply_calls, 100),
}


async def tenfold(rig, shapes=SHAPES):
    """Each dialect asks a Chat backend and one of its own. A row gives the worst pair."""
    report, meter = Report(), Meter(rig.pid)
    pairs = dict.fromkeys((client, to) for client in DIALECTS for to in ("chat", client))
    for name, (shape, size) in shapes.items():
        rows = []
        for pair in pairs:
            small = min([await _cost(rig, meter, pair, shape, size, report) for _ in range(3)])
            large = min([await _cost(rig, meter, pair, shape, size * 10, report) for _ in range(2)])
            rows.append((large / small, small, large, " to ".join(pair)))
        ratio, small, large, pair = max(rows)
        costs = f"{small:5.1f} ms, tenfold {large:6.1f} ms"
        report.lines.append(f"{size:>7} {name:<17} {costs}: {ratio:4.1f} times ({pair})")
        if ratio > _WORST_RATIO:
            report.problems.append(f"Ten times the {name} cost {ratio:.0f} times as much ({pair}).")
    return report


async def _cost(rig, meter, pair, shape, size, report):
    """The CPU time of a turn and of the next, which lacks one message and has one more."""
    speaker = DIALECTS[pair[0]]
    history, tools, say = shape(speaker, size, f"s{next(_serials)}")
    frames = b"".join(spelt(pair[1], say, stream=True))

    async def answer(asked):
        await asked.http.read()
        await asked.write(frames)

    rig.backend.answer, before = answer, meter.cpu_ms
    later = [*history[:3], *history[4:], speaker.user("Go on.")]
    async with meter.running():
        for messages in (history, later):
            reply = await rig.client.post(*request(*pair, messages, tools=tools))
            if reply.status != 200 or b'"error":{' in reply.body:
                report.problems.append(f"{shape.__name__} {size} {pair}: {reply.body[-200:]}")
    return meter.cpu_ms - before


LARGE = {
    "nothing else": None,
    "100 messages of an agent": (lambda *given: _calls(*given, _text(4000)), 50),
    "a text of 2 MB": (_bytes, 2_000_000),
    "1,000 messages of an agent": (lambda *given: _calls(*given, _text(4000)), 500),
    "10,000 short messages": (_messages, 10_000),
    "2,000 tools": (_tools, 2000),
    "a text of 20 MB": (_bytes, 20_000_000),
}


async def stall(rig):
    """A row gives the longest gap in a steady stream, while each dialect sends the request.

    The CPU time of the costliest bounds that gap where nothing else competes for the cores.
    """
    report, gaps = Report(), []
    first, tick, *_ = spelt("ollama", Say("firsttick "), stream=True)

    async def answer(asked):
        if asked.dialect != "ollama":
            return await say_hello(asked)
        await asked.write(first)
        while True:
            await asyncio.sleep(_TICK_SECS)
            await asked.write(tick)

    async def listen():
        async with rig.client.open(*request("chat", "ollama", "Tick.")) as response:
            last = time.monotonic()
            async for _ in response.content.iter_any():
                gaps.append(time.monotonic() - last)
                last += gaps[-1]

    rig.backend.answer = answer
    for name, large in LARGE.items():
        bodies = [_large_request(dialect, *large) for dialect in DIALECTS] if large else []
        listening = asyncio.create_task(listen())
        await asyncio.sleep(0.1)
        gaps.clear()
        most_cpu = 0
        for arguments in bodies:
            meter = Meter(rig.pid)
            async with meter.running():
                if error := (await rig.client.post(*arguments)).error:
                    report.problems.append(f"{name}: {error}")
            most_cpu = max(most_cpu, meter.cpu_ms)
        await asyncio.sleep(0.3)
        listening.cancel()
        report.lines.append(f"beside {name:<28} {max(gaps) * 1000:4.0f} ms (CPU {most_cpu:.0f})")
    return report


def _large_request(dialect, shape, size):
    history, tools, _ = shape(DIALECTS[dialect], size, f"s{next(_serials)}")
    return request(dialect, "chat", history, tools=tools)
