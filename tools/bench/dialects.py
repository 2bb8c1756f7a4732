"""How a client of each dialect spells a request, reads the answer and sends it back."""

import json
from dataclasses import dataclass, field

from tools.bench.script import MODEL, Call, dumps


@dataclass
class Answer:
    """A reply, reduced to what all dialects have in common."""

    text: str = ""
    call_id: str = ""
    tool: str = ""
    arguments: str = ""
    finish: str = ""
    output_tokens: int = 0
    verbatim: list = field(default_factory=list)  # history entries that a client copies as they are

    @property
    def call(self):
        return Call(self.call_id, self.tool, json.loads(self.arguments or "{}"))

    def add_call(self, call_id, tool, arguments):
        self.call_id = call_id or self.call_id
        self.tool += tool or ""
        self.arguments += arguments or ""


class Chat:
    finishes = ("stop", "tool_calls")  # after text, and after a call

    def request(self, system, tools, history, stream):
        messages = [{"role": "system", "content": system}, *history] if system else history
        body = {"model": MODEL, "max_tokens": 1024, "stream": stream, "messages": messages}
        if stream:
            body["stream_options"] = {"include_usage": True}
        if tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in tools]
        return "/v1/chat/completions", body

    def user(self, text):
        return {"role": "user", "content": text}

    def assistant(self, text, call):
        function = {"name": call.name, "arguments": dumps(call.arguments)}
        calls = [{"id": call.id, "type": "function", "function": function}]
        return [{"role": "assistant", "content": text, "tool_calls": calls}]

    def result(self, call, text):
        return {"role": "tool", "tool_call_id": call.id, "content": text}

    def read(self, event, answer):
        for choice in event["choices"]:
            delta = choice.get("delta") or choice.get("message") or {}
            answer.text += delta.get("content") or ""
            for call in delta.get("tool_calls") or []:
                function = call["function"]
                answer.add_call(call.get("id"), function.get("name"), function.get("arguments"))
            answer.finish = choice.get("finish_reason") or answer.finish
        if usage := event.get("usage"):
            answer.output_tokens = usage["completion_tokens"]


class Messages:
    finishes = ("end_turn", "tool_use")

    def request(self, system, tools, history, stream):
        body = {"model": MODEL, "max_tokens": 1024, "stream": stream, "messages": history}
        if system:
            body["system"] = [{"type": "text", "text": system}]
        if tools:
            body["tools"] = [_with_schema_as("input_schema", tool) for tool in tools]
        return "/v1/messages", body

    def user(self, text):
        return {"role": "user", "content": text}

    def assistant(self, text, call):
        use = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        return [{"role": "assistant", "content": [{"type": "text", "text": text}, use]}]

    def result(self, call, text):
        return self.user([{"type": "tool_result", "tool_use_id": call.id, "content": text}])

    def read(self, event, answer):
        delta = event.get("delta", {})
        for block in [*event.get("content", []), event.get("content_block", {}), delta]:
            answer.text += block.get("text", "")
            answer.add_call(block.get("id"), block.get("name"), block.get("partial_json"))
        answer.finish = delta.get("stop_reason") or event.get("stop_reason") or answer.finish
        if usage := event.get("usage"):
            answer.output_tokens = usage["output_tokens"]


class Responses:
    finishes = ("completed", "completed")

    def request(self, system, tools, history, stream):
        body = {"model": MODEL, "max_output_tokens": 1024, "stream": stream, "input": history}
        body["store"] = False  # like Codex, it resends the history
        if system:
            body["instructions"] = system
        if tools:
            body["tools"] = [{"type": "function", "strict": False, **tool} for tool in tools]
        return "/v1/responses", body

    def user(self, text):
        return self._message("user", "input_text", text)

    def assistant(self, text, call):
        function = {"call_id": call.id, "name": call.name, "arguments": dumps(call.arguments)}
        said = self._message("assistant", "output_text", text)
        return [said, {"type": "function_call", **function}]

    def result(self, call, text):
        return {"type": "function_call_output", "call_id": call.id, "output": text}

    def read(self, event, answer):
        kind = event.get("type")
        if kind == "response.output_text.delta":
            answer.text += event["delta"]
        elif kind == "response.function_call_arguments.delta":
            answer.arguments += event["delta"]
        elif kind == "response.output_item.done":
            answer.verbatim.append(item := event["item"])
            answer.add_call(item.get("call_id"), item.get("name"), "")
        elif kind is None:
            answer.text += "".join(p["text"] for item in event["output"] for p in item["content"])
        if kind in (None, "response.completed"):
            response = event.get("response", event)
            answer.finish = response["status"]
            answer.output_tokens = response["usage"]["output_tokens"]

    def _message(self, role, kind, text):
        return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}


class Gemini:
    finishes = ("STOP", "STOP")

    def request(self, system, tools, history, stream):
        body = {"contents": history, "generationConfig": {"maxOutputTokens": 1024}}
        if system:
            body["systemInstruction"] = {"parts": [{"text": system}]}
        if tools:
            declarations = [_with_schema_as("parametersJsonSchema", tool) for tool in tools]
            body["tools"] = [{"functionDeclarations": declarations}]
        action = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/v1beta/models/{MODEL}:{action}", body

    def user(self, text):
        return {"role": "user", "parts": [{"text": text}]}

    def assistant(self, text, call):
        function = {**self._naming(call), "args": call.arguments}
        return [{"role": "model", "parts": [{"text": text}, {"functionCall": function}]}]

    def result(self, call, text):
        response = {**self._naming(call), "response": {"output": text}}
        return {"role": "user", "parts": [{"functionResponse": response}]}

    def read(self, event, answer):
        for candidate in event.get("candidates", []):
            for part in candidate.get("content", {}).get("parts", []):
                answer.text += part.get("text", "")
                if call := part.get("functionCall"):
                    answer.add_call(call.get("id"), call["name"], dumps(call["args"]))
                    # Gemini CLI joins the text, and keeps the call's part with its signature.
                    answer.verbatim = [{"role": "model", "parts": [{"text": answer.text}, part]}]
            answer.finish = candidate.get("finishReason") or answer.finish
        if usage := event.get("usageMetadata"):
            answer.output_tokens = usage.get("candidatesTokenCount", 0)

    def _naming(self, call):
        return {"id": call.id, "name": call.name} if call.id else {"name": call.name}


class Ollama:
    finishes = ("stop", "stop")

    def request(self, system, tools, history, stream):
        messages = [{"role": "system", "content": system}, *history] if system else history
        body = {"model": MODEL, "stream": stream, "messages": messages}
        body["options"] = {"num_predict": 1024}
        if tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in tools]
        return "/api/chat", body

    def user(self, text):
        return {"role": "user", "content": text}

    def assistant(self, text, call):
        """Its SDK drops the ids of calls."""
        calls = [{"function": {"name": call.name, "arguments": call.arguments}}]
        return [{"role": "assistant", "content": text, "tool_calls": calls}]

    def result(self, call, text):
        return {"role": "tool", "tool_name": call.name, "content": text}

    def read(self, event, answer):
        answer.text += event["message"]["content"]
        for call in event["message"].get("tool_calls", []):
            function = call["function"]
            answer.add_call(call.get("id"), function["name"], dumps(function["arguments"]))
        if event["done"]:
            answer.finish, answer.output_tokens = event["done_reason"], event["eval_count"]


def _with_schema_as(key, tool):
    return {"name": tool["name"], "description": tool["description"], key: tool["parameters"]}


DIALECTS = {
    "messages": Messages(),
    "chat": Chat(),
    "responses": Responses(),
    "gemini": Gemini(),
    "ollama": Ollama(),
}
