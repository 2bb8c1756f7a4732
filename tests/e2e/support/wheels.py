"""Building anyport's wheel, installing it elsewhere, and trying what was installed."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin

from tests.support.http import Endpoint, eventually
from tests.support.script import WEATHER, Say
from tests.support.sdks import conversation
from tests.support.server import ScriptedServer

ROOT = Path(__file__).parents[3]
FOLDER = ROOT / ".cache" / "wheels"
OFFLINE = ("--no-index", "--find-links", FOLDER)
# In HTML, a link or a script; in a module, an import.
_REFERENCE = re.compile(r"""(?:\b(?:src|href)=|\bfrom |\bimport )"([\w./-]+\.(?:js|css|svg))\"""")
_COMMENT = re.compile(r"/\*\*.*?\*/", re.DOTALL)  # these import types, which are never loaded


def prepare():
    """Fetch all that building and installing need, so that the tests can do both offline."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    needed = project["build-system"]["requires"] + project["project"]["dependencies"]
    stamp, wanted = FOLDER / "pins", "\n".join([sys.version, *needed])
    if not stamp.exists() or stamp.read_text("utf-8") != wanted:
        print("Downloading anyport's dependencies as wheels", flush=True)
        shutil.rmtree(FOLDER, ignore_errors=True)
        run(sys.executable, "-m", "pip", "wheel", "--wheel-dir", FOLDER, *needed)
        stamp.write_text(wanted, "utf-8")


def run(*command, **options):
    """Gives its output, and shows it only on failure."""
    options = {"env": _environment(), "stdin": subprocess.DEVNULL, **options}
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=False, **options
    )
    assert done.returncode == 0, f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}"
    return done.stdout


def build_wheel(folder, *flags):
    run(sys.executable, "-m", "pip", "wheel", *flags, "--no-deps", "--wheel-dir", folder, ROOT)
    [wheel] = folder.glob("anyport-*.whl")
    return wheel


def install_with_pip(source, python, folder, *flags):
    """Gives the installed command."""
    run(python, "-m", "venv", folder / "venv")
    scripts = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    run(shutil.which("python", path=scripts), "-m", "pip", "install", *flags, source, cwd=folder)
    return shutil.which("anyport", path=scripts)


def install_with_uv(source, python, folder, *flags):
    """Gives the installed command. The user's own tools are left alone."""
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    install = [sys.executable, "-m", "uv", "tool", "install", "--python", python, *flags, source]
    run(*install, cwd=folder, env=_environment() | places)
    return shutil.which("anyport", path=folder / "bin")


def check_commands(program, folder):
    assert re.fullmatch(r"anyport \d\S*\n", run(program, "--version", cwd=folder))
    assert "--backend" in run(program, "completion", "bash", cwd=folder)
    assert "after: call" in run(program, "demo", cwd=folder)


def check_serving(program, folder):
    with ScriptedServer("chat") as backend, _serving(program, backend.url, folder) as url:
        # Repair reads the call out of the text, so its lazy imports must be installed too.
        call = f'{{"name": "{WEATHER["name"]}", "arguments": {{"city": "Oslo"}}}}'
        backend.script(Say(f"<tool_call>{call}</tool_call>"), Say("It snows."))
        talk = conversation("messages", url, stream=True, tools=[WEATHER])
        assert talk.ask("The weather?").calls == [(WEATHER["name"], {"city": "Oslo"})]
        assert talk.give_results("snow").text == "It snows."
        assert any(path.endswith(".js") for path in _page_files(Endpoint(url)))


def _page_files(proxy):
    """The workbench's page and all that it loads, each of which must be served."""
    paths = ["/ui/"]
    for path in paths:
        response = proxy.get(path)
        assert response.status == 200, f"{path} gave {response.status}"
        code = _COMMENT.sub("", response.text)
        named = {urljoin(path, name) for name in _REFERENCE.findall(code)}
        paths.extend(named - set(paths))
    return paths


@contextmanager
def _serving(program, backend_url, folder):
    log = folder / "log"
    command = [program, "--backend", backend_url, "--port", "0"]
    env = _environment() | {"ANYPORT_HOME": str(folder / "home")}
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )

    def address():
        assert process.poll() is None, log.read_text("utf-8")
        return re.search(r"listening on (http://\S+)", log.read_text("utf-8"))

    try:
        yield eventually(address, 60)[1]
    finally:
        process.kill()
        process.wait()


def _environment():
    """Nothing in it may lead back to the checkout, or hold the user's own settings."""
    unwanted = ("PYTHONPATH", "VIRTUAL_ENV", "ANYPORT_")
    return {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
