"""Running the client as if the shell had started it: its terminal, its signals, its status."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from anyport.core.errors import SetupError
from anyport.launch import windows


def find_client(name: str) -> str | None:
    if sys.platform == "win32":
        return windows.find_program(name, os.get_exec_path())
    return shutil.which(name)


async def run_client(command: list[str], env: Mapping[str, str]) -> int:
    """The client's exit status; 128 + N if signal N ended it."""
    try:
        if sys.platform == "win32":
            command = windows.without_cmd(command, os.get_exec_path())
        client = subprocess.Popen(command, env=env)  # noqa: ASYNC220 (asyncio cannot see a stop)
    except OSError as error:
        raise SetupError(f"Cannot start {command[0]}: {error.strerror}.") from None
    with _signals_to(client):
        status = await asyncio.to_thread(_wait, client)
    return 128 - status if status < 0 else status


if sys.platform == "win32":

    @contextmanager
    def _signals_to(client: "subprocess.Popen[bytes]") -> Iterator[None]:
        """The console gives Ctrl-C to the client too."""
        numbers = (signal.SIGINT, signal.SIGBREAK)
        before = {number: signal.signal(number, lambda *_: None) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _wait(client: "subprocess.Popen[bytes]") -> int:
        return client.wait()

else:
    _FROM_KEYS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
    _OTHERS = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGCONT)

    @contextmanager
    def _signals_to(client: "subprocess.Popen[bytes]") -> Iterator[None]:
        def forward(number: int) -> None:
            # The terminal signals its whole foreground group; twice would mean "quit" to some.
            if client.returncode is None and not (number in _FROM_KEYS and _in_foreground()):
                os.kill(client.pid, number)

        loop = asyncio.get_running_loop()
        for number in (*_FROM_KEYS, *_OTHERS):
            loop.add_signal_handler(number, forward, number)
        try:
            yield
        finally:
            for number in (*_FROM_KEYS, *_OTHERS):
                loop.remove_signal_handler(number)

    def _wait(client: "subprocess.Popen[bytes]") -> int:
        while os.WIFSTOPPED(status := os.waitpid(client.pid, os.WUNTRACED)[1]):
            if _in_foreground():  # Ctrl-Z: the shell takes the terminal back only once we stop too
                os.kill(os.getpid(), signal.SIGSTOP)
        client.returncode = os.waitstatus_to_exitcode(status)
        return client.returncode

    def _in_foreground() -> bool:
        try:
            with Path("/dev/tty").open("rb", buffering=0) as terminal:
                return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
        except OSError:
            return False
