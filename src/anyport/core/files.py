"""Files that several processes may create at the same moment."""

import os
from pathlib import Path


def publish(draft: Path, path: Path) -> None:
    """Make a finished `draft` appear at `path`, unless a file is there. The draft may stay."""
    try:
        os.link(draft, path)
    except OSError:  # it is there by now, or the file system has no links
        if not path.exists():
            draft.rename(path)
