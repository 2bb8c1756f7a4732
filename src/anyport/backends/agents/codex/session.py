"""One Codex thread, and what its notifications mean."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from anyport.backends.agents.child import GRACE_SECS
from anyport.backends.agents.codex import content
from anyport.backends.agents.codex.launch import TITLE
from anyport.backends.agents.codex.server import AppServer
from anyport.backends.agents.driver import Session, Setup
from anyport.backends.agents.failures import Lost, refused
from anyport.core.errors import Overflow, ProxyError
from anyport.core.events import Event, FinishReason, ReasoningDelta, TextDelta, Usage
from anyport.core.items import Item
from anyport.core.json import Json, present
from anyport.core.notes import Notes
from anyport.core.parts import Call

_THREAD: Json = {
    "ephemeral": True,
    "environments": [],
    "approvalPolicy": "never",
    "sandbox": "read-only",
    "experimentalRawEvents": True,  # only these tell when a batch of calls is complete
}
_FROM_MODEL = {
    "item/agentMessage/delta",
    "item/reasoning/summaryTextDelta",
    "item/reasoning/textDelta",
    "rawResponse/completed",
}
_SOCKET_TROUBLE = re.compile(r"wss?://|websocket|stream disconnected", re.IGNORECASE)
_NO_SERVER = re.compile(r"refused|unreachable|lookup address|no such host", re.IGNORECASE)
_STATUS = {
    **dict.fromkeys(("usageLimitExceeded", "rateLimitExceeded", "apiKeySpendLimitExceeded"), 429),
    **dict.fromkeys(("projectSpendLimitExceeded", "organizationSpendLimitExceeded"), 429),
    "badRequest": 400,
    "unauthorized": 401,
    "modelNotFound": 404,
    "serverOverloaded": 503,
}


class CodexSession(Session):
    _server: AppServer

    def __init__(self, join_server: Callable[[], Awaitable[AppServer]], setup: Setup) -> None:
        super().__init__(TITLE, setup)
        self._join_server = join_server
        self._joined = False
        self._opening: asyncio.Task[None] | None = None
        self._thread = ""
        self._turn = ""  # while one is under way
        self._schema = None if setup.schema is None else content.strict_schema(setup.schema)
        self._writing = ""  # the id of the message whose text went out last
        self._thinking: object = None
        self._streamed = False  # some of the model's current response has gone out

    async def start(self, past: Sequence[Item], new: Sequence[Item], notes: Notes) -> None:
        self._server = await self._join_server()
        self._joined = True
        config = await self._server.ready()
        # Shielded, so that `close` learns the id of the thread even if the client leaves now.
        self._opening = asyncio.create_task(self._open_thread(config))
        await asyncio.shield(self._opening)
        self._note_losses([*past, *new], notes)
        await self._say([*past, *new], notes, mid_turn=False)

    async def resume(self, calls: Sequence[str], new: Sequence[Item], notes: Notes) -> None:
        self._note_losses(new, notes)
        await super().resume(calls, new, notes)

    async def close(self) -> None:
        if not self._joined:
            return
        try:
            with suppress(ProxyError):
                await asyncio.wait_for(self._end_thread(), 5 * GRACE_SECS)
        except TimeoutError:
            self._server.kill()  # it hangs, for its other threads too
        finally:
            self._server.threads.pop(self._thread, None)
            await self._server.leave()

    def _note_losses(self, items: Sequence[Item], notes: Notes) -> None:
        content.note_losses(items, notes)
        if self.setup.schema is not None and self._schema is None:
            notes.add("schema_in_words", "Codex enforces only strict output schemas.")

    async def _open_thread(self, config: Json) -> None:
        setup = self.setup
        system = setup.system
        if setup.schema is not None and self._schema is None:
            system += "\n\n" + content.json_instruction(setup.schema)
        if effort := self._server.catalog.effort(setup.model, setup.effort):
            config = {**config, "model_reasoning_effort": effort}
        tools = list(map(content.dynamic_tool, setup.tools))
        own = {"model": setup.model, "baseInstructions": system, "dynamicTools": tools}
        started = await self._server.call(
            "thread/start", {**_THREAD, **own, "config": config}, self._record
        )
        self._thread, self.model = started["thread"]["id"], started["model"]
        self._server.threads[self._thread] = self

    async def _end_thread(self) -> None:
        if not self._opening:
            return
        await self._opening
        thread = {"threadId": self._thread}
        with suppress(ProxyError):  # there may be no turn to stop
            await self._server.call("turn/interrupt", {**thread, "turnId": self._turn})
        await self._server.call("thread/unsubscribe", thread)

    async def _say(self, items: Sequence[Item], notes: Notes, mid_turn: bool) -> None:
        # As a turn's input, text would be searched for `$skill`. As history, it stays text.
        thread = {"threadId": self._thread}
        added = {**thread, "items": content.response_items(items)}
        await self._server.call("thread/inject_items", added, self._record)
        if not mid_turn:
            turn = present(**thread, input=[], outputSchema=self._schema)
            self._turn = (await self._server.call("turn/start", turn, self._record))["turn"]["id"]

    def _is_from_model(self, message: Json) -> bool:
        return message["method"] in _FROM_MODEL

    def _translate(self, message: Json, events: list[Event]) -> None:
        method, params = message["method"], message["params"]
        if params.get("turnId", self._turn) != self._turn:
            return  # the echo of injected history
        match method:
            case "item/agentMessage/delta":
                self._text(params["itemId"], params["delta"], events)
            case "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta":
                section = (params["itemId"], params.get("summaryIndex"))
                gap = "\n\n" if self._thinking not in (None, section) else ""
                self._thinking, self._streamed = section, True
                events.append(ReasoningDelta(gap + params["delta"]))
            case "rawResponseItem/completed":
                self._item(params["item"], events)
            case "rawResponse/completed":
                self._end_response(params.get("usage"), events)
            case "error" if reason := _cut_short(params["error"]):
                self._calls.clear()
                self._finish(reason, events)
                self.lose()  # Codex would ask the model all over again
            case "error":
                self._error(params["error"], params["willRetry"])
            case "turn/completed":
                self._turn = ""
                if params["turn"]["status"] != "completed":
                    self._error(params["turn"].get("error") or {}, will_retry=False)
                self._writing, self._thinking = "", None
                self._finish("stop", events)

    def _text(self, item: str, text: str, events: list[Event]) -> None:
        if text:
            gap = "\n\n" if self._writing not in ("", item) else ""
            self._writing, self._streamed = item, True
            events.append(TextDelta(gap + text))

    def _item(self, item: Json, events: list[Event]) -> None:
        match item:
            case {"type": "function_call"} if item.get("namespace") in (None, "", "functions"):
                self._streamed = True
                self._collect(Call(item["call_id"], item["name"], item["arguments"]))
            case {"type": "message", "role": "assistant"} if item.get("id") != self._writing:
                text = "".join([piece.get("text", "") for piece in item["content"]])
                self._text(item.get("id") or "unnamed", text, events)  # it came without deltas

    def _end_response(self, usage: Json | None, events: list[Event]) -> None:
        self._streamed = False
        if usage:
            read, written = usage["cachedInputTokens"], usage.get("cacheWriteInputTokens", 0)
            self._count(
                Usage(
                    fresh=max(usage["inputTokens"] - read - written, 0),
                    cache_read=read,
                    cache_write=written,
                    output=usage["outputTokens"],
                    reasoning=usage["reasoningOutputTokens"],
                )
            )
        if self._calls:
            self._writing, self._thinking = "", None
            self._finish("tool_calls", events)

    def _error(self, error: Json, will_retry: bool) -> None:
        kind, status = error.get("codexErrorInfo"), None
        if isinstance(kind, dict):
            status = next(iter(kind.values())).get("httpStatusCode")
        elif kind:
            status = _STATUS.get(kind)
        if kind == "contextWindowExceeded":
            raise Overflow
        if status == 401:
            raise self._server.unauthorized()
        words = (will_retry and error.get("additionalDetails")) or error.get("message")
        if not words:
            raise Lost(TITLE)
        # Only by retrying does Codex get from WebSocket to HTTP. But it would repeat itself.
        http_may_work = _SOCKET_TROUBLE.search(words) and (status or not _NO_SERVER.search(words))
        if will_retry and http_may_work and status != 429 and not self._streamed:
            return
        raise refused(TITLE, status, words)


def _cut_short(error: Json) -> FinishReason | None:
    """To Codex, an incomplete response is a broken stream."""
    words = f"{error.get('message')} {error.get('additionalDetails')}"
    if "Incomplete response returned" not in words:
        return None
    return "content_filter" if "content_filter" in words else "length"
