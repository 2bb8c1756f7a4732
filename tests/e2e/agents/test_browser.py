"""A web app on another origin drives an agent, as Pragma does."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.script import WEATHER, Bytes, Say

APP = "app.example.test"  # the browser is told that this name is our own loopback server
PAGE = b"""<!doctype html><output></output><script>
async function converse(proxy, tool) {
  const messages = [{ role: "user", content: "Weather in Oslo?" }];
  for (;;) {
    const reply = await fetch(`${proxy}/v1/chat/completions`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({
        messages, max_tokens: 2000, stream: false, tools: [{ type: "function", function: tool }],
      }),
    });
    const body = await reply.json();
    if (!reply.ok) return body.error.message;
    const { message } = body.choices[0];
    if (!message.tool_calls) return message.content;
    messages.push(message);
    for (const call of message.tool_calls) {
      const { city } = JSON.parse(call.function.arguments);
      messages.push({ role: "tool", tool_call_id: call.id, content: `Snow in ${city}.` });
    }
  }
}
async function show(...given) {
  document.querySelector("output").textContent = await converse(...given);
}
</script>"""


@pytest.fixture
def site(scripted):
    server = scripted("chat")
    server.pages["/"] = Bytes(PAGE, content_type="text/html")
    return server.url.replace("127.0.0.1", APP)


def shown_by(site, *proxies):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=[f"--host-resolver-rules=MAP {APP} 127.0.0.1"],
            # It puts a socket in TMPDIR, and the test's own is too long a path for that.
            env={name: value for name, value in os.environ.items() if name != "TMPDIR"},
        )
        page = browser.new_page()
        page.goto(site)
        shown = []
        for proxy in proxies:
            page.evaluate("given => show(...given)", [proxy.url, WEATHER])
            shown.append(page.text_content("output"))
        browser.close()
    return shown


def test_a_page_completes_a_tool_round_only_from_an_allowed_origin(serve, model, site):
    allowing, refusing = serve("--allow-origin", site), serve()
    model.script(Say(calls=[("get_weather", {"city": "Oslo"})]), lambda seen: Say(seen.results[0]))

    allowed, refused = shown_by(site, allowing, refusing)

    assert allowed == "Snow in Oslo." and allowing.last_turn.agent_path == "tool-result"
    assert "--allow-origin" in refused and site in refused
    assert len(model.seen) == 2
