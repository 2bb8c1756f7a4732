"""What a strict server is sent, whatever history the client brings."""

import pytest

from tests.support.script import PNG, WEATHER, Say
from tests.support.sdks import DIALECTS

USER = {"role": "user", "content": "Hi"}
NO_RESULT = "[No result: the call was interrupted.]"


def calling(*calls):
    listed = [
        {"id": i, "type": "function", "function": {"name": n, "arguments": "{}"}} for i, n in calls
    ]
    return {"role": "assistant", "tool_calls": listed}


def result(text, call_id=None, **fields):
    return {"role": "tool", "tool_call_id": call_id, "content": text, **fields}


@pytest.fixture
def send(proxy, backend):
    def post(*messages, **fields):
        response = proxy.post("/v1/chat/completions", {"messages": messages, **fields})
        assert response.status == 200, response.text
        return backend.last

    return post


def test_one_leading_system_message_and_later_ones_in_place(send):
    rules = [{"role": "system", "content": "A"}, {"role": "developer", "content": "B"}]
    seen = send(*rules, USER, {"role": "system", "content": "note"})
    assert (seen.system, seen.texts) == (
        "A\n\nB",
        [("user", "Hi"), ("user", "<system>\nnote\n</system>")],
    )


def test_results_are_paired_by_id_then_name_then_order(send):
    calls = calling(("1", "a"), ("2", "b"), ("3", "c"))
    seen = send(
        USER, calls, result("by order", "?"), result("by name", name="b"), result("by id", "1")
    )
    assert seen.results == ["by id", "by name", "by order"]


def test_text_and_calls_of_one_turn_are_one_message(send):
    said = {"role": "assistant", "content": "Checking"}
    seen = send(
        USER, said, calling(("x", "a")), calling(("y", "b")), result("X", "x"), result("Y", "y")
    )
    assert [message["role"] for message in seen.body["messages"]] == [
        "user",
        "assistant",
        "tool",
        "tool",
    ]
    assert (seen.texts[1], seen.results) == (("assistant", "Checking"), ["X", "Y"])


def test_missing_results_orphans_and_reused_ids(send, proxy):
    first, again = calling(("x", "a"), ("y", "b")), calling(("x", "a"))
    seen = send(USER, first, USER, result("X", "x"), again, result("X2", "x"), result("late", "y"))
    assert [name for name, _ in seen.calls] == ["a", "b", "a", "b"]
    assert seen.results == ["X", NO_RESULT, "X2", "late"]
    assert {"result_added", "call_added", "id_mapped"} <= set(proxy.notes)


def test_images_of_results_follow_all_results(send):
    picture = [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}]
    seen = send(USER, calling(("x", "a"), ("y", "b")), result(picture, "x"), result("Y", "y"))
    assert [message["role"] for message in seen.body["messages"][2:]] == ["tool", "tool", "user"]
    assert seen.images == [PNG]


def test_a_text_only_model_gets_a_placeholder(start_proxy, backend):
    proxy = start_proxy(config=f'backends.a = {{url = "{backend.url}", profile.images = false}}')
    proxy.conversation("messages").ask("Look", image=PNG)
    assert backend.last.images == []
    assert "[image omitted: this model cannot see images]" in backend.last.texts[0][1]
    assert "media_replaced" in proxy.notes


@pytest.mark.parametrize("dialect", DIALECTS)
def test_long_names_are_shortened_and_restored(proxy, backend, dialect):
    names = [f"mcp__{'server' * 10}__do_{end}" for end in "ab"]
    backend.script(lambda seen: Say(calls=[(seen.tools[1], {"city": "A"})]))
    talk = proxy.conversation(dialect, tools=[WEATHER | {"name": name} for name in names])
    assert talk.ask("Hi").calls == [(names[1], {"city": "A"})]
    talk.give_results("ok")
    assert backend.seen[0].tools == backend.last.tools
    assert backend.last.calls == [(backend.last.tools[1], {"city": "A"})]


@pytest.mark.parametrize("special_tools", ["true", "false"])
def test_refused_argument_names_are_changed_and_restored(start_proxy, scripted, special_tools):
    backend = scripted("messages")
    config = f"""
        [backends.b]
        url = "{backend.url}"
        dialect = "messages"
        profile.special_tools = {special_tools}
    """
    schema = {"type": "object", "properties": {"$filter": {"type": "string"}}}

    def call(seen):
        (name,) = seen.body["tools"][0]["input_schema"]["properties"]
        assert name != "$filter"
        return Say(calls=[("find", {name: "x"})])

    backend.script(call)
    tools = [{"name": "find", "parameters": schema}]
    talk = start_proxy(config=config).conversation("messages", tools=tools)
    assert talk.ask("Hi").calls == [("find", {"$filter": "x"})]


def test_mistral_gets_ids_of_nine_characters(proxy_for, scripted):
    backend = scripted(models=["Devstral-Small"])
    history = [USER, calling(("toolu_01", "a")), result("X", "toolu_01")]
    proxy_for(backend).post("/v1/chat/completions", {"messages": history})
    call_id = backend.last.body["messages"][2]["tool_call_id"]
    assert (len(call_id), call_id.isalnum()) == (9, True)


@pytest.mark.parametrize("spoken", DIALECTS)
def test_lines_that_change_per_request_never_reach_a_local_model(proxy_for, scripted, spoken):
    backend = scripted(spoken)
    proxy = proxy_for(backend)
    for n in (1, 2):
        texts = [
            f"x-anthropic-billing-header: v={n};",
            f"A\n<total_tokens>{n} tokens left</total_tokens>\nB",
        ]
        system = [{"type": "text", "text": text} for text in texts]
        proxy.post(
            "/v1/messages", {"model": "m", "max_tokens": 9, "system": system, "messages": [USER]}
        )
    assert backend.seen[0].raw == backend.seen[1].raw
    assert backend.last.system == "A\nB"


@pytest.mark.parametrize("dialect", ["chat", "responses", "messages", "gemini"])
def test_tool_choice(start_proxy, backend, dialect):
    config = f"""
        backends.obeys.url = "{backend.url}"
        backends.ignores = {{url = "{backend.url}", profile.tool_choices = []}}
    """
    proxy = start_proxy(config=config)

    def sent(model, choice):
        offered = [WEATHER, WEATHER | {"name": "other"}]
        proxy.conversation(dialect, model=model, tools=offered, tool_choice=choice).ask("Hi")
        return backend.last.body.get("tool_choice"), backend.last.tools, backend.last.texts[-1][1]

    assert sent("obeys", "other")[0] == {"type": "function", "function": {"name": "other"}}
    assert [sent("obeys", mode)[0] for mode in ("none", "required")] == ["none", "required"]
    assert sent("ignores", "other") == (None, ["other"], "Answer by calling other.")
    assert sent("ignores", "none") == (None, [], "Hi")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_stop_sequences_and_sampling(proxy, backend, dialect):
    talk = proxy.conversation(
        dialect, top_p=0.5, **({} if dialect == "responses" else {"stop": ["END"]})
    )
    talk.ask("Hi")
    assert backend.last.body["top_p"] == 0.5
    assert backend.last.body.get("stop", ["END"] if dialect == "responses" else None) == ["END"]


def test_a_history_is_paired_alike_whatever_came_before_it(send):
    opening = [USER, calling(("x", "a")), result("X", "x"), calling(("x", "b"))]
    ended = [*opening, result("Y", "x"), calling(("y", "c")), result("Z", "y")]
    edited = [*opening[:2], result("other", "x"), *ended[3:]]
    expected = {
        id(opening): ["X", NO_RESULT],
        id(ended): ["X", "Y", "Z"],
        id(edited): ["other", "Y", "Z"],
    }
    for history in (ended, opening, ended, edited, ended, opening):
        assert send(*history).results == expected[id(history)]
