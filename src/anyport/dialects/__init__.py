"""The five protocols. Each translates only between its own wire form and the core types.

Every folder is laid out alike: `wire` (types), `client_request` and `client_reply` (the side that
faces a client), `backend_request` and `backend_reply` (the side that faces a backend).
"""

from functools import cache
from importlib import import_module

from anyport.dialects.base import Dialect


@cache
def dialect_named(name: str) -> Dialect:
    """`name` is one of `core.profile.DialectName`, and the name of a folder here."""
    dialect: Dialect = import_module(f"{__name__}.{name}").DIALECT
    return dialect
