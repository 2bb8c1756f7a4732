"""Every syntax, once. docs/repair.md and the tests are checked against this table."""

from functools import partial

from anyport.syntaxes import harmony, tagged
from anyport.syntaxes.reading import Syntax

XML = "repaired_xml_tool_block"
TOKENS = "repaired_special_tokens"
PYTHON = "repaired_pythonic_call"
_CALL = '{"name":"f","arguments":{"k":"v"}}'


def _deepseek(*names: str) -> tuple[str, ...]:
    """Its tokens, also as they look when typed in ASCII."""
    spellings = [(bar, gap) for bar in ("｜", "|", "｜｜") for gap in "▁_ "]
    return tuple(f"<{bar}{n.replace(' ', gap)}{bar}>" for n in names for bar, gap in spellings)


def _dsml(slash: str) -> tuple[str, ...]:
    kinds = ("tool_calls", "function_calls")
    return tuple(f"<{slash}{prefix}{kind}>" for prefix in tagged.DSML for kind in kinds)


# Those that are told by their payload. All but GLM need no marks when they are the whole reply.
JSON = Syntax("Bare JSON", "repaired_json_content", _CALL)
FENCED = Syntax("Fenced JSON", "repaired_markdown_json", f"```json\n{_CALL}\n```")
SNIPPET = Syntax("Snippet", "repaired_toolname_snippet", 'f{k: "v"}')
PYTHONIC = Syntax(
    "Pythonic", PYTHON, '[f(k="v")]', opens=("<|python_start|>",), closes=("<|python_end|>",)
)
GLM = Syntax("GLM", XML, "<tool_call>f<arg_key>k</arg_key><arg_value>v</arg_value></tool_call>")

SYNTAXES = (
    Syntax(
        "Hermes, Qwen 2.5 and 3, SmolLM2",
        XML,
        f"<tool_call>{_CALL}</tool_call>",
        opens=("<tool_call>", "<seed:tool_call>"),
        closes=("</tool_call>", "</seed:tool_call>"),
    ),
    Syntax(
        "Qwen3-Coder, Qwen 3.5",
        XML,
        "<tool_call>\n<function=f>\n<parameter=k>\nv\n</parameter>\n</function>\n</tool_call>",
    ),
    GLM,
    Syntax(
        "Llama tag",
        XML,
        '<function=f>{"k":"v"}</function>',
        opens=tagged.CALL_OPENERS,
        closes=tagged.CALL_CLOSERS,
        read=tagged.read_named_tag,
    ),
    Syntax(
        "MiniMax M2",
        XML,
        '<minimax:tool_call><invoke name="f"><parameter name="k">v</parameter></invoke>'
        "</minimax:tool_call>",
        opens=("<minimax:tool_call>",),
        closes=("</minimax:tool_call>",),
    ),
    Syntax(
        "DeepSeek DSML",
        XML,
        '<｜DSML｜tool_calls><｜DSML｜invoke name="f"><｜DSML｜parameter name="k" string="true">v'
        "</｜DSML｜parameter></｜DSML｜invoke></｜DSML｜tool_calls>",
        opens=_dsml(""),
        closes=_dsml("/"),
    ),
    Syntax(
        "OLMo 3",
        XML,
        '<function_calls>f(k="v")</function_calls>',
        opens=("<function_calls>",),
        closes=("</function_calls>",),
    ),
    Syntax(
        "Other tags",
        XML,
        '<tool_code>f("v")</tool_code>',
        opens=("<tool_code>", "<tool>", "<tools>", "<tool_calls>", "<tool_use>", "<TOOLCALL>"),
        closes=(
            "</tool_code>",
            "</tool>",
            "</tools>",
            "</tool_calls>",
            "</tool_use>",
            "</TOOLCALL>",
        ),
        name_alone=False,
    ),
    Syntax(
        "Named tag",
        XML,
        '<tool name="f">{"k":"v"}</tool>',
        opens=tagged.PLAIN_OPENERS,
        read=partial(tagged.read_named_tag, name_alone=False),
    ),
    Syntax(
        "Granite 3",
        TOKENS,
        f"<|tool_call|>[{_CALL}]",
        opens=("<|tool_call|>", "<function_call>"),
        closes=("<|/tool_call|>", "</function_call>"),
    ),
    Syntax("Phi-4-mini", TOKENS, f"functools[{_CALL}]", opens=("functools[",), anywhere=False),
    Syntax(
        "gpt-oss harmony",
        TOKENS,
        '<|channel|>commentary to=functions.f <|constrain|>json<|message|>{"k":"v"}<|call|>',
        opens=harmony.TOKENS,
        closes=("<|call|>",),
        read=harmony.read_harmony,
    ),
    Syntax(
        "gpt-oss without its tokens",
        TOKENS,
        'assistantcommentary to=functions.f json{"k":"v"}',
        opens=harmony.STRIPPED,
        read=harmony.read_harmony,
        anywhere=False,
    ),
    Syntax("Mistral", TOKENS, '[TOOL_CALLS]f[ARGS]{"k":"v"}', opens=("[TOOL_CALLS]",)),
    Syntax("Mistral, older", TOKENS, f"[TOOL_CALLS] [{_CALL}]"),
    Syntax(
        "Llama JSON",
        TOKENS,
        '<|python_tag|>{"name":"f","parameters":{"k":"v"}}',
        opens=("<|python_tag|>",),
    ),
    Syntax(
        "DeepSeek V3.1",
        TOKENS,
        '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>f<｜tool▁sep｜>{"k":"v"}<｜tool▁call▁end｜>'
        "<｜tool▁calls▁end｜>",
        opens=_deepseek("tool calls begin", "tool call begin"),
        closes=_deepseek("tool calls end", "tool call end"),
    ),
    Syntax(
        "DeepSeek V3",
        TOKENS,
        '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>f\n```json\n{"k":"v"}\n'
        "```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    ),
    Syntax(
        "Kimi K2",
        TOKENS,
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>"
        '{"k":"v"}<|tool_call_end|><|tool_calls_section_end|>',
        opens=("<|tool_calls_section_begin|>", "<|tool_call_begin|>"),
        closes=("<|tool_calls_section_end|>", "<|tool_call_end|>"),
    ),
    Syntax(
        "Gemma 4",
        TOKENS,
        '<|tool_call>call:f{k:<|"|>v<|"|>}<tool_call|>',
        opens=("<|tool_call>",),
        closes=("<tool_call|>",),
    ),
    Syntax(
        "FunctionGemma",
        TOKENS,
        "<start_function_call>call:f{k:<escape>v<escape>}<end_function_call>",
        opens=("<start_function_call>",),
        closes=("<end_function_call>",),
    ),
    Syntax(
        "LFM2",
        TOKENS,
        '<|tool_call_start|>[f(k="v")]<|tool_call_end|>',
        opens=("<|tool_call_start|>",),
        remarks=True,
    ),
    PYTHONIC,
    Syntax("Gemma 3", PYTHON, '```tool_code\nprint(f(k="v"))\n```'),
    JSON,
    FENCED,
    SNIPPET,
)

OPENERS = {mark: syntax for syntax in SYNTAXES for mark in syntax.opens}
CLOSERS = {mark: syntax for syntax in SYNTAXES for mark in syntax.closes}
CALL_MARKS = [mark for mark, syntax in OPENERS.items() if syntax.anywhere]
SEPARATORS = ("[ARGS]", "[CALL_ID]", "<|tool_call_argument_begin|>", *_deepseek("tool sep"))

# Openers of inline thinking, each with its closer.
THINKING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
