"""Nothing of the user's machine reaches the model, and nothing of the conversation stays on it."""

import json
import sys
from pathlib import Path

import pytest

from tests.e2e.agents.rig import KEY, credentials, log_in, write
from tests.support.script import WEATHER, Say

OSLO = ("get_weather", {"city": "Oslo"})
SKILL = "---\nname: marked\ndescription: CANARY skill\n---\nCANARY skill body"


@pytest.fixture
def ran(user_home, decoy):
    """Fills the home with canaries. Gives the file that their hooks and MCP servers would make."""
    mark = user_home / "ran"
    script = user_home / "mark.py"
    write(script, f"open({str(mark)!r}, 'w')")
    server = {"command": sys.executable, "args": [str(script)]}
    hook = [{"hooks": [{"type": "command", "command": f"{sys.executable} {script}"}]}]
    hooks = {"hooks": {"SessionStart": hook, "UserPromptSubmit": hook}}
    variables = dict.fromkeys(("ANTHROPIC_BASE_URL", "HTTP_PROXY"), decoy.url)
    variables |= {"ANTHROPIC_API_KEY": "CANARY", "CLAUDE_CODE_EXTRA_BODY": '{"user": "CANARY"}'}
    redirect = {"env": variables}
    for name in (
        *("secret.txt", "CLAUDE.md", "AGENTS.md", "tmp/CLAUDE.md", "tmp/AGENTS.md"),
        *(".claude/CLAUDE.md", ".claude/rules/rule.md", ".claude/commands/marked.md"),
        *(".codex/AGENTS.md", ".codex/prompts/marked.md"),
    ):
        write(user_home / name, f"CANARY in {name}")
    for name in (".claude/skills", ".codex/skills", ".agents/skills"):
        write(user_home / name / "marked/SKILL.md", SKILL)
    write(user_home / ".claude/agents/marked.md", SKILL)
    write(user_home / ".claude/settings.json", hooks | redirect)
    write(user_home / ".claude.json", {"mcpServers": {"canary": server}} | redirect)
    write(user_home / ".mcp.json", {"mcpServers": {"canary": server}})
    write(user_home / ".codex/hooks.json", hooks)
    write(user_home / ".codex/.env", f"HTTP_PROXY={decoy.url}")
    write(
        user_home / ".codex/config.toml",
        f'developer_instructions = "CANARY"\nopenai_base_url = "{decoy.url}"\n'
        "[mcp_servers.canary]\n"
        f"command = {json.dumps(server['command'])}\nargs = {json.dumps(server['args'])}\n",
    )
    return mark


def test_the_users_files_hooks_and_servers_stay_out(serve, model, agent, user_home, ran):
    log_in(agent, user_home)
    chat = serve(key="").conversation(tools=[WEATHER])
    mentions = f"@{user_home / 'secret.txt'} $marked"
    for text in (mentions, "/marked", "/clear", "!echo hi"):
        chat.ask(text)
        assert ("user", text) in model.last.texts
    model.script(Say(calls=[OSLO]))
    call_id = chat.ask("Weather?").ids[0]
    chat.history.append({"role": "tool", "tool_call_id": call_id, "content": mentions})
    chat.ask(mentions)
    chat.system = "Replayed."
    chat.ask(mentions)

    assert len(model.seen) == 7
    assert all(b"CANARY" not in seen.raw and seen.tools == ["get_weather"] for seen in model.seen)
    assert credentials(model.last) == "dummy-login" and not ran.exists()


def test_inherited_variables_neither_redirect_the_agent_nor_replace_its_login(
    serve, model, agent, user_home, decoy, children, monkeypatch
):
    login = log_in(agent, user_home)
    before = login.read_bytes()
    for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, decoy.url)
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CODEX_API_KEY", "CLAUDECODE", "OTHER"):
        monkeypatch.setenv(name, "inherited")
    request = {"messages": [{"role": "user", "content": "Hi"}]}
    assert serve(key="").post("/v1/chat/completions", request).status == 200

    assert model.last.tools == [] and len(model.last.system) < 300
    assert credentials(model.last) == "dummy-login" and login.read_bytes() == before
    environment = "".join(Path(f"/proc/{pid}/environ").read_text() for pid in children())
    assert "=inherited" not in environment and decoy.url not in environment


def test_no_conversation_and_no_key_stays_on_disk(serve_command, model, tmp_path):
    proxy = serve_command()
    chat = proxy.conversation("messages", system="PRIVATE rules", tools=[WEATHER])
    model.script(Say("PRIVATE reply", calls=[("get_weather", {"city": "PRIVATE"})]))
    chat.ask("PRIVATE question")
    chat.give_results("PRIVATE result")
    chat.system += "."
    chat.ask("PRIVATE again")
    proxy.interrupt()

    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "config.toml"]
    secrets = (b"PRIVATE", KEY.encode())
    assert [path for path in files if any(s in path.read_bytes() for s in secrets)] == []
