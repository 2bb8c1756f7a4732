"""The reason code of a reply in which the scanner found no call at all."""

import re

from anyport.core.json import json_object
from anyport.repair.echoes import shows_call
from anyport.repair.toolbox import Toolbox, is_identifier
from anyport.syntaxes.table import CALL_MARKS, CLOSERS

_SNIPPET = re.compile(r"""([\w.-]+)\{\s*["']?\w+["']?\s*:.*\}""", re.S)
_LEADING_NAME = re.compile(r"""\[?\s*\{\s*["'](?:name|tool|tool_name)["']\s*:\s*["']([^"']+)""")


def why_no_call(text: str, toolbox: Toolbox) -> str:
    text = text.strip()
    if text.startswith(tuple(CALL_MARKS)) and text.endswith(tuple(CLOSERS)):
        return "abstain_malformed_unrecoverable_json"
    if (snippet := _SNIPPET.fullmatch(text)) and not toolbox.knows(snippet[1]):
        return "abstain_unknown_tool"
    if (leading := _LEADING_NAME.match(text)) and (name := toolbox.resolve(leading[1])):
        if not text.count("}"):
            return "abstain_malformed_unrecoverable_json"
        if len(json_object(text) or ()) == 1 and toolbox.schema(name).required:
            return "abstain_missing_required_args"
    named = [name for name in toolbox.by_name if name in text]
    if any(any(shows_call(text, name)) for name in named):
        return "abstain_quoted_call"
    several = sum(map(is_identifier, named)) > 1
    return "abstain_ambiguous_multiple_tools" if several else "abstain_no_tool_intent"
