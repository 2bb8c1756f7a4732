"""Other clients in front of a Messages backend, which refuses what the vendor's API refuses."""

import base64
import json

import pytest

from tests.support.script import PNG, WEATHER, Bytes, Say
from tests.support.sdks import Failed
from tests.support.wires.messages import block_frames, ending, event, message

HI = {"role": "user", "content": "hi"}
TOOLS = [{"type": "function", "function": WEATHER}]
OSLO = ("get_weather", {"city": "Oslo"})
CALL = {"id": "c1", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
ROUND = [
    HI,
    {"role": "assistant", "content": "", "reasoning_content": "Unsigned.", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "-3"},
]

streaming_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])


@pytest.fixture
def backend(scripted):
    return scripted("messages")


@pytest.fixture
def adaptive():
    return False


@pytest.fixture
def proxy(start_proxy, backend, adaptive):
    profile = f"{{ reasoning = true, adaptive_thinking = {json.dumps(adaptive)} }}"
    return start_proxy(
        config=f'[backends.b]\nurl = "{backend.url}"\ndialect = "messages"\nprofile = {profile}'
    )


@pytest.fixture
def sent(proxy, backend):
    """Makes a Chat request, and gives the body that the backend accepted at the first try."""

    def send(*messages, **fields):
        body = {"model": "scripted", "messages": messages or [HI], **fields}
        response = proxy.post("/v1/chat/completions", body)
        assert (response.status, backend.refused) == (200, [])
        return backend.last.body

    return send


def texts(body):
    return [(m["role"], [block.get("text") for block in m["content"]]) for m in body["messages"]]


@streaming_or_not
def test_signed_thinking_returns_through_a_client_that_cannot_echo_it(proxy, backend, stream):
    backend.script(Say("Looking.", "Hm.", [OSLO, OSLO]), Say("Cold."))
    talk = proxy.conversation("chat", stream=stream, tools=[WEATHER], think=True)

    first = talk.ask("Weather?", image=PNG)
    second = talk.give_results("-3", "-4")

    assert (first.reasoning, first.calls, second.text) == ("Hm.", [OSLO, OSLO], "Cold.")
    assert (first.input_tokens, first.cached_tokens, first.output_tokens) == (100, 40, 7)
    seen = backend.last
    assert (seen.reasoning, seen.images, seen.results) == (["Hm."], [PNG], ["-3", "-4"])
    assert seen.body["thinking"]["type"] == "enabled"
    assert seen.headers["anthropic-version"] == "2023-06-01"


def test_an_output_limit_is_supplied(sent, proxy):
    assert sent()["max_tokens"] >= 8192
    assert "max_tokens_set" in proxy.notes


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"temperature": 1.7}, {"temperature": 1}),
        ({"temperature": 0, "top_p": 0.9, "seed": 1}, {"temperature": 0, "top_p": None}),
        ({"top_p": 0.9, "top_k": -1}, {"top_p": 0.9, "top_k": None}),
        ({"stop": ["\n", "END"]}, {"stop_sequences": ["END"]}),
        ({"stop": "\n"}, {"stop_sequences": None}),
        (
            {"tools": TOOLS, "parallel_tool_calls": False},
            {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}},
        ),
        (
            {"tools": TOOLS, "parallel_tool_calls": False, "tool_choice": "none"},
            {"tool_choice": {"type": "none"}},
        ),
        ({"parallel_tool_calls": False}, {"tool_choice": None}),
        (
            {"reasoning_effort": "low", "temperature": 0.2, "top_k": 5},
            {"thinking": {"type": "enabled", "budget_tokens": 2048}, "temperature": None},
        ),
        (
            {"reasoning_effort": "high", "max_tokens": 4000},
            {"thinking": {"type": "enabled", "budget_tokens": 2000}, "max_tokens": 4000},
        ),
        (
            {"reasoning_effort": "high", "max_tokens": 500, "temperature": 0.2},
            {"thinking": {"type": "disabled"}, "max_tokens": 500, "temperature": 0.2},
        ),
    ],
    ids=json.dumps,
)
def test_options_are_brought_within_the_rules(sent, given, expected):
    body = sent(**given)

    assert {name: body.get(name) for name in expected} == expected


@pytest.mark.parametrize("adaptive", [False, True])
def test_a_forced_call_beats_thinking(sent, proxy, backend):
    backend.script(Say(calls=[OSLO]))

    body = sent(tools=TOOLS, tool_choice="required", reasoning_effort="high")

    assert (body["tool_choice"], body["thinking"]) == ({"type": "any"}, {"type": "disabled"})
    assert "thinking_off" in proxy.notes


@pytest.mark.parametrize("adaptive", [True])
def test_an_adaptive_model_gets_an_effort_and_no_prefill(sent):
    body = sent(HI, {"role": "assistant", "content": "Well"}, reasoning_effort="minimal")

    assert (body["thinking"]["type"], body["output_config"]) == ("adaptive", {"effort": "low"})
    assert body["messages"][-1]["role"] == "user"


def test_thinking_waits_for_the_end_of_a_turn_that_began_unsigned(sent, backend):
    answered = [*ROUND, {"role": "assistant", "content": "Cold."}, HI]

    assert sent(*ROUND, tools=TOOLS, reasoning_effort="low")["thinking"]["type"] == "disabled"
    assert sent(*answered, tools=TOOLS, reasoning_effort="low")["thinking"]["type"] == "enabled"
    assert backend.last.reasoning == []


def test_a_history_is_mended_at_both_ends_and_loses_only_its_blanks(sent, proxy):
    body = sent(
        {"role": "assistant", "content": "Welcome."},
        {
            "role": "user",
            "content": [{"type": "text", "text": " \n"}, {"type": "text", "text": "a"}],
        },
        {"role": "assistant", "content": ""},
        {"role": "user", "content": "b"},
        {"role": "assistant", "content": "It is "},
    )

    assert texts(body)[1:] == [
        ("assistant", ["Welcome."]),
        ("user", ["a", "b"]),
        ("assistant", ["It is"]),
    ]
    assert {"user_message_added", "empty_dropped", "prefill_trimmed"} <= set(proxy.notes)


def test_attachments_go_as_what_the_backend_can_read(sent, proxy):
    def file(media_type, data):
        url = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
        return {"type": "file", "file": {"filename": "f", "file_data": url}}

    link = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    parts = [file("application/pdf", b"%PDF"), file("text/csv", b"a,b"), file("image/bmp", b"BM")]

    pdf, csv, bitmap, image = sent({"role": "user", "content": [*parts, link]})["messages"][0][
        "content"
    ]

    assert (pdf["type"], csv["text"]) == ("document", "a,b")
    assert image["source"] == {"type": "url", "url": "https://example.com/a.png"}
    assert "image/bmp" in bitmap["text"] and "media_replaced" in proxy.notes


def test_an_output_schema_is_closed_and_keeps_its_bounds_in_words(sent):
    age = {"type": "integer", "minimum": 18}
    person = {"type": "object", "properties": {"minimum": age}}
    schema = {"type": "object", "properties": {"people": {"type": "array", "items": person}}}

    body = sent(response_format={"type": "json_schema", "json_schema": {"schema": schema}})

    fitted = body["output_config"]["format"]["schema"]["properties"]["people"]["items"]
    assert fitted["properties"] == {"minimum": {"type": "integer", "description": '{"minimum":18}'}}


@pytest.mark.parametrize(
    "shape",
    [
        {"type": "json_object"},
        {
            "type": "json_schema",
            "json_schema": {"schema": {"properties": {"a": {"type": "object"}}}},
        },
    ],
    ids=["any object", "free keys"],
)
def test_json_that_cannot_be_enforced_is_asked_for_in_words(sent, backend, shape):
    assert "output_config" not in sent(response_format=shape)
    assert "JSON" in backend.last.system


def test_breakpoints_cover_the_preamble_and_the_last_two_requests(sent):
    reply = {"role": "assistant", "content": "Yes?"}

    body = sent({"role": "system", "content": "Rules."}, HI, reply, HI, reply, HI, tools=TOOLS)

    ends = [body["system"][-1], *[message["content"][-1] for message in body["messages"]]]
    assert ["cache_control" in block for block in ends] == [True, False, False, True, False, True]


@streaming_or_not
@pytest.mark.parametrize("arguments", ['{"city": "Os', "{}"])
def test_a_call_cut_by_the_limit_is_not_offered(proxy, backend, stream, arguments):
    backend.script(Say("Looking.", calls=[("get_weather", arguments)], finish="length"))

    answer = proxy.conversation("chat", stream=stream, tools=[WEATHER]).ask("Weather?")

    assert (answer.text, answer.calls, answer.finish) == ("Looking.", [], "length")


def test_a_call_without_arguments_is_whole(proxy, backend):
    now = {"name": "now", "parameters": {"type": "object", "properties": {}}}
    backend.script(Say(calls=[("now", {}), ("now", {})]))

    answer = proxy.conversation("chat", stream=True, tools=[now]).ask("Time?")

    assert (answer.calls, answer.finish) == ([("now", {}), ("now", {})], "tool_calls")


def test_text_survives_bytes_that_come_one_at_a_time(proxy, backend):
    text = block_frames(0, {"type": "text", "text": ""}, {"type": "text_delta", "text": "é😀"})
    data = b"".join([event("message_start", message=message()), *text, *ending()])
    backend.script(Bytes([w for byte in data for w in (bytes([byte]), 0)]))

    assert proxy.conversation("chat", stream=True).ask("hi").text == "é😀"


@pytest.mark.parametrize(
    "last",
    [b"", event("error", error={"type": "overloaded_error", "message": "Overloaded"})],
    ids=["cut", "error"],
)
def test_a_stream_that_never_stops_properly_is_a_failure(proxy, backend, last):
    text = block_frames(0, {"type": "text", "text": ""}, {"type": "text_delta", "text": "Hi"})
    backend.respond = lambda _: Bytes([event("message_start", message=message()), *text, last])

    with pytest.raises(Failed, match="Overloaded" if last else None):
        proxy.conversation("chat", stream=True).ask("hi")
