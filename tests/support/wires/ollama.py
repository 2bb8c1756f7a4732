"""Ollama's native API as Ollama serves it: it streams by default, and its Go types are strict."""

import base64
import binascii
import json
from itertools import count

from tests.support.script import Refused, Seen, pieces, require

STREAM_TYPE = "application/x-ndjson"
_DETAILS = {"format": "gguf", "family": "llama", "parameter_size": "1.7B"}
_CREATED = "2026-01-02T03:04:05.123456789Z"
_ids = count(1)


def generates(path):
    return path in ("/api/chat", "/api/generate")


def discover(server, method, path, body):
    """Set `server.capabilities` for a model that lacks some."""
    tags = [
        {"name": name, "model": name, "modified_at": _CREATED, "size": 1000, "digest": "ab" * 32}
        | {"details": _DETAILS}
        for name in server.models
    ]
    if path == "/api/show" and method == "POST":
        name = body.get("model") or body.get("name")
        if name not in server.models and f"{name}:latest" not in server.models:
            return None
        usual = ["completion", "tools", "vision", "thinking"]
        return {
            "details": _DETAILS,
            "template": "{{ .Prompt }}",
            "model_info": {"general.architecture": "llama", "llama.context_length": server.window},
            "capabilities": getattr(server, "capabilities", usual),
        }
    listed = [{"id": name, "object": "model", "owned_by": "library"} for name in server.models]
    return {
        "/": "Ollama is running",
        "/api/version": {"version": "0.24.0"},
        "/api/tags": {"models": tags},
        "/api/ps": {"models": []},
        "/v1/models": {"object": "list", "data": listed},
    }.get(path)


def error(message, status):
    return {"error": message}


def read(path, headers, body):
    require(body.get("model"), "model is required")
    seen = Seen(body["model"], body.get("stream") is not False)
    require(body.get("think") in (None, True, False, "low", "medium", "high"), "invalid think")
    output = body.get("format") or "json"
    require(output == "json" or isinstance(output, dict), "invalid format")
    stop = (body.get("options") or {}).get("stop", [])
    require(isinstance(stop, list), 'option "stop" must be of type array')
    for tool in body.get("tools") or []:
        _check_schema(tool["function"].get("parameters") or {})
        seen.tools.append(tool["function"]["name"])
    if path == "/api/generate":
        seen.system = body.get("system", "")
        messages = [{"role": "user", "content": body["prompt"], "images": body.get("images")}]
    else:
        messages = body.get("messages")
    require(messages, "a request without messages only loads the model")
    for position, message in enumerate(messages):
        _read_message(message, position, seen)
    return seen


def _check_schema(schema):
    require(isinstance(schema.get("type", ""), str), "cannot unmarshal parameters.type")
    require(isinstance(schema.get("required") or [], list), "cannot unmarshal required")
    for member in (schema.get("properties") or {}).values():
        require(isinstance(member, dict), "cannot unmarshal into api.ToolProperty")
        require(isinstance(member.get("required", []), list), "cannot unmarshal required")


def _read_message(message, position, seen):
    role, text = message["role"].lower(), message.get("content") or ""
    require(isinstance(text, str), "cannot unmarshal array into messages.content of type string")
    # Ollama takes both, but then its templates drop the one and hoist the other.
    require(role != "developer", "the developer role is not mapped")
    require(role != "system" or position == 0, "a late system message changes the prefix")
    if role == "system":
        seen.system = text
    elif role == "tool":
        seen.results.append(text)
    elif text:
        seen.texts.append((role, text))
    if message.get("thinking"):
        seen.reasoning.append(message["thinking"])
    for image in message.get("images") or []:
        try:
            require(base64.b64decode(image, validate=True), "empty image")
        except binascii.Error:
            raise Refused("illegal base64 data") from None
        seen.images.append(image)
    for call in message.get("tool_calls") or []:
        function = call["function"]
        require(isinstance(function["arguments"], dict), "cannot unmarshal arguments")
        seen.calls.append((function["name"], function["arguments"]))


def _calls(say):
    """Ollama's parser swallows a call that it cannot read."""
    for index, (name, arguments) in enumerate(say.calls):
        try:
            parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
        except ValueError:
            continue
        function = {"index": index, "name": name, "arguments": parsed}
        yield {"id": f"call_{next(_ids):08}", "function": function}


def _reply(seen, said, **state):
    if seen.path == "/api/generate":
        body = {"response": said.pop("content", ""), **said}
    else:
        body = {"message": {"role": "assistant", "content": "", **said}}
    return {"model": seen.model, "created_at": _CREATED, **body, "done": False, **state}


def _ending(say):
    counts = {"prompt_eval_count": say.input_tokens, "eval_count": say.output_tokens}
    times = {"total_duration": 9000, "prompt_eval_duration": 2000, "eval_duration": 7000}
    return {"done": True, "done_reason": say.finish, **counts, **times}


def whole(say, seen):
    said = {"content": say.text, "thinking": say.reasoning, "tool_calls": list(_calls(say))}
    return _reply(seen, {name: value for name, value in said.items() if value}, **_ending(say))


def line(value):
    return json.dumps(value, ensure_ascii=False).encode() + b"\n"


def stream(say, seen):
    deltas = [{"thinking": piece} for piece in pieces(say.reasoning)]
    deltas += [{"content": piece} for piece in pieces(say.text)]
    deltas += [{"tool_calls": [call]} for call in _calls(say)]
    return [*(line(_reply(seen, d)) for d in deltas), line(_reply(seen, {}, **_ending(say)))]
