"""One Claude Code process, and what its messages mean."""

from collections.abc import Sequence
from uuid import uuid4

from anyport import __version__
from anyport.backends.agents.child import Child, cannot_start, typed
from anyport.backends.agents.claude import content, launch, structured
from anyport.backends.agents.claude.launch import TITLE
from anyport.backends.agents.driver import Agent, Session, Setup
from anyport.backends.agents.failures import Lost, NoLogin, key_refused, login_refused, refused
from anyport.core.errors import ProxyError
from anyport.core.events import Event, FinishReason, ReasoningDelta, TextDelta, Usage
from anyport.core.items import Item
from anyport.core.json import Json, dumps
from anyport.core.notes import Notes
from anyport.core.parts import Call

_REASONS: dict[str, FinishReason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_LISTED_AS = {"Agent": "Task"}  # in its own report only: the model sees the real name


class ClaudeSession(Session):
    def __init__(self, agent: Agent, setup: Setup) -> None:
        super().__init__(TITLE, setup)
        self._agent = agent
        self._child = Child(TITLE, self._receive, self.lose)
        self._unread = ""  # the id of a mid-turn message that the model has yet to be given
        self._tokens: Json = {}
        self._writing: dict[int, tuple[Json, list[str]]] = {}  # calls, by block index
        self._held_text: list[str] = []
        self._stop_reason = ""
        self._failure = ""
        self._call_ids: list[str] = []

    async def start(self, past: Sequence[Item], new: Sequence[Item], notes: Notes) -> None:
        folder = self._child.folder
        self._call_ids = [call.id for item in past for call in item.calls]
        resume = content.write_transcript(folder, past, new, self.model, notes) if past else []
        await self.connect(resume)
        await self._say(new, notes, mid_turn=False)

    async def connect(self, flags: Sequence[str] = ()) -> None:
        agent, folder = self._agent, self._child.folder
        command = [*launch.command(agent, self.setup, folder), *flags]
        await self._child.start(command, launch.environment(agent, folder))
        schema = self.setup.schema
        output = {} if schema is None else {"jsonSchema": structured.tool_schema(schema)}
        account = (await self._ask("initialize", **output)).get("account", {})
        if account == {"tokenSource": "none", "apiProvider": "firstParty"}:
            raise NoLogin(TITLE, self._login_command())

    async def close(self) -> None:
        # Without the interrupt, it would report the parked calls as failed and ask the model again.
        self._request("interrupt", cancel_queued=True)
        await self._child.stop()

    def takes_live(self, new: Sequence[Item]) -> bool:
        results = [result for item in new for result in item.results]
        # Where a model uses an id twice, Claude Code erases the second call and its result.
        ids_differ = len(set(self._call_ids)) == len(self._call_ids)
        return ids_differ and all(map(content.fits_mcp, results))

    async def _say(self, items: Sequence[Item], notes: Notes, mid_turn: bool) -> None:
        message = {"role": "user", "content": content.blocks(items, notes)}
        uuid = str(uuid4())
        # `client_composed` keeps `@path` from reading a file and `/command` from running.
        line = {"type": "user", "uuid": uuid, "message": message, "client_composed": True}
        self._record(self._child.send(line))
        if mid_turn:
            self._unread = uuid
            await self._child.answer_to(uuid)

    # The control channel.

    def _request(self, subtype: str, **fields: object) -> str:
        question = str(uuid4())
        request = {"subtype": subtype, **fields}
        self._child.send({"type": "control_request", "request_id": question, "request": request})
        return question

    async def _ask(self, subtype: str, **fields: object) -> Json:
        answer = await self._child.answer_to(self._request(subtype, **fields))
        if answer["subtype"] == "error":
            raise cannot_start(TITLE, str(answer.get("error")))
        return answer.get("response") or {}

    def _receive(self, message: Json, line: bytes) -> None:
        match message:
            case {"type": "control_response", "response": {"request_id": question} as answer}:
                self._child.answered(question, answer)
            case {"type": "command_lifecycle", "state": "queued", "command_uuid": uuid}:
                self._child.answered(uuid, message)
            case {"type": "control_request", "request": {"subtype": "mcp_message"} as request}:
                self._serve_mcp(message["request_id"], request["message"])
            case {"type": "control_request"}:
                self._respond(message["request_id"], subtype="error", error="Not allowed.")
            case _:
                self.post(message, line)

    def _respond(self, question: str, **fields: object) -> bytes:
        response = {"request_id": question, **fields}
        return self._child.send({"type": "control_response", "response": response})

    def _serve_mcp(self, question: str, request: Json) -> None:
        def reply(result: Json) -> bytes:
            response = {"jsonrpc": "2.0", "id": request.get("id"), "result": result}
            return self._respond(question, subtype="success", response={"mcp_response": response})

        match request:
            case {"method": "initialize", "params": {"protocolVersion": version}}:
                about = {"name": launch.SERVER, "version": __version__}
                reply(
                    {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
                )
            case {"method": "tools/list"}:
                reply({"tools": list(map(content.mcp_tool, self.setup.tools))})
            case {"method": "tools/call", "params": {"_meta": {"claudecode/toolUseId": call_id}}}:
                self.park(call_id, lambda result: reply(content.mcp_result(result)))
            case _:
                reply({})

    # The reply.

    def _is_from_model(self, message: Json) -> bool:
        return bool(message.get("event", {}).get("type") == "message_start")

    def _translate(self, message: Json, events: list[Event]) -> None:
        match message:
            case {"type": "stream_event", "event": event}:
                self._stream_event(event, events)
            case {"type": "system", "subtype": "init", "tools": offered}:
                self._check_tools(set(offered))
            case {"type": "command_lifecycle", "state": "started", "command_uuid": self._unread}:
                self._unread = ""
            case {"type": "assistant", "error": failure}:
                self._failure = failure
            case {"type": "result"}:
                self._result(message, events)

    def _stream_event(self, event: Json, events: list[Event]) -> None:
        match event:
            case {"delta": {"type": "text_delta", "text": text}} if text:
                if self.setup.schema is None:
                    events.append(TextDelta(text))
                else:
                    self._held_text.append(text)
            case {"delta": {"type": "thinking_delta", "thinking": text}} if text:
                events.append(ReasoningDelta(text))
            case {"delta": {"type": "input_json_delta", "partial_json": text}, "index": index}:
                if index in self._writing:
                    self._writing[index][1].append(text)
            case {"content_block": {"type": "tool_use"} as block, "index": index}:
                self._writing[index] = (block, [])
                self._call_ids.append(block["id"])
            case {"type": "message_start", "message": message}:
                if self._unread:
                    raise Lost(TITLE, "missed a message")
                self.model = message.get("model") or self.model
                self._tokens = message.get("usage") or {}
                self._writing, self._held_text, self._stop_reason = {}, [], ""
            case {"type": "message_delta", "delta": {"stop_reason": str(reason)}}:
                self._stop_reason = reason
                self._end_response(event.get("usage") or {}, events)

    def _end_response(self, usage: Json, events: list[Event]) -> None:
        tokens = self._tokens | {name: count for name, count in usage.items() if count is not None}
        self._count(
            Usage(
                fresh=tokens.get("input_tokens") or 0,
                cache_read=tokens.get("cache_read_input_tokens") or 0,
                cache_write=tokens.get("cache_creation_input_tokens") or 0,
                output=tokens.get("output_tokens") or 0,
            )
        )
        for block, pieces in self._writing.values():
            arguments = "".join(pieces) or dumps(block.get("input") or {}).decode()
            self._collect(Call(block["id"], block["name"], arguments))
        if self._calls:
            events += map(TextDelta, self._held_text)
            self._finish("tool_calls", events)

    def _result(self, result: Json, events: list[Event]) -> None:
        reason = _REASONS.get(self._stop_reason, "stop")
        if result.get("is_error"):
            if reason == "stop" or self._usage is None or result.get("api_error_status"):
                raise self._error(result)
        elif self.setup.schema is not None:
            output, text = result.get("structured_output"), "".join(self._held_text)
            events.append(TextDelta(structured.answer(self.setup.schema, output, text)))
        self._finish(reason, events)

    def _check_tools(self, offered: set[str]) -> None:
        wanted = self._tool_names | (set() if self.setup.schema is None else {structured.TOOL})
        wanted = {_LISTED_AS.get(name, name) for name in wanted}
        if missing := sorted(wanted - offered):
            what = "the output format" if missing == [structured.TOOL] else f"the tool {missing[0]}"
            raise ProxyError(400, "agent_lost_tool", f"{TITLE} cannot take the schema of {what}.")
        if extra := sorted(offered - wanted):
            message = f"{TITLE} was stopped, because it offered the model its own tool {extra[0]}."
            raise ProxyError(502, "agent_own_tool", message)

    def _error(self, result: Json) -> ProxyError:
        status = result.get("api_error_status")
        if status == 401 or (self._failure == "authentication_failed" and not status):
            if launch.has_key(self._agent):
                return key_refused(TITLE)
            return login_refused(TITLE, self._login_command())
        words = result.get("result") or " ".join(result.get("errors") or [])
        return refused(TITLE, 429 if self._failure == "rate_limit" else status, words)

    def _login_command(self) -> str:
        return typed(self._agent.binary, "auth", "login")
