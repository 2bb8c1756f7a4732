"""The mock Chat Completions server: `python -m tools.bench.backend PORT`, until stdin closes."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import uvloop
from aiohttp import web

from tools.bench import script
from tools.bench.script import WrongAnswer, dumps, expect

_ENVELOPE = {"id": "chatcmpl-bench", "created": 1700000000, "model": script.MODEL}
_USAGE = {
    "prompt_tokens": 1234,
    "completion_tokens": script.OUTPUT_TOKENS,
    "total_tokens": 1234 + script.OUTPUT_TOKENS,
}


@contextmanager
def backend_process(port):
    """Run the mock in a process of its own, and give its port."""
    command = [sys.executable, "-m", __name__, str(port)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as child:
        yield int(child.stdout.readline() or sys.exit("The mock backend could not start."))


def _event(**fields):
    return f"data: {dumps({**_ENVELOPE, 'object': 'chat.completion.chunk', **fields})}\n\n".encode()


def _chunk(delta, finish=None):
    return _event(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])


def _ending(finish):
    return [_chunk({}, finish), _event(choices=[], usage=_USAGE), b"data: [DONE]\n\n"]


async def _start_stream(http):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(http)
    await response.write(_chunk({"role": "assistant", "content": ""}))
    return response


async def _small(http, seed, turn):
    message = {"role": "assistant", "content": f"{script.SMALL_ANSWER} {seed}"}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    answer = {**_ENVELOPE, "object": "chat.completion", "choices": [choice], "usage": _USAGE}
    return web.json_response(answer)


async def _turn(http, seed, turn):
    session = script.session(seed)
    _check_history(await http.json(), session, turn)
    said = session.rounds[turn]
    arguments = dumps(said.call.arguments)
    opening = {"id": said.call.id, "type": "function"}
    calls = [{**opening, "function": {"name": said.call.name, "arguments": ""}}]
    calls += [
        {"function": {"arguments": arguments[i : i + 4]}} for i in range(0, len(arguments), 4)
    ]
    chunks = [_chunk({"content": word}) for word in said.words]
    chunks += [_chunk({"tool_calls": [{"index": 0, **call}]}) for call in calls]
    response = await _start_stream(http)
    for chunk in chunks + _ending("tool_calls"):
        await response.write(chunk)
    return response


async def _paced(http, seed, turn):
    """Each chunk names its stream, its place and the time at which it was sent."""
    expect("tools declared", b'"tool_0"' in await http.read(), True)
    template = _chunk({"content": " %d-%d-%d"})
    response = await _start_stream(http)
    start = time.monotonic()
    for number in range(script.PACED_CHUNKS):
        await response.write(template % (seed, number, time.monotonic_ns()))
        await asyncio.sleep(start + (number + 1) * script.PACED_GAP_SECS - time.monotonic())
    await response.write(b"".join(_ending("stop")))
    return response


def _check_history(request, session, turn):
    messages, rounds = request["messages"], session.rounds[:turn]
    tools = [tool["function"] for tool in request["tools"]]
    calls = [call for message in messages for call in message.get("tool_calls") or []]
    results = [message for message in messages if message["role"] == "tool"]
    expect(
        "tools",
        [(tool["name"], sorted(tool["parameters"]["properties"])) for tool in tools],
        [(tool["name"], sorted(tool["parameters"]["properties"])) for tool in session.tools],
    )
    expect(
        "calls",
        [(c["function"]["name"], json.loads(c["function"]["arguments"])) for c in calls],
        [(r.call.name, r.call.arguments) for r in rounds],
    )
    expect("result ids", [m["tool_call_id"] for m in results], [call["id"] for call in calls])
    expect("system text kept", _holds(messages[0], session.system), True)
    for message, round_ in zip(results, rounds, strict=True):
        expect("result kept", _holds(message, round_.result), True)


def _holds(message, text):
    """A proxy may put the text into parts, or wrap a result in JSON."""
    content = message["content"]
    if isinstance(content, list):
        content = "".join(part["text"] for part in content)
    return text in content or text in json.loads(content).values()


async def _complete(http):
    body = await http.read()
    try:
        workload, seed, turn = body.rpartition(b"[[bench ")[2].partition(b"]]")[0].split()
        answer = {b"small": _small, b"turn": _turn, b"paced": _paced}[workload]
        with suppress(ConnectionError):  # a run was cut short
            return await answer(http, int(seed), int(turn))
        return web.Response()
    except (WrongAnswer, LookupError, ValueError) as error:
        problem = {"message": f"mock backend: {error!r:.400}", "type": "invalid_request_error"}
        return web.json_response({"error": problem}, status=400)


async def _models(http):
    return web.json_response({"object": "list", "data": [{"id": script.MODEL, "object": "model"}]})


async def _serve(port):
    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", _complete), web.get("/v1/models", _models)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=512).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await runner.cleanup()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
