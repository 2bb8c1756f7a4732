"""OpenCode. On overflow it compacts by itself, given the Chat dialect's usual error."""

from anyport.clients.base import Client, Headers
from anyport.core.request import Request
from anyport.core.turn import Kind

_TITLE_OPENER = "Generate a title for this conversation"


class OpenCode(Client):
    name = "opencode"

    def sent(self, user_agent: str, headers: Headers) -> bool:
        return user_agent.startswith("opencode/") or "x-opencode-session-id" in headers

    def kind(self, headers: Headers, request: Request) -> Kind:
        if not request.tools:
            said = [item.text for item in request.items if item.role == "user"]
            if said and said[0].startswith(_TITLE_OPENER):
                return "title"
            if len(said) == 1 and "<conversation>" in said[0]:
                return "compaction"
        return "subagent" if "x-parent-session-id" in headers else "main"
