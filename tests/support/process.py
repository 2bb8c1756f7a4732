"""The real `anyport` command, as a child process."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.http import Endpoint, eventually
from tests.support.sdks import conversation

COMMAND = [sys.executable, "-m", "anyport"]


def run_anyport(*arguments, env=None, **options):
    """Run a command that ends by itself. `env` is added to ours, which conftest has cleaned."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        check=False,
        **{"stdin": subprocess.DEVNULL, "timeout": 100, **options},
    )


class Served(Endpoint):
    def __init__(self, process, log):
        super().__init__("")
        self.process = process
        self._log = log

    @property
    def output(self):
        """Everything that it has printed so far."""
        return self._log.read_text("utf-8")

    def conversation(self, dialect="chat", **arguments):
        return conversation(dialect, self.url, **arguments)

    def interrupt(self):
        """Ctrl-C. Gives the exit status."""
        self.process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
        return self.process.wait(30)


@contextmanager
def anyport_process(*arguments, env=None, port=0, wait=100):
    with TemporaryDirectory() as folder, (log := Path(folder, "log")).open("wb") as output:
        process = subprocess.Popen(
            [*COMMAND, "--port", str(port), *map(str, arguments)],
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        served = Served(process, log)

        def address():
            assert process.poll() is None, served.output
            return re.search(r"listening on (http://\S+)", served.output)

        try:
            served.url = eventually(address, wait)[1]
            yield served
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
