"""Reading and preprocessing the text of a shader or an OpenCL file, and pointing into it."""

import codecs
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from cubebuild.ir.sources import OwnSource, SourceFile
from cubebuild.runtime.errors import CompileError
from cubebuild.runtime.toolchains import scratch_folder
from cubebuild.runtime.toolchains.cc import SystemCompiler
from cubebuild.runtime.toolchains.remedies import install
from cubebuild.support.diagnostics import Span, SpecError, error
from cubebuild.support.phrases import listed


def text_in(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as problem:
        raise CompileError(f"cannot read {path}: {problem.strerror}") from problem


def check_encoding(path: Path) -> None:
    """Some editors on Windows save UTF-16, of which a compiler here makes a page of nonsense."""
    with suppress(OSError), path.open("rb") as file:
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise CompileError(f"`{path}` is in UTF-16; save it as UTF-8")


def span_in(path: str | Path, line: int, column: int = 0) -> Span:
    """With no column, of the whole line."""
    text = ""
    with suppress(CompileError, IndexError):
        text = text_in(Path(path)).split("\n")[line - 1]
    if column:
        return Span(str(path), line, column, len(re.split(r"\W", text[column - 1 :])[0]) or 1, text)
    return Span(str(path), line, len(text) - len(text.lstrip()) + 1, len(text.strip()), text)


def lacking(source: OwnSource, what: str, name: str, known: Iterable[str]) -> SpecError:
    return error(f"`{source.file.path}` has no {what} `{name}`; it has {listed(known) or 'none'}", source.span)


def preprocessed(file: SourceFile, *macros: str) -> str:
    """By the C preprocessor, with line markers, and with none of this machine's own macros or headers."""
    defines = [f"-D{macro}" for macro in (*macros, *(f"{name}={value}" for name, value in file.defines))]
    folders = [f"-I{folder}" for folder in (file.path.parent, *file.include)]
    options = ("-E", "-x", "c", "-undef", "-nostdinc", *defines, *folders, str(file.path.absolute()))
    with scratch_folder() as folder:  # or half the text would come with each error
        _preprocessor().run(*options, "-o", str(folder / "text"))
        text = text_in(folder / "text")
    return re.sub(r"\\U(000[0-9a-f]{5})", lambda code: chr(int(code[1], 16)), text)  # as GCC spells names beyond ASCII


@cache
def _preprocessor() -> SystemCompiler:
    return SystemCompiler("C", "CC", "cc", ["-w"], install("a C compiler"))
