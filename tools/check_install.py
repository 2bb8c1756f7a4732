"""Install anyport in every way that a user may, and try each: `python -m tools.check_install`.

The sources are a wheel of the work tree and the git URL of the last commit. Each is installed with
pip and with `uv tool install`, outside the checkout, and must serve a turn and the workbench.
It needs the network.
"""

import argparse
import itertools
import os
import re
import shutil
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.e2e.support import wheels

OLDEST = (3, 11)
INSTALLERS = {"pip": wheels.install_with_pip, "uv tool": wheels.install_with_uv}


def oldest_and_newest():
    """Of the supported Pythons that pyenv or PATH has."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or "~/.pyenv").expanduser()
    folders = [*pyenv.glob("versions/3.*/bin"), *map(Path, os.get_exec_path())]
    found = {sys.version_info[:2]: sys.executable}
    for folder in folders:
        if folder.name == "shims":  # pyenv's stand-ins fail unless their version is selected
            continue
        for program in folder.glob("python3.*"):
            if minor := re.fullmatch(r"python3\.(\d+)(\.exe)?", program.name):
                found.setdefault((3, int(minor[1])), str(program))
    versions = sorted(version for version in found if version >= OLDEST)
    return list(dict.fromkeys([found[versions[0]], found[versions[-1]]]))


def works(install, source, python):
    with TemporaryDirectory(prefix="anyport-install-") as name:
        folder = Path(name)
        try:
            program = install(source, python, folder)
            wheels.check_commands(program, folder)
            wheels.check_serving(program, folder)
        except Exception:
            traceback.print_exc()
            return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", nargs="*", help="by default the oldest and newest supported here")
    pythons = [
        shutil.which(name) or parser.error(f"there is no program {name}")
        for name in parser.parse_args().python or oldest_and_newest()
    ]
    outcomes = []
    with TemporaryDirectory() as dist:
        sources = {"wheel": wheels.build_wheel(Path(dist)), "git": f"git+{wheels.ROOT.as_uri()}"}
        for python, source, installer in itertools.product(pythons, sources, INSTALLERS):
            version = wheels.run(python, "--version").strip()
            outcomes.append(works(INSTALLERS[installer], sources[source], Path(python).absolute()))
            verdict = "ok" if outcomes[-1] else "FAILED"
            print(f"{version:<15} {source:<6} {installer:<8} {verdict}", flush=True)
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
