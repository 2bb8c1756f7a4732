"""A client of every dialect. It spells and reads them as the benchmark's client does."""

import io
import json
from dataclasses import dataclass

from tools.bench.dialects import DIALECTS, Answer
from tools.bench.script import MODEL, dumps
from tools.stress.backend import model_on

HANG_SECS = 60


def request(dialect, to, history, *, tools=(), system="", stream=True):
    """The path and body that ask the backend of dialect `to`. A text stands for one message."""
    speaker = DIALECTS[dialect]
    history = [speaker.user(history)] if isinstance(history, str) else history
    path, body = speaker.request(system, tools, history, stream)
    if "model" in body:
        body["model"] = model_on(to)
    return path.replace(MODEL, model_on(to)), dumps(body).encode()


@dataclass(frozen=True)
class Reply:
    status: int
    content_type: str
    body: bytes

    def events(self):
        """Its JSON values. Raises ValueError if it holds anything that a client could not read."""
        text = self.body.decode()
        if self.content_type == "application/json":
            value = strict_json(text)
            return value if isinstance(value, list) else [value]
        lines = [line.removeprefix("data:").strip() for line in text.split("\n")]
        idle = ("event:", ":", "[DONE]")
        return [strict_json(line) for line in lines if line and not line.startswith(idle)]

    @property
    def error(self):
        """The error that it reports, whether by its status or within the stream."""
        errors = (event.get("error") for event in self.events())
        return next(filter(None, errors), None) or (self.status != 200 and self.body) or None

    def answer(self, dialect):
        answer, events = Answer(), self.events()
        if self.content_type == "application/json":
            events = _as_events(dialect, events[0])
        for event in events:
            DIALECTS[dialect].read(event, answer)
        return answer


class Client:
    def __init__(self, http):
        self._http = http

    def open(self, path, body, headers=None):
        data = io.BytesIO(body) if isinstance(body, bytes) and len(body) > 1 << 16 else body
        headers = {"Content-Type": "application/json", **(headers or {})}
        return self._http.post(path, data=data, headers=headers)

    async def post(self, path, body, headers=None):
        async with self.open(path, body, headers) as response:
            return Reply(response.status, response.content_type, await response.read())


def strict_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse, parse_int=lambda digits: int(digits[:99]))


def _as_events(dialect, whole):
    """The benchmark reads calls only from streams."""
    if dialect == "messages":
        inputs = [block["input"] for block in whole["content"] if "input" in block]
        return [whole, *({"delta": {"partial_json": dumps(each)}} for each in inputs)]
    if dialect != "responses":
        return [whole]
    events = []
    for item in whole["output"]:
        texts = [part["text"] for part in item["content"]] if item["type"] == "message" else []
        events += [
            {"type": "response.output_text.delta", "delta": "".join(texts)},
            {"type": "response.function_call_arguments.delta", "delta": item.get("arguments", "")},
            {"type": "response.output_item.done", "item": item},
        ]
    return [*events, {"type": "response.completed", "response": whole}]
