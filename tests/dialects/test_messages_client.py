"""A Messages client in front of a Chat Completions backend."""

import json

import anthropic
import pytest

from anyport.core.errors import Overflow, ProxyError
from anyport.core.events import Finish, ReasoningDelta, Start, TextDelta
from anyport.core.request import Request
from anyport.dialects.messages import DIALECT
from tests.support.http import Response
from tests.support.script import PNG, WEATHER, Bytes, Refused, Say
from tests.support.sdks import Failed
from tests.support.sdks.messages import check_order, client
from tests.support.wires.chat import DONE, chunk

HI = {"role": "user", "content": "hi"}
TOOL = {"name": "get_weather", "input_schema": WEATHER["parameters"]}
CALL = {"type": "tool_use", "id": "toolu_1", "name": "get_weather", "input": {"city": "Oslo"}}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}

streaming_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])


def request(*messages, **fields):
    return {"model": "scripted", "max_tokens": 4096, "messages": list(messages or [HI]), **fields}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def result(*blocks):
    return {"type": "tool_result", "tool_use_id": "toolu_1", "content": list(blocks)}


def streamed(proxy, **fields):
    with client(proxy.url).messages.stream(**request(**fields)) as stream:
        return stream.get_final_message()


@streaming_or_not
def test_the_sdk_finishes_a_parallel_tool_round(proxy, backend, stream):
    calls = [("get_weather", {"city": "Oslo"}), ("get_weather", {"city": "Lima é😀"})]
    backend.script(Say("Looking.", "Two cities.", calls), Say("Cold and warm."))
    talk = proxy.conversation("messages", stream=stream, system="Be brief.", tools=[WEATHER])

    first = talk.ask("Weather?", image=PNG)
    second = talk.give_results("-3", "24")

    assert (first.text, first.reasoning, first.calls) == ("Looking.", "Two cities.", calls)
    assert (first.finish, len(set(first.ids))) == ("tool_calls", 2)
    assert (first.input_tokens, first.cached_tokens, first.output_tokens) == (100, 40, 7)
    assert (second.text, second.finish) == ("Cold and warm.", "stop")
    seen = backend.last
    assert (seen.system, seen.images, seen.reasoning) == ("Be brief.", [PNG], ["Two cities."])
    assert (seen.calls, seen.results) == (calls, ["-3", "24"])


def test_reasoning_and_text_in_one_chunk_become_two_blocks(proxy, backend):
    deltas = [{"reasoning_content": "a"}, {"reasoning_content": "b", "content": "Hi"}]
    backend.script(Bytes([*map(chunk, deltas), chunk({}, "stop"), DONE]))
    talk = proxy.conversation("messages", stream=True)

    talk.ask("hi")

    assert talk.history[-1]["content"] == [
        {"type": "thinking", "thinking": "ab", "signature": ""},
        {"type": "text", "text": "Hi"},
    ]


def test_usage_after_the_finish_chunk_is_reported(proxy, backend):
    usage = {"prompt_tokens": 900, "completion_tokens": 5}
    backend.script(Bytes([chunk({"content": "Hi"}), chunk({}, "stop"), chunk(usage=usage), DONE]))

    message = streamed(proxy)

    assert backend.last.body["stream_options"] == {"include_usage": True}
    assert (message.usage.input_tokens, message.usage.output_tokens) == (900, 5)


def test_a_later_system_message_stays_in_place_as_user_text(proxy, backend):
    note = {"role": "system", "content": "note"}

    assert proxy.post("/v1/messages", request(HI, note, system="Rules.")).status == 200

    assert backend.last.system == "Rules."
    assert {role for role, _ in backend.last.texts} == {"user"}
    said = "\n".join(text for _, text in backend.last.texts)
    assert said.startswith("hi") and "note" in said


def test_a_field_that_only_the_vendor_knows_is_dropped_and_recorded(proxy, backend):
    body = request(context_management={"edits": []})

    assert proxy.post("/v1/messages?beta=true", body).status == 200

    assert "context_management" not in backend.last.body
    assert any("context_management" in note.detail for note in proxy.last_turn.notes)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"temperature": 0, "top_p": 0.5}, {"temperature": 0, "top_p": 0.5, "max_tokens": 4096}),
        ({"tool_choice": {"type": "any"}}, {"tool_choice": "required"}),
        (
            {"tool_choice": {"type": "tool", "name": "get_weather"}},
            {"tool_choice": {"type": "function", "function": {"name": "get_weather"}}},
        ),
        (
            {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}},
            {"parallel_tool_calls": False},
        ),
        ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, {"reasoning_effort": "low"}),
        (
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "medium"}},
            {"reasoning_effort": "medium"},
        ),
    ],
)
def test_options_reach_the_backend(start_proxy, backend, given, expected):
    config = f'[backends.b]\nurl = "{backend.url}"\nprofile = {{ reasoning = true }}'
    backend.script(Say(calls=[("get_weather", {"city": "Oslo"})]))

    start_proxy(config=config).post("/v1/messages", request(tools=[TOOL], **given))

    assert {name: backend.last.body.get(name) for name in expected} == expected


def test_an_output_schema_reaches_the_backend(proxy, backend):
    proxy.conversation("messages", schema=WEATHER["parameters"]).ask("A city?")

    schema = backend.last.body["response_format"]["json_schema"]["schema"]
    assert schema["properties"] == WEATHER["parameters"]["properties"]


def test_a_message_may_mix_results_images_and_text(proxy, backend):
    mixed = user(
        {"type": "text", "text": "And now?"}, result({"type": "text", "text": "-3"}, IMAGE)
    )
    body = request(HI, {"role": "assistant", "content": [CALL]}, mixed, tools=[TOOL])

    assert proxy.post("/v1/messages", body).status == 200

    assert backend.last.results[0].startswith("-3")
    assert backend.last.images == [PNG]
    assert backend.last.texts[-1][1].endswith("And now?")


@pytest.mark.parametrize(
    "block",
    [
        {"type": "tool_reference", "tool_name": "needle"},
        {
            "type": "document",
            "source": {"type": "text", "media_type": "text/plain", "data": "needle"},
        },
        {"type": "document", "source": {"type": "content", "content": "needle"}},
        {"type": "search_result", "title": "T", "content": [{"type": "text", "text": "needle"}]},
    ],
    ids=lambda block: block["type"],
)
def test_blocks_that_hold_text_reach_the_model_as_text(proxy, backend, block):
    history = [HI, {"role": "assistant", "content": [CALL]}, user(result(block))]

    proxy.post("/v1/messages", request(*history, tools=[TOOL]))

    assert "needle" in backend.last.results[0]


def test_half_an_emoji_is_ordinary_input(proxy, backend):
    call = CALL | {"input": {"city": "cut \ud83d"}}
    history = [
        user({"type": "text", "text": "cut \ud83d"}),
        {"role": "assistant", "content": [call]},
    ]

    assert proxy.post("/v1/messages", request(*history, user(result()), tools=[TOOL])).status == 200

    assert backend.last.texts[0] == ("user", "cut \ufffd")
    assert backend.last.calls == [("get_weather", {"city": "cut \ufffd"})]


@streaming_or_not
def test_the_output_limit_is_reported(proxy, backend, stream):
    backend.script(Say("Once upon", finish="length"))

    assert proxy.conversation("messages", stream=stream).ask("A story?").finish == "length"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (b"{", "request body"),
        ({"model": "m", "messages": [HI]}, "max_tokens"),
        (request(max_tokens="many"), "max_tokens"),
        (request(max_tokens=-1), "max_tokens"),
        (request() | {"messages": "hi"}, "messages"),
        (request() | {"messages": []}, "messages"),
        (request(HI, {"role": "robot", "content": "x"}), "messages[1].role"),
        (request(user({"type": "text", "text": 5})), "messages[0].content[0].text"),
        (request(user(CALL)), "messages[0].content[0].type"),
        (request(user({"type": "image", "source": {"type": "base64"}})), "source.media_type"),
        (request({"role": "assistant", "content": [CALL | {"input": "x"}]}), "content[0].input"),
        (request(system=[IMAGE]), "system[0].type"),
        (request(tools=[{"input_schema": {}}]), "tools[0].name"),
        (request(tools=[TOOL | {"input_schema": []}]), "tools[0].input_schema"),
        (request(tools=[TOOL], tool_choice={"type": "tool"}), "tool_choice.name"),
        (request(thinking=True), "thinking"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_names_its_field_and_reaches_no_backend(proxy, backend, body, field):
    response = proxy.post("/v1/messages", body)

    assert (response.status, response.json()["type"]) == (400, "error")
    assert response.json()["error"]["type"] == "invalid_request_error"
    assert field in response.json()["error"]["message"]
    assert not backend.seen and not backend.refused


@streaming_or_not
def test_overflow_is_worded_as_claude_code_expects(proxy, backend, stream):
    error = {"type": "exceed_context_size_error", "n_prompt_tokens": 40000, "n_ctx": 32768}
    backend.respond = lambda _: Bytes(
        json.dumps({"error": error}).encode(), 400, "application/json"
    )

    with pytest.raises(Failed, match="prompt is too long: 40000 tokens > 32768 maximum") as failure:
        proxy.conversation("messages", stream=stream).ask("hi")

    assert failure.value.status == 400


@pytest.mark.parametrize("error", [Overflow(), Overflow(None, 4096), Overflow(4096, 4096)])
def test_overflow_without_figures_keeps_the_wording(error):
    assert DIALECT.encode_error(error)["error"]["message"].startswith("prompt is too long")


def test_a_rate_limit_keeps_its_kind(proxy, backend):
    backend.respond = lambda _: Refused("Slow down.", 429)

    with pytest.raises(anthropic.RateLimitError) as failure:
        client(proxy.url).messages.create(**request())

    assert failure.value.body["error"]["type"] == "rate_limit_error"


def test_a_cut_stream_ends_in_an_error(proxy, backend):
    backend.script(Say("A long answer that never ends.", cut_after=3))

    with pytest.raises(Failed, match="api_error"):
        proxy.conversation("messages", stream=True).ask("hi")


def test_tokens_are_counted_without_asking_the_model(proxy, backend):
    count = client(proxy.url).messages.count_tokens

    short = count(model="scripted", messages=[HI]).input_tokens
    with_tools = count(model="scripted", messages=[HI], tools=[TOOL]).input_tokens
    long = count(model="scripted", messages=[HI], system="word " * 1000).input_tokens

    assert 0 < short < with_tools < 1000 <= long < 2000
    assert not backend.seen


@pytest.mark.parametrize("position", range(5))
def test_a_keep_alive_with_content_is_valid_anywhere_and_changes_no_text(position):
    writer = DIALECT.writer(Request(dialect="messages", model="m"))
    reply = [Start("m"), ReasoningDelta("Hm."), TextDelta("Hi"), Finish("stop")]

    written = writer.write(reply[:position]) if position else b""
    written += writer.keep_alive(as_content=True) + writer.write(reply[position:]) + writer.end()

    events = Response(200, {}, written).events()
    check_order(events)
    deltas = [event["delta"] for event in events if event["type"] == "content_block_delta"]
    assert [delta.get("thinking") or delta.get("text") or "" for delta in deltas].count("") == 1
    assert "".join(delta.get("text", "") for delta in deltas) == "Hi"
    assert "".join(delta.get("thinking", "") for delta in deltas) == "Hm."


def test_a_failure_before_any_content_is_a_named_event():
    writer = DIALECT.writer(Request(dialect="messages"))

    written = writer.keep_alive() + writer.fail(ProxyError(504, "timeout", "Silence."))

    assert written.startswith(b"event: ping\n") and b"event: error\n" in written
    assert Response(200, {}, written).events()[-1]["error"]["type"] == "timeout_error"
