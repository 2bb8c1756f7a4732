"""The real command on a terminal, while it gets a model."""

import os
import re
import select
import signal
import subprocess
from contextlib import suppress

import pytest

from anyport.cli.builtin import FALLBACK
from tests.backends.builtin.tiny import repo_files
from tests.support.http import eventually, free_port
from tests.support.process import COMMAND

pty = pytest.importorskip("pty")
termios = pytest.importorskip("termios")


class Terminal:
    def __init__(self, stack, *arguments):
        self.keyboard, device = pty.openpty()
        termios.tcsetwinsize(device, (24, 100))
        self.process = subprocess.Popen(
            [*COMMAND, "--port", "0", *arguments], stdin=device, stdout=device, stderr=device
        )
        os.close(device)
        self.screen = b""
        stack.callback(os.close, self.keyboard)
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)

    def shows(self, words):
        with suppress(OSError):  # the command has ended
            while select.select([self.keyboard], [], [], 0)[0] and (
                more := os.read(self.keyboard, 4096)
            ):
                self.screen += more
        return words.encode() in re.sub(rb"\x1b\[[\d;]*m", b"", self.screen)

    def wait_for(self, words):
        eventually(lambda: self.shows(words), 60)

    def type(self, text):
        os.write(self.keyboard, text.encode())


def test_bare_anyport_asks_then_downloads_converts_and_serves(hub, stack):
    hub.repos[FALLBACK.repo] = repo_files()
    terminal = Terminal(stack, "--discover", f"127.0.0.1:{free_port()}")
    terminal.wait_for(f"Download {FALLBACK} (1 MB) from Hugging Face? [Y/n]")
    assert hub.downloads == []
    terminal.type("\n")
    terminal.wait_for("listening on")
    terminal.wait_for("4,096")
    assert terminal.shows("model.safetensors: 100%")
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.process.wait(30) in (0, 130)
    assert not terminal.shows("Traceback")


def test_no_means_no_download(hub, stack):
    hub.repos["acme/M"] = {"M.gguf": b"weights"}
    terminal = Terminal(stack, "--backend", "hf:acme/M")
    terminal.type("maybe\n No \n")
    terminal.wait_for("Nothing was downloaded")
    assert terminal.process.wait(30) != 0
    assert hub.downloads == []


def test_ctrl_c_during_a_download_is_clean_and_leaves_no_half_file(hub, stack):
    hub.repos["acme/M"] = {"M.gguf": b"weights" * 1000}
    hub.stall = "M.gguf"
    terminal = Terminal(stack, "--backend", "hf:acme/M")
    terminal.type("y\n")
    assert hub.stalled.wait(60)
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.process.wait(30) in (0, 130)
    assert not terminal.shows("Traceback")
    assert [path for path in hub.cache.glob("models--*/**/*") if path.is_file()] == []


def test_ctrl_c_at_the_question_is_clean(hub, stack):
    hub.repos["acme/M"] = {"M.gguf": b"weights"}
    terminal = Terminal(stack, "--backend", "hf:acme/M")
    terminal.wait_for("[Y/n]")
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.process.wait(30) in (0, 130)
    assert not terminal.shows("Traceback")
