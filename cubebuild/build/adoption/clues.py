"""What a kernel's text suggests about its use. These are guesses for a person to correct: no verdict rests on them."""

import math
import re

from cubebuild.ir.program import Direction
from cubebuild.runtime.own.interface import Formal, Interface

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_SUBSCRIPT = r"(?:\s*\.\s*\w+)?(?:\s*\[(?!\[)(?:[^\[\]]|\[[^\[\]]*\])+\])+(?:\.\w+)*\s*"
_ARGUMENT = r"(?:[^,;()>]|\((?:[^;()]|\((?:[^;()]|\([^;()]*\))*\))*\))*"
_UNIT = (
    r"blockIdx\.{0}\s*\)?\s*\*\s*[(\w) ]*blockDim|blockDim\.{0}\s*\)?\s*\*\s*[(\w) ]*blockIdx|get_global_id\s*\(\s*{1}"
    r"|blockIdx\.{0}\s*\*\s*[A-Z][A-Z_]+\s*\+\s*threadIdx\.{0}"
)
_CUBE = r"blockIdx\.{0}|get_group_id\s*\(\s*{1}"
_INPUT = re.compile(r"(\b|_)(x|in|inp|input|src|source|idata|weights?|bias)(\b|_)", re.IGNORECASE)
_BUILTINS = {
    True: ("thread_position_in_grid", "global_invocation_id", "gl_GlobalInvocationID"),
    False: ("threadgroup_position_in_grid", "workgroup_id", "gl_WorkGroupID"),
}


class Clues:
    def __init__(self, text: str, kernel: Interface) -> None:
        self._file = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text)
        self._name = re.escape(re.sub(r"<.*", "", kernel.entry).rpartition(":")[2])
        # An instance with a name of its own has its template's name in its signature.
        names = "|".join([self._name, *re.findall(r"\bvoid\s+(\w+)", kernel.signature)])
        definitions = list(re.finditer(rf"(?m)^[^;{{}}\n]*\b(?:{names})\s*\([^;{{}}]*\{{", self._file))
        self._head, self._body = "", self._file  # for what a macro defines, and where tensors are global
        if not definitions:
            return
        found = min(definitions, key=lambda each: abs(self._file.count("\n", 0, each.end()) - kernel.span.line))
        self._head = found[0]
        if re.search(r"[*&]|Accessor", self._head):
            self._body = _block(self._file[found.end() :]) or self._file

    def direction(self, formal: Formal) -> Direction:
        """Many kernels leave `const` out, so a pointer that is only ever subscripted and read is an input."""
        if not formal.writable:
            return "in"
        name = rf"\b{re.escape(formal.name)}\b"
        uses = len(re.findall(rf"{name}(?!\s*(:|\+=|\.(size|stride)\())", self._body))  # which touch no element
        subscripts = len(re.findall(rf"(?<![(,]&){name}{_SUBSCRIPT}", re.sub(r"([(,=])\s*&[\s(]*", r"(&", self._body)))
        stores = len(re.findall(rf"{name}{_SUBSCRIPT}=(?!=)", self._body))
        updates = re.search(rf"{name}{_SUBSCRIPT}[-+*/|&^]=|atomic\w*\s*\(\s*&?\s*\(?{name}", self._body)
        if updates or 0 < stores < subscripts:
            return "inout"
        is_only_read = (uses and uses == subscripts) or _INPUT.search(formal.name)
        return "in" if is_only_read and not stores else "out"

    def is_a_total(self, formal: Formal) -> bool:
        """It is only ever added to, atomically."""
        name = re.escape(formal.name)
        return self._is_always(name, rf"(?i:atomic_?(?:add|inc))\s*\(\s*&?\s*\(?{name}\b")

    def is_single(self, formal: Formal) -> bool:
        """Only its first element is ever reached."""
        name = re.escape(formal.name)
        first = rf"(?m:^|[;{{)=])\s*\*{name}\b(?!\s*\+\+)|atomic\w*\s*\(\s*{name}\s*[,)]|\b{name}\s*\[\s*0\s*\]"
        return self._is_always(name, first)

    def is_by_cube(self, formal: Formal) -> bool:
        """Each subscript is the cube's position, so it has one element for each row."""
        name, cube = re.escape(formal.name), r"blockIdx\.x|get_group_id\(0\)"
        positions = "|".join([cube, *re.findall(rf"(\w+)\s*=\s*(?:{cube})\s*[;,]", self._body)])
        return self._is_always(name, rf"\b{name}\s*\[\s*(?:{positions})\s*\]")

    def _is_always(self, name: str, use: str) -> bool:
        return 0 < len(re.findall(use, self._body)) == len(re.findall(rf"\b{name}\b", self._body))

    def axes(self, of_units: bool) -> int:
        """On how many axes it asks for its position in the grid, or else for its cube's."""
        text = self._head + self._body
        builtins = "|".join(_BUILTINS[of_units])
        # Metal names the position before its attribute, WGSL after, and GLSL has a fixed name.
        named = re.findall(rf"(\w+)\s*\[\[\s*(?:{builtins})|(?:{builtins})\s*\)\s*(\w+)|({builtins})", text)
        names = [name for each in named for name in each if name]
        for axis in (2, 1, 0):
            letter = "xyz"[axis]
            patterns = [(_UNIT if of_units else _CUBE).format(letter, axis)]
            patterns += [rf"\b{name}\.x?y?{letter}" for name in names]
            if re.search("|".join(patterns), text):
                return axis + 1
        return int(bool(names))

    @property
    def has_one_cube(self) -> bool:
        """Nothing in the file tells one cube from another."""
        tells = r'blockIdx|get_(group|global)_id|_in_grid|(?i:work_?group_?id|global_?invocation)|this_grid|include\s*"'
        return not re.search(tells, self._file)

    @property
    def dynamic_arrays(self) -> int:
        """CUDA's and HIP's one is no part of a kernel's signature, and a function that it calls may declare it."""
        text = self._file
        for kernel in re.finditer(r"__global__[^;{}]*\{", self._file):
            text = text.replace(_block(self._file[kernel.end() :]), "")
        return int(bool(re.search(r"extern\s[^;(]*__shared__|HIP_DYNAMIC_SHARED", text + self._body)))

    @property
    def has_constant_memory(self) -> bool:
        return "__constant__" in self._file

    def template_arguments(self) -> list[str]:
        """Those of the file's first use of the template."""
        found = re.search(rf"\b{self._name}\s*<(?!<)([^<>;(){{}}]*)>", self._file)
        return [each.strip() for each in found[1].split(",")] if found else []

    def cube_dim(self) -> list[int]:
        """From a launch in the same file, or from the bound that the kernel declares. Empty if neither tells."""
        launch = re.search(rf"\b{self._name}\s*(?:<[^<>;]*>)?\s*<<<{_ARGUMENT},({_ARGUMENT})[,>]", self._file)
        bound = re.search(r"(?:__launch_bounds__|max_total_threads_per_threadgroup)\s*\(([\w *]+)[,)]", self._head)
        before = self._file[: launch.start()] if launch else self._file
        return next(filter(None, (self._sides(each[1], before) for each in (launch, bound) if each)), [])

    def _sides(self, text: str, before: str, depth: int = 4) -> list[int]:
        """Of a product of numbers and names, or a `dim3` of those. A name has the last value that `before` gave it."""
        text = text.strip()
        if not depth:
            return []
        if listed := re.fullmatch(r"(?:dim3\s*)?[({]([^(){}]*)[)}]", text):
            sides = [self._sides(each, before, depth - 1) for each in listed[1].split(",")]
            return [side for (side,) in sides] if all(len(each) == 1 for each in sides) else []
        if "*" in text:
            factors = self._sides(f"({text.replace('*', ',')})", before, depth)
            return [math.prod(factors)] if factors else []
        if text.isidentifier():
            given = rf"#\s*define\s+{text}[ \t]+(.+)|\b{text}\s*(?:=\s*({_ARGUMENT})|([({{][^(){{}}]*[)}}]))\s*[,;]"
            values = re.findall(given, before)
            return self._sides("".join(values[-1]), before, depth - 1) if values else []
        return [int(text)] if re.fullmatch(r"[1-9][0-9]{0,3}", text) else []


def _block(after_brace: str) -> str:
    depth = 1
    for brace in re.finditer("[{}]", after_brace):
        if not (depth := depth + (1 if brace[0] == "{" else -1)):
            return after_brace[: brace.start()]
    return ""
