"""The model-labelled cases, and outputs recorded from SmolLM2."""

import json

import pytest

from anyport.core.request import ToolChoice
from tests.repair.replay import lines_of, replay, request_of, round_of, tools_of

# A fenced call after prose cannot be told from an example.
ACCEPTED_MISSES = {"bare-json-03-announced-fence"}


def history_of(case):
    if "history" not in case:
        return ()
    asked, answered = case["history"]
    function = asked["tool_calls"][0]["function"]
    return round_of(function["name"], json.loads(function["arguments"]), answered["content"])


@pytest.mark.parametrize("case", lines_of("cases.jsonl"), ids=lambda case: case["id"])
def test_labelled_case(case):
    choice = ToolChoice(case["tool_choice"]) if "tool_choice" in case else None
    native = [
        (c["function"]["name"], c["function"]["arguments"]) for c in case.get("tool_calls", [])
    ]
    outcome = replay(
        case["content"],
        request_of(case["user"], history_of(case), tools_of(case), tool_choice=choice),
        reasoning=case.get("reasoning", ""),
        native=native,
        finish=case["finish_reason"],
    )
    expected = [(call["name"], call["arguments"]) for call in case["expect"]["calls"]]
    if expected and case["id"] not in ACCEPTED_MISSES:
        assert json.dumps(outcome.calls) == json.dumps(expected)
        assert outcome.reason.startswith(("repaired", "valid"))
    else:
        assert outcome.calls == native
        assert outcome.reason.startswith("abstain")
        assert outcome.text == case["content"] or "thinking_moved" in outcome.notes


@pytest.mark.parametrize("record", lines_of("smollm2-raw.jsonl"), ids=lambda r: r["prompt"][:30])
def test_recorded_output_gives_exactly_its_calls_of_offered_tools(record):
    tools, output = tools_of(record), record["output"]
    finish = "stop" if record["stop_type"] == "eos" else "length"
    outcome = replay(output, request_of(record["prompt"], tools=tools), finish=finish)
    written = []
    if output.startswith(("<tool_call>", "{")):
        body = output.removeprefix("<tool_call>").removesuffix("</tool_call>").strip("[]\n")
        body = body.replace("}\n{", "},{").replace(r"\d+\.\d+", r"\\d+\\.\\d+")
        written = [(call["name"], call["arguments"]) for call in json.loads(f"[{body}]")]
    offered = all(name in [tool.name for tool in tools] for name, _ in written)
    assert outcome.calls == (written if offered else [])
    assert outcome.text == ("" if outcome.calls else output)
