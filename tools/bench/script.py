"""What is said in the benchmark. The client and the mock backend derive it from the same seeds."""

import functools
import json
import random
from dataclasses import dataclass

MODEL = "bench"
SMALL_ANSWER = "Hello from the mock backend."
OUTPUT_TOKENS = 200
PACED_CHUNKS, PACED_GAP_SECS = 200, 0.01
TOOLS = 25
FIRST_ROUNDS, LATER_TURNS = 44, 10  # on average 49 rounds of call and result: 100 messages

_PROSE = 'the file returns value when self.path "name" is not None def import → if x: `wörd`'
_WORDS = _PROSE.split()


class WrongAnswer(Exception):
    """The proxy failed, or changed the meaning of a request or an answer."""


def expect(what, got, wanted):
    if got != wanted:
        raise WrongAnswer(f"{what}: got {got!r:.200}, wanted {wanted!r:.200}")


def dumps(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def tag(workload, seed, turn=0):
    """The last of these in a request tells the mock backend what to answer."""
    return f"[[bench {workload} {seed} {turn}]]"


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: dict


@dataclass(frozen=True)
class Round:
    """What the model says and calls, and what the tool gives back."""

    words: list[str]
    call: Call
    result: str

    @property
    def text(self):
        return "".join(self.words)


@dataclass(frozen=True)
class Session:
    system: str
    task: str
    tools: list[dict]
    rounds: list[Round]  # the first request holds FIRST_ROUNDS; the others are yet to be said


@functools.lru_cache(4)
def session(seed):
    """An agent's session. Its text has quotes, newlines and non-ASCII, as code does."""
    rng = random.Random(seed)

    def words(count):
        rest = enumerate(rng.choices(_WORDS, k=count - 2))
        return ["Now", *(("\n" if i % 12 == 11 else " ") + word for i, word in rest), "."]

    def text(count):
        return "".join(words(count))

    def tool(number):
        properties = {
            "path": {"type": "string", "description": text(20)},
            "limit": {"type": "integer", "minimum": 1, "description": text(20)},
            "mode": {"type": "string", "enum": ["read", "write"], "description": text(20)},
            "globs": {"type": "array", "items": {"type": "string"}, "description": text(20)},
            "options": {"type": "object", "properties": {"force": {"type": "boolean"}}},
        }
        schema = {"type": "object", "properties": properties, "required": ["path"]}
        return {"name": f"tool_{number}", "description": text(220), "parameters": schema}

    def round_(number):
        is_live = number >= FIRST_ROUNDS
        path = "/".join(f"d{rng.randrange(10, 100)}" for _ in range(33 if is_live else 3))
        call = Call(f"call_{seed}_{number}", f"tool_{number % TOOLS}", {"path": path})
        result = f"{text(400)} {tag('turn', seed, number + 1)}"
        return Round(words(160 if is_live else 30), call, result)

    rounds = [round_(number) for number in range(FIRST_ROUNDS + LATER_TURNS + 1)]
    return Session(text(2500), text(60), [tool(number) for number in range(TOOLS)], rounds)
