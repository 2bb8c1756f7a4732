import json
from functools import cache

import openai
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from tests.support.sdks import Answer, BaseConversation, Failed


@cache
def _http_client():
    return openai.DefaultHttpxClient()  # loading certificates is most of the cost of a client


def client(url, key="dummy"):
    return openai.OpenAI(
        base_url=f"{url}/v1", api_key=key, max_retries=0, http_client=_http_client()
    )


class Conversation(BaseConversation):
    def ask(self, text, image=None):
        content = text
        if image:
            picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}}
            content = [{"type": "text", "text": text}, picture]
        self.history.append({"role": "user", "content": content})
        return self._send()

    def give_results(self, *results):
        for call, result in zip(self.history[-1]["tool_calls"], results, strict=True):
            self.history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        return self._send()

    def _arguments(self):
        options = dict(self.options)
        system = [{"role": "system", "content": self.system}] if self.system else []
        arguments = {"model": self.model, "messages": system + self.history}
        if self.tools:
            arguments["tools"] = [{"type": "function", "function": tool} for tool in self.tools]
        if options.get("tool_choice", "auto") not in ("auto", "none", "required"):
            options["tool_choice"] = {
                "type": "function",
                "function": {"name": options["tool_choice"]},
            }
        if schema := options.pop("schema", None):
            spec = {"name": "answer", "schema": schema}
            options["response_format"] = {"type": "json_schema", "json_schema": spec}
        if options.pop("think", False):
            options["reasoning_effort"] = "medium"
        return arguments | options

    def _complete(self):
        create = client(self.url, self.key).chat.completions.create
        if not self.stream:
            completion = create(**self._arguments())
            return ChatCompletion.model_validate(completion.to_dict(), strict=True)
        state = ChatCompletionStreamState()
        for chunk in create(
            **self._arguments(), stream=True, stream_options={"include_usage": True}
        ):
            ChatCompletionChunk.model_validate(chunk.to_dict(), strict=True)
            state.handle_chunk(chunk)
        return state.current_completion_snapshot

    def _send(self):
        try:
            completion = self._complete()
        except openai.APIError as error:
            raise Failed(str(error), getattr(error, "status_code", None)) from error
        choice, usage = completion.choices[0], completion.usage
        message, calls = choice.message, choice.message.tool_calls or []
        reasoning = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", "")
        entry = {"role": "assistant", "content": message.content}
        if reasoning:
            entry["reasoning_content"] = reasoning
        if calls:
            fields = {"id": True, "type": True, "function": {"name", "arguments"}}
            entry["tool_calls"] = [call.model_dump(include=fields) for call in calls]
        self.history.append(entry)
        details = usage and usage.prompt_tokens_details
        return Answer(
            message.content or "",
            reasoning,
            [(call.function.name, json.loads(call.function.arguments)) for call in calls],
            [call.id for call in calls],
            choice.finish_reason,
            completion.model,
            usage and usage.prompt_tokens,
            details and details.cached_tokens,
            usage and usage.completion_tokens,
        )
