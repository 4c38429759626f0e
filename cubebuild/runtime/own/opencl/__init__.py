"""A user's OpenCL C. The driver gets the file itself; cubebuild's own reading of it serves where a driver cannot."""

import hashlib
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from cubebuild.ir.program import Triple
from cubebuild.ir.sources import SourceFile
from cubebuild.runtime import discover
from cubebuild.runtime.errors import CompileError, DeviceLimit, NotEmulated, Unavailable
from cubebuild.runtime.own.cxx.declarations import Declaration, declarations_of
from cubebuild.runtime.own.cxx.layouts import element_of, fields_of
from cubebuild.runtime.own.cxx.tokens import Token, split, text_of, tokens_of
from cubebuild.runtime.own.interface import Formal, Interface
from cubebuild.runtime.own.opencl.types import SPACES, Types, declarators_of, reached
from cubebuild.runtime.own.texts import preprocessed, span_in
from cubebuild.support.cache import cache_folder
from cubebuild.support.diagnostics import Diagnostic, Span, SpecError

if TYPE_CHECKING:
    from cubebuild.runtime.devices.probes import ProbedDevice

_VERSIONS = tuple(f"CL_VERSION_{major}_{minor}={major}{minor}0" for major, minor in ("10", "11", "12", "20", "30"))
_PRAGMA = re.compile(r"^#pragma OPENCL .*\n", re.MULTILINE)
# PoCL puts the severity first, and Clang itself the place.
_ERROR = re.compile(
    r"^(?:error: (.+?):(\d+):(\d+)(?: <.*?>)?:|(.+?):(\d+):(\d+): (?:fatal )?error:) (.*)", re.MULTILINE
)
# What an error says where the text needs an extension or a feature.
_SIGNS = {
    "cl_khr_fp16": r"\bhalf\d*\b|fp16|_half\d*'",
    "cl_khr_fp64": r"\bdouble\d*\b|fp64",
    "cl_intel_subgroups": r"intel_sub_group",
    "cl_khr_subgroups": r"sub_group",
    "cl_khr_subgroup_shuffle": r"sub_group_shuffle",
    "cl_khr_subgroup_shuffle_relative": r"sub_group_shuffle_(up|down)",
    "cl_khr_subgroup_ballot": r"sub_group_\w*(ballot|broadcast_first|mask)",
    "cl_khr_subgroup_non_uniform_vote": r"sub_group_(elect|non_uniform_a)",
    "cl_khr_subgroup_non_uniform_arithmetic": r"sub_group_non_uniform_(reduce|scan)",
    "cl_khr_subgroup_clustered_reduce": r"sub_group_clustered",
    "cl_khr_subgroup_rotate": r"sub_group_rotate",
    "cl_khr_integer_dot_product": r"'dot_(acc_sat|4x8packed)",
    "cl_khr_int64_base_atomics": r"'atom_\w+'",
    "cl_ext_float_atomics": r"'atomic_fetch_\w+'",
    "__opencl_c_work_group_collective_functions": r"work_group_(reduce|scan|broadcast|all|any)",
    "__opencl_c_generic_address_space": r"changes address space|'to_(global|local|private)'",
    "__opencl_c_atomic_order_seq_cst": r"'atomic_(load|store|exchange|compare|flag)|memory_(order|scope)_",
}
_VENDORS = re.compile(r"'((?:__builtin_|__)?(?:amd|amdgcn|arm|img|intel|nvvm|qcom)_\w+)'|(in asm|inline asm)")
_MOST_ERRORS = 5


class Argument(NamedTuple):
    name: str
    type: str  # without its qualifiers or its star
    space: str  # of what a pointer points to; empty for a value
    is_const: bool

    @property
    def spelling(self) -> str:
        return (
            f"{self.space} {'const ' * (self.is_const and self.space == 'global')}{self.type} *"
            if self.space
            else self.type
        )


def kernels_in(file: SourceFile) -> list[Interface]:
    """With no driver, unless a kernel takes a struct: so macros that only a body needs may still be undefined."""
    own, found = OpenCLFile(file, ("cl_khr_fp16", "cl_khr_fp64")), []
    for name, kernel in own.kernels.items():
        parameters = split(kernel.tokens[kernel.parameters or slice(0)], angles=False)
        arguments = [_argument(each) for each in parameters if len(each) > 1]
        size = re.search(r"reqd_work_group_size\((\d+),(\d+),(\d+)\)", "".join(token.text for token in kernel.tokens))
        cube_dim = (int(size[1]), int(size[2]), int(size[3])) if size else None
        try:
            found.append(own.interface(name, arguments, cube_dim))
        except NotEmulated:  # it takes an image, say, and is listed all the same
            found.append(Interface(name, _signature(name, arguments), (), own.span(name), cube_dim))
    return found


def _argument(tokens: Sequence[Token]) -> Argument:
    words, [declarator] = [token.text.strip("_") for token in tokens], declarators_of(tokens)
    space = next((word for word in words if word in SPACES), "")
    is_const = space == "constant" or "const" in words[: words.index("*") if "*" in words else None]
    return Argument(declarator.name, " ".join(token.text for token in declarator.base), space, is_const)


def _plainly_named(folder: Path) -> Path:
    """Drivers split their options at spaces, quoted or not. So a folder that has one is reached through a link."""
    if re.fullmatch(r"[^\s\"']*", str(folder := folder.absolute())):
        return folder
    link = cache_folder() / "links" / hashlib.sha256(bytes(folder)).hexdigest()
    with suppress(OSError):  # it may be there already
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(folder)
    return link


def span_at(path: str, line: int, column: int) -> Span:
    """Of a place that a compiler names."""
    is_linked = Path(path).is_relative_to(cache_folder() / "links")
    return span_in(Path(path).resolve() if is_linked else path, line, column)


def _signature(name: str, arguments: Sequence[Argument]) -> str:
    return f"{name}({', '.join(each.spelling + ' ' * (not each.space) + each.name for each in arguments)})"


class OpenCLFile:
    def __init__(
        self, file: SourceFile, offered: Collection[str], version: int = 120, device: "ProbedDevice | None" = None
    ) -> None:
        """`offered` has the device's extensions and features."""
        self.file, self._offered, self._version, self._device = file, offered, version, device
        self._types = Types(lambda: self._declarations, self._probe)

    @property
    def options(self) -> list[str]:
        return [f"-I {_plainly_named(folder)}" for folder in (self.file.path.parent, *self.file.include)]

    @cached_property
    def whole(self) -> str:
        """Some drivers cache by this text alone, so it has a digest of the headers too."""
        digest = ""
        with suppress(CompileError, Unavailable):
            digest = hashlib.sha256(self._preprocessed.encode()).hexdigest()
        defines = "".join(f"#define {name} {value}\n" for name, value in self.file.defines)
        return f'// {digest}\n{defines}#include "{self.file.path.absolute()}"\n'

    def only(self, entry: str, prologue: str = "") -> str:
        """Without what the entry never reaches, which may need more than the device has."""
        tokens = list[Token]()
        for each in reached(self._declarations, [entry]):
            start = each.body.start if prologue and each.body and each is self.kernels[entry] else 0
            added = tokens_of(prologue, each.names[-1].file, each.names[-1].line) if start else []
            tokens += [*each.tokens[:start], *added, *each.tokens[start:]]
        return "".join(each for each in _PRAGMA.findall(self._preprocessed) if "disable" not in each) + text_of(tokens)

    def has_fences(self, entry: str) -> bool:
        """Whether it has both a fence and an atomic, or may have."""
        with suppress(CompileError, Unavailable):
            text = self.only(entry)
            return bool(re.search(r"(mem|item)_fence\b", text) and re.search(r"\batom(ic)?_", text))
        return True

    @cached_property
    def _preprocessed(self) -> str:
        versions = (f"__OPENCL_VERSION__={self._version}", f"__OPENCL_C_VERSION__={self._version}", *_VERSIONS)
        return preprocessed(self.file, "__ENDIAN_LITTLE__", *versions, *sorted(self._offered))

    @cached_property
    def _declarations(self) -> list[Declaration]:
        return list(declarations_of(tokens_of(self._preprocessed)))

    @cached_property
    def kernels(self) -> dict[str, Declaration]:
        marked = (each for each in self._declarations if each.specifiers & {"kernel", "__kernel"})
        return {each.names[-1].text: each for each in marked if each.kind == "function" and each.body}

    def span(self, entry: str) -> Span:
        with suppress(CompileError, Unavailable, KeyError):
            return span_in((name := self.kernels[entry].names[-1]).path, name.line)
        return span_in(self.file.path, 1)

    def _probe(self, source: str, words: int) -> Sequence[int]:
        device = self._device or cast("ProbedDevice", discover("opencl")[0])
        try:
            return list(device.probe("".join(_PRAGMA.findall(self._preprocessed)) + source, words))
        except CompileError as problem:
            raise NotEmulated(f"the layout of a struct in {self.file.path} cannot be found: {problem}") from None

    def interface(self, entry: str, arguments: Sequence[Argument], cube_dim: Triple | None) -> Interface:
        """`params` leaves out the pointers to local memory, whose sizes are `shared_bytes`."""
        given = [each for each in arguments if each.space != "local"]
        formals = tuple(self._formal(each, position) for position, each in enumerate(given))
        return Interface(
            entry, _signature(entry, arguments), formals, self.span(entry), cube_dim, len(arguments) - len(given)
        )

    def _formal(self, argument: Argument, position: int) -> Formal:
        formal = Formal(argument.name, position, argument.spelling, "buffer", writable=not argument.is_const)
        if not argument.space:
            held = self._types.measured(argument.type)
            return formal._replace(kind="value", writable=False, fields=fields_of(held, {}), size=held.size)
        with suppress(NotEmulated, CompileError, Unavailable):  # a tensor may be given to any pointer
            held = self._types.outline(argument.type)
            element, is_struct = element_of(held, {}), held.members and not held.length
            if element and element.size > 1:
                formal = formal._replace(element=element, lanes=held.length or len(held.members) or 1)
            if is_struct and argument.is_const:
                held = self._types.measured(argument.type)
                formal = formal._replace(fields=fields_of(held, {}), stride=held.size)
                return formal._replace(kind="either") if argument.space == "constant" else formal
        return formal

    def reworded(self, log: str, device: str) -> CompileError | SpecError | DeviceLimit:
        """Only the first error tells whether the device is to blame: the others may follow from it."""
        errors = []
        for *places, message in _ERROR.findall(log):
            path, line, column = filter(None, places)
            errors.append(Diagnostic(message, span_at(path, int(line), int(column))))
        if not errors:  # as when a built-in function is declared, and is not there to link
            log = log.partition("\n\n(options:")[0].rpartition(":\n\n")[2].strip()
        said, place = (
            (errors[0].message, f"{errors[0].span.path}:{errors[0].span.line}") if errors else (log, self.file.path)
        )
        # An overload that is missing shows only in the types of the call.
        signs = said + errors[0].span.text if errors and re.search("ambiguous|no matching function", said) else said
        if lacked := [name for name, sign in _SIGNS.items() if name not in self._offered and re.search(sign, signs)]:
            return DeviceLimit(f"{place} needs `{lacked[0]}`, which {device} lacks: {said}")
        if vendors := _VENDORS.search(said):
            return DeviceLimit(
                f"{place} has `{vendors[1] or 'asm'}`, which is for another vendor's device than {device}"
            )
        return SpecError(*errors[:_MOST_ERRORS]) if errors else CompileError(f"{place}: {log}")
