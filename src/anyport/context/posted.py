"""A whole transcript, posted as the user wants it, as the edits that lead there."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from anyport.context.editor import Editor, written
from anyport.context.edits import Delete, Replace, Restore
from anyport.context.pieces import Node, NodeRole
from anyport.context.transcript import Entry, InvalidEdit, Transcript


class _Block(Struct):
    text: str


class PostedItem(Struct):
    id: str | None = None
    type: str = "text"
    text: str | None = None
    content: str | list[_Block] | None = None  # as in a message of the Chat or Responses API

    def own_text(self) -> str:
        if self.type not in ("text", "message"):
            raise InvalidEdit(f"Only text can be inserted, not an item of type {self.type!r}.")
        if isinstance(self.content, list):
            return "\n\n".join([block.text for block in self.content])
        return self.content or self.text or ""


class PostedNode(Struct):
    items: list[PostedItem]
    id: str | None = None
    role: NodeRole | None = None


def apply_posted(transcript: Transcript, posted: Sequence[PostedNode]) -> Transcript:
    editor = Editor(transcript)
    order = {node.id: at for at, node in enumerate(transcript.nodes) if node.place != "gone"}
    named = Counter(node.id for node in posted if node.id in order)
    if twice := [id_ for id_, times in named.items() if times > 1]:
        raise InvalidEdit(f"Node {twice[0]} is in the transcript twice.")
    for node, _ in transcript.shown:
        if node.id not in named:
            editor.apply(Delete(node.id))

    known = [transcript.nodes[order[wanted.id]] for wanted in posted if wanted.id in order]
    unmoved = _longest_in_order(known, order)
    after: str | None = None
    for wanted in posted:
        home = transcript.nodes[order[wanted.id]] if wanted.id in order else None
        role = wanted.role or (home.role if home else "user")
        added = wanted.items
        if home:
            if role != home.role:
                raise InvalidEdit(f"The role of node {home.id} cannot change.")
            added = _update(editor, home, wanted.items)
            after = (home if home.id in unmoved else editor.move(home, after)).id
        elif not added:
            raise InvalidEdit("A new node needs at least one item.")
        if added:
            after = editor.insert(after, role, [written(role, i.own_text()) for i in added]).id
    return editor.result("Replace the transcript")


def _update(editor: Editor, node: Node, items: list[PostedItem]) -> list[PostedItem]:
    """Bring the node's own items into line, and give the others."""
    own = {piece.id for piece in node.pieces}
    wanted = {item.id: item for item in items if item.id is not None and item.id in own}

    def shown() -> dict[str, Entry]:
        return {entry.piece.id: entry for entry in editor.shown(node)}

    before = shown()
    for id_ in wanted.keys() - before.keys():
        editor.apply(Restore(id_))
    now = shown()
    for id_, item in wanted.items():
        if item.text is not None and id_ in now and item.text != now[id_].content.text:
            editor.apply(Replace(id_, item.text))
    for id_ in before.keys() - wanted.keys():
        editor.apply(Delete(id_))
    added = [item for item in items if item.id not in own]
    if added and node.locked:
        editor.apply(Delete(node.id))  # refused, with the reason
    return added


def _longest_in_order(nodes: list[Node], order: dict[str, int]) -> set[str]:
    """The most nodes that can stay where they are. Locked ones cannot move, so they stay."""
    locks = sorted(order[node.id] for node in nodes if node.locked)
    passed = 0
    ends: list[int] = []
    chains: list[tuple[str, object]] = []  # linked lists, by length
    for node in nodes:
        at = order[node.id]
        if bisect_left(locks, at) == passed:
            length = bisect_left(ends, at)
            ends[length : length + 1] = [at]
            chains[length : length + 1] = [(node.id, chains[length - 1] if length else None)]
        passed += node.locked
    ids: set[str] = set()
    link: object = chains[-1] if chains else None
    while isinstance(link, tuple):
        ids.add(link[0])
        link = link[1]
    return ids
