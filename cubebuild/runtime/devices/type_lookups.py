"""Spares wgpu most of its start-up time, which cffi spends on looking up C types by name."""

import re
from typing import Any


def shorten_type_lookups(ffi: Any) -> None:
    """To parse `WGPULimits *`, cffi first parses a line for each of the hundreds of typedefs that it knows.

    Only those that the text names can bear on it, so its parser is shown no others. That has no public interface, and
    a cffi that is built otherwise is left as it is.
    """
    parser: Any = getattr(ffi, "_parser", None)
    if not (hasattr(parser, "_parse") and hasattr(parser, "_declarations")):
        return

    def parse(source: str) -> Any:
        names = (f"typedef {word}" for word in re.findall(r"\w+", source))
        sparse = type(parser)()
        sparse._declarations = {name: parser._declarations[name] for name in names if name in parser._declarations}
        return sparse._parse(source)

    parser._parse = parse
