import json
from functools import cache

import openai
from openai import omit
from openai.lib.streaming.responses import ResponseStreamState
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support.sdks import Answer, BaseConversation, Failed
from tests.support.sdks.chat import client


@cache
def _event_type():
    return TypeAdapter(ResponseStreamEvent)


def judged(events):
    """The response that a stream ends in, if the SDK's types and its accumulator accept it.

    `events` are plain JSON. The deltas must add up to the parts, and the items to the response.
    """
    state = ResponseStreamState(input_tools=omit, text_format=omit)
    streamed, items = {}, {}
    for number, given in enumerate(events):
        event = _event_type().validate_python(given, strict=True)
        state.handle_event(event)
        assert event.sequence_number == number
        stem, _, step = event.type.rpartition(".")
        key = (stem, given.get("item_id"), given.get("content_index"), given.get("summary_index"))
        if "item_id" in given:
            assert items[event.output_index]["id"] == event.item_id
        if stem == "response.output_item":
            assert (event.output_index in items) == (step == "done")
            items[event.output_index] = given["item"]
        elif step == "delta":
            streamed[key] = streamed.get(key, "") + event.delta
        elif step == "done" and key in streamed:
            assert streamed.pop(key) in given.values()
    assert event.type in ("response.completed", "response.incomplete")
    assert not streamed
    assert given["response"]["output"] == [items[index] for index in range(len(items))]
    return event.response


def create(url, key="dummy", **arguments):
    """One response through the SDK, strictly validated, streamed or not."""
    try:
        reply = client(url, key).responses.create(**arguments)
        if arguments.get("stream"):
            return judged([event.to_dict() for event in reply])
    except openai.APIError as error:
        raise Failed(str(error), getattr(error, "status_code", None)) from error
    return Response.model_validate(reply.to_dict(), strict=True)


class Conversation(BaseConversation):
    def ask(self, text, image=None):
        content = text
        if image:
            url = f"data:image/png;base64,{image}"
            picture = {"type": "input_image", "image_url": url, "detail": "auto"}
            content = [{"type": "input_text", "text": text}, picture]
        self.history.append({"role": "user", "content": content})
        return self._send()

    def give_results(self, *results):
        for call_id, result in zip(self._call_ids, results, strict=True):
            self.history.append(
                {"type": "function_call_output", "call_id": call_id, "output": result}
            )
        return self._send()

    def _arguments(self):
        options = dict(self.options)
        arguments = {"model": self.model, "input": self.history, "stream": self.stream}
        arguments |= {"store": False, "include": ["reasoning.encrypted_content"]}
        if self.system:
            arguments["instructions"] = self.system
        if self.tools:
            arguments["tools"] = [{"type": "function", "strict": False, **t} for t in self.tools]
        if options.get("tool_choice", "auto") not in ("auto", "none", "required"):
            options["tool_choice"] = {"type": "function", "name": options["tool_choice"]}
        if "max_tokens" in options:
            options["max_output_tokens"] = options.pop("max_tokens")
        if "stop" in options:  # not OpenAI's, but local servers take it
            options["extra_body"] = {"stop": options.pop("stop")}
        if schema := options.pop("schema", None):
            spec = {"type": "json_schema", "name": "answer", "schema": schema}
            options["text"] = {"format": spec}
        if options.pop("think", False):
            options["reasoning"] = {"effort": "medium", "summary": "auto"}
        return arguments | options

    def _send(self):
        response = create(self.url, self.key, **self._arguments())
        self.history += [item.to_dict() for item in response.output]
        calls = [item for item in response.output if item.type == "function_call"]
        self._call_ids = [call.call_id for call in calls]
        thoughts = [item for item in response.output if item.type == "reasoning"]
        finish = "tool_calls" if calls else "stop"
        usage = response.usage
        return Answer(
            response.output_text,
            "".join(part.text for item in thoughts for part in item.content or item.summary),
            [(call.name, json.loads(call.arguments)) for call in calls],
            self._call_ids,
            "length" if response.status == "incomplete" else finish,
            response.model,
            usage and usage.input_tokens,
            usage and usage.input_tokens_details.cached_tokens,
            usage and usage.output_tokens,
        )
