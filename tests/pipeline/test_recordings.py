"""Real servers' streams reach every dialect correctly, however their bytes are split."""

import json
import random
from pathlib import Path

import pytest

from anyport.dialects.framing import ServerSentEvents
from tests.support.script import Bytes
from tests.support.sdks import DIALECTS, Failed

FOLDER = Path(__file__).parents[1] / "data" / "streams"
NAMES = sorted(path.stem for path in FOLDER.glob("*.sse") if "native" not in path.name)
FAILURES = {
    "llama-server-overflow": (400, "6010"),
    "llama-server-b11549-overflow": (400, "6010"),
    "llama-server-loading-503": (503, "loading"),
    "llama-server-error-midstream": (200, "too long|exceed"),
    "ollama-error-midstream": (200, "middle of its reply"),
    "ollama-bad-escape": (200, "empty"),
}


def recorded(data):
    """What the model wrote, read in the plainest way."""
    chunks = [json.loads(line[5:]) for line in data.splitlines() if line.startswith(b"data: {")]
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    deltas = [choice["delta"] for choice in choices]
    calls = {}
    for call in [call for delta in deltas for call in delta.get("tool_calls", [])]:
        name, arguments = calls.get(call["index"], (call["function"].get("name"), ""))
        calls[call["index"]] = (name, arguments + call["function"]["arguments"])
    finish = choices[-1]["finish_reason"]
    return (
        "".join(delta.get("content") or "" for delta in deltas),
        "".join(delta.get("reasoning_content") or delta.get("reasoning") or "" for delta in deltas),
        [] if finish == "length" else [(name, json.loads(text)) for name, text in calls.values()],
        finish,
        chunks[-1].get("usage", {}).get("completion_tokens"),
    )


def split(data, seed):
    cuts = sorted(random.Random(seed).sample(range(1, len(data)), 12))
    pieces = [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    return [write for piece in pieces for write in (piece, 0.001)]


@pytest.mark.parametrize("name", NAMES)
def test_every_dialect_gets_the_recorded_reply(proxy, backend, name):
    data = (FOLDER / f"{name}.sse").read_bytes()
    status, message = FAILURES.get(name, (200, None))
    for dialect in DIALECTS:
        backend.respond = lambda _, dialect=dialect: Bytes(split(data, name + dialect), status)
        talk = proxy.conversation(dialect, stream=True)
        if message:
            with pytest.raises(Failed, match=message):
                talk.ask("Go.")
            continue
        answer = talk.ask("Go.")
        text, reasoning, calls, finish, tokens = recorded(data)
        assert (answer.text, answer.reasoning, answer.calls) == (text, reasoning, calls), dialect
        assert (answer.finish, answer.output_tokens or None) == (finish, tokens), dialect


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("name", [n for n in NAMES if FAILURES.get(n, [200])[0] == 200])
def test_frames_are_the_same_one_byte_at_a_time(name, ending):
    data = (FOLDER / f"{name}.sse").read_bytes()
    frames, sent = ServerSentEvents(), data.replace(b"\n", ending)
    payloads = [p for index in range(len(sent)) for p in frames.feed(sent[index : index + 1])]
    expected = [line[6:] for line in data.splitlines() if line.startswith(b"data: ")]
    assert payloads + frames.close() == expected
