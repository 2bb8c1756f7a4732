"""Editable context: what the model reads is the client's history with the user's edits applied.

A history is split into nodes and pieces (`pieces`). A `transcript` holds the pieces that the client
last sent (the cursor) and, apart from them, what the user changed about each. For every request,
`align` finds which piece is which, `follow` moves the cursor, and `rebuild` applies the changes.
Calls that a client makes on the side leave the cursor alone (`aside`).

All of that is pure. `sessions` and `store` keep the state, and `stage` is what the pipeline calls.
"""

from anyport.context.stage import Context

__all__ = ["Context"]
