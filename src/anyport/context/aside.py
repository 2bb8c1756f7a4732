"""Calls that a client makes for itself: compactions, titles, checks and token counts.

They get the user's edits, and change nothing.
"""

import re
from itertools import takewhile

from msgspec import structs

from anyport.context.align import align
from anyport.context.follow import Left, moved_to, new_pieces
from anyport.context.pieces import Place, split
from anyport.context.plain import flattened
from anyport.context.rebuild import rebuild
from anyport.context.scrub import scrubbed
from anyport.context.transcript import Transcript
from anyport.core.parts import Text
from anyport.core.request import Request
from anyport.core.source import revise

# OpenCode's flattened history. The closing tag may also occur inside it, so the last one counts.
_FLAT = re.compile(r"<conversation>\n?(.*)</conversation>", re.DOTALL)
_FLAT_RESULT_CHARS = 2000  # it keeps no more of a result, or the summary call would overflow


def edit_aside(request: Request, transcript: Transcript) -> Request:
    new = split(request.items, request.system)
    pairs = align(transcript.nodes, new, rewritten=True)
    related = any(piece.content.role in ("user", "assistant") for piece in pairs.values())

    def fate(left: Left) -> Place:
        stays = related and left.node.place != "sent" and left.follows_match
        return left.node.place if stays else "gone"

    moved = moved_to(transcript, new, pairs, fate)
    own_prompt = takewhile(lambda node: node.role == "system", moved.cursor)
    exempt = {piece.id for node in own_prompt for piece in node.pieces}
    quoted = [piece for piece in new_pieces(transcript, moved) if piece.id not in exempt]
    changes = moved.changes | scrubbed(transcript, quoted)
    return rebuild(request, structs.replace(moved, changes=changes))


def edit_compaction(request: Request, transcript: Transcript | None, prompt: str) -> Request:
    """Summarise the edited transcript, by the user's own `prompt` if there is one."""
    text = _instruction(request)
    alone = sum(item.role not in ("system", "developer") for item in request.items) == 1
    flat = _FLAT.search(text) if alone else None
    if not flat:
        request = edit_aside(request, transcript) if transcript else request
        return _with_instruction(request, prompt) if prompt else request
    before, history, after = text[: flat.start(1)], flat[1], text[flat.end(1) :]
    if prompt:
        after = f"</conversation>\n\n{prompt}"
    if transcript:
        history = flattened(transcript, _FLAT_RESULT_CHARS)
        before, after = (_clean(prose, transcript) for prose in (before, after))
    changed = before + history + after
    return request if changed == text else _with_instruction(request, changed)


def _clean(prose: str, transcript: Transcript) -> str:
    (piece,) = split((), (Text(prose),))[0].pieces
    change = scrubbed(transcript, [piece]).get(piece.id)
    return change.content.text if change and change.content else prose


def _instruction_at(request: Request) -> int | None:
    """The item that ends with what the client asks of the model."""
    for index in reversed(range(len(request.items))):
        item = request.items[index]
        if item.role != "system":
            is_text = item.role == "user" and item.parts and type(item.parts[-1]) is Text
            return index if is_text else None
    return None


def _instruction(request: Request) -> str:
    index = _instruction_at(request)
    part = None if index is None else request.items[index].parts[-1]
    return part.text if type(part) is Text else ""


def _with_instruction(request: Request, text: str) -> Request:
    index = _instruction_at(request)
    if index is None:
        return request
    items = list(request.items)
    items[index] = revise(items[index], parts=(*items[index].parts[:-1], Text(text)))
    return structs.replace(request, items=tuple(items))
