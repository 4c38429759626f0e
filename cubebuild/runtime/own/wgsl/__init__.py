"""A user's WGSL. wgpu checks it but reflects nothing, so its declarations are read here."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cubebuild.ir.program import Triple
from cubebuild.ir.sources import OwnSource, SourceFile
from cubebuild.runtime.errors import CompileError, DeviceLimit, NotEmulated, Unavailable
from cubebuild.runtime.own.bindings import (
    Binding,
    BindingKind,
    Reflection,
    Resource,
    Shader,
    interface_of,
    reflection_of,
)
from cubebuild.runtime.own.cxx.tokens import Token, spelling, tokens_of
from cubebuild.runtime.own.interface import Interface
from cubebuild.runtime.own.texts import lacking, preprocessed, span_in, text_in
from cubebuild.runtime.own.wgsl.layouts import Layouts
from cubebuild.runtime.own.wgsl.syntax import Declaration, Text, arguments, without_comments
from cubebuild.support.diagnostics import Span, SpecError, error
from cubebuild.symbolic.formula import Number

_PLANE_NAME = re.compile(r"(subgroup|quad)[A-Z_]\w*|num_subgroups")
_PLACE = re.compile(r"┌─ .*:(\d+):(\d+)$", re.MULTILINE)
# How wgpu words what it lacks, or what the device does.
_GAP = re.compile(
    r"not (yet )?(supported|implemented|available)|unimplemented|unsupported|capabilit|feature|unknown .*extension"
    r"|multi-?dimensional|exceeds the .*limit|`subgroup_?matrix",
    re.IGNORECASE,
)


def kernels_in(file: SourceFile) -> list[Interface]:
    """A size that cannot be worked out yet, as one from an override with no value, is left open."""
    own = WgslFile(file)
    layouts, found = Layouts(own.text, {}), []
    for name, entry in own.text.entries.items():
        cube_dim = None
        with suppress(CompileError, Unavailable):
            cube_dim = _cube_dim(entry, layouts)
        resources = _resources(own.text, own.text.reached(iter([name])), layouts)
        found.append(interface_of(name, resources, cube_dim, own.span(entry.name))[0])
    return found


class WgslFile:
    """WGSL has no preprocessor, so projects add one like C's. A file with directives or `defines` goes through that."""

    def __init__(self, file: SourceFile) -> None:
        self.file, self._origins = file, list[tuple[str, int]]()
        code = without_comments(text_in(file.path))
        if foreign := re.search(r"^[ \t]*#(import|define_import_path)\b|#\{|\{\{\w+\}\}", code, re.MULTILINE):
            place = f"{file.path}:{code.count(chr(10), 0, foreign.start()) + 1}"
            raise NotEmulated(f"{place}: `{foreign[0].strip()}` is for a preprocessor other than C's")
        if file.defines or re.search(r"^\s*#", code, re.MULTILINE):
            code = self._without_markers(preprocessed(file))
        self.text = Text(code)

    def _without_markers(self, code: str) -> str:
        kept, path, number = [], str(self.file.path), 1
        for line in code.split("\n"):
            if re.match(r'# \d+ "', line):
                [marked] = tokens_of(f"{line}\n.")
                path, number = marked.path, marked.line
                continue
            kept.append("" if line.startswith("#pragma") else line)
            self._origins.append((path, number))
            number += 1
        return "\n".join(kept)

    def span(self, token: Token) -> Span:
        return self._span(token.line)

    def _span(self, line: int, column: int = 0) -> Span:
        if self._origins:  # a macro moves what follows it, so only the line is sure
            return span_in(*self._origins[min(line, len(self._origins)) - 1])
        return span_in(self.file.path, line, column)

    @contextmanager
    def rewording(self) -> Iterator[None]:
        """Puts wgpu's complaints at the user's own line."""
        try:
            yield
        except CompileError as problem:
            raise self._reworded(problem) from None

    def _reworded(self, problem: CompileError) -> SpecError | DeviceLimit:
        lines = [line.strip() for line in str(problem).split("\n")]
        prose = [
            line for line in lines if line and not re.match(r"[\d ]*[│┌·]|Validation Error|Caused by|In wgpu", line)
        ]
        labels = [found[1] for line in lines if (found := re.search(r"\^ +(?!naga::|\^)(\S.*)", line))]
        head, *notes = [re.sub(r"^(Shader .*?error: |= (note: )?)", "", line) for line in prose] or [str(problem)]
        message = ": ".join(dict.fromkeys([head, *(each for each in labels if each not in head), *notes]))
        places = _PLACE.findall(str(problem))
        span = self._span(*map(int, places[0])) if places else span_in(self.file.path, 1)
        # Where a whole function is called invalid, the last line that is marked has the fault.
        if marked := re.findall(r"^ *(\d+) │[^\n]*\n[ │]*\^", str(problem), re.MULTILINE):
            span = span if int(marked[-1]) == int(places[0][0]) else self._span(int(marked[-1]))
        # The user's own names say nothing of wgpu.
        if _GAP.search(re.sub(r"`(?!subgroup)[^`]*`|'\w+'", "", message)):
            return NotEmulated(f"{span.path}:{span.line}: wgpu cannot run this here: {message}")
        return error(message, span)

    def reflect(self, source: OwnSource) -> Reflection:
        """Of a file that compiles."""
        if not (entry := self.text.entries.get(source.entry)):
            raise lacking(source, "compute entry point", source.entry, self.text.entries)
        reached, values = self.text.reached(iter([source.entry])), self._override_values(source)
        layouts, used = Layouts(self.text, values), [each for name, each in self.text.named.items() if name in reached]
        overrides = []
        for each in (each for each in used if each.keyword == "override"):
            if (name := each.name.text) in values:
                key = str(layouts.integer(each.attributes["id"])) if "id" in each.attributes else name
                overrides.append((key, float(values[name])))
            elif not each.value:
                raise error(f"the override `{name}` has no value", self.span(each.name), "give one under `constants`")
        shared = [layouts.type(each.type) for each in used if spelling(each.template) == "workgroup"]
        uses_planes = any(_PLANE_NAME.fullmatch(name) for name in reached - self.text.named.keys())
        resources = _resources(self.text, reached, layouts)
        shader = Shader(
            layouts.explicit_code(), source.entry, (), _cube_dim(entry, layouts), uses_planes, "", tuple(overrides)
        )
        return reflection_of(resources, shader, sum(each.size for each in shared if each), self.span(entry.name))

    def _override_values(self, source: OwnSource) -> dict[str, Number]:
        declared = {name: each for name, each in self.text.named.items() if each.keyword == "override"}
        integer = Layouts(self.text, {}).integer
        names = {
            str(integer(each.attributes["id"])): name for name, each in declared.items() if "id" in each.attributes
        }
        for key, _ in source.constants:
            if names.get(key, key) not in declared:
                raise lacking(source, "override", key, declared)
        return {names.get(key, key): value for key, value in source.constants}


def _cube_dim(entry: Declaration, layouts: Layouts) -> Triple:
    x, y, z, *_ = *map(layouts.integer, arguments(entry.attributes.get("workgroup_size", ()))), 1, 1, 1
    return x, y, z


def _resources(text: Text, reached: set[str], layouts: Layouts) -> list[Resource]:
    found = []
    for name, each in text.named.items():
        words = [token.text for token in each.template]
        spelt = f"var{f'<{spelling(each.template)}>' * bool(words)} {name}: {spelling(each.type)}"
        if {"group", "binding"} <= each.attributes.keys():
            kind: BindingKind = "storage" if "read_write" in words else "read-only-storage"
            group, number = (layouts.integer(each.attributes[key]) for key in ("group", "binding"))
            binding = Binding(group, number, "uniform" if "uniform" in words else kind)
            found.append(Resource(name, binding, spelt, layouts.type(each.type), name in reached))
        elif words in (["immediate"], ["push_constant"]):
            found.append(Resource(name, None, spelt, None, name in reached))
    return found
