"""The linter, the type checker and axe, as pinned in package.json."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]
MODULES = ROOT / "node_modules"
AXE = MODULES / "axe-core" / "axe.min.js"


def npm(*arguments, check=True, **options):
    program = shutil.which("npm") or sys.exit("The page's checks need Node.js and npm.")
    return subprocess.run([program, *arguments], cwd=ROOT, check=check, **options)


def prepare():
    pins = json.loads((ROOT / "package.json").read_text("utf-8"))["devDependencies"]
    if any(_installed(name) != version for name, version in pins.items()):
        npm("install", "--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error")


def _installed(name):
    manifest = MODULES / name / "package.json"
    return manifest.exists() and json.loads(manifest.read_text("utf-8"))["version"]
