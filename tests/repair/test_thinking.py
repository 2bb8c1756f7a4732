"""Inline thinking moves to the reasoning channel, and calls inside it stay thoughts."""

import pytest

from anyport.core.events import ReasoningDelta, TextDelta
from anyport.core.profile import Profile
from tests.repair.replay import TOOLS, replay, request_of, stage_of

DRAFT = '<tool_call>{"name": "delete", "arguments": {"path": "src"}}</tool_call>'
CALL = '<tool_call>{"name": "git_state", "arguments": {}}</tool_call>'
STATE = [("git_state", {})]
OPENS = Profile(opens_thinking=True)

FRAMES = [
    "<think>{}</think>{}",
    "\n<think>\n{}</think>\n\n{}",
    "<think> {}</think> {}",
    "[THINK]{}[/THINK]{}",
    "<|channel>thought\n{}<channel|>{}",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
    "analysis{}assistantfinal{}",
]


@pytest.mark.parametrize("tools", [TOOLS, ()], ids=["tools", "no tools"])
@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(
    "thought", ["Hm.", "I might write <tool_call> here", f"Maybe\n{DRAFT}", "An open ` and ```\n"]
)
def test_thinking_moves_and_the_answer_stays(frame, thought, tools):
    outcome = replay(frame.format(thought, "Fix <b> typo"), request_of(tools=tools))
    assert (outcome.reasoning, outcome.text, outcome.calls) == (thought, "Fix <b> typo", [])


@pytest.mark.parametrize("frame", FRAMES[:5])
@pytest.mark.parametrize("call", [CALL, "[git_state()]", '```json\n{"git_state": {}}\n```'])
def test_the_call_after_a_draft_is_the_one_made(frame, call):
    outcome = replay(frame.format(f"Maybe\n{DRAFT}\n", call))
    assert (outcome.calls, outcome.text) == (STATE, "")


def test_harmony_analysis_is_followed_by_its_call():
    outcome = replay(
        "<|channel|>analysis<|message|>Look first.<|end|><|start|>assistant"
        "<|channel|>commentary to=functions.git_state <|constrain|>json<|message|>{}<|call|>"
    )
    assert (outcome.reasoning, outcome.text, outcome.calls) == ("Look first.", "", STATE)


@pytest.mark.parametrize(
    "text",
    [
        "Qwen wraps it in <think> and </think> tags.",
        "<think> is the opener of a block.",
        "</think> closes a block.",
        "```\n<think>a</think>\n```",
        "analysis of the logs shows nothing",
        "analysisResult is a variable.",
        "<thinker>Kant</thinker>",
    ],
)
@pytest.mark.parametrize("tools", [TOOLS, ()], ids=["tools", "no tools"])
def test_talk_about_tags_is_an_answer(text, tools):
    outcome = replay(text, request_of(tools=tools))
    assert (outcome.text, outcome.reasoning) == (text, "")


def test_a_quoted_closer_does_not_end_the_thinking():
    in_call = '<tool_call>{"name": "find_text", "arguments": {"query": "a </think> b"}}</tool_call>'
    thought = f"The `</think>` tag.\n{in_call}\nNo."
    outcome = replay(f"<think>{thought}</think>Done")
    assert (outcome.reasoning, outcome.text) == (thought, "Done")


def test_an_abandoned_draft_does_not_swallow_the_answer():
    outcome = replay('<think>So <tool_call>{"name": "delete", "arguments": {"pa... no.</think>Done')
    assert (outcome.text, outcome.calls) == ("Done", [])


def test_a_call_that_ends_unclosed_thinking_is_made():
    thought = f"Not\n{DRAFT}\nbut this.\n"
    for outcome in (replay(f"<think>{thought}{CALL}"), replay("\n", reasoning=thought + CALL)):
        assert (outcome.calls, outcome.reason) == (STATE, "repaired_thinking_call")


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        (f"<think>{DRAFT}</think>", {}),
        (f"<think>{DRAFT}\nNo.", {}),
        (f"<think>I must not send {DRAFT}", {}),
        (f"<think>Or:\n```\n{DRAFT}", {}),
        (f"<think>Or:\n> {DRAFT}", {}),
        (f"<think>{DRAFT}", {"finish": "length"}),
        ("", {"reasoning": DRAFT, "finish": "length"}),
        ("Better not.", {"reasoning": DRAFT}),
        (f"Maybe.\n{DRAFT}\n</think>\n\nBetter not.", {}),
        (f"{DRAFT}</think>", {}),
        (f"{DRAFT}\n<tool_response>gone</tool_response>\nNo.\n</think>\nBetter not.", {}),
    ],
)
def test_a_call_that_was_only_considered_is_not_made(text, reply):
    assert replay(text, **reply).calls == []


def test_a_native_call_outranks_one_in_the_reasoning():
    assert replay("", reasoning=DRAFT, native=[("git_state", "{}")]).calls == STATE
    assert replay(f"<think>{DRAFT}", native=[("git_state", "{}")]).calls == STATE


@pytest.mark.parametrize("call", [CALL, '{"name": "git_state", "arguments": {}}'])
@pytest.mark.parametrize("thought", [f"Maybe.\n{DRAFT}\nNo.\n", "Use `git_state.", "Just look "])
def test_after_a_lone_closer_the_reply_starts_anew(thought, call):
    assert replay(f"{thought}</think>\n\n{call}").calls == STATE


def test_prose_is_not_held_for_a_closer_that_may_never_come():
    stage, _ = stage_of(request_of())
    assert stage.feed([TextDelta("Let me see")]) == [TextDelta("Let me see")]


def test_a_template_that_opens_the_thinking():
    closed = replay(f"Hm.\n{DRAFT}\n</think>\n\nDone", profile=OPENS)
    assert (closed.reasoning, closed.text, closed.calls) == (f"Hm.\n{DRAFT}\n", "Done", [])
    assert replay("Hm, I", profile=OPENS, finish="length").reasoning == "Hm, I"
    assert replay("<think>Hm.</think>Done", profile=OPENS).reasoning == "Hm."


def test_an_answer_without_thinking_survives_such_a_template():
    assert replay(" Just this.", profile=OPENS).text == " Just this."
    assert replay(f"Looking.\n{CALL}", profile=OPENS).calls == STATE


def test_nothing_is_held_when_the_backend_has_split_the_reasoning_itself():
    stage, _ = stage_of(request_of(), OPENS)
    events = [ReasoningDelta("Hm."), TextDelta("Done")]
    assert stage.feed(events) == events
