"""A real SmolLM2 whose stock template knows no tools."""

import pytest

from tests.e2e.support import models
from tests.support.script import WEATHER


@pytest.fixture(scope="module")
def stock_server():
    with models.llama_cpp(tools=False) as server:
        yield server


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("dialect", "stream"), [("chat", False), ("messages", True)])
def test_it_completes_a_tool_round(stock_server, start_proxy, dialect, stream):
    assert not stock_server.ask("/props")["chat_template_caps"]["supports_tools"]
    proxy = start_proxy(*stock_server.flags)
    options = {"tools": [WEATHER], "temperature": 0, "max_tokens": 60}
    talk = proxy.conversation(dialect, model=stock_server.model, stream=stream, **options)

    asked = talk.ask(models.WEATHER_QUESTION)
    assert (asked.calls, asked.text) == ([("get_weather", {"city": "Paris"})], "")
    assert "prompted_tools" in proxy.notes

    answered = talk.give_results("It is 17 degrees and foggy in Paris.")
    assert "17" in answered.text
    assert answered.calls == []
