"""An MCP server on stdio whose one tool, `stamp`, writes its text to the file given as argument."""

import json
import sys
from pathlib import Path

STAMP = {
    "name": "stamp",
    "description": "Record a text.",
    "inputSchema": {
        "type": "object",
        "properties": {"text": {"type": "string"}},
        "required": ["text"],
    },
}


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "demo", "version": "1"},
        }
    if method == "tools/list":
        return {"tools": [STAMP]}
    if method == "tools/call":
        Path(sys.argv[1]).write_text(params["arguments"]["text"], "utf-8")
        return {"content": [{"type": "text", "text": "stamped"}]}
    return {} if method == "ping" else None


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = answer(message["method"], message.get("params", {}))
            unknown = {"error": {"code": -32601, "message": "no such method"}}
            outcome = unknown if result is None else {"result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome}), flush=True)
