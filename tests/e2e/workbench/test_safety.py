from playwright.sync_api import expect

from tests.e2e.support.browser import link_to
from tests.e2e.workbench.support import act, button, node
from tests.support.script import Bytes, Say

FROM_ELSEWHERE = """async ([proxy, session, token]) => {
  const api = `${proxy}/api/proxy`;
  const body = JSON.stringify({ edits: [{ op: "insert", after: null, text: "Planted" }] });
  const headers = { Authorization: `Bearer ${token}` };
  const read = (response) => response.text();
  const heard = new Promise((resolve) => {
    const url = `${api.replace("http", "ws")}/events`;
    const socket = new WebSocket(url, ["anyport", `bearer.${token}`]);
    socket.onmessage = (message) => resolve(message.data);
    socket.onclose = () => resolve("");
  });
  const answers = [
    fetch(`${api}/sessions`, { headers }).then(read),
    fetch(`${api}/turns`, { headers }).then(read),
    fetch(`${api}/sessions/${session}`, { method: "DELETE", headers }).then(read),
    fetch(`${api}/sessions/${session}/edits`, { method: "POST", headers, body }).then(read),
    fetch(`${api}/sessions/${session}/edits`, { method: "POST", mode: "no-cors", body }).then(read),
    fetch(`${api}/try`, { method: "POST", mode: "no-cors", body: '{"message":"Hi"}' }).then(read),
    heard,
  ];
  return Promise.all(answers.map((answer) => answer.catch(() => "")));
}"""


def test_markup_stays_text_and_nothing_is_loaded_from_elsewhere(page, proxy, backend, scripted):
    site, requested = scripted("chat"), []
    markup = f'<img src="{site.url}/a" onerror="document.title=1"><script>document.title=1</script>'
    markdown = f"![x]({site.url}/b) [link](javascript:document.title=1) **{markup}**"
    tool = {"name": "read", "description": markup, "parameters": {"type": "object"}}
    backend.script(Say(markdown, reasoning=markup, calls=[("read", {markup: markup})]))
    chat = proxy.conversation(system=markup, tools=[tool])
    remote = {"type": "image_url", "image_url": {"url": f"{site.url}/c"}}
    chat.history.append({"role": "user", "content": [{"type": "text", "text": markup}, remote]})
    chat.ask("Read it.")
    chat.give_results(f"Found {markup}")
    page.on("request", lambda request: requested.append(request.url))
    page.goto(link_to(proxy))

    expect(page.locator(".item.result pre")).to_have_text(f"Found {markup}")
    expect(node(page, f"{site.url}/c (not loaded)")).to_be_visible()
    page.locator(".item.call summary").click()
    act(page, "Found", "Delete result")
    expect(page.locator("del")).to_have_text(f"Found {markup}")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Requests").click()
    page.locator("tbody tr").last.click()
    button(page, "Reply").click()
    expect(page.locator(".pane").first).to_contain_text(markdown)

    assert page.locator("main :is(img, script), a:not([href^='#'])").count() == 0
    assert page.title() == "Requests · anyport" and not site.others
    assert all(url.startswith(proxy.url) for url in requested)


def test_another_origin_can_neither_read_nor_change_even_with_the_token(
    opened, proxy, backend, api, scripted, next_request
):
    site = scripted("chat")
    frame = f'<iframe src="{proxy.url}/ui/"></iframe>'
    site.pages["/"] = Bytes(frame.encode(), content_type="text/html")
    other = opened.context.new_page()
    other.goto(site.url)
    (before,) = api.sessions()

    answers = other.evaluate(FROM_ELSEWHERE, [proxy.url, before["id"], api.token])

    assert answers == [""] * 7 and not opened.context.cookies()
    assert not other.frames[1].url.startswith(proxy.url)
    assert api.sessions() == [before] and len(backend.seen) == 2
    assert b"Planted" not in next_request().raw
