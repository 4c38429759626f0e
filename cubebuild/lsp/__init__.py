"""The language server. Whatever looks at a spec's text runs in a worker, so no text can stop the server itself.

`checking` gives the diagnostics and types, with the compiler. `reading` answers the rest from the text alone, which
may be half typed.
"""
