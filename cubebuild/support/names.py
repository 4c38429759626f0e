"""Names that clash with no others."""

from collections.abc import Container
from itertools import chain, count


def unused_name(wanted: str, taken: Container[str]) -> str:
    return next(name for name in chain([wanted], (f"{wanted}_{n}" for n in count(2))) if name not in taken)
