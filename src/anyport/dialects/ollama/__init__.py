"""Ollama's native API: /api/chat and /api/generate."""

from anyport.dialects.base import Dialect
from anyport.dialects.ollama.backend_reply import Reader
from anyport.dialects.ollama.backend_request import encode_request
from anyport.dialects.ollama.client_reply import Writer, encode_error, load_reply
from anyport.dialects.ollama.client_request import decode_generate_request, decode_request
from anyport.dialects.ollama.wire import NAME

__all__ = ["DIALECT", "decode_generate_request", "decode_request", "load_reply"]

DIALECT = Dialect(NAME, Writer, encode_error, encode_request, Reader, root="/api", framing="ndjson")
