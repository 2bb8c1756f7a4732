"""Two promises that hold for any traffic: a growing prefix, and nothing lost within a dialect."""

import itertools
import json
import random

import pytest

from tests.support.script import PNG, WEATHER, Bytes, Say
from tests.support.sdks import DIALECTS

HISTORY = {"responses": "input", "gemini": "contents"}
WORDS = ["alpha", "é😀", '"quoted"', "line\nbreak", "back\\slash", "<b>", "  spaced  ", "0"]


def prose(rng):
    return "x" + " ".join(rng.choices(WORDS, k=rng.randint(1, 5))) + "."


def without_markers(value):
    """Cache markers move from turn to turn, and may turn a string into one text block."""
    if isinstance(value, list):
        members = [without_markers(member) for member in value]
        is_text = (
            len(members) == 1 and isinstance(members[0], dict) and members[0].get("type") == "text"
        )
        return members[0]["text"] if is_text else members
    if isinstance(value, dict):
        return {k: without_markers(v) for k, v in value.items() if k != "cache_control"}
    return value


@pytest.mark.parametrize("spoken", DIALECTS)
@pytest.mark.parametrize("client", DIALECTS)
def test_an_extended_request_gives_an_extended_backend_request(proxy_for, scripted, client, spoken):
    rng = random.Random(f"{client} {spoken}")
    backend = scripted(spoken)
    awkward = WEATHER | {"name": "a.very/long name " * 5}
    talk = proxy_for(backend).conversation(
        client, system=prose(rng), tools=[WEATHER, awkward], think=True
    )

    def improvise(seen):
        calls = [
            (rng.choice(seen.tools), {"city": prose(rng)}) for _ in range(rng.choice([0, 1, 3]))
        ]
        return Say(rng.choice([prose(rng), "" if calls else "Yes."]), prose(rng), calls)

    backend.respond = improvise
    calls = []
    for _ in range(8):
        talk.stream = rng.random() < 0.5
        if calls:
            calls = talk.give_results(*[prose(rng) for _ in calls]).calls
        else:
            calls = talk.ask(prose(rng), image=rng.choice([None, PNG])).calls

    bodies = [without_markers(seen.body) for seen in backend.seen]
    assert len(bodies) == 8
    key = HISTORY.get(spoken, "messages")
    for before, after in itertools.pairwise(bodies):
        assert after[key][: len(before[key])] == before[key]
        for fixed in ("tools", "system", "instructions", "systemInstruction", "options"):
            assert after.get(fixed) == before.get(fixed)


def any_json(rng, depth=2):
    makers = [lambda: rng.randint(1, 10**12), lambda: prose(rng), lambda: True, lambda: 0.5]
    if depth:
        makers.append(lambda: [any_json(rng, depth - 1) for _ in range(2)])
        makers.append(lambda: {prose(rng): any_json(rng, depth - 1)})
    return rng.choice(makers)()


def unknown(rng):
    return {f"future{rng.getrandbits(32)}": any_json(rng)}


def request_in(dialect, rng, stream):
    """A request with unknown fields at each level, and where there are types an unknown one."""
    message = {"role": "user", "content": prose(rng), **unknown(rng)}
    strange = {"type": "future_thing", **unknown(rng)}
    body = {"model": "scripted", "stream": stream, **unknown(rng)}
    if dialect == "gemini":
        parts = [{"text": prose(rng), **unknown(rng)}, unknown(rng)]
        body = {"contents": [{"role": "user", "parts": parts, **unknown(rng)}], **unknown(rng)}
        action = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/v1beta/models/scripted:{action}", body | {"generationConfig": unknown(rng)}
    if dialect == "responses":
        return "/v1/responses", body | {"input": [message, strange]}
    if dialect == "ollama":
        return "/api/chat", body | {"messages": [message]}
    message["content"] = [{"type": "text", "text": prose(rng), **unknown(rng)}, strange]
    path = "/v1/messages" if dialect == "messages" else "/v1/chat/completions"
    return path, body | {"messages": [message], "max_tokens": 50}


def marked_fields(value):
    if isinstance(value, dict):
        yield from [(key, member) for key, member in value.items() if key.startswith("future")]
    for member in (
        value.values() if isinstance(value, dict) else value if type(value) is list else ()
    ):
        yield from marked_fields(member)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_shared_dialect_keeps_what_we_do_not_know(proxy_for, scripted, dialect, stream):
    rng = random.Random(f"{dialect} {stream}")
    backend = scripted(dialect)
    proxy = proxy_for(backend)
    added = []

    def with_unknown(fields):
        added.append(unknown(rng))
        return fields | added[-1]

    def answer(seen):
        say = Say(prose(rng))
        if not stream:
            whole = with_unknown(backend.wire.whole(say, seen))
            return Bytes(json.dumps(whole).encode(), content_type="application/json")
        frames = backend.wire.stream(say, seen)
        if dialect in ("messages", "responses"):
            event = json.dumps(with_unknown({"type": "future_event"})).encode()
            frames.insert(rng.randrange(2, len(frames) - 2), b"data: %b\n\n" % event)
            return Bytes(frames)
        position = rng.choice([i for i, frame in enumerate(frames) if b"{" in frame])
        head, brace, rest = frames[position].partition(b"{")
        frames[position] = (
            head + json.dumps(with_unknown(json.loads(brace + rest))).encode() + b"\n\n"
        )
        return Bytes(frames)

    backend.respond = answer
    for _ in range(10):
        added.clear()
        path, body = request_in(dialect, rng, stream)
        response = proxy.post(path, body)
        assert response.status == 200, response.text
        for name, value in body.items():
            assert backend.last.body[name] == value
        assert dict(marked_fields(response.events())) == added[0]
