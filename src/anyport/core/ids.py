"""New ids. They go into replies only: a random value in a request would break the prefix."""

from secrets import token_hex


def new_id(prefix: str) -> str:
    return prefix + token_hex(12)
