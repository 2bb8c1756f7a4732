"""The built-in model: llama.cpp's own server in a child process, behind an ordinary HTTP backend.

`hub` and `convert` get a model onto the disk, `process` starts `child` on it. Only `hub`, `convert`
and `child` need the extra `local`, and nothing here imports them.
"""

from anyport.backends.builtin.files import ModelFiles, names_model
from anyport.backends.builtin.process import serve_model

__all__ = ["ModelFiles", "names_model", "serve_model"]
