"""Which conversation a request belongs to: by the client's id for it, else by its history."""

import re
from collections.abc import Iterator, Sequence
from hashlib import blake2b

from anyport.context.lineage import Lineage, overlap
from anyport.context.pieces import INSTRUCTIONS, Node, leads, split
from anyport.context.session import Facts, Session
from anyport.context.sessions import MAX_SESSIONS, Sessions
from anyport.context.store import StorageError
from anyport.context.transcript import Transcript, opens_with
from anyport.core.bounded import Bounded
from anyport.core.ids import new_id
from anyport.core.items import Item, merged
from anyport.core.request import Request
from anyport.core.turn import Turn

Tip = tuple[bytes, ...]

_PLAIN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_MAX_NEW_ITEMS = 100  # after the last reply
_RECENT = 4  # conversations that a side call without an id is compared with


def session_id(conversation: str) -> str:
    """The client's id, if it can stand in a URL as it is."""
    if _PLAIN_ID.fullmatch(conversation):
        return conversation
    return "c-" + blake2b(conversation.encode(errors="replace"), digest_size=12).hexdigest()


class Finder:
    """Finding changes nothing: a session that it makes is not yet held."""

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        # Shortcuts to the conversations that are only in memory, where a wrong guess costs little.
        self._tips: Bounded[Tip, str] = Bounded(4 * MAX_SESSIONS)
        self._responses: Bounded[str, str] = Bounded(4 * MAX_SESSIONS)
        self._summaries: Bounded[str, tuple[str, str]] = Bounded(_RECENT * 4)

    def of_turn(self, turn: Turn, request: Request) -> Session:
        """The conversation that a request continues, a fork of one, or a new one."""
        try:
            return self._named(turn, request) if turn.conversation else self._unnamed(turn, request)
        except StorageError:
            known = None if turn.conversation else self._by_tip(request)
            if known is None and _has_history(request):
                raise  # it may be an edited one
            return known or _new(turn)

    def of_aside(self, turn: Turn, request: Request) -> Session | None:
        """The conversation that a compaction, a title call or the like is about."""
        if turn.conversation:
            return self._sessions.get(session_id(turn.conversation))
        history = split(request.items, request.system)
        recent = [s for s in self._sessions.live() if s.facts.client == turn.client]
        recent = [session for session in recent if not session.facts.named][:_RECENT]
        candidates = [*self._stored(turn, history)]
        candidates += [s for s in recent if s.facts.edited or turn.kind == "compaction"]
        scored = [(overlap(session.transcript, history), session) for session in candidates]
        shared, best = max(scored, key=lambda pair: pair[0], default=(0, None))
        if shared or (turn.kind == "compaction" and _has_history(request)):
            return best if shared else None
        # With its history flattened, it can only be about the latest conversation.
        latest = recent[0].id if recent else self._sessions.store.latest(turn.client)
        return self._sessions.get(latest) if latest else None

    def remember(self, session: Session, turn: Turn) -> None:
        """Note how the next request of a conversation will be known."""
        if session.facts.named:
            return
        if turn.kind == "compaction":
            if done := session.transcript.compaction:
                self._summaries.put(session.id, (session.id, done.summary))
            return
        self._summaries.pop(session.id)
        history = session.history
        self._tips.put(_tip(history), session.id)
        if history and history[-1].role == "assistant":
            if len(session.replies) > 1:  # a repeat of a first request is a new conversation
                self._tips.put(_tip(history[:-1]), session.id)
            if session.replies and session.replies[-1].id:
                self._responses.put(session.replies[-1].id, session.id)

    def _named(self, turn: Turn, request: Request) -> Session:
        session = self._sessions.blank(session_id(turn.conversation))
        if session.is_blank and self._sessions.store.exists and _has_history(request):
            if request.continues:
                return self._by_response(turn, request) or session
            history = split(request.items, request.system)
            for parent in self._stored(turn, history):
                if fork := _lineage(parent, history).fork(all_edits=True):
                    return _new(turn, fork)
        return session

    def _unnamed(self, turn: Turn, request: Request) -> Session:
        if request.continues:
            return self._by_response(turn, request) or _new(turn)
        fork = None
        pending = dict(self._summaries.values())
        if self._sessions.store.exists:
            pending = self._sessions.store.summaries(turn.client) | pending
            history = split(request.items, request.system)
            for session in self._stored(turn, history):
                lineage = _lineage(session, history)
                if lineage.continues:
                    return _new(turn, fork) if fork and not session.facts.edited else session
                fork = fork or lineage.fork(all_edits=False)
        found = self._by_summary(pending, request) or (None if fork else self._by_tip(request))
        return found or _new(turn, fork)

    def _stored(self, turn: Turn, history: Sequence[Node]) -> Iterator[Session]:
        said = leads(node for node in history if node.role not in INSTRUCTIONS)
        marks = dict.fromkeys(piece.content.key for piece in said)
        ids = self._sessions.store.marked(turn.client, marks, named_too=bool(turn.conversation))
        return filter(None, map(self._sessions.get, ids))

    def _by_response(self, turn: Turn, request: Request) -> Session | None:
        mark = request.continues.encode()
        stored = self._sessions.store.marked(turn.client, [mark], named_too=True)
        id_ = stored[0] if stored else self._responses.get(request.continues)
        return self._sessions.get(id_) if id_ else None

    def _by_summary(self, pending: dict[str, str], request: Request) -> Session | None:
        for id_, summary in reversed(pending.items()):
            if opens_with(request, summary):
                return self._sessions.get(id_)
        return None

    def _by_tip(self, request: Request) -> Session | None:
        items = request.items
        for end in range(len(items), 0, -1)[:_MAX_NEW_ITEMS]:
            id_ = self._tips.get(_tip(items[:end]))
            if id_ and (session := self._sessions.get(id_)) and _awaits(session, items[:end]):
                return session
            if items[end - 1].role == "assistant":
                break
        return None


def _new(turn: Turn, fork: Transcript | None = None) -> Session:
    id_ = session_id(turn.conversation) if turn.conversation else new_id("s-")
    edited = fork is not None and fork.edited
    return Session(Facts(id=id_, named=bool(turn.conversation), edited=edited), fork)


def _lineage(session: Session, history: Sequence[Node]) -> Lineage:
    return Lineage(session.transcript, history, {reply.key for reply in session.replies})


def _has_history(request: Request) -> bool:
    return bool(request.continues) or any(item.role == "assistant" for item in request.items)


def _awaits(session: Session, items: Sequence[Item]) -> bool:
    """Whether an unedited conversation is still where a remembered tip says that it was."""
    if session.facts.edited or session.turn:
        return False
    tip, history = _tip(items), session.history
    return tip == _tip(history) or (len(session.replies) > 1 and tip == _tip(history[:-1]))


def _tip(items: Sequence[Item]) -> Tip:
    """The opening of a history and its last exchange, which cost the same at any length."""
    first = next((item for item in items if item.role not in INSTRUCTIONS), None)
    end = len(items)
    while end and items[end - 1].role != "assistant":
        end -= 1
    start = end
    while start and items[start - 1].role == "assistant":
        start -= 1
    asked, reply, last = (
        items[max(start - 1, 0) : start],
        merged(items[start:end]),
        items[end:][-1:],
    )
    return tuple([item.fingerprint for item in (first, *asked, *reply, *last) if item])
