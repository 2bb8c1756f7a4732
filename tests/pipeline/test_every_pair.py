"""Any of the five client dialects reaches any of the five backend dialects."""

import pytest

from tests.support.script import PNG, WEATHER, Refused, Say
from tests.support.sdks import DIALECTS, Failed

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
CALLS = [("get_weather", {"city": "Åre"}), ("get_weather", {"city": "Nice 😀"})]

pytestmark = [
    pytest.mark.parametrize("spoken", DIALECTS),
    pytest.mark.parametrize("client", DIALECTS),
]


@pytest.fixture
def backend(scripted, spoken):
    return scripted(spoken)


@pytest.fixture
def proxy(proxy_for, backend):
    return proxy_for(backend)


@pytest.mark.parametrize("stream", [False, True])
def test_text_reasoning_an_image_and_a_parallel_tool_round(proxy, backend, client, spoken, stream):
    talk = proxy.conversation(
        client, stream=stream, system="Be brief.", tools=[WEATHER], think=True
    )
    backend.script(
        Say("A red square é😀.", "I look."),
        Say("Checking.", "Two cities.", CALLS),
        Say("Cold, and warm."),
    )

    first = talk.ask("What is this?", image=PNG)
    assert (first.text, first.reasoning, first.finish) == ("A red square é😀.", "I look.", "stop")
    assert (first.model, first.input_tokens, first.output_tokens) == ("scripted", 100, 7)
    if "ollama" not in (client, spoken):
        assert first.cached_tokens == 40

    second = talk.ask("And the weather?")
    assert (second.text, second.calls, second.finish) == ("Checking.", CALLS, "tool_calls")
    assert len(set(second.ids)) == len(second.ids)

    assert talk.give_results("-5", "20").text == "Cold, and warm."
    seen = backend.last
    assert (seen.system, seen.tools, seen.images) == ("Be brief.", ["get_weather"], [PNG])
    assert seen.texts == [
        ("user", "What is this?"),
        ("assistant", "A red square é😀."),
        ("user", "And the weather?"),
        ("assistant", "Checking."),
    ]
    assert seen.calls == CALLS
    assert ["-5" in seen.results[0], "20" in seen.results[1]] == [True, True]
    assert (len(backend.seen), backend.refused) == (3, [])


def test_options_reach_the_backend(proxy, backend, client):
    options = {"max_tokens": 321, "temperature": 0.25, "schema": SCHEMA}
    backend.script(Say('{"n": 1}'))
    assert proxy.conversation(client, **options).ask("Count.").text == '{"n": 1}'
    for value in (b"321", b"0.25", b'"required":["n"]'):
        assert value in backend.last.raw.replace(b" ", b"")


@pytest.mark.parametrize("stream", [False, True])
def test_endings(proxy, backend, client, stream):
    backend.script(Say("Once upon a", finish="length"), Refused("Slow down.", 429), Say(""))
    assert proxy.conversation(client, stream=stream).ask("A story.").finish == "length"
    with pytest.raises(Failed, match="Slow down") as refused:
        proxy.conversation(client, stream=stream).ask("Again.")
    assert refused.value.status == 429
    with pytest.raises(Failed, match="empty") as empty:
        proxy.conversation(client, stream=stream).ask("Again.")
    assert empty.value.status == 502


def test_a_cut_stream_is_an_error(proxy, backend, client):
    backend.script(Say("A long answer that never gets to its end. " * 3, cut_after=9))
    with pytest.raises(Failed, match="middle of its reply"):
        proxy.conversation(client, stream=True).ask("Go on.")
