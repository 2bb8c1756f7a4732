"""The real llama.cpp child, on a tiny model."""

import asyncio
import os
import signal
import subprocess
from contextlib import contextmanager, suppress

import pytest

from anyport.backends.builtin import ModelFiles, serve_model
from anyport.cli.builtin import obtain_model
from anyport.core.errors import SetupError
from tests.backends.builtin.children import is_running, model_children, needs_ps
from tests.backends.builtin.tiny import split
from tests.support.http import Endpoint, eventually
from tests.support.process import COMMAND, anyport_process
from tests.support.threaded import in_thread

HELLO = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}


@contextmanager
def serving(weights, window=None, **options):
    with in_thread(serve_model(ModelFiles(weights), window, options)) as (server, _):
        yield server


def call(server, path, body=None, key=None):
    headers = {"authorization": f"Bearer {key or server.key}"}
    return Endpoint(server.url).request("POST" if body else "GET", path, body, headers)


def failure(weights, **options):
    with pytest.raises(SetupError) as caught, serving(weights, **options):
        pass
    assert "\n" not in str(caught.value)
    return str(caught.value)


@needs_ps
def test_the_child_is_private_and_quiet_and_ends_with_its_block(tiny_gguf, capfd):
    with serving(tiny_gguf, window=1 << 20) as server:
        assert call(server, "/v1/chat/completions", HELLO).json()["model"] == "tiny"
        assert call(server, "/props").json()["default_generation_settings"]["n_ctx"] == 4096
        assert server.window == 4096
        assert call(server, "/v1/chat/completions", HELLO, key="guess").status == 401
        assert Endpoint(server.url).get("/slots").status == 401
        [(child, command)] = model_children(os.getpid()).items()
        assert server.key not in command + repr(server)
    assert not is_running(child)
    assert capfd.readouterr() == ("", "")


def test_a_split_model_runs_from_the_hubs_cache(tiny_gguf, tmp_path, hub):
    hub.repos["acme/tiny"] = {part.name: part.read_bytes() for part in split(tiny_gguf, tmp_path)}
    with serving(obtain_model("hf:acme/tiny").weights) as server:
        assert call(server, "/v1/chat/completions", HELLO).json()["model"] == "tiny"
    assert len(hub.downloads) == 2


def test_options_reach_llama_cpp(tiny_gguf, tmp_path):
    template = tmp_path / "chat.jinja"
    template.write_text("{{ enable_thinking }} » {{ messages[0].content }}", "utf-8-sig")
    options = {
        "chat_template_file": str(template),
        "thinking": False,
        "threads": 1,
        "gpu_layers": 0,
    }
    with serving(tiny_gguf, window=512, **options) as server:
        assert call(server, "/apply-template", HELLO).json()["prompt"] == "False » Hello"
        assert call(server, "/props").json()["default_generation_settings"]["n_ctx"] == 512


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: b"version https://git-lfs.github.com/spec/v1", "not a GGUF file"),
        (lambda data: data[:2000], "damaged or incomplete"),
        (lambda data: data[:-2000], "corrupted or incomplete"),
        (lambda data: data.replace(b"llama", b"novel"), "unknown model architecture: 'novel'"),
    ],
)
def test_a_model_that_cannot_load_gets_one_sentence(tiny_gguf, tmp_path, damage, words):
    broken = tmp_path / "broken.gguf"
    broken.write_bytes(damage(tiny_gguf.read_bytes()))
    message = failure(broken)
    assert message.startswith(f"Cannot load {broken}: ")
    assert words in message


def test_wrong_options_are_named(tiny_gguf, tmp_path):
    assert "unknown field `thread`" in failure(tiny_gguf, thread=2)
    assert "no such file" in failure(tiny_gguf, mmproj=str(tmp_path / "absent.gguf"))
    wrong = tmp_path / "wrong"
    wrong.write_text("{% if")
    assert "chat template" in failure(tiny_gguf, chat_template_file=str(wrong))
    assert f"projector {wrong}" in failure(tiny_gguf, mmproj=str(wrong))


@needs_ps
def test_a_child_that_crashes_is_started_again(tiny_gguf, caplog):
    def answers():
        with suppress(OSError):
            return call(server, "/v1/chat/completions", HELLO).status == 200

    with serving(tiny_gguf) as server:
        [first] = model_children(os.getpid())
        os.kill(first, signal.SIGKILL)
        eventually(lambda: model_children(os.getpid()).keys() - {first})
        eventually(answers)
    assert "Starting it again" in caplog.text
    assert model_children(os.getpid()) == {}


@needs_ps
def test_a_cancelled_start_leaves_no_child(tiny_gguf):
    async def cancel_while_loading():
        start = asyncio.create_task(serve_model(ModelFiles(tiny_gguf)).__aenter__())
        while not model_children(os.getpid()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        start.cancel()
        await asyncio.wait([start])
        assert start.cancelled()
        assert model_children(os.getpid()) == {}

    asyncio.run(cancel_while_loading())


@needs_ps
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_the_child_ends_with_anyport(tiny_gguf, ending):
    with anyport_process("--backend", tiny_gguf) as proxy:
        assert proxy.get("/v1/models").json()["data"][0]["id"] == "tiny"
        [child] = model_children(proxy.process.pid)
        proxy.process.send_signal(getattr(signal, ending))
        proxy.process.wait(30)
        eventually(lambda: not is_running(child))
        assert "Traceback" not in proxy.output
        assert "unexpectedly" not in proxy.output


@needs_ps
def test_ctrl_c_while_the_model_loads_is_clean(tiny_gguf):
    command = [*COMMAND, "--port", "0", "--backend", tiny_gguf]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as proxy:
        try:
            [child] = eventually(lambda: model_children(proxy.pid))
            os.killpg(proxy.pid, signal.SIGINT)  # as a terminal does
            assert b"Traceback" not in proxy.communicate(timeout=30)[1]
        finally:
            proxy.kill()
    eventually(lambda: not is_running(child))
