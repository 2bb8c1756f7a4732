"""New ids. They go into replies only: a random value in a request would break the prefix."""

from os import urandom


def new_id(prefix: str) -> str:
    return prefix + urandom(12).hex()
