"""The real command with a real model of its own."""

import pytest

from tests.backends.builtin.children import is_running, model_children, needs_ps
from tests.e2e.support import models
from tests.support.process import anyport_process

pytestmark = [pytest.mark.timeout(600), needs_ps]


@pytest.mark.parametrize("source", ["file", "hub"])
def test_it_answers_and_leaves_no_child(source, home):
    weights = models.model_file()
    backend = weights if source == "file" else f"hf:{models.TEST_MODEL}"
    with anyport_process("--backend", backend, wait=500) as proxy:
        chat = proxy.conversation(model="gpt-5", stream=True, temperature=0, max_tokens=20)
        answer = chat.ask("What is the capital of France? Answer in one word.")
        assert "Paris" in answer.text
        assert answer.model == weights.stem
        assert answer.model in proxy.output
        assert f"{models.TRAINED_WINDOW:,}" in proxy.output
        [child] = model_children(proxy.process.pid)
        assert proxy.interrupt() in (0, 130)
        assert not is_running(child)
        assert "Traceback" not in proxy.output
    assert len(list(home.glob("models/*/*.gguf"))) == (source == "hub")
