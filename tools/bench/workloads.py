"""The loads that a running proxy is put under. Each checks every answer and gives its figures."""

import asyncio
import itertools
import time
from statistics import mean, median, quantiles

from tools.bench import script
from tools.bench.meter import Meter
from tools.bench.script import expect

STREAMS, STREAM_TOOLS = 64, 5

# No request repeats, not even in a second run against one proxy: none can come from a cache.
_seeds = itertools.count(time.time_ns() // 1000 % 10**12)


async def ask_small(client):
    seed = next(_seeds)
    question = client.dialect.user(f"Say hello. {script.tag('small', seed)}")
    exchange = await client.send([question], stream=False)
    answer = exchange.answer()
    expect("text", answer.text, f"{script.SMALL_ANSWER} {seed}")
    expect("finish", answer.finish, client.dialect.finishes[0])
    return exchange


async def small(client, pid, seconds):
    for _ in _repeats(seconds / 4):
        await ask_small(client)
    meter = Meter(pid)
    async with meter.running():
        exchanges = [await ask_small(client) for _ in _repeats(seconds)]
    return _per_request("small", meter, exchanges)


async def turn(client, pid, seconds):
    await _converse(client, Meter(pid), Meter(pid), later_turns=2)  # imports and first uses
    first, later = Meter(pid), Meter(pid)
    talks = [await _converse(client, first, later) for _ in _repeats(seconds)]
    return {
        **_per_request("first_turn", first, [talk[0] for talk in talks]),
        **_per_request("turn", later, [exchange for talk in talks for exchange in talk[1:]]),
    }


async def paced(client, pid, seconds):
    tools = script.session(next(_seeds)).tools[:STREAM_TOOLS]

    async def stream(wait):
        await asyncio.sleep(wait)
        seed = next(_seeds)
        question = client.dialect.user(f"Count. {script.tag('paced', seed)}")
        return seed, await client.send([question], tools=tools)

    await stream(0)  # imports and first uses
    waits = [script.PACED_GAP_SECS * number / STREAMS for number in range(STREAMS)]
    meter, streams = Meter(pid), []
    for _ in _repeats(seconds):
        async with meter.running():
            streams += await asyncio.gather(*map(stream, waits))
    delays = [delay for seed, exchange in streams for delay in _chunk_delays_ms(seed, exchange)]
    return {
        "chunks": len(delays),
        "chunk_cpu_us": meter.cpu_ms * 1000 / len(delays),
        "chunk_delay_ms": median(delays),
        "chunk_delay_p99_ms": quantiles(delays, n=100)[-1],
    }


WORKLOADS = {"small": small, "turn": turn, "paced": paced}


def _repeats(seconds):
    """At least once, and until the time is up."""
    deadline = time.monotonic() + seconds
    yield
    while time.monotonic() < deadline:
        yield


def _per_request(name, meter, exchanges):
    return {
        f"{name}_requests": len(exchanges),
        f"{name}_kb": mean(exchange.request_bytes for exchange in exchanges) / 1000,
        f"{name}_cpu_ms": meter.cpu_ms / len(exchanges),
        f"{name}_wall_ms": median(exchange.milliseconds for exchange in exchanges),
        f"{name}_usage_kept": exchanges[-1].answer().output_tokens == script.OUTPUT_TOKENS,
    }


async def _converse(client, first, later, later_turns=script.LATER_TURNS):
    """One conversation. `first` and `later` are the meters for its turns."""
    dialect, session = client.dialect, script.session(next(_seeds))
    history = [dialect.user(session.task)]
    for past in session.rounds[: script.FIRST_ROUNDS]:
        history += [
            *dialect.assistant(past.text, past.call),
            dialect.result(past.call, past.result),
        ]

    async def take(wanted):
        exchange = await client.send(history, system=session.system, tools=session.tools)
        answer = exchange.answer()
        call = answer.call
        expect("text", answer.text, wanted.text)
        expect("call", (call.name, call.arguments), (wanted.call.name, wanted.call.arguments))
        expect("finish", answer.finish, dialect.finishes[1])
        history.extend(answer.verbatim or dialect.assistant(answer.text, call))
        history.append(dialect.result(call, wanted.result))
        return exchange

    opening, *rest = session.rounds[script.FIRST_ROUNDS :]
    async with first.running():
        exchanges = [await take(opening)]
    async with later.running():
        exchanges += [await take(wanted) for wanted in rest[:later_turns]]
    return exchanges


def _chunk_delays_ms(seed, exchange):
    arrivals = []  # for each character of the text
    for arrived, answer in exchange.progress():
        arrivals += [arrived] * (len(answer.text) - len(arrivals))
    stamps = answer.text.split()
    wanted = [f"{seed}-{number}" for number in range(script.PACED_CHUNKS)]
    expect("chunks", [stamp.rpartition("-")[0] for stamp in stamps], wanted)
    expect("finish", answer.finish, exchange.dialect.finishes[0])
    for stamp in stamps:
        arrived = arrivals[answer.text.index(stamp) + len(stamp) - 1]
        yield (arrived - int(stamp.rpartition("-")[2])) / 1e6
