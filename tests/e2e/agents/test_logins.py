"""Who pays, and which server is asked, with the real agents."""

import json
import socket
import ssl
from base64 import urlsafe_b64encode

import pytest
import trustme

from tests.e2e.agents.rig import KEY, config_for, credentials, log_in, write
from tests.support.script import WEATHER, Refused
from tests.support.sdks import Failed

VENDOR = {"claude": "ANTHROPIC", "codex": "OPENAI"}
DOTTED = """agent = "codex"
env = { MY_KEY = "dummy-own" }
[backends.mine.options]
model = "my-model"
model_provider = "own"
"model_providers.own.name" = "Own"
"model_providers.own.base_url" = "URL/v1"
"model_providers.own.env_key" = "MY_KEY"
"""
NESTED = """agent = "codex"
options.model_provider = "own"
[backends.mine.options.model_providers.own]
name = "Own"
base_url = "URL/v1"
env_key = "EXPORTED_KEY"
"""
TOKEN = """agent = "claude"
[backends.mine.env]
ANTHROPIC_BASE_URL = "URL"
ANTHROPIC_AUTH_TOKEN = "dummy-own"
ANTHROPIC_MODEL = "my-model"
"""
VARIABLES = """agent = "codex"
env = { OPENAI_BASE_URL = "URL/v1", CODEX_API_KEY = "dummy-own" }
"""


@pytest.fixture
def serve_table(start_proxy, user_home, monkeypatch):
    monkeypatch.setenv("EXPORTED_KEY", "dummy-own")
    return lambda table, url: start_proxy(
        config="[backends.mine]\n" + table.replace('URL"', f'{url}"').replace("URL/", f"{url}/")
    )


@pytest.mark.parametrize(
    ("agent", "table"),
    [("claude", TOKEN), ("codex", DOTTED), ("codex", NESTED), ("codex", VARIABLES)],
    ids=["token", "dotted", "nested", "variables"],
)
def test_a_server_of_the_users_own_gets_its_key_and_no_retries(serve_table, model, table):
    chat = serve_table(table, model.url).conversation(tools=[WEATHER])
    assert chat.ask("Hi").text == "Hello."
    assert credentials(model.last) == "dummy-own" and model.last.tools == ["get_weather"]
    assert (model.last.model == "my-model") == ("my-model" in table)
    assert table is VARIABLES or len(model.last.body["tools"]) == 1

    model.script(Refused("Down", 500), Refused("Bad key", 401))
    for words in ("could not answer", "could not log in with its API key"):
        with pytest.raises(Failed, match=words):
            chat.ask("Again")
    assert len(model.seen) == 3 and not [
        path for _, path, *_ in model.others if "responses" in path
    ]


@pytest.mark.parametrize("agent", ["codex"])
def test_codex_falls_back_from_websocket_only_where_a_server_listens(serve_table, model):
    table = NESTED + "supports_websockets = true\nstream_max_retries = "
    assert serve_table(table + "2", model.url).conversation().ask("Hi").text == "Hello."
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        proxy = serve_table(table + "100", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(Failed, match="Connection refused"):
            proxy.conversation().ask("Hi")


def test_an_inherited_key_pays_only_until_there_is_a_login(
    serve, model, agent, user_home, monkeypatch
):
    monkeypatch.setenv(f"{VENDOR[agent]}_API_KEY", "dummy-inherited")
    proxy = serve(key="")
    proxy.conversation().ask("Hi")
    assert credentials(model.last) == "dummy-inherited" and "inherited_key" in proxy.notes
    assert proxy.get("/health").json()["backend_ok"]

    log_in(agent, user_home)
    proxy.conversation().ask("Hi")
    assert credentials(model.last) == "dummy-login" and "inherited_key" not in proxy.notes


def test_a_named_key_beats_the_login_and_leaves_it_alone(serve, model, agent, user_home):
    login = log_in(agent, user_home)
    before = login.read_bytes()
    write(user_home / ".claude.json", {"env": {"ANTHROPIC_API_KEY": "dummy-other"}})
    serve().conversation(key="the-clients-own").ask("Hi")
    assert credentials(model.last) == KEY and login.read_bytes() == before


def test_a_missing_login_names_the_command_and_a_new_one_is_noticed(
    serve, model, agent, user_home, decoy, monkeypatch
):
    monkeypatch.setenv(f"{VENDOR[agent]}_BASE_URL", decoy.url)
    monkeypatch.setenv(f"{VENDOR[agent]}_API_KEY", "the-decoys-key")
    proxy = serve(key="")
    with pytest.raises(Failed, match=r"is not logged in: run `.* login") as failure:
        proxy.conversation().ask("Hi")
    assert failure.value.status == 401 and not model.seen
    assert "not logged in" in proxy.get("/health").json()["error"]
    log_in(agent, user_home)
    assert proxy.conversation().ask("Hi").text == "Hello."


@pytest.mark.parametrize("agent", ["codex"])
def test_a_keyring_user_is_sent_to_the_private_home_and_not_billed(
    serve, model, home, user_home, monkeypatch
):
    write(user_home / ".codex/config.toml", 'cli_auth_credentials_store = "keyring"')
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-inherited")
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
    model = scripted("responses", ssl=tls)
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
