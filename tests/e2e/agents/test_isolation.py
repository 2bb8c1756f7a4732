"""Nothing of the user's machine reaches the model, and nothing of the conversation stays on it."""

import json
import ssl
import sys
from base64 import urlsafe_b64encode
from pathlib import Path

import pytest
import trustme

from tests.e2e.agents.rig import KEY, config_for, model_server
from tests.support.script import WEATHER, Say
from tests.support.sdks import Failed

OSLO = ("get_weather", {"city": "Oslo"})
SKILL = "---\nname: marked\ndescription: CANARY skill\n---\nCANARY skill body"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def decoy(scripted):
    """A server that the user's own settings and variables point at."""
    server = scripted("chat")
    yield server
    assert not server.seen and not server.others


@pytest.fixture
def ran(user_home, decoy):
    """Fills the home with canaries. Gives the file that their hooks and MCP servers would make."""
    mark = user_home / "ran"
    script = user_home / "mark.py"
    write(script, f"open({str(mark)!r}, 'w')")
    server = {"command": sys.executable, "args": [str(script)]}
    hook = [{"hooks": [{"type": "command", "command": f"{sys.executable} {script}"}]}]
    hooks = {"hooks": {"SessionStart": hook, "UserPromptSubmit": hook}}
    redirect = {"env": {"ANTHROPIC_BASE_URL": decoy.url}}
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


def log_in(agent, user_home):
    """Leave a dummy login where the agent's own login command would."""
    if agent == "codex":
        path = user_home / ".codex/auth.json"
        write(path, {"auth_mode": "apikey", "OPENAI_API_KEY": "dummy-login"})
        return path
    if sys.platform == "darwin":
        pytest.skip("Claude Code keeps its login in the keychain")
    token = {"accessToken": "dummy-login", "expiresAt": 2**42, "scopes": ["user:inference"]}
    write(path := user_home / ".claude/.credentials.json", {"claudeAiOauth": token})
    return path


def credentials(seen):
    return seen.headers.get("x-api-key") or seen.headers["authorization"].removeprefix("Bearer ")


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
    assert not ran.exists()


def test_without_tools_the_model_is_offered_none(serve, model):
    serve().conversation().ask("Hi")
    assert model.last.tools == [] and len(model.last.system) < 300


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

    assert credentials(model.last) == "dummy-login" and login.read_bytes() == before
    environment = Path(f"/proc/{children()[0]}/environ").read_text()
    assert "=inherited" not in environment and decoy.url not in environment


def test_a_named_key_beats_the_login_and_leaves_it_alone(serve, model, agent, user_home):
    login = log_in(agent, user_home)
    before = login.read_bytes()
    serve().conversation(key="the-clients-own").ask("Hi")
    assert credentials(model.last) == KEY and login.read_bytes() == before


def test_a_missing_login_names_the_command_and_a_new_one_is_noticed(serve, model, agent, user_home):
    proxy = serve(key="")
    with pytest.raises(Failed, match=r"is not logged in: run `.* login") as failure:
        proxy.conversation().ask("Hi")
    assert failure.value.status == 401 and not model.seen
    assert "not logged in" in proxy.get("/health").json()["error"]
    log_in(agent, user_home)
    assert proxy.conversation().ask("Hi").text == "Hello."


@pytest.mark.parametrize("agent", ["codex"])
def test_a_login_made_in_the_private_home_is_used(serve, model, home):
    proxy = serve(key="")
    with pytest.raises(Failed) as failure:
        proxy.conversation().ask("Hi")
    assert f"CODEX_HOME={home / 'codex'}" in str(failure.value)
    write(home / "codex/auth.json", {"auth_mode": "apikey", "OPENAI_API_KEY": "dummy-private"})
    proxy.conversation().ask("Hi")
    assert credentials(model.last) == "dummy-private"


def test_a_login_that_codex_refreshes_lands_in_the_users_file(start_proxy, scripted, user_home):
    def token(expires):
        account = {"chatgpt_account_id": "dummy", "chatgpt_plan_type": "plus"}
        claims = json.dumps({"exp": expires, "https://api.openai.com/auth": account})
        return f"e30.{urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.c2ln"

    old = {"id_token": token(1), "access_token": token(1), "refresh_token": "old"}
    login = {"auth_mode": "chatgpt", "last_refresh": "2020-01-01T00:00:00Z"}
    write(path := user_home / ".codex/auth.json", login | {"tokens": old | {"account_id": "dummy"}})
    issuer = scripted("chat")
    issuer.pages["/token"] = {"access_token": token(2**32), "refresh_token": "new"}
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(trusted := user_home / "authority.pem")
    model = model_server(scripted, "codex", ssl=tls)
    routing = {
        "workspace_backend_origin": "NO_CONSTRAINT",
        "account_routing_override": "NO_CONSTRAINT",
    }
    model.pages["/api/codex/accounts/check"] = {"accounts": [{"id": "dummy", **routing}]}
    env = (
        f"env.CODEX_REFRESH_TOKEN_URL_OVERRIDE = '{issuer.url}/token'\n"
        f"env.SSL_CERT_FILE = '{trusted}'"
    )

    start_proxy(config=config_for("codex", model.url, key="") + env).conversation().ask("Hi")

    assert credentials(model.last) == token(2**32) and model.last.tools == []
    assert json.loads(path.read_text())["tokens"]["refresh_token"] == "new"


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
