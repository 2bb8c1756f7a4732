"""Fits the options: tool choice, reasoning effort, output limit and format."""

from msgspec import structs

from anyport.core.items import Item
from anyport.core.json import Json
from anyport.core.notes import Notes
from anyport.core.profile import Profile
from anyport.core.request import OutputFormat, Request, ToolChoice
from anyport.core.tokens import request_tokens
from anyport.fit.tools import Toolset

_COMMON_EFFORTS = {"minimal": "low", "xhigh": "high", "max": "high"}
_ANY_OBJECT = OutputFormat(b'{"type":"object"}')


def fit_options(request: Request, toolset: Toolset, profile: Profile, notes: Notes) -> Request:
    options = request.options
    changes: Json = {}
    if options.tool_choice:
        request, changes["tool_choice"] = _fit_choice(request, options.tool_choice, toolset, notes)
    if not request.tools and options.parallel_calls is not None:
        changes["parallel_calls"] = None
    if options.effort and profile.reasoning is False:
        notes.add("effort_dropped", "The model takes no reasoning effort.")
        changes |= {"effort": None, "thinking_budget": None}
    elif options.effort in _COMMON_EFFORTS and request.dialect != profile.dialect:
        notes.add("effort_mapped", "The reasoning effort became the nearest common one.")
        changes["effort"] = _COMMON_EFFORTS[options.effort]
    if options.max_tokens and options.max_tokens > (limit := _output_room(request, profile)) > 0:
        notes.add("max_tokens_lowered", f"The backend has room for {limit} output tokens.")
        changes["max_tokens"] = limit
    if options.output and not options.output.schema and not profile.json_object:
        notes.add("format_mapped", "JSON output is asked for with a schema for any object.")
        changes["output"] = _ANY_OBJECT
    if not changes:
        return request
    return structs.replace(request, options=structs.replace(options, **changes))


def _output_room(request: Request, profile: Profile) -> int:
    """The largest output limit that the backend takes with this prompt; 0 if it takes any."""
    limits = [profile.max_output] if profile.max_output else []
    if profile.shared_window and profile.window:
        limits.append(max(profile.window - request_tokens(request), profile.window // 16))
    return min(limits, default=0)


def _fit_choice(
    request: Request, choice: ToolChoice, toolset: Toolset, notes: Notes
) -> tuple[Request, ToolChoice | None]:
    obeyed = toolset.profile.tool_choices
    if not request.tools:
        return request, choice if toolset.native else None
    if choice.mode == "named":
        name = toolset.name_for(choice.name, choice.namespace)
        chosen = tuple([tool for tool in request.tools if tool.name == name])
        if not chosen and not toolset.native:
            notes.add("tool_choice_dropped", "The chosen tool is not among those offered.")
            return request, None
        choice = ToolChoice("named", name, choice.namespace if toolset.native else "")
    if choice.mode == "auto" or choice.mode in obeyed:
        return request, choice

    notes.add("tool_choice_enforced", f"The backend ignores a tool_choice of {choice.mode}.")
    if choice.mode == "none":
        return structs.replace(request, tools=()), None
    if choice.mode == "named":
        request = structs.replace(request, tools=chosen)
    if "required" in obeyed:
        return request, ToolChoice("required")
    demand = f"Answer by calling {choice.name or 'one of the tools'}."
    return structs.replace(request, items=(*request.items, Item.of_text("user", demand))), None
