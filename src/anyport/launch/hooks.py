"""The hooks that open the workbench on `ctx`, and tell the proxy when the main turn runs."""

import shlex
import subprocess
import sys

from anyport.core.json import Json
from anyport.launch.recipe import Launch

EVENTS = ("UserPromptSubmit", "Stop")


def table(launch: Launch) -> Json:
    """In the form that Claude Code and Codex share."""
    # -P keeps the user's project, where hooks run, off the import path.
    words = [sys.executable, "-P", "-m", "anyport", "hook"]
    words += ["--url", launch.target.url, "--state", str(launch.state)]
    if sys.platform == "win32":  # the hook's shell may be Git's bash, which eats backslashes
        line = subprocess.list2cmdline([word.replace("\\", "/") for word in words])
    else:
        line = shlex.join(words)
    return {event: [{"hooks": [{"type": "command", "command": line}]}] for event in EVENTS}
