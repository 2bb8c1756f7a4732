from functools import cache

import httpx
import ollama

from tests.support.sdks import Answer, BaseConversation, Failed

_OPTIONS = {
    "max_tokens": "num_predict",
    "temperature": "temperature",
    "top_p": "top_p",
    "stop": "stop",
}


@cache
def _certificates():
    return httpx.create_ssl_context()  # loading them is most of the cost of a client


def client(url, key="dummy"):
    return ollama.Client(url, headers={"authorization": f"Bearer {key}"}, verify=_certificates())


class Conversation(BaseConversation):
    """The API has no tool_choice and no count of cached tokens, and the SDK drops call ids."""

    def ask(self, text, image=None):
        self.history.append({"role": "user", "content": text, "images": image and [image]})
        return self._send()

    def give_results(self, *results):
        for call, result in zip(self.history[-1].tool_calls, results, strict=True):
            name = call.function.name
            self.history.append({"role": "tool", "tool_name": name, "content": result})
        return self._send()

    def _chunks(self):
        system = [{"role": "system", "content": self.system}] if self.system else []
        options = {_OPTIONS[name]: v for name, v in self.options.items() if name in _OPTIONS}
        with client(self.url, self.key) as sdk:
            try:
                reply = sdk.chat(
                    self.model or "default",  # the SDK insists on a name
                    system + self.history,
                    tools=[{"type": "function", "function": tool} for tool in self.tools],
                    stream=self.stream,
                    think=self.options.get("think"),
                    format=self.options.get("schema"),
                    options=options or None,
                )
                return list(reply) if self.stream else [reply]
            except ollama.ResponseError as error:
                status = error.status_code if error.status_code > 0 else None
                raise Failed(error.error, status) from error

    def _send(self):
        *earlier, last = chunks = self._chunks()
        assert last.done and not any(chunk.done for chunk in earlier), "only the last is done"
        message = ollama.Message(
            role="assistant",
            content="".join(chunk.message.content for chunk in chunks),
            thinking="".join(chunk.message.thinking or "" for chunk in chunks),
            tool_calls=[call for chunk in chunks for call in chunk.message.tool_calls or []],
        )
        self.history.append(message)
        calls = [(call.function.name, dict(call.function.arguments)) for call in message.tool_calls]
        return Answer(
            message.content,
            message.thinking,
            calls,
            finish="tool_calls" if calls and last.done_reason == "stop" else last.done_reason,
            model=last.model,
            input_tokens=last.prompt_eval_count,
            output_tokens=last.eval_count,
        )
