import base64
from functools import cache

import httpx
from google import genai
from google.genai import errors, types

from tests.support.sdks import Answer, BaseConversation, Failed

_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}


@cache
def _certificates():
    return httpx.create_ssl_context()  # loading them is most of the cost of a client


def client(url, key="dummy"):
    verify = {"verify": _certificates()}
    options = types.HttpOptions(
        base_url=url,
        retry_options=types.HttpRetryOptions(attempts=1),
        client_args=verify,
        async_client_args=verify | {"ssl": _certificates()},
    )
    return genai.Client(api_key=key, vertexai=False, http_options=options)


class Conversation(BaseConversation):
    """Like the SDK's own chats, it keeps each chunk of a stream as one content."""

    def ask(self, text, image=None):
        parts = [types.Part(text=text)]
        if image:
            parts.append(types.Part.from_bytes(data=base64.b64decode(image), mime_type="image/png"))
        return self._send(parts)

    def give_results(self, *results):
        answers = [
            types.FunctionResponse(id=call.id, name=call.name, response={"output": result})
            for call, result in zip(self._calls, results, strict=True)
        ]
        return self._send([types.Part(function_response=answer) for answer in answers])

    def _config(self):
        options = self.options
        config = types.GenerateContentConfig(
            system_instruction=self.system or None,
            max_output_tokens=options.get("max_tokens"),
            temperature=options.get("temperature"),
            top_p=options.get("top_p"),
            stop_sequences=options.get("stop"),
            automatic_function_calling={"disable": True},
            thinking_config={
                "include_thoughts": True,
                "thinking_budget": 4096 if options.get("think") else None,
            },
        )
        if self.tools:
            config.tools = [types.Tool(function_declarations=list(map(_declaration, self.tools)))]
        if choice := options.get("tool_choice"):
            named = {"mode": "ANY", "allowed_function_names": [choice]}
            calling = {"mode": _MODES[choice]} if choice in _MODES else named
            config.tool_config = types.ToolConfig(function_calling_config=calling)
        if schema := options.get("schema"):
            config.response_mime_type, config.response_json_schema = "application/json", schema
        return config

    def _chunks(self):
        model = self.model or "default"  # the SDK insists on a name
        arguments = {"model": model, "contents": self.history, "config": self._config()}
        with client(self.url, self.key) as sdk:
            try:
                if self.stream:
                    return list(sdk.models.generate_content_stream(**arguments))
                return [sdk.models.generate_content(**arguments)]
            except errors.APIError as error:
                status = error.response.status_code if hasattr(error.response, "is_error") else None
                raise Failed(error.message, status) from error

    def _send(self, parts):
        self.history.append(types.Content(role="user", parts=parts))
        chunks = self._chunks()
        candidates = [chunk.candidates[0] for chunk in chunks]
        reasons = [candidate.finish_reason for candidate in candidates]
        assert reasons[-1] and not any(reasons[:-1]), "only the last chunk has a finish reason"
        assert all(candidate.content.parts for candidate in candidates), "chats drop such a reply"
        self.history += [candidate.content for candidate in candidates]
        parts = [part for candidate in candidates for part in candidate.content.parts]
        self._calls = [part.function_call for part in parts if part.function_call]
        usual = "tool_calls" if self._calls else "stop"
        finish = {"STOP": usual, "MAX_TOKENS": "length"}.get(reasons[-1].value, "content_filter")
        usage = chunks[-1].usage_metadata
        return Answer(
            "".join(part.text or "" for part in parts if not part.thought),
            "".join(part.text or "" for part in parts if part.thought),
            [(call.name, call.args) for call in self._calls],
            [call.id for call in self._calls if call.id],
            finish,
            chunks[-1].model_version,
            usage and usage.prompt_token_count,
            usage and usage.cached_content_token_count,
            usage and usage.candidates_token_count + (usage.thoughts_token_count or 0),
        )


def _declaration(tool):
    return types.FunctionDeclaration(
        name=tool["name"],
        description=tool.get("description"),
        parameters_json_schema=tool.get("parameters"),
    )
