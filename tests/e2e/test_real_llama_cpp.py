"""The official SDKs, through the proxy, on real llama.cpp with a real model."""

import pytest

from tests.e2e.support import models
from tests.support.script import WEATHER
from tests.support.sdks import DIALECTS, Failed

pytestmark = pytest.mark.timeout(600)
each_dialect = pytest.mark.parametrize("dialect", DIALECTS)
streaming_and_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])


@pytest.fixture(scope="module")
def server():
    with models.llama_cpp() as running:
        yield running


@pytest.fixture
def talk(server, start_proxy, dialect):
    proxy = start_proxy(*server.flags)
    usual = {"model": server.model, "temperature": 0, "max_tokens": 60}
    return lambda **arguments: proxy.conversation(dialect, **usual | arguments)


@streaming_and_not
@each_dialect
def test_a_text_turn(talk, stream):
    answer = talk(stream=stream).ask("What is the capital of France? Answer in one word.")
    assert "Paris" in answer.text
    assert (answer.finish, answer.calls) == ("stop", [])
    assert answer.input_tokens > answer.output_tokens > 0


@streaming_and_not
@each_dialect
def test_a_tool_round(talk, stream):
    chat = talk(stream=stream, tools=[WEATHER])
    asked = chat.ask(models.WEATHER_QUESTION)
    assert (asked.calls, asked.finish) == ([("get_weather", {"city": "Paris"})], "tool_calls")
    answer = chat.give_results("It is 17 degrees and sunny in Paris.")
    assert "17" in answer.text
    assert answer.finish == "stop"


@each_dialect
def test_the_second_turn_reads_only_its_new_tokens(talk, server, dialect):
    chat = talk(stream=True, system=f"You assist the {dialect} team.", tools=[WEATHER])
    start = server.prompt_tokens_read()
    first = chat.ask(models.WEATHER_QUESTION)
    between = server.prompt_tokens_read()
    second = chat.give_results("It is 17 degrees and sunny in Paris.")
    read = server.prompt_tokens_read() - between
    assert between - start > first.input_tokens * 0.9  # the counter counts, and the cache was cold
    assert 0 < read <= second.input_tokens - first.input_tokens
    if dialect != "ollama":  # which has no field for it
        assert second.cached_tokens == second.input_tokens - read


@streaming_and_not
@each_dialect
def test_a_prompt_past_the_window_fails_as_overflow(talk, stream):
    with pytest.raises(Failed, match=str(models.TRAINED_WINDOW)) as failure:
        talk(stream=stream).ask(" word" * (models.TRAINED_WINDOW + 1))
    assert failure.value.status == 400
