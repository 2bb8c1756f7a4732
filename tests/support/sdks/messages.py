from functools import cache

import anthropic
from anthropic.types import Message, RawMessageStreamEvent
from pydantic import TypeAdapter

from tests.support.sdks import Answer, BaseConversation, Failed

_FINISHES = {"tool_use": "tool_calls", "max_tokens": "length"}
_CHOICES = {"auto": {"type": "auto"}, "none": {"type": "none"}, "required": {"type": "any"}}
_DELTAS = {
    "text": ("text_delta", "citations_delta"),
    "thinking": ("thinking_delta", "signature_delta"),
    "tool_use": ("input_json_delta",),
    "server_tool_use": ("input_json_delta",),
}


@cache
def _http_client():
    return anthropic.DefaultHttpxClient()  # loading certificates is most of the cost of a client


@cache
def _event_type():
    return TypeAdapter(RawMessageStreamEvent)


def client(url, key="dummy"):
    return anthropic.Anthropic(
        base_url=url, api_key=key, max_retries=0, timeout=600, http_client=_http_client()
    )


def check_order(events):
    """The SDK forgives streams that Claude Code does not. `events` are dicts, without pings."""
    kinds = [event["type"] for event in events]
    assert kinds[0] == "message_start", kinds
    assert kinds[-2:] == ["message_delta", "message_stop"], kinds
    index, block = -1, None
    for event in events[1:-2]:
        if event["type"] == "content_block_start":
            assert block is None, "a block opened inside another"
            index, block = index + 1, event["content_block"]["type"]
        elif event["type"] == "content_block_delta":
            assert event["delta"]["type"] in _DELTAS[block], (block, event)
        else:
            assert event["type"] == "content_block_stop" and block, event
            block = None
        assert event["index"] == index, event
    assert block is None, "a block was left open"


class Conversation(BaseConversation):
    def ask(self, text, image=None):
        content = text
        if image:
            source = {"type": "base64", "media_type": "image/png", "data": image}
            content = [{"type": "text", "text": text}, {"type": "image", "source": source}]
        self.history.append({"role": "user", "content": content})
        return self._send()

    def give_results(self, *results):
        calls = [block for block in self.history[-1]["content"] if block["type"] == "tool_use"]
        content = [
            {"type": "tool_result", "tool_use_id": call["id"], "content": result}
            for call, result in zip(calls, results, strict=True)
        ]
        self.history.append({"role": "user", "content": content})
        return self._send()

    def _arguments(self):
        options = dict(self.options)
        arguments = {"model": self.model, "messages": self.history}
        arguments["max_tokens"] = options.pop("max_tokens", 2048)
        if self.system:
            arguments["system"] = self.system
        if self.tools:
            arguments["tools"] = [_tool(**tool) for tool in self.tools]
        if choice := options.pop("tool_choice", None):
            arguments["tool_choice"] = _CHOICES.get(choice, {"type": "tool", "name": choice})
        if stop := options.pop("stop", None):
            arguments["stop_sequences"] = stop
        if schema := options.pop("schema", None):
            shape = {"type": "json_schema", "schema": {"additionalProperties": False, **schema}}
            arguments["output_config"] = {"format": shape}
        if options.pop("think", False):
            arguments["thinking"] = {"type": "enabled", "budget_tokens": 1024}
        return arguments | {"extra_body": options}  # the SDK no longer names the sampling options

    def _complete(self):
        messages = client(self.url, self.key).messages
        if not self.stream:
            return messages.create(**self._arguments())
        with messages.stream(**self._arguments()) as stream:
            raw = ("message_", "content_block_")
            events = [e.to_dict(warnings=False) for e in stream if e.type.startswith(raw)]
            for event in events:
                _event_type().validate_python(event, strict=True)
            check_order(events)
            return stream.get_final_message()

    def _send(self):
        try:
            reply = self._complete().to_dict(warnings=False)
        except anthropic.APIError as error:
            status = getattr(error, "status_code", None)
            raise Failed(str(error), None if status == 200 else status) from error
        message = Message.model_validate(reply, strict=True)
        content = [
            {name: value for name, value in block.items() if value is not None}
            for block in reply["content"]
        ]
        self.history.append({"role": "assistant", "content": content})
        calls = [block for block in message.content if block.type == "tool_use"]
        usage = message.usage
        cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
        return Answer(
            "".join(block.text for block in message.content if block.type == "text"),
            "".join(block.thinking for block in message.content if block.type == "thinking"),
            [(call.name, call.input) for call in calls],
            [call.id for call in calls],
            _FINISHES.get(message.stop_reason, "stop"),
            message.model,
            usage.input_tokens + cached,
            usage.cache_read_input_tokens,
            usage.output_tokens,
        )


def _tool(name, parameters, description=""):
    return {"name": name, "description": description, "input_schema": parameters}
