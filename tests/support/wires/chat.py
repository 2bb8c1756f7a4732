"""Chat Completions as a strict server speaks it."""

import json
import re
from itertools import count

from tests.support.script import Refused, Seen, pieces, require

_ids = count(1)


def generates(path):
    return path.endswith("/chat/completions")


def discover(server, method, path, body):
    if path == "/v1/models":
        entry = {"object": "model", "owned_by": "scripted", "context_length": server.window}
        return {"object": "list", "data": [{"id": name, **entry} for name in server.models]}
    return {"status": "ok"} if path == "/health" else None


def error(message, status):
    return {"error": {"message": message, "type": "invalid_request_error", "code": None}}


def read(path, headers, body):
    require(body.get("model") and body.get("messages"), "model and messages are required")
    seen = Seen(body["model"], bool(body.get("stream")))
    require(seen.stream or "stream_options" not in body, "stream_options needs stream")
    require(body.get("tools") != [], "tools must not be empty")
    require(body.get("tools") or "tool_choice" not in body, "tool_choice needs tools")
    for tool in body.get("tools", []):
        require(tool["type"] == "function", f"unsupported tool type {tool['type']}")
        name = tool["function"]["name"]
        require(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII), f"invalid tool name {name}")
        require(name not in seen.tools, f"duplicate tool name {name}")
        seen.tools.append(name)
    unanswered, used = [], set()
    for position, message in enumerate(body["messages"]):
        role = message["role"]
        require(role in ("system", "user", "assistant", "tool"), f"unknown role {role}")
        require(role != "system" or position == 0, "System message must be at the beginning.")
        require(role == "tool" or not unanswered, "every tool call needs a tool message")
        text = _text(message, seen)
        if role == "system":
            seen.system = text
        elif role == "tool":
            require(
                message.get("tool_call_id") in unanswered, "a tool message must follow its call"
            )
            unanswered.remove(message["tool_call_id"])
            seen.results.append(text)
        elif text:
            seen.texts.append((role, text))
        if thought := message.get("reasoning_content") or message.get("reasoning"):
            seen.reasoning.append(thought)
        for call in message.get("tool_calls") or []:
            require(call["id"] and call["id"] not in used, "call ids must be unique")
            used.add(call["id"])
            unanswered.append(call["id"])
            seen.calls.append((call["function"]["name"], _arguments(call)))
    require(not unanswered, "every tool call needs a tool message")
    return seen


def _text(message, seen):
    content = message.get("content")
    require(content is not None or message.get("tool_calls"), "content is required")
    if not isinstance(content, list):
        return content or ""
    for part in content:
        if part["type"] == "image_url":
            require(message["role"] == "user", "only user messages may hold images")
            seen.images.append(part["image_url"]["url"].rpartition("base64,")[2])
    return "\n\n".join(part["text"] for part in content if part["type"] == "text")


def _arguments(call):
    try:
        arguments = json.loads(call["function"]["arguments"])
    except (TypeError, ValueError):
        raise Refused("invalid tool call arguments") from None
    require(isinstance(arguments, dict), "tool call arguments must be an object")
    return arguments


def _calls(say):
    for name, arguments in say.calls:
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        function = {"name": name, "arguments": text}
        yield {"id": f"call_{next(_ids)}", "type": "function", "function": function}


def _finish(say):
    return "tool_calls" if say.calls and say.finish == "stop" else say.finish


def _usage(say):
    return {
        "prompt_tokens": say.input_tokens,
        "completion_tokens": say.output_tokens,
        "total_tokens": say.input_tokens + say.output_tokens,
        "prompt_tokens_details": {"cached_tokens": say.cached_tokens},
    }


def whole(say, seen):
    message = {"role": "assistant", "content": say.text or None}
    if say.reasoning:
        message["reasoning_content"] = say.reasoning
    if say.calls:
        message["tool_calls"] = list(_calls(say))
    choice = {"index": 0, "message": message, "finish_reason": _finish(say)}
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": seen.model}
    return {**head, "choices": [choice], "usage": _usage(say)}


def chunk(delta=None, finish=None, model="scripted", **fields):
    """One frame; also for tests that spell a stream out."""
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": model}
    body = json.dumps({**head, "choices": choices, **fields}, ensure_ascii=False)
    return f"data: {body}\n\n".encode()


DONE = b"data: [DONE]\n\n"


def stream(say, seen):
    deltas = [{"role": "assistant", "content": None}]
    deltas += [{"reasoning_content": piece} for piece in pieces(say.reasoning)]
    deltas += [{"content": piece} for piece in pieces(say.text)]
    for index, call in enumerate(_calls(say)):
        text, call["function"]["arguments"] = call["function"]["arguments"], ""
        deltas.append({"tool_calls": [{"index": index, **call}]})
        fragments = [{"index": index, "function": {"arguments": p}} for p in pieces(text)]
        deltas += [{"tool_calls": [fragment]} for fragment in fragments]
    frames = [chunk(delta, model=seen.model) for delta in deltas]
    frames.append(chunk({}, _finish(say), seen.model))
    if (seen.body.get("stream_options") or {}).get("include_usage"):
        frames.append(chunk(model=seen.model, usage=_usage(say)))
    return [*frames, DONE]
