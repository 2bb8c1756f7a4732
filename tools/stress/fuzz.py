"""Fuzzes requests and backend replies through the whole proxy. A case depends only on its seed."""

import itertools
import json
import random
from collections import Counter
from functools import cache
from pathlib import Path

import aiohttp

from tests.support.script import WEATHER, Say
from tests.support.sdks import DIALECTS
from tools.stress.backend import WIRES, model_on, spelt
from tools.stress.client import request, strict_json
from tools.stress.mutation import Mutator, encoded
from tools.stress.rig import Report

_PAIRS = list(itertools.product(DIALECTS, repeat=2))
_CALLS = [("get_weather", {"city": "Oslo"}), ("get_weather", {"city": "Rome"})]
_SAYS = [
    Say("Hello.", "Hm.", _CALLS),
    Say("Hello.", "Hm."),
    Say(calls=_CALLS[:1], finish="length"),
    Say('<tool_call>{"name":"get_weather","arguments":{"city":"Oslo"}}</tool_call>'),
]
_GENERATE = {"prompt": "Look.", "system": "Be brief.", "suffix": "", "images": ["iVBORw0KGgo="]}
_COUNTING = {"messages": "/v1/messages/count_tokens", "responses": "/v1/responses/input_tokens"}


async def requests(rig, cases, seed):
    report, statuses = Report(), Counter()

    async def answer(asked):
        try:
            strict_json((await asked.http.read()).decode())
        except ValueError as error:
            report.problems.append(f"{label}: the backend got no JSON ({error})")
        await asked.say(rng.choice(_SAYS))

    rig.backend.answer = answer
    for label, rng, client, to in _cases(cases, seed):
        statuses[await _judged(rig, label, report, *fuzzed_request(rng, client, to))] += 1
    return _summed_up(report, statuses)


async def replies(rig, cases, seed):
    report, statuses = Report(), Counter()

    async def answer(asked):
        await asked.http.read()
        asked.response.set_status(status)
        await asked.write(*pieces)

    rig.backend.answer = answer
    for label, rng, client, to in _cases(cases, seed):
        status, pieces = fuzzed_reply(rng, to)
        asking = request(client, to, label, tools=[WEATHER], stream=rng.random() < 0.6)
        statuses[await _judged(rig, label, report, *asking)] += 1
    return _summed_up(report, statuses)


def fuzzed_request(rng, client, to):
    mutator, stream = Mutator(rng, client), rng.random() < 0.5
    path, _ = request(client, to, "", stream=stream)
    sample = {name: value for name, value in _sample(client).items() if _keeps(rng, name)}
    if rng.random() < 0.1:
        path = _COUNTING.get(client, path.replace(":generateContent", ":countTokens"))
        if client == "ollama":
            path, sample = "/api/generate", sample | _GENERATE
    if client != "gemini":
        sample |= {"model": model_on(to), "stream": stream}
    elif rng.random() < 0.2:
        path = path.removesuffix("?alt=sse")
    return path, mutator.damaged(encoded(mutator.changed(sample)))


def fuzzed_reply(rng, dialect):
    """A status, and the pieces of the body."""
    mutator, stream, status = Mutator(rng, dialect), rng.random() < 0.65, 200
    lines = b"".join(spelt(dialect, rng.choice(_SAYS), stream)).splitlines()
    values = [json.loads(line.removeprefix(b"data:")) for line in lines if b"{" in line]
    if rng.random() < 0.1:
        failure = WIRES[dialect].error("The prompt is too long: 9 tokens > 8 maximum", 400)
        values[rng.randrange(len(values)) :] = [failure]
        status = 200 if stream else rng.choice([200, 400, 404, 429, 503])
    frame = b"%b" if not stream else b"%b\n" if dialect == "ollama" else b"data: %b\n\n"
    data = mutator.damaged(b"".join(frame % encoded(value) for value in mutator.changed(values)))
    cut = rng.randrange(len(data) + 1)
    return status, [data[:cut], data[cut:]]


def _cases(count, seed):
    for number, (client, to) in zip(range(count), itertools.cycle(_PAIRS)):
        yield f"case {number}, {client} to {to}", random.Random(f"{seed} {number}"), client, to


@cache
def _sample(dialect):
    return json.loads((Path(__file__).with_name("samples") / f"{dialect}.json").read_bytes())


def _keeps(rng, field):
    return field in ("messages", "input", "contents", "max_tokens") or rng.random() < 0.7


async def _judged(rig, label, report, path, body):
    """How it ended. Any answer will do that a client can read, unless it admits a fault of ours."""
    try:
        reply = await rig.client.post(path, body)
        error = reply.error
    except (ValueError, AttributeError, TimeoutError, aiohttp.ClientError) as failure:
        report.problems.append(f"{label}: no readable reply ({failure!r:.200})")
        return "unreadable"
    if reply.status == 500 or b"anyport failed" in reply.body:
        report.problems.append(f"{label}: {error}")
    if not error:
        return "served"
    return "failed in the stream" if reply.status == 200 else f"refused with {reply.status}"


def _summed_up(report, statuses):
    report.lines.append(", ".join(f"{count} {how}" for how, count in statuses.most_common()))
    return report
