"""How to tell, by its content alone, that a file is of a kind that an option writes."""

import json
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from cubebuild.project.outputs import MANIFEST

_HEAD = 4096  # bytes
_AXIS_LABEL = b"operations to a byte"


class FileKind(NamedTuple):
    name: str
    matches: Callable[[bytes], bool]


def _json_object(content: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(content), dict):
            return data
    return {}


def _has_results(content: bytes, *keys: str) -> bool:
    data = _json_object(content)
    if data.keys() != {"format", "results"} or not isinstance(rows := data["results"], list):
        return False
    return all(isinstance(row, dict) and {"kernel", *keys} <= row.keys() for row in rows)


def _lines(content: bytes) -> list[str]:
    return [line for line in content.decode("utf-8-sig", errors="replace").splitlines() if line.strip()]


def _is_junit(content: bytes) -> bool:
    return bool(re.match(r"(<\?xml[^>]*>)?\s*<testsuites?[\s>/]", "\n".join(_lines(content[:_HEAD]))))


def _is_page(content: bytes, command: str) -> bool:
    head = "\n".join(_lines(content[:_HEAD]))
    return head.startswith("<!DOCTYPE html>") and f"\n<title>cubebuild {command}: " in head


def _is_table(content: bytes, command: str) -> bool:
    """Not if anyone has written in it."""
    heading, *rows = _lines(content) or [""]
    return heading.startswith(f"### cubebuild {command}: ") and all(row.startswith("|") for row in rows)


def _is_depfile(content: bytes) -> bool:
    """A Makefile may start with the same target, but it has a recipe."""
    target, *rest = _lines(content) or [""]
    return target.endswith(f"{MANIFEST}: \\") and all(re.fullmatch(r"  \S.*|[^\s#].*:", line) for line in rest)


def _is_roofline(content: bytes) -> bool:
    if content.startswith(b"\x89PNG"):  # its text is pixels, so it is known by its width and its dots to a metre
        marks = (b"IHDR" + (1320).to_bytes(4), b"pHYs" + (4331).to_bytes(4), b"Software\0Matplotlib")
        return all(mark in content[:_HEAD] for mark in marks)
    if content.startswith(b"%PDF"):
        return b"Matplotlib" in content and _AXIS_LABEL in _pdf_text(content)
    return content.startswith(b"<?xml") and b"Matplotlib" in content[:_HEAD] and _AXIS_LABEL in content


def _pdf_text(content: bytes) -> bytes:
    """Kerning cuts a label into several strings."""
    strings = []
    for stream in content.split(b">>\nstream\n")[1:]:
        with suppress(zlib.error):
            strings += re.findall(rb"\(([^()]*)\)", zlib.decompressobj().decompress(stream, 1 << 24))
    return b"".join(strings)


def schema_of(kind: str) -> FileKind:
    return FileKind(
        f"cubebuild's {kind} schema", lambda content: _json_object(content).get("title") == f"cubebuild {kind}"
    )


RESULTS = FileKind("a JSON report of `verify`", lambda content: _has_results(content, "target", "evidence"))
JUNIT = FileKind("a JUnit report", _is_junit)
PAGE = FileKind("an HTML report of `verify`", lambda content: _is_page(content, "verify"))
TABLE = FileKind("a Markdown report of `verify`", lambda content: _is_table(content, "verify"))
PROOFS = FileKind("a JSON report of `prove`", lambda content: _has_results(content, "properties"))
PROOF_PAGE = FileKind("an HTML report of `prove`", lambda content: _is_page(content, "prove"))
PROOF_TABLE = FileKind("a Markdown report of `prove`", lambda content: _is_table(content, "prove"))
FIGURES = FileKind("a JSON report of `bench`", lambda content: _has_results(content, "target", "median_seconds"))
PROFILES = FileKind("a JSON report of `profile`", lambda content: _has_results(content, "target", "findings"))
PROFILE_PAGE = FileKind("an HTML report of `profile`", lambda content: _is_page(content, "profile"))
ROOFLINE = FileKind("a plot of `bench`", _is_roofline)
PLANS = FileKind(
    "a saved plan", lambda content: {"format", "spec_name", "spec", "variants"} <= _json_object(content).keys()
)
DEPFILE = FileKind("a depfile of `gen`", _is_depfile)
