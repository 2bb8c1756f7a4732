"""Finding the llama.cpp children of one process."""

import os
import subprocess

import pytest

needs_ps = pytest.mark.skipif(os.name != "posix", reason="lists processes with ps")


def model_children(parent):
    """Command lines, by process id."""
    return {
        int(pid): command
        for pid, ppid, _, command in _processes()
        if int(ppid) == parent and "builtin.child" in command
    }


def is_running(pid):
    return any(int(row[0]) == pid and not row[2].startswith("Z") for row in _processes())


def _processes():
    listing = subprocess.check_output(["ps", "-Awwo", "pid=,ppid=,stat=,args="], text=True)
    return [row for line in listing.splitlines() if len(row := line.split(None, 3)) == 4]
