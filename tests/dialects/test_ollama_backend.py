"""Ollama as a backend, behind its own clients and those of other dialects."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from anyport.core.notes import Notes
from anyport.core.profile import Profile
from anyport.dialects.ollama import DIALECT, decode_generate_request
from tests.support.script import PNG, WEATHER, Bytes, Refused, Say
from tests.support.sdks import Failed
from tests.support.wires.ollama import STREAM_TYPE, line

STREAMS = Path(__file__).parents[1] / "data" / "streams"
HI = {"model": "scripted", "messages": [{"role": "user", "content": "Hi"}]}
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def backend(scripted):
    return scripted("ollama", window=16384)


@pytest.fixture
def proxy(proxy_for, backend):
    return proxy_for(backend)


def recording(name):
    data = (STREAMS / f"ollama-native-{name}.ndjson").read_bytes()
    return Bytes([data[at : at + 7] for at in range(0, len(data), 7)], content_type=STREAM_TYPE)


@both_ways
def test_every_turn_asks_for_the_same_window_and_no_truncation(proxy, backend, stream):
    calls = [("get_weather", {"city": "Oslo"}), ("get_weather", {"city": "Rome"})]
    backend.script(Say("Looking.", "Two cities.", calls))
    talk = proxy.conversation(stream=stream, system="word " * 5000, tools=[WEATHER])
    first = talk.ask("Weather?", image=PNG)
    assert (first.text, first.reasoning, first.calls) == ("Looking.", "Two cities.", calls)
    talk.give_results("cold", "warm")

    for seen in backend.seen:
        assert (seen.path, seen.stream) == ("/api/chat", stream)
        assert (seen.body["options"]["num_ctx"], seen.body["truncate"]) == (16384, False)
    seen = backend.last
    assert (seen.texts[0], seen.images) == (("user", "Weather?"), [PNG])
    assert (seen.calls, seen.results, seen.reasoning) == (calls, ["cold", "warm"], ["Two cities."])
    assert [m["tool_name"] for m in seen.body["messages"][-2:]] == ["get_weather"] * 2


def test_a_prompt_that_does_not_fit_is_the_clients_own_overflow_error(proxy, backend):
    error = json.loads((STREAMS / "ollama-native-overflow.sse").read_bytes())["error"]
    backend.respond = lambda seen: Refused(error)
    with pytest.raises(Failed, match="maximum context length of 16384"):
        proxy.conversation("chat").ask("Hi")
    with pytest.raises(Failed, match="prompt is too long"):
        proxy.conversation("messages").ask("Hi")


def test_an_ollama_clients_own_window_wins(proxy, backend):
    proxy.post("/api/chat", HI | {"options": {"num_ctx": 2048}})
    assert (backend.last.body["options"], backend.last.body["truncate"]) == (
        {"num_ctx": 2048},
        False,
    )


def test_options_are_translated(proxy, backend):
    options = {"max_tokens": 50, "temperature": 0.5, "stop": ["END"], "think": True}
    proxy.conversation(schema=WEATHER["parameters"], **options).ask("Hi")
    sent = backend.last.body
    expected = {"num_predict": 50, "temperature": 0.5, "stop": ["END"], "num_ctx": 16384}
    assert (sent["options"], sent["format"], sent["think"]) == (
        expected,
        WEATHER["parameters"],
        True,
    )


@pytest.mark.parametrize("dialect", ["chat", "ollama"])
def test_a_model_that_cannot_think_is_not_asked_to(backend, proxy_for, dialect):
    backend.capabilities = ["completion", "tools"]
    proxy = proxy_for(backend)
    proxy.conversation(dialect, think=True).ask("Hi")
    assert "think" not in backend.last.body
    assert "effort_dropped" in proxy.notes


def test_a_link_to_an_image_becomes_a_placeholder(proxy, backend):
    image = {"type": "image_url", "image_url": {"url": "https://example.invalid/a.png"}}
    proxy.post("/v1/chat/completions", {"messages": [{"role": "user", "content": [image]}]})
    assert not backend.last.images
    assert "image omitted" in backend.last.texts[0][1]


def test_recorded_parallel_calls_arrive(proxy, backend):
    backend.script(recording("parallel-calls"))
    tool = {"name": "read_file", "parameters": {"type": "object"}}
    answer = proxy.conversation(stream=True, tools=[tool]).ask("Read both.")
    assert [args["path"] for _, args in answer.calls] == ["/home/user/a.txt", "/home/user/b.txt"]
    assert (answer.finish, answer.input_tokens, answer.output_tokens) == ("tool_calls", 211, 73)


def test_a_recorded_crash_is_an_error(proxy, backend):
    backend.script(recording("error-midstream"))
    with pytest.raises(Failed, match="unexpected EOF"):
        proxy.conversation(stream=True).ask("Tell a story.")


def test_a_whole_reply_that_is_not_done_is_an_error(proxy, backend):
    half = {"message": {"role": "assistant", "content": "Half"}, "done": False}
    backend.script(Bytes(line(half), content_type="application/json"))
    with pytest.raises(Failed, match="in the middle"):
        proxy.conversation().ask("Hi")


@both_ways
def test_a_swallowed_call_is_no_empty_success(proxy, backend, stream):
    backend.respond = lambda seen: Say(calls=[("get_weather", '{"city": \\d')], output_tokens=84)
    with pytest.raises(Failed):
        proxy.conversation(stream=stream, tools=[WEATHER]).ask("Weather?")


def test_a_request_of_its_own_dialect_arrives_as_it_was_sent(proxy, backend):
    called = {"function": {"index": 0, "name": "get_weather", "arguments": {"n": 1.0}}, "a": 1}
    body = {
        "model": "scripted",
        "stream": False,
        "messages": [
            {"role": "system", "content": "Be brief.", "b": 2},
            {"role": "control", "content": "thinking"},
            {"role": "user", "content": "Hi", "images": [PNG], "c": 3},
            {"role": "assistant", "content": "", "thinking": "Hmm.", "tool_calls": [called]},
            {"role": "tool", "tool_name": "get_weather", "content": "cold", "d": 4},
        ],
        "tools": [{"type": "function", "function": WEATHER | {"e": 5}, "f": 6}],
        "options": {"num_ctx": 8192, "mirostat": 1, "num_predict": -2},
        "think": "high",
        "keep_alive": "1h",
        "logprobs": True,
    }
    assert proxy.post("/api/chat", body).status == 200
    assert backend.last.body == body | {"truncate": False, "shift": False}


def test_generate_keeps_what_chat_has_no_word_for(proxy, backend):
    done = {"model": "scripted", "response": "b", "done": True, "context": [1, 2, 3]}
    backend.script(Bytes(line(done), content_type="application/json"))
    body = {"model": "scripted", "prompt": "a", "suffix": "c", "context": [1], "stream": False}
    assert proxy.post("/api/generate", body).json().items() >= done.items()
    assert backend.last.path == "/api/generate"
    assert backend.last.body.items() >= body.items()


def test_an_edited_prompt_notes_only_the_fields_that_were_set():
    body = {"prompt": "a", "suffix": "c", "template": "", "context": None, "raw": False}
    request, notes = decode_generate_request(json.dumps(body).encode()), Notes()
    edited = replace(request, items=request.items * 2)
    assert DIALECT.encode_request(edited, Profile(dialect="ollama"), notes).path == "/chat"
    assert [note.detail for note in notes] == ["An edited prompt goes without suffix."]


def test_a_stream_of_its_own_dialect_keeps_what_we_do_not_know(proxy, backend):
    def said(text, **fields):
        return {"model": "scripted", "message": {"role": "assistant", "content": text, **fields}}

    lines = [
        said("A", future=1) | {"done": False, "logprobs": [{"token": "A", "logprob": -1}]},
        said("") | {"done": False, "future_event": {"n": 2}},
        said("B") | {"done": False, "logprobs": [{"token": "B", "logprob": -2}]},
        said("") | {"done": True, "done_reason": "future", "eval_count": 2, "eval_duration": 5},
    ]
    backend.script(Bytes(b"".join(map(line, lines)), content_type=STREAM_TYPE))
    received = proxy.post("/api/chat", HI).events()
    assert all(got.items() >= sent.items() for got, sent in zip(received, lines, strict=True))


def test_its_own_model_list_is_shown_to_its_clients(proxy):
    (listed,) = proxy.get("/api/tags").json()["models"]
    assert (listed["digest"], listed["details"]["family"]) == ("ab" * 32, "llama")
    shown = proxy.post("/api/show", {"model": "scripted"}).json()
    assert shown["model_info"]["llama.context_length"] == 16384
    assert shown["capabilities"] == ["completion", "tools", "vision", "thinking"]
