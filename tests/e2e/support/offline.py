"""Run a command where only loopback exists: `python -m tests.e2e.support.offline pytest ...`.

The real clients call their vendors as they start. A network namespace keeps those calls on this
machine. Where the system offers none, the command runs as it is.
"""

import os
import shutil
import socket
import struct
import subprocess
import sys

MARK = "E2E_OFFLINE"
_SET_FLAGS, _UP = 0x8914, 0x1  # SIOCSIFFLAGS, IFF_UP


def namespace_command():
    if not shutil.which("unshare"):
        return None
    for flags in ("-n", "-rn"):
        if (
            subprocess.run(["unshare", flags, "true"], capture_output=True, check=False).returncode
            == 0
        ):
            return ["unshare", flags]
    return None


def could_be_more_offline():
    return MARK not in os.environ and namespace_command() is not None


def main(command):
    if command[0] == "--inside":
        import fcntl

        with socket.socket() as control:
            fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        os.environ[MARK] = "1"
        command = command[1:]
    elif MARK not in os.environ and (unshare := namespace_command()):
        command = [*unshare, sys.executable, __file__, "--inside", *command]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
