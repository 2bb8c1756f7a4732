import os
import tempfile
from pathlib import Path

import pytest

from tests.e2e.agents.rig import DIALECT, KEY, config_for, processes_in
from tests.support.process import anyport_process


@pytest.fixture(params=["claude", "codex"])
def agent(request):
    return request.param


@pytest.fixture
def user_home(offline, tmp_path, home, monkeypatch):
    """An empty home, in an environment that holds nothing of whoever runs the tests."""
    folder = tmp_path / "user"
    (folder / "tmp").mkdir(parents=True)
    for name in set(os.environ) - {"PATH", "SYSTEMROOT", "ANYPORT_HOME", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("TMPDIR", str(folder / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "tmp"))
    return folder


@pytest.fixture
def model(scripted, agent):
    """The scripted model server. It must have refused nothing."""
    server = scripted(DIALECT[agent])
    yield server
    assert server.refused == []


@pytest.fixture
def decoy(scripted):
    """A server that the user's own settings and variables point at."""
    server = scripted("chat")
    yield server
    assert not server.seen and not server.others


@pytest.fixture
def serve(start_proxy, agent, model, user_home):
    def start(*arguments, key=KEY):
        return start_proxy("--backend", agent, *arguments, config=config_for(agent, model.url, key))

    return start


@pytest.fixture
def serve_command(stack, agent, model, user_home, home):
    """The same, as the real command."""

    def start(*arguments):
        (home / "config.toml").write_text(config_for(agent, model.url))
        return stack.enter_context(anyport_process("--backend", agent, *arguments))

    return start


@pytest.fixture
def children(user_home):
    """Lists the processes of this test's agents."""
    if not Path("/proc/self/cwd").exists():
        pytest.skip("it takes /proc to list processes")
    return lambda: processes_in(user_home / "tmp")


@pytest.fixture
def folders(user_home):
    """Lists the private folders of this test's agents."""
    return lambda: list((user_home / "tmp").glob("anyport-*"))
