"""Real Ollama with its default settings, under which it cuts prompts at 4,096 tokens unasked."""

import pytest

from tests.e2e.support import models
from tests.support.script import WEATHER
from tests.support.sdks import Failed

pytestmark = pytest.mark.timeout(600)
SHAPES = {
    "one message": lambda tokens: ([], " word" * tokens),
    "long history": lambda tokens: (
        [{"role": role, "content": " word" * (tokens // 10)} for role in ("user", "assistant") * 5],
        "Hello",
    ),
}


@pytest.fixture(scope="module")
def server():
    with models.ollama() as running:
        yield running


@pytest.fixture(scope="module")
def fast_server(tmp_path_factory):
    weights = models.fast_model_file(tmp_path_factory.mktemp("fast"), models.TRAINED_WINDOW)
    with models.ollama(weights) as running:
        yield running


def ask_long(proxy, shape, tokens):
    chat = proxy.conversation(model="", temperature=0, max_tokens=1)
    chat.history, question = SHAPES[shape](tokens)
    return chat.ask(question)


@pytest.mark.parametrize("dialect", ["chat", "ollama"])
def test_a_tool_round(server, start_proxy, dialect):
    chat = start_proxy(*server.flags).conversation(
        dialect, model=server.model, stream=True, tools=[WEATHER], temperature=0, max_tokens=200
    )
    asked = chat.ask(models.WEATHER_QUESTION)
    # Ollama holds the model to no grammar, so the arguments are as good as the model.
    assert ([name for name, _ in asked.calls], asked.finish) == (["get_weather"], "tool_calls")
    assert "17" in chat.give_results("It is 17 degrees and sunny in Paris.").text


@pytest.mark.parametrize("shape", SHAPES)
def test_a_prompt_over_4096_tokens_arrives_whole(fast_server, start_proxy, shape):
    assert ask_long(start_proxy(*fast_server.flags), shape, 6000).input_tokens > 6000


@pytest.mark.parametrize("shape", SHAPES)
def test_a_prompt_past_the_trained_length_fails_as_overflow(server, start_proxy, shape):
    with pytest.raises(Failed, match="maximum context length of 8192"):
        ask_long(start_proxy(*server.flags), shape, 9000)
