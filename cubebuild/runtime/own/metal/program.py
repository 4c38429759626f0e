"""The C++ that stands for some kernels of a Metal file, and what its compiler then says that they take."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from cubebuild.runtime.errors import CompileError, NotEmulated
from cubebuild.runtime.own.cxx.declarations import Declaration, declarations_of
from cubebuild.runtime.own.cxx.divergence import with_paths
from cubebuild.runtime.own.cxx.dwarf import CType, DebugInfo
from cubebuild.runtime.own.cxx.layouts import element_of, fields_of
from cubebuild.runtime.own.cxx.tokens import Token, spelling, text_of, tokens_of, with_returns_marked
from cubebuild.runtime.own.cxx.unset import with_unset_locals_marked
from cubebuild.runtime.own.interface import Formal, Interface
from cubebuild.runtime.own.metal import text
from cubebuild.runtime.own.metal.clang import lacking
from cubebuild.runtime.own.metal.kernels import Kernel, head_attributes, is_instantiation, is_kernel, kernels_of
from cubebuild.runtime.own.metal.overloads import Parameter, merged
from cubebuild.runtime.own.metal.reach import reached
from cubebuild.runtime.own.metal.text import attributes_of, place, written
from cubebuild.runtime.own.metal.threadgroups import with_shared_variables
from cubebuild.symbolic.formula import Number

_GROUPS = ("simdgroup", "quadgroup")
_ON_ACTIVE_LANES = ("simd_", "quad_", "simdgroup_barrier", "__metal_simd_")
_POSITIONS = frozenset({
    *("thread_position_in_grid", "thread_position_in_threadgroup", "threadgroup_position_in_grid", "threads_per_grid"),
    *("threadgroups_per_grid", "thread_index_in_threadgroup", "threads_per_simdgroup", "thread_execution_width"),
    *(f"thread_index_in_{group}" for group in _GROUPS), *(f"{group}_index_in_threadgroup" for group in _GROUPS),
    *(f"{way}{what}s_per_threadgroup" for way in ("", "dispatch_") for what in ("thread", *_GROUPS)),
})  # fmt: skip
_OTHER_SOURCES = frozenset({"texture", "sampler", "stage_in", "grid_origin", "grid_size"})
_MOST_BUFFERS = 31


class MetalFile:
    """A preprocessed text."""

    def __init__(self, preprocessed: str) -> None:
        text.check_brackets(tokens := tokens_of(preprocessed))
        tokens = text.with_definedness(text.with_whole_attributes(tokens))
        self._whole = list(declarations_of(tokens))
        self.kernels = kernels_of(self._whole)
        # An instance is compiled only if it is asked for.
        self.declarations = [each for each in self._whole if not is_instantiation(each)]

    def excerpt(self, kernel: Kernel) -> str:
        """A text with all that this kernel needs, and the function constants."""
        always = {
            each for each in self._whole if text.constant_name(each) or any(n is kernel.token for n in each.names)
        }
        roots = [*written(kernel.function, kernel.token), *(token for each in always for token in each.tokens)]
        kept = always.union(reached(self.declarations, roots))
        return text_of(token for each in self._whole if each in kept for token in each.tokens)

    def program(self, kernel: Kernel, constants: Mapping[str, Number]) -> list[Token]:
        """With the entry point `own`, and the description number 0."""
        names = [name for each in self.declarations if (name := text.constant_name(each))]
        if unknown := [name for name in constants if not name.isdigit() and name not in names]:
            raise CompileError(
                f"{kernel.token.path} has no function constant `{unknown[0]}`; it has {', '.join(names) or 'none'}"
            )
        declarations: list[Declaration] = []
        for each in self.declarations:
            if text.constant_name(each):
                declarations += declarations_of(text.defined_constant(each, constants))
            else:
                declarations.append(_with_limit(each) if each is kernel.definition else each)
        return _program(declarations, [*_description(kernel, 0, is_to_run=True), *_entry(kernel)])

    def descriptions(self, kernels: Sequence[Kernel]) -> list[Token]:
        """A program that has one for each of them, and none of their bodies."""
        emptied = [_with_body(each, ()) if is_kernel(each) else each for each in self.declarations]
        return _program(emptied, [token for at, each in enumerate(kernels) for token in _description(each, at)])


def _program(declarations: Sequence[Declaration], ending: Sequence[Token]) -> list[Token]:
    kept = reached(declarations, ending)
    for each in kept:
        if each.kind == "variable" and (given := _POSITIONS.intersection(attributes_of(each.tokens))):
            raise NotEmulated(f"{place(each.tokens[0])}: `[[{min(given)}]]` is emulated only on a kernel's parameter")
    tokens = merged([token for each in kept for token in each.tokens])
    tokens = [*with_paths(with_unset_locals_marked(tokens), _ON_ACTIVE_LANES), *ending]
    return list(with_returns_marked(text.as_cxx(with_shared_variables(tokens))))


def _with_body(function: Declaration, body: Sequence[Token]) -> Declaration:
    if not (inside := function.body):
        return function
    tokens = [*function.tokens[: inside.start], *body, *function.tokens[inside.stop :]]
    return replace(function, tokens=tokens, body=slice(inside.start, inside.start + len(body)))


def _with_limit(kernel: Declaration) -> Declaration:
    """The limit may depend on a template's arguments, which are known only inside it."""
    name = "max_total_threads_per_threadgroup"
    if not (most := head_attributes(kernel).get(name)) or not kernel.body:
        return kernel
    return _with_body(kernel, [*written(f"__emu::{name}({most});", kernel.names[-1]), *kernel.tokens[kernel.body]])


@lru_cache
def source_of(parameter: Parameter) -> str:
    """The attribute that says where its value comes from, or would say so."""
    attributes = attributes_of(parameter.tokens)
    if named := attributes.keys() & {"buffer", "threadgroup", *_POSITIONS}:
        return min(named)
    reasons = filter(None, (lacking(token.text) for token in parameter.type if not parameter.space))
    if reason := next(reasons, None) or next(
        (f"`[[{name}]]` is not emulated" for name in attributes.keys() & _OTHER_SOURCES), None
    ):
        raise NotEmulated(f"{place(parameter.tokens[0])}: {reason}")
    if unknown := attributes.keys() - {"function_constant", "maybe_unused", "raster_order_group"}:
        raise CompileError(
            f"{place(parameter.tokens[0])}: error: a kernel's parameter has no attribute `{min(unknown)}`"
        )
    return "threadgroup" if parameter.space == "threadgroup" else "buffer"


def _condition(parameter: Parameter) -> str:
    return attributes_of(parameter.tokens).get("function_constant", "true")


def _in_scope(kernel: Kernel, inside: str) -> list[Token]:
    return written(
        "".join(f"namespace {name} {{" for name in kernel.scope) + inside + "}" * len(kernel.scope), kernel.token
    )


def _description(kernel: Kernel, number: int, is_to_run: bool = False) -> list[Token]:
    """A struct whose members' types tell the kernel's, and, by their lengths, each parameter's index and presence."""
    members = [f"{kernel.type[0]} (*type) {kernel.type[1]};"]
    for at, each in enumerate(kernel.parameters):
        index = attributes_of(each.tokens).get(source_of(each)) or "-1"
        # A condition that is unknown reads a constant that has no value, which the loader will report.
        condition = f"bool({_condition(each) if is_to_run else 1})"
        members += [f"char __index_{at}[int({index}) + 2];"]
        members += [f"char __is_present_{at}[(__builtin_constant_p({condition}) ? {condition} : 1) + 1];"]
    variable = f"__attribute__((used)) __Described{number} *__emu_described_{number};"
    return _in_scope(kernel, f"struct __Described{number} {{ {' '.join(members)} }}; {variable}")


def _indices(given: Sequence[int]) -> list[int]:
    """Each that is -1 gets the first that is free."""
    free = (index for index in itertools.count() if index not in given)
    return [next(free) if index < 0 else index for index in given]


def _is_named_in_body(kernel: Kernel, parameter: Parameter) -> bool:
    body = kernel.definition.tokens[kernel.definition.body or slice(0)]
    return parameter.name is not None and any(token.text == parameter.name.text for token in body)


def _entry(kernel: Kernel) -> list[Token]:
    arrays = [
        attributes_of(each.tokens).get("threadgroup", "")
        for each in kernel.parameters
        if source_of(each) == "threadgroup"
    ]
    if "" in arrays and not all(index.isdigit() for index in arrays if index):
        raise NotEmulated(
            f"{place(kernel.token)}: threadgroup arguments with both named and automatic indices are not emulated"
        )
    indices = iter(arrays if all(arrays) else map(str, _indices([int(index or -1) for index in arrays])))
    arguments: list[str] = []
    spaces: list[str] = []
    count = "0"  # of the threadgroup arrays
    for each in kernel.parameters:
        if (source := source_of(each)) == "buffer":
            arguments.append(f"({_condition(each)}) ? __emu::given::buffer({len(spaces)}) : __emu::Address()")
            spaces.append(f"__emu::{each.space or 'device'}_space")
        elif source == "threadgroup":
            index, is_there = next(indices), f"bool({_condition(each)}) && {int(_is_named_in_body(kernel, each))}"
            arguments.append(f"__emu::Address{{{is_there} ? __emu::dynamic_shared({index}) : nullptr}}")
            count = f"metal::max({count}, {is_there} ? int({index}) + 1 : 0)"
        else:
            arguments.append(f"__emu::given::{source}()")
    call = ", ".join([f"decltype(__Described0::type)(&{kernel.function})", *arguments])
    scope = "::".join(("", *kernel.scope, ""))
    inside = f"inline void __emu_run() {{ __emu::call({call}); }} constexpr uint __emu_arrays = {count};"
    outside = f"const __emu::Space __emu::spaces[] = {{{', '.join([*spaces, '__emu::unknown_space'])}}};"
    outside += f"const uint __emu::dynamic_arrays = {scope}__emu_arrays; __EMU_ENTRY_AS(own, {scope}__emu_run())"
    return [*_in_scope(kernel, inside), *written(outside, kernel.token)]


def interface_of(kernel: Kernel, info: DebugInfo | None = None, number: int = 0) -> Interface:
    """With no description, as for a template that has no arguments yet, it says only what the text does."""
    parameters = kernel.parameters
    literal = (attributes_of(each.tokens).get(source_of(each), "") for each in parameters)
    indices, are_present = [int(each) if each.isdigit() else -1 for each in literal], [True] * len(parameters)
    types: list[CType | None] = [None] * len(parameters)
    if info:
        function, *facts = (each.type for each in _target(info.type_of(f"__emu_described_{number}")).members)
        types = [each.type.target for each in _target(function).members]
        indices, are_present = [each.length - 2 for each in facts[::2]], [each.length == 2 for each in facts[1::2]]
    if len(types) != len(parameters):
        raise NotEmulated(
            f"{place(kernel.token)}: the parameters of `{kernel.name}` are declared in a way that is not emulated"
        )

    def numbered(source: str) -> Iterator[tuple[int, int]]:
        places = [at for at, each in enumerate(parameters) if source_of(each) == source]
        return zip(places, _indices([indices[at] for at in places]), strict=True)

    formals = [
        _formal(parameters[at], index, types[at])._replace(is_used=are_present[at]) for at, index in numbered("buffer")
    ]
    positions = [each.position for each in formals if each.is_used]
    if info and max(positions, default=0) >= _MOST_BUFFERS:
        raise CompileError(f"{place(kernel.token)}: error: a buffer's index is at most {_MOST_BUFFERS - 1}")
    arrays = [
        index + 1
        for at, index in numbered("threadgroup")
        if are_present[at] and _is_named_in_body(kernel, parameters[at])
    ]
    return Interface(
        kernel.name,
        kernel.signature,
        tuple(formals),
        kernel.span,
        None,
        max(arrays, default=0),
        kernel.template_parameters,
    )


def _target(pointer: CType) -> CType:
    assert pointer.target
    return pointer.target


def _formal(parameter: Parameter, index: int, held: CType | None) -> Formal:
    name, is_pointer = parameter.name.text if parameter.name else "", parameter.is_pointer
    writable = not (held.const if held else parameter.is_const)
    formal = Formal(name, index, spelling(parameter.type), "buffer" if is_pointer else "either", writable=writable)
    if held is None or held.kind == "void":
        return formal
    element = element_of(held, {})
    lanes = held.size // element.size if element else 1
    formal = formal._replace(element=element, lanes=lanes)
    # Values suit memory that is only read. A pointer to one scalar is a short array.
    if (is_pointer and (writable or (held.kind == "scalar" and parameter.space != "constant"))) or held.size > 4096:
        return formal._replace(kind="buffer")
    if _holds_pointers(held):
        raise NotEmulated(f"{place(parameter.tokens[0])}: `{name}` is an argument buffer, and these are not emulated")
    try:
        fields = tuple(
            each._replace(name=each.name.replace(".__items", "").replace("__items", "")) for each in fields_of(held, {})
        )
    except NotEmulated:  # bit fields, which only a tensor can fill
        return formal._replace(kind="buffer")
    return formal._replace(kind="either", fields=fields, size=held.size, stride=held.size * is_pointer)


def _holds_pointers(held: CType) -> bool:
    inner = [held.target] if held.target else [each.type for each in held.members]
    return held.kind == "pointer" or any(map(_holds_pointers, inner))
