"""The Gemini API as Google serves it: unknown names and unsigned calls are refused."""

import base64
import json
import re
from itertools import count

from tests.support.script import Seen, pieces, require

PLACEHOLDER = "skip_thought_signature_validator"
_STATUSES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
_FIELDS = {
    "request": "contents systemInstruction tools toolConfig generationConfig safetySettings "
    "cachedContent",
    "generationConfig": "maxOutputTokens temperature topP topK seed presencePenalty "
    "frequencyPenalty stopSequences responseMimeType responseSchema responseJsonSchema "
    "thinkingConfig candidateCount responseModalities responseLogprobs logprobs mediaResolution",
    "thinkingConfig": "includeThoughts thinkingBudget thinkingLevel",
    "content": "role parts",
    "part": "text thought thoughtSignature inlineData fileData functionCall functionResponse "
    "executableCode codeExecutionResult videoMetadata partMetadata mediaResolution",
    "functionCall": "id name args",
    "functionResponse": "id name response parts willContinue scheduling",
    "tool": "functionDeclarations googleSearch codeExecution urlContext",
    "declaration": "name description parameters parametersJsonSchema behavior response",
}
_DATA = {
    *("text", "inlineData", "fileData", "functionCall", "functionResponse"),
    *("executableCode", "codeExecutionResult"),
}
_ids = count(1)
_issued = set()


def generates(path):
    return path.endswith((":generateContent", ":streamGenerateContent"))


def discover(server, method, path, body):
    entries = {
        f"/v1beta/models/{name}": {
            "name": f"models/{name}",
            "displayName": name,
            "inputTokenLimit": server.window,
            "outputTokenLimit": 8192,
            "supportedGenerationMethods": ["generateContent", "countTokens"],
            "thinking": True,
        }
        for name in server.models
    }
    if path.endswith(":countTokens"):
        return {"totalTokens": len(json.dumps(body)) // 4}
    return {"models": list(entries.values())} if path == "/v1beta/models" else entries.get(path)


def error(message, status):
    return {
        "error": {"code": status, "message": message, "status": _STATUSES.get(status, "INTERNAL")}
    }


def _checked(value, kind):
    """Its fields in camel case. A name that starts with `future` stands for a later version's."""
    require(isinstance(value, dict), f"Invalid value at '{kind}'")
    fields = {re.sub("_(.)", lambda m: m[1].upper(), name): v for name, v in value.items()}
    for name in fields:
        known = name in _FIELDS[kind].split() or name.startswith("future")
        require(known, f"Invalid JSON payload received. Unknown name \"{name}\" at '{kind}'")
    return fields


def read(path, headers, body):
    route = re.fullmatch(r"/v1beta/models/(.+):(\w+)", path)
    require(route, f"unexpected path {path}")
    seen = Seen(route[1], route[2] == "streamGenerateContent")
    body = _checked(body, "request")
    require(body.get("contents"), "contents is not specified")
    _read_config(_checked(body.get("generationConfig", {}), "generationConfig"))
    _read_tools(body, seen)
    if "systemInstruction" in body:
        parts = _checked(body["systemInstruction"], "content")["parts"]
        seen.system = "\n\n".join(_checked(part, "part")["text"] for part in parts)
    _read_contents([_checked(content, "content") for content in body["contents"]], seen)
    return seen


def _read_config(config):
    thinking = _checked(config.get("thinkingConfig", {}), "thinkingConfig")
    require(not {"thinkingBudget", "thinkingLevel"} <= set(thinking), "set a budget or a level")
    require(-1 <= thinking.get("thinkingBudget", 0) <= 24576, "thinking budget is out of range")
    require(len(config.get("stopSequences", [])) <= 5, "too many stop sequences")
    schemas = {"responseSchema", "responseJsonSchema"} & set(config)
    require(len(schemas) < 2, "responseSchema must be omitted if responseJsonSchema is set")
    is_text = config.get("responseMimeType", "text/plain") == "text/plain"
    require(not (schemas and is_text), "a response schema needs a response mime type")


def _read_tools(body, seen):
    for tool in body.get("tools", []):
        for given in _checked(tool, "tool").get("functionDeclarations", []):
            declaration = _checked(given, "declaration")
            name = declaration["name"]
            require(re.fullmatch(r"[A-Za-z_][\w.:-]{0,127}", name), f"Invalid function name {name}")
            require(name not in seen.tools, f"Duplicate function declaration found: {name}")
            both = {"parameters", "parametersJsonSchema"} <= set(declaration)
            require(not both, "parameters and parametersJsonSchema exclude each other")
            seen.tools.append(name)
    calling = body.get("toolConfig", {}).get("functionCallingConfig", {})
    require(seen.tools or not calling, "Function calling config is set without declarations.")
    allowed = calling.get("allowedFunctionNames", [])
    require(set(allowed) <= set(seen.tools), "allowedFunctionNames must be declared")
    require(not allowed or calling["mode"] in ("ANY", "VALIDATED"), "allowed names need mode ANY")


def _read_contents(contents, seen):
    unanswered, last_role = [], None
    for content in contents:
        role = content.get("role", "user")
        require(role in ("user", "model"), "Please use a valid role: user, model.")
        require(content.get("parts"), "contents.parts must not be empty.")
        if not role == last_role == "model":
            said, thought = len(seen.texts), len(seen.reasoning)
        parts = [_checked(part, "part") for part in content["parts"]]
        calls = [part for part in parts if "functionCall" in part]
        answers = [
            _checked(part["functionResponse"], "functionResponse")
            for part in parts
            if "functionResponse" in part
        ]
        if answers or role == "user":
            require(
                sorted(answer.get("name", "") for answer in answers) == sorted(unanswered),
                "Please ensure that the number of function response parts is equal to the number "
                "of function call parts of the function call turn.",
            )
            unanswered = []
        if calls:
            require(role == "model" and last_role, "A function call turn must follow a user turn.")
            require("thoughtSignature" in calls[0], "Function call is missing a thought_signature.")
            unanswered += [part["functionCall"]["name"] for part in calls]
        for part in parts:
            _read_part(part, "assistant" if role == "model" else role, seen)
        if role == last_role == "model":
            _join_chunks(seen, said, thought)
        last_role = role


def _join_chunks(seen, said, thought):
    """The SDK's chat keeps each chunk of a stream as a content, and timing decides the cuts."""
    if texts := seen.texts[said:]:
        seen.texts[said:] = [("assistant", "".join(text for _, text in texts))]
    if thoughts := seen.reasoning[thought:]:
        seen.reasoning[thought:] = ["".join(thoughts)]


def _read_part(part, role, seen):
    is_future = any(name.startswith("future") for name in part)
    require(len(_DATA & set(part)) == 1 or is_future, "a part must have one kind of data")
    if signature := part.get("thoughtSignature"):
        standard = signature.replace("-", "+").replace("_", "/")
        require(signature == PLACEHOLDER or standard in _issued, "Corrupted thought signature.")
    if part.get("text") and part.get("thought"):
        seen.reasoning.append(part["text"])
    elif part.get("text"):
        seen.texts.append((role, part["text"]))
    elif blob := part.get("inlineData"):
        require(blob.get("mimeType", blob.get("mime_type")), "inlineData needs a mimeType")
        seen.images.append(blob["data"].replace("-", "+").replace("_", "/"))
    elif "functionCall" in part:
        call = _checked(part["functionCall"], "functionCall")
        require(isinstance(call.get("args", {}), dict), "args must be an object")
        seen.calls.append((call["name"], call.get("args", {})))
    elif answer := part.get("functionResponse"):
        response = answer.get("response")
        require(isinstance(response, dict), "response must be an object")
        text = response.get("output", response.get("error"))
        seen.results.append(text if isinstance(text, str) else json.dumps(response))
        for attached in answer.get("parts", []):
            _read_part(_checked(attached, "part"), role, seen)


def issue(signature=None):
    """A signature that the server will take back. Ours hold a + and a /, as real ones do."""
    signature = signature or base64.b64encode(b"\xfb\xff\xbfsigned %d" % next(_ids)).decode()
    _issued.add(signature)
    return signature


def _parts(say, seen, split):
    """As Gemini 3 signs: the first call, or else the end of the reply."""
    thinking = seen.body.get("generationConfig", {}).get("thinkingConfig", {})
    shown = thinking.get("includeThoughts", thinking.get("include_thoughts"))
    parts = [{"text": text, "thought": True} for text in split(say.reasoning) if shown]
    parts += [{"text": text} for text in split(say.text)]
    calls = [
        {"functionCall": {"name": name, "args": json.loads(args) if type(args) is str else args}}
        for name, args in say.calls
    ]
    if calls:
        calls[0]["thoughtSignature"] = issue()
    return parts, calls


def response(parts, finish=None, model="scripted", **fields):
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
    if finish:
        candidate["finishReason"] = finish
    return {"candidates": [candidate], "modelVersion": model, "responseId": "resp-1", **fields}


def chunk(parts, finish=None, model="scripted", **fields):
    """One frame; also for tests that spell a stream out."""
    return frame(response(parts, finish, model, **fields))


def frame(value):
    return f"data: {json.dumps(value, ensure_ascii=False)}\r\n\r\n".encode()


def _ending(say, seen, parts):
    usage = {
        "promptTokenCount": say.input_tokens,
        "cachedContentTokenCount": say.cached_tokens,
        "candidatesTokenCount": say.output_tokens,
        "totalTokenCount": say.input_tokens + say.output_tokens,
        "promptTokensDetails": [{"modality": "TEXT", "tokenCount": say.input_tokens}],
    }
    finish = "MAX_TOKENS" if say.finish == "length" else "STOP"
    return response(parts, finish, seen.model, usageMetadata=usage)


def whole(say, seen):
    parts, calls = _parts(say, seen, lambda text: [text] if text else [])
    if say.text and not calls:
        parts[-1]["thoughtSignature"] = issue()
    return _ending(say, seen, parts + calls)


def stream(say, seen):
    require("alt=sse" in seen.path, "this server streams only events")
    parts, calls = _parts(say, seen, pieces)
    usage = {"promptTokenCount": say.input_tokens, "totalTokenCount": say.input_tokens}
    frames = [chunk([part], model=seen.model, usageMetadata=usage) for part in parts + calls]
    signed = {"thoughtSignature": issue()} if say.text and not calls else {}
    return [*frames, frame(_ending(say, seen, [{"text": "", **signed}]))]
