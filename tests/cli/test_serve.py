"""The real command: its start screen, its log, and how it fails."""

import json
import socket

import pytest

from anyport.cli import main
from tests.support.http import Endpoint, eventually, free_port
from tests.support.process import anyport_process, run_anyport
from tests.support.script import WEATHER, Refused, Say


def test_start_screen_log_trace_and_ctrl_c(backend, home):
    second_port, trace = free_port(), home / "traces" / "trace.jsonl"
    arguments = ("--backend", backend.url, "--port", second_port, "--trace-file", trace)
    with anyport_process(*arguments, "--backend-api-key", "CANARY-of-backend") as proxy:
        backend.script(
            Say("CANARY reply"), Refused("Cannot take CANARY prompt"), Say("x", delay=60)
        )
        talk = proxy.conversation("messages", key="CANARY-of-client", tools=[WEATHER])
        talk.ask("CANARY prompt")
        hi = {"messages": [{"role": "user", "content": "CANARY prompt"}]}
        assert (
            Endpoint(f"http://127.0.0.1:{second_port}").post("/v1/chat/completions", hi).status
            == 400
        )
        with socket.create_connection(("127.0.0.1", second_port)) as raw:
            raw.sendall(b"GET / HTTP/1.1\r\nCANARY header\r\n\r\n")
            raw.recv(100)
        unanswered = proxy.open("POST", "/v1/chat/completions", hi)
        eventually(lambda: len(backend.seen) == 3)
        assert proxy.interrupt() == 0
        unanswered.close()
        output = proxy.output
    for shown in (
        backend.url,
        "scripted",
        "32,768 tokens",
        f"{proxy.url}/v1",
        "100 in (40% cached",
    ):
        assert shown in output
    assert "Traceback" not in output
    records = [json.loads(line) for line in trace.read_text().splitlines()]
    assert [(r["status"], r["reason"]) for r in records[:2]] == [
        (200, "abstain_no_tool_intent"),
        (400, None),
    ]
    written = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    assert b"CANARY" not in b"".join([output.encode(), *written])


def test_model_output_is_logged_only_on_request(backend):
    with anyport_process("--backend", backend.url, "--debug-log-model-outputs") as proxy:
        proxy.conversation().ask("Hi")
        eventually(lambda: '"output":"Hello."' in proxy.output)


def test_a_backend_that_is_down_is_no_reason_to_exit():
    with anyport_process("--backend", f"127.0.0.1:{free_port()}") as proxy:
        assert "is not running" in proxy.output
        assert proxy.get("/api/version").status == 200


def refusal(capsys, *arguments):
    assert main([*map(str, arguments)]) == 1
    [line] = capsys.readouterr().err.splitlines()
    return line


def test_a_busy_port(backend, capsys):
    port = backend.url.rpartition(":")[2]
    assert "--port" in refusal(capsys, "--backend", backend.url, "--port", port)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--backend", "127.0.0.1:1", "--host", "0.0.0.0"], "needs a --key"),
        (["--backend", "olama"], "No backend is named 'olama'"),
        (["--backend", "ftp://x"], "not an http or https URL"),
        (["--backend-timeout-secs", "soon"], "--backend-timeout-secs: expected"),
        (["--config", "missing.toml"], "missing.toml"),
    ],
)
def test_bad_flags(capsys, arguments, cause):
    assert cause in refusal(capsys, "--port", 0, *arguments)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("model = qwen", "not valid TOML"),
        ("prot = 1", "`prot`: there is no such key (did you mean `port`?)"),
        ('[backends.a]\nulr = "x"', "did you mean `url`?"),
        ("[backends.a]", "needs either `url` or `agent`"),
        ('[backends.a]\nurl = ":1"\nprofile.windw = 1', "did you mean `window`?"),
        ('[backends.a]\nurl = ":1"\nprofile.name_pattern = "["', "name_pattern"),
        ('[backends.a]\nurl = ":1"\napi_key_env = "NO_SUCH_KEY"', "NO_SUCH_KEY, which is not set"),
        ('[backends.a]\nurl = ":1"\n[[routes]]\nto = ["b"]', "no backend is named b"),
    ],
)
def test_bad_config_files(home, capsys, config, cause):
    (home / "config.toml").write_text(config)
    assert cause in refusal(capsys, "--port", 0)


def test_a_bad_config_file_is_named_whatever_its_path(home, backend, capsys):
    path = home / "{work}.toml"
    path.write_text("prot = 1")
    line = refusal(capsys, "--backend", backend.url, "--port", 0, "--config", path)
    assert line == f"anyport: {path}: `prot`: there is no such key (did you mean `port`?)."


def test_flags_beat_variables_which_beat_the_file(home, backend, monkeypatch, capsys):
    def window(*arguments):
        assert main(["models", *arguments]) == 0
        header, row = capsys.readouterr().out.splitlines()
        assert (header.split()[0], row.split()[:2]) == ("MODEL", ["scripted", "local"])
        return row.split()[2]

    saved_on_windows = f'\ufeffcontext_window = 1\r\nbackend = "{backend.url}"\r\n'
    (home / "config.toml").write_bytes(saved_on_windows.encode())
    assert window() == "1"
    monkeypatch.setenv("ANYPORT_CONTEXT_WINDOW", "2")
    assert (window(), window("--context-window", "3")) == ("2", "3")


def test_completion_knows_every_command_and_flag(capsys):
    assert main(["completion", "bash"]) == 0
    script = capsys.readouterr().out
    assert "--backend-dialect" in script and "check" in script


def test_listing_models_downloads_none(capsys):
    assert "built-in" in refusal(capsys, "models", "--discover", f"127.0.0.1:{free_port()}")


def test_any_name_can_be_printed_whatever_the_code_page(scripted):
    backend = scripted(models=["模型"])
    env = {"PYTHONIOENCODING": "cp1252"}
    assert (
        "模型" in run_anyport("models", "--backend", backend.url, env=env, encoding="utf-8").stdout
    )
