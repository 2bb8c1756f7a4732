"""Real client requests. They hold vendors' schemas, so they are kept outside the repository."""

import json
import os
from pathlib import Path

import pytest

_BESIDE_CHECKOUT = Path(__file__).parents[3] / "shared" / "data" / "captures"
FOLDER = Path(os.environ.get("ANYPORT_TEST_CAPTURES", _BESIDE_CHECKOUT))
_ABSENT = "no client captures: set ANYPORT_TEST_CAPTURES to their folder"


def capture(name):
    """For instance `claude/02-text`: a dict of client, method, path, headers and body."""
    if not FOLDER.is_dir():
        pytest.skip(_ABSENT)
    return json.loads((FOLDER / f"{name}.json").read_text("utf-8"))


def capture_names(pattern="*/*"):
    """For `parametrize`."""
    names = [f"{path.parent.name}/{path.stem}" for path in sorted(FOLDER.glob(f"{pattern}.json"))]
    return names or [pytest.param("", marks=pytest.mark.skip(reason=_ABSENT))]
