"""Stand-ins for names and ids that a backend would refuse. Each depends on its original alone."""

import re
from collections.abc import Container

from anyport.core.items import digest

_UNSAFE = re.compile(r"[^a-zA-Z0-9_]")


def safe_name(name: str, pattern: str, taken: Container[str] = ()) -> str:
    if re.fullmatch(pattern, name) and name not in taken:
        return name
    plain = _UNSAFE.sub("_", name)
    mark = digest(name).hex()[:8]
    for keep in (52, 20, 0):
        # Both ends stay: the start names the server, the end names the tool.
        short = (
            plain if len(plain) <= keep else plain[: keep // 2] + plain[len(plain) - keep // 2 :]
        )
        for candidate in (f"{short}_{mark}", f"t_{short}_{mark}"):
            if re.fullmatch(pattern, candidate) and candidate not in taken:
                return candidate
    return f"t{digest(name, 1).hex()[:8]}"


def safe_id(original: str, ordinal: int, pattern: str) -> str:
    """`ordinal` tells apart the calls of one history that share an id."""
    mark = digest(original, ordinal).hex()
    usual = f"call_{mark[:24]}"
    return usual if re.fullmatch(pattern, usual) else mark[:9]  # the length that Mistral wants


def id_for(name: str, ordinal: int) -> str:
    """An id for a call that came without one."""
    return f"call_{_UNSAFE.sub('_', name)[:28]}_{ordinal}"
