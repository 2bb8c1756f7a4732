"""Real clients respell our replies in their own ways. None may cost them the live session."""

import pytest

from tests.e2e.support.workspace import shell_call
from tests.support.script import Say


@pytest.mark.parametrize(
    ("client", "agent"),
    [("claude", "codex"), ("codex", "claude"), ("gemini", "claude"), ("opencode", "codex")],
)
def test_a_real_clients_tool_rounds_stay_live(workspace, serve, model, client):
    name, arguments = shell_call(client, "echo hi")

    def respond(seen):
        offered = [tool for tool in seen.tools if tool.startswith(name)][:1]
        if offered and len(seen.results) < 2:
            return Say("Running it.", reasoning="Hm.", calls=[(offered[0], arguments)])
        return Say("Finished.")

    model.respond = respond
    proxy = serve()
    done = workspace.run(client, "Say hi twice.")

    assert "Finished." in done.stdout, done.stderr
    paths = [turn.agent_path for turn in proxy.turns if turn.request.tools]
    assert paths == ["fresh", "tool-result", "tool-result"]
