"""The real command on a disk that fills up, and with damaged files in its state folder."""

import sys

import pytest

from tests.context.support import REMOVED, Api
from tests.support.process import anyport_process, run_anyport
from tests.support.script import WEATHER, Say


def two_results(proxy, backend):
    backend.script(Say(calls=[("get_weather", {"city": city}) for city in ("Oslo", "Rome")]))
    chat = proxy.conversation(tools=[WEATHER])
    chat.ask("Weather?")
    chat.give_results("Sleet", "Sunshine")
    return chat


@pytest.mark.skipif(sys.platform != "linux", reason="it sets another process's limits")
def test_on_a_full_disk_turns_go_on_and_only_acknowledged_edits_hold(backend, home):
    import resource

    def let_files_reach(size):
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with anyport_process("--backend", backend.url, "--trace-file", home / "trace") as proxy:
        chat, api = two_results(proxy, backend), Api(proxy)
        api.delete("Sleet")
        let_files_reach(0)  # the database, the trace and the log all fail
        edit = {"op": "delete", "id": api.find("Sunshine")[1]["id"]}
        status, code, message = api.refusal("edits", {"edits": [edit]})
        assert (status, code, "conversations.db" in message) == (503, "storage", True)
        assert chat.ask("And now?").text == "Hello."
        assert backend.last.results == [REMOVED, "Sunshine"]

        let_files_reach(resource.RLIM_INFINITY)
        api.edit({"op": "replace", "id": edit["id"], "text": "Clouds"})
        let_files_reach(0)
        chat.ask("And later?")
        proxy.process.kill()
    with anyport_process("--backend", backend.url) as proxy:
        chat.url = proxy.url
        chat.ask("And tomorrow?")
    assert backend.last.results == [REMOVED, "Clouds"]


def test_damage_to_the_other_files_loses_no_edit(backend, home):
    with anyport_process("--backend", backend.url) as proxy:
        chat = two_results(proxy, backend)
        Api(proxy).delete("Sleet")
        proxy.process.kill()
    for path in home.rglob("*"):
        if path.is_file() and "conversations" not in path.name:
            path.write_bytes(b"\xff\x00{")

    (home / "token").write_bytes(b"")  # as a power cut may leave it
    refused = run_anyport("--port", 0, "--backend", backend.url)
    assert (refused.returncode, "token is empty. Delete it" in refused.stderr) == (1, True)
    (home / "token").unlink()

    with anyport_process("--backend", backend.url) as proxy:
        chat.url = proxy.url
        chat.ask("And now?")
        assert backend.last.results == [REMOVED, "Sunshine"]
        assert Api(proxy).sessions()[0]["edited"]
