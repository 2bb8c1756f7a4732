"""Many turns at once, some of which go wrong. Each has a reply of its own, which is checked."""

import asyncio
import itertools
import random
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp

from tests.support.script import Say
from tools.bench.dialects import DIALECTS
from tools.bench.script import Call, WrongAnswer, dumps, expect
from tools.stress.backend import WIRES, spelt
from tools.stress.client import request
from tools.stress.rig import Report, until

DEPARTURES = ("leaves while sending", "leaves while waiting")
FAULTS_WITHOUT_WAITING = ("reset", "cut", "garbage", "refusal", *DEPARTURES)
FAULTS = (*FAULTS_WITHOUT_WAITING, "stall")  # which takes a proxy with a short timeout
_AT_ONCE = 64
_LEAK_OBJECTS, _LEAK_MB = 1.10, 1.15  # the growth that full caches may still show
_SLOW_OBJECTS = 3  # for each turn, in the bounded stores of ids and reasoning, which fill late


@dataclass
class Plan:
    """One turn. Its number is in everything that is said, so that no part fits another turn."""

    number: int
    client: str
    backend: str
    stream: bool = True
    calls: bool = False
    fault: str = ""
    share: float = 0.5  # of the reply, that comes before the fault
    padding: int = 0
    waiting: asyncio.Event = field(default_factory=asyncio.Event, repr=False)

    @property
    def question(self):
        return f"Question {self.number}: " + "wörd " * self.padding

    @property
    def say(self):
        text = "".join(f"{self.number}é{n} " for n in range(8)) + "end."
        return Say(text, calls=[(self._tool, {"of": self.number})] if self.calls else [])

    @property
    def _tool(self):
        return f"tool_{self.number}"

    def request(self):
        speaker, earlier = DIALECTS[self.client], Call("call_1", self._tool, {"of": -self.number})
        history = [
            speaker.user(f"Task {self.number}"),
            *speaker.assistant("Looking.", earlier),
            speaker.result(earlier, f"Result {self.number}"),
            speaker.user(self.question),
        ]
        schema = {"type": "object", "properties": {"of": {"type": "integer"}}}
        tool = {"name": self._tool, "description": "word " * self.padding, "parameters": schema}
        path, body = request(self.client, self.backend, history, tools=[tool], stream=self.stream)
        return path, body.replace(b'"store":false', b'"store":true')

    def check_request(self, asked, seen):
        expect("backend", asked.dialect, self.backend)
        expect("first text", seen.texts[0][1], f"Task {self.number}")
        expect("last text", seen.texts[-1][1], self.question)
        expect("results", seen.results, [f"Result {self.number}"])
        expect("tools", seen.tools, [self._tool])

    def check_reply(self, reply):
        if self.fault:
            expect("an error reported", bool(reply.error), True)
            expect("a 500", reply.status == 500, False)
            seen = re.findall(r"(\d+)é", reply.body.decode())  # a chunk may begin within a number
            expect("text of other turns", [n for n in seen if not str(self.number).endswith(n)], [])
            return
        expect("error", reply.error, None)
        answer = reply.answer(self.client)
        expect("text", answer.text, self.say.text)
        calls = [(answer.tool, answer.call.arguments)] if answer.tool else []
        expect("calls", calls, self.say.calls)
        expect("finish", answer.finish, DIALECTS[self.client].finishes[self.calls])


class Crowd:
    """Plays both the clients and the backend of its plans."""

    def __init__(self, rig, midway=None):
        self.problems = []
        self._rig = rig
        self._plans = {}
        self._midway = midway
        rig.backend.answer = self._answer

    async def play(self, plans, at_once):
        async def take_turns():
            for plan in queue:
                self._plans[plan.number] = plan
                try:
                    await self._turn(plan)
                except (WrongAnswer, ValueError, TimeoutError, aiohttp.ClientError) as error:
                    self.problems.append(f"{plan}: {error!r}")
                if len(self.problems) > 100:
                    return

        queue = iter(plans)
        await asyncio.gather(*[take_turns() for _ in range(at_once)])

    async def _turn(self, plan):
        path, body = plan.request()
        if plan.fault not in DEPARTURES:
            plan.check_reply(await self._rig.client.post(path, body))
            return

        async def half_sent():
            yield body[: int(len(body) * plan.share)]
            plan.waiting.set()
            await asyncio.Future()

        data = half_sent() if plan.fault == "leaves while sending" else body
        posting = asyncio.create_task(self._rig.client.post(path, data))
        waiting = asyncio.create_task(plan.waiting.wait())
        await asyncio.wait([posting, waiting], return_when=asyncio.FIRST_COMPLETED)
        waiting.cancel()
        posting.cancel()
        with suppress(asyncio.CancelledError):
            await posting

    async def _answer(self, asked):
        seen = await asked.read()
        plan = self._plans[int(re.search(r"Question (\d+)", seen.texts[-1][1])[1])]
        try:
            plan.check_request(asked, seen)
        except WrongAnswer as error:
            self.problems.append(f"{plan}, at the backend: {error}")
        if plan.fault == "refusal":
            asked.response.set_status(status := (400, 429, 503)[plan.number % 3])
            return await asked.write(dumps(WIRES[plan.backend].error("No.", status)).encode())
        frames = spelt(plan.backend, plan.say, seen.stream)
        if seen.stream:  # what follows the finish, such as usage, is no part of the answer
            cut = int(max(len(frames) - 3, 0) * plan.share)
            before, after = frames[:cut], frames[cut:]
        else:
            cut = int(len(frames[0]) * plan.share)
            before, after = [frames[0][:cut]], [frames[0][cut:]]
        if any(before):
            await asked.write(*before)
        await (self._midway.wait() if self._midway else asyncio.sleep(0))
        match plan.fault:
            case "":
                await asked.write(*after)
            case "reset":
                asked.reset()
            case "garbage":
                await asked.write(b'data: {"\xff' + random.Random(plan.number).randbytes(200))
            case "stall" | "leaves while waiting":
                plan.waiting.set()
                await asyncio.Future()  # until the proxy hangs up


async def streams(rig, count):
    """No stream goes beyond its middle until all have reached theirs."""
    pairs = itertools.cycle(itertools.product(DIALECTS, repeat=2))
    plans = [Plan(number, *next(pairs), calls=number % 2 == 0) for number in range(count)]
    midway = asyncio.Event()
    crowd = Crowd(rig, midway)
    playing = asyncio.create_task(crowd.play(plans, count))
    await until(lambda: rig.backend.busy == count or playing.done())
    level = rig.level()
    midway.set()
    await playing
    if level.tasks < count or level.sockets < 2 * count:
        crowd.problems.append("The streams were not all open at once.")
    return Report([f"{count} streams, while all are open: {level}"], crowd.problems)


async def mixed(rig, turns, seed, faults=FAULTS, soak=False):
    """A `soak` is long and large enough to fill the large caches in its first half."""
    rng, crowd, report = random.Random(seed), Crowd(rig), Report()
    faults = [rng.choice(faults) if rng.random() < 0.25 else "" for _ in range(turns)]
    plans = [
        Plan(
            number,
            *rng.choices(list(DIALECTS), k=2),
            stream=rng.random() < 0.7,
            calls=rng.random() < 0.5,
            fault=fault,
            share=rng.choice([0, rng.random(), rng.random()]),
            padding=rng.randrange(8000 if soak else 100),
        )
        for number, fault in enumerate(faults)
    ]
    rig.backend.hang_up()
    await asyncio.sleep(0.1)
    levels = {"at the start": rig.level()}
    for name, half in ("halfway", plans[: turns // 2]), ("at the end", plans[turns // 2 :]):
        await crowd.play(half, _AT_ONCE)
        report.problems += await _settle(rig, levels["at the start"], patient=soak)
        levels[name] = rig.level()
    _, middle, end = levels.values()
    most_objects = max(middle.objects * _LEAK_OBJECTS, middle.objects + _SLOW_OBJECTS * turns / 2)
    if soak and (end.objects > most_objects or end.megabytes > middle.megabytes * _LEAK_MB):
        report.problems.append("Memory went on growing in the second half.")
    tally = Counter(fault or "whole" for fault in faults).most_common()
    report.lines.append(f"{turns} turns: " + ", ".join(f"{n} {name}" for name, n in tally))
    report.lines += [f"{name}: {level}" for name, level in levels.items()]
    report.problems += crowd.problems
    return report


async def _settle(rig, idle, patient):
    """The proxy closes unused connections after half a minute, which only a soak waits for."""
    if not await until(lambda: not rig.backend.busy):
        return [f"{rig.backend.busy} backend requests outlived their clients."]
    if not patient:
        rig.backend.hang_up()
    if await until(lambda: rig.sockets() <= idle.sockets and rig.level().tasks <= idle.tasks):
        return []
    return [f"It had {idle} before, and now has {rig.level()}."]
