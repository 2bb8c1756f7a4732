import json
from uuid import uuid4

import pytest

from anyport.clients.gemini import MARKER
from tests.support.script import Refused, Say

CLI = {"user-agent": "GeminiCLI/0.72.0/scripted (linux; x64)"}
WHOLE = "/v1beta/models/gemini-3.5-flash-lite:generateContent"
STREAM = "/v1beta/models/scripted:streamGenerateContent?alt=sse"
WINDOW = 8000


def asking_for(**properties):
    schema = {"type": "OBJECT", "properties": properties, "required": list(properties)}
    return {
        "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
        "generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": schema},
    }


SCORE = asking_for(complexity_reasoning={"type": "STRING"}, complexity_score={"type": "INTEGER"})


def answer(reply):
    return json.loads(reply.json()["candidates"][0]["content"]["parts"][0]["text"])


def test_the_routing_call_is_answered_from_its_schema(proxy, backend):
    scored = answer(proxy.post(WHOLE, SCORE, CLI))
    assert scored["complexity_reasoning"] and 1 <= scored["complexity_score"] <= 100
    choice = asking_for(model_choice={"type": "STRING", "enum": ["flash", "pro"]})
    assert answer(proxy.post(WHOLE, choice, CLI)) == {"model_choice": "pro"}
    assert backend.seen == []


@pytest.mark.parametrize(
    ("flags", "body", "headers"),
    [
        (["--no-gemini-hardcoded-classifier"], SCORE, CLI),
        ([], SCORE, {}),
        ([], asking_for(unproductive_state_confidence={"type": "NUMBER"}), CLI),
    ],
)
def test_every_other_question_reaches_the_model(proxy_for, backend, flags, body, headers):
    backend.script(Say('{"from": "model"}'))
    assert answer(proxy_for(backend, *flags).post(WHOLE, body, headers)) == {"from": "model"}


def within_window(seen):
    if (tokens := len(seen.raw) // 4) <= WINDOW:
        return Say("Fits.")
    return Refused(
        f"This model's maximum context length is {WINDOW} tokens. "
        f"However, your messages resulted in {tokens} tokens."
    )


def steps(*sizes):
    contents = []
    for size in sizes:
        call = {"id": uuid4().hex, "name": "cat"}
        result = {**call, "response": {"output": "first " + "é" * (size // 2) + " last"}}
        contents.append({"role": "model", "parts": [{"functionCall": {**call, "args": {}}}]})
        contents.append({"role": "user", "parts": [{"functionResponse": result}]})
    return contents


def working(contents, task="Work."):
    return {"contents": [{"role": "user", "parts": [{"text": task}]}, *contents]}


def test_the_oldest_results_are_cut_and_stay_cut_the_same_way(proxy, backend):
    backend.respond = within_window
    contents = steps(9000, 9000, 9000, 9000)
    assert proxy.post(STREAM, working(contents), CLI).status == 200
    assert "results_shortened" in proxy.notes
    cut = backend.last.results
    assert MARKER in cut[0] and "first" in cut[0] and "last" in cut[0]
    assert MARKER not in cut[-1]

    requests = len(backend.seen)
    assert proxy.post(STREAM, working(contents + steps(500)), CLI).status == 200
    assert (backend.last.results[:4], len(backend.seen)) == (cut, requests + 1)


def test_a_cut_touches_no_lookalike_in_this_or_another_conversation(proxy, backend):
    backend.respond = within_window
    step = steps(9000)
    assert proxy.post(STREAM, working(step * 4), CLI).status == 200
    assert MARKER in backend.last.results[0] and MARKER not in backend.last.results[-1]
    assert proxy.post(STREAM, working(step, "Other work."), CLI).status == 200
    assert MARKER not in backend.last.results[0]


def test_one_huge_result_keeps_as_much_as_fits(proxy, backend):
    backend.respond = within_window
    assert proxy.post(STREAM, working(steps(200_000)), CLI).status == 200
    assert backend.last.results[0].count(MARKER) == 1
    assert len(backend.last.raw) // 4 > WINDOW / 2


def test_the_overflow_stands_when_cutting_results_is_not_enough(proxy, backend):
    backend.respond = within_window
    assert proxy.post(STREAM, working(steps(9000), "word " * 9000), CLI).status == 400
    assert len(backend.seen) == 2


def test_other_gemini_clients_get_the_standard_error(proxy, backend):
    backend.respond = within_window
    assert proxy.post(STREAM, working(steps(90_000))).status == 400
    assert len(backend.seen) == 1
