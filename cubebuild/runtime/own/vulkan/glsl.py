"""A user's GLSL to SPIR-V."""

import re
from pathlib import Path

from cubebuild.ir.sources import SourceFile
from cubebuild.runtime.errors import CompileError, NotEmulated
from cubebuild.runtime.own.texts import span_in, text_in
from cubebuild.runtime.toolchains import spirv
from cubebuild.support.diagnostics import Diagnostic, SpecError

_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)["<]([^">\n]+)[">]', re.MULTILINE)
_VERSION = re.compile(r"^[ \t]*#[ \t]*version\b.*\n", re.MULTILINE)
_MESSAGE = re.compile(r"^(ERROR|WARNING): (?:\S*/)?(\d+)\.glsl:(\d+): (?:'(.*?)' : )?(.*?) *$", re.MULTILINE)
_UNKNOWN_EXTENSION = "extension not supported"
_MOST_ERRORS = 5


def compile_glsl(file: SourceFile, vulkan: str) -> bytes:
    """glslang gets numbered copies of the file and its headers, since it takes less than glslc and shaderc do.

    It refuses a byte order mark, `#include <...>`, and any `#include` without its own extension.
    """
    paths, texts = [file.path], list[str]()

    def renamed(include: re.Match[str]) -> str:
        candidates = (folder / include[2] for folder in (paths[len(texts)].parent, file.path.parent, *file.include))
        if (header := next(filter(Path.is_file, candidates), None)) is None:
            return include[0]  # an error, unless a condition leaves it out
        paths.extend({header := header.resolve()} - set(paths))
        return f'{include[1]}"{paths.index(header)}.glsl"'

    while len(texts) < len(paths):
        texts.append(_INCLUDE.sub(renamed, text_in(paths[len(texts)])) + "\n")
    if version := _VERSION.search(texts[0]):
        head, rest = texts[0][: version.end()], texts[0][version.end() :]
        texts[0] = f"{head}#extension GL_GOOGLE_include_directive : enable\n#line {head.count(chr(10)) + 1}\n{rest}"
    try:
        return spirv.compile_files({f"{number}.glsl": text for number, text in enumerate(texts)}, file.defines, vulkan)
    except CompileError as problem:
        raise _reworded(str(problem), paths) from None


def _reworded(log: str, paths: list[Path]) -> CompileError | SpecError | NotEmulated:
    errors: list[Diagnostic] = []
    for severity, number, line, token, message in _MESSAGE.findall(log):
        span = span_in(paths[int(number)], int(line))
        if _UNKNOWN_EXTENSION in message and not errors:
            name = message.split()[-1]
            return NotEmulated(f"{span.path}:{span.line}: the glslang that is installed does not know `{name}`")
        if severity == "ERROR" and message != "compilation terminated":
            errors.append(Diagnostic(f"`{token}`: " * bool(token) + message, span))
    if errors:
        return SpecError(*errors[:_MOST_ERRORS])
    return CompileError(f"{paths[0]}: {log.replace('0.glsl', '').strip()}")
