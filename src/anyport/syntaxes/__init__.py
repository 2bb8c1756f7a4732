"""The ways in which models spell a tool call. `table` lists them and `group` reads them.

Every reader is a generator over a `Cursor`. It yields when it has run out of text, so it reads
like an ordinary parser and cannot tell how the stream was cut.
"""
