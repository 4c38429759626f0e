"""Holds a spec's `params` against what a kernel declares, and packs their values. It is the same for all languages."""

import math
from collections.abc import Iterator, Mapping, Sequence

from cubebuild.ir.constants import convert, fits, to_bits
from cubebuild.ir.program import Triple
from cubebuild.ir.sources import OwnSource, Param, StructParam, TensorParam, ValueParam, tensors_in
from cubebuild.ir.types import Element
from cubebuild.runtime.own.interface import Formal, Interface, ScalarField
from cubebuild.support.diagnostics import NOWHERE, Diagnostic, Span, SpecError
from cubebuild.support.integers import round_up
from cubebuild.support.phrases import counted
from cubebuild.symbolic.formula import FormulaError, Number, for_values


def checked(source: OwnSource, interface: Interface, cube_dim: Triple) -> OwnSource:
    """With each of `params` at its formal's position. Raises SpecError with all that can be told without values."""
    source = _with_gaps(source, interface)
    problems = list(_in_number(source, interface))
    interface = interface._replace(formals=tuple(formal for formal in interface.formals if formal.is_used))
    for formal in () if problems else interface.formals:
        problems += _in_kind(source.params[formal.position], formal, source.params_span)
    problems = problems or list(_swapped(source, interface))
    if interface.cube_dim and (source.sides or interface.cube_dim != cube_dim):
        given = "depends on the sizes" if source.sides else f"is {list(cube_dim)}"
        message = f"`cube_dim` {given}, and the file fixes it at {list(interface.cube_dim)}"
        problems.append(Diagnostic(message, source.span, "make `launch` agree with the file"))
    if (arrays := interface.dynamic_arrays) is not None and len(source.shared_bytes) < arrays:
        message = f"`{interface.entry}` has {counted(arrays, 'shared array')} whose size its host must give"
        problems.append(Diagnostic(message, source.span, "give `shared_bytes`, as a list if there are several"))
    if problems:
        raise refusal(interface, *problems)
    return source


def _with_gaps(source: OwnSource, interface: Interface) -> OwnSource:
    """A list that does not fit the binding numbers may simply be in their order."""
    if None not in source.params and any(_in_number(source, interface)):
        for formals in (interface.formals, [formal for formal in interface.formals if formal.is_used]):
            if len(formals) == len(source.params):
                given = dict(zip(sorted(formal.position for formal in formals), source.params, strict=True))
                return source._replace(params=tuple(map(given.get, range(max(given, default=-1) + 1))))
    return source


def refusal(interface: Interface, *problems: Diagnostic) -> SpecError:
    """The last of them shows the kernel's own signature."""
    last = problems[-1].noting(f"the kernel is `{interface.signature}`")
    if interface.span != NOWHERE:
        last = last.noting("it is declared here", interface.span)
    return SpecError(*problems[:-1], last)


def packed(param: ValueParam | StructParam, formal: Formal, values: Mapping[str, Number]) -> bytes:
    """In the language's layout, with zeros for padding. Raises SpecError for a value that does not fit.

    A tensor's name has its address as its value.
    """
    fields, given = fields_for(param, formal), _listed(param)
    size = max(formal.size, *(field.offset + field.element.size for field in fields))
    content = bytearray(round_up(size, formal.stride or 1))
    for field, each in zip(fields, given, strict=True):
        element, value = field.element, _value(each, field, formal, values)
        bits = to_bits(convert(value, element), element)
        content[field.offset : field.offset + element.size] = bits.to_bytes(element.size, "little")
    return bytes(content)


def cube_dim_for(source: OwnSource, fixed: Triple, values: Mapping[str, Number]) -> Triple:
    try:
        x, y, z = [int(side.evaluate(values)) for side in source.sides] or fixed
    except FormulaError as problem:
        raise SpecError(Diagnostic(str(problem), source.span)) from None
    if min(x, y, z) < 1:
        message = f"`cube_dim` is {[x, y, z]}{for_values(source.sides, values)}"
        raise SpecError(Diagnostic(message, source.span, "`require` can rule out such sizes"))
    return x, y, z


def fields_for(param: ValueParam | StructParam, formal: Formal) -> Sequence[ScalarField]:
    """Where the kernel declares no layout, as for a pointer to a shape, the values lie as C's would."""
    if formal.fields and formal.stride:
        items = range(-(-len(_listed(param)) // len(formal.fields)))
        return [
            each._replace(name=f"[{item}]{each.name and '.'}{each.name}", offset=each.offset + item * formal.stride)
            for item in items
            for each in formal.fields
        ]
    if formal.fields and formal.kind != "buffer":
        return formal.fields
    fields, offset = [], 0
    for index, each in enumerate(_listed(param)):
        cast = each.cast if isinstance(each, ValueParam) else None
        if (element := formal.element if _is_typed(formal) else cast or formal.element) is None:
            return ()
        offset += -offset % element.size
        fields.append(ScalarField(f"[{index}]" * isinstance(param, StructParam), element, offset))
        offset += element.size
    return fields


def _is_typed(formal: Formal) -> bool:
    """Bytes and unsigned words are what programs use for memory of any type."""
    element = formal.element
    return element is not None and element.size > 1 and element.kind != "unsigned"


def _listed(param: ValueParam | StructParam) -> Sequence[TensorParam | ValueParam | None]:
    return param.fields if isinstance(param, StructParam) else [param]


def _described(formal: Formal, field: ScalarField | None = None) -> str:
    if field and field.name:
        return f"`{formal.name}{'' if field.name[0] == '[' else '.'}{field.name}`"
    return f"`{formal.name}`" if formal.name else f"parameter {formal.position}"


def _in_number(source: OwnSource, interface: Interface) -> Iterator[Diagnostic]:
    positions, count = {formal.position for formal in interface.formals}, len(source.params)
    if missing := [formal for formal in interface.formals if formal.is_used and formal.position >= count]:
        names = ", ".join(map(_described, missing))
        message = f"`params` has {counted(count, 'item')}, which leaves nothing for {names}"
        yield Diagnostic(message, source.params_span, f"`{interface.entry}` takes {max(positions) + 1}")
    for position, param in enumerate(source.params):
        if param is not None and position not in positions:
            is_a_gap = position < max(positions, default=0)
            help = "`null` leaves a gap" if is_a_gap else f"it takes {max(positions, default=-1) + 1}"
            yield Diagnostic(f"`{interface.entry}` has no parameter or binding {position}", param.span, help)


def _in_kind(param: Param, formal: Formal, whole: Span) -> Iterator[Diagnostic]:
    name = _described(formal)
    if param is None:
        if formal.kind == "value":
            yield Diagnostic(f"{name} is a `{formal.spelling}`, so it needs a value and not `null`", whole)
    elif isinstance(param, TensorParam):
        if formal.kind == "value":
            yield Diagnostic(f"`{param.name}` is a tensor, and {name} is a `{formal.spelling}`", param.span)
        elif param.element and _contradicts(param.element, formal):
            yield Diagnostic(f"`{param.name}` holds {param.element}, and {name} is a `{formal.spelling}`", param.span)
    elif formal.kind == "buffer" and (formal.writable or isinstance(param, ValueParam)):
        help = "" if formal.writable else "a list of formulas makes a short array"
        yield Diagnostic(f"{name} is a `{formal.spelling}`, so it takes a tensor", param.span, help)
    elif formal.kind == "buffer" and (tensor := next(tensors_in([param]), None)):
        yield Diagnostic(f"{name} is a `{formal.spelling}`, and a spec cannot make an array of pointers", tensor.span)
    elif not (fields := fields_for(param, formal)):
        message = f"{name} is a `{formal.spelling}`, which does not say what type each of these must have"
        yield Diagnostic(message, param.span, "give each a cast, as in `u32(n)`")
    elif len(fields) != len(_listed(param)):
        members = ", ".join(f"{field.name}: {_type_of(field)}".removeprefix(": ") for field in fields)
        message = f"{name} is a `{formal.spelling}` of {counted(len(fields), 'number')}"
        yield Diagnostic(f"{message}, and this gives {len(_listed(param))}", param.span, f"list them as [{members}]")
    else:
        for field, each in zip(fields, _listed(param), strict=True):
            yield from _in_field(each, field, _described(formal, field), param.span)


def _type_of(field: ScalarField) -> str:
    return field.pointer.spelling if field.pointer else str(field.element)


def _in_field(
    param: TensorParam | ValueParam | None, field: ScalarField, name: str, whole: Span
) -> Iterator[Diagnostic]:
    if field.pointer:
        is_zero = isinstance(param, ValueParam) and param.formula.text == "0"
        yield from () if is_zero else _in_kind(param, field.pointer._replace(name=name.strip("`")), whole)
    elif not isinstance(param, ValueParam):
        given = f"the tensor `{param.name}`" if param else "`null`"
        yield Diagnostic(
            f"{name} is {field.element}, so it needs a value and not {given}", param.span if param else whole
        )
    elif param.cast and not _stands_for(param.cast, field.element):
        message = f"this is cast to {param.cast}, and {name} is {field.element}"
        yield Diagnostic(message, param.span, "with no cast, a formula takes the kernel's own type")


def _stands_for(cast: Element, declared: Element) -> bool:
    if cast.is_float or declared.is_float:
        return cast.dtype == declared.dtype
    return cast.size == declared.size or cast.is_bool or declared.is_bool


def _contradicts(held: Element, formal: Formal) -> bool:
    """Only where it is surely a mistake: programs pass bytes as anything, and anything as bytes, words or vectors."""
    held = held.part or held
    declared = {formal.element} if formal.element and formal.lanes == 1 else set()
    if formal.kind == "either" and not (formal.element or formal.stride or formal.writable):  # a struct of arguments
        declared = {field.element for field in formal.fields}
    if held.is_int and held.size == 1:
        return False
    return any(_differs(held, each.part or each) for each in declared)


def _differs(held: Element, declared: Element) -> bool:
    if declared.is_float:
        return held.dtype != declared.dtype
    if not declared.is_signed or declared.size == 1:
        return False
    if held.is_float:  # narrow floats travel as their codes, and two in a word
        return held.size > 2 or declared.size > 4
    return held.size > declared.size or (held.size >= 4 and held.size != declared.size)


def _swapped(source: OwnSource, interface: Interface) -> Iterator[Diagnostic]:
    """Neither sign is enough alone, since kernels leave `const` out, and cast it away."""
    given = [(each, f) for f in interface.formals if isinstance(each := source.params[f.position], TensorParam)]
    if any(each.is_output and formal.writable for each, formal in given):
        return
    outputs = [(each, formal) for each, formal in given if each.is_output]
    if outputs and (inputs := [(each, formal) for each, formal in given if formal.writable]):
        (output, read), (input, written) = outputs[0], inputs[0]
        message = f"the output `{output.name}` is passed as {_described(read)}, which the kernel only reads"
        yield Diagnostic(f"{message}, and the input `{input.name}` as {_described(written)}", output.span)


def _value(
    param: TensorParam | ValueParam | None, field: ScalarField, formal: Formal, values: Mapping[str, Number]
) -> Number:
    if not isinstance(param, ValueParam):
        return values[param.name] if param else 0
    try:
        value = param.formula.evaluate(values)
    except FormulaError as problem:
        raise SpecError(Diagnostic(str(problem), param.span)) from None
    for element in filter(None, (param.cast, field.element)):
        if param.cast and isinstance(value, float) and not element.is_float and value.is_integer():
            value = int(value)
        if not _fits(value, element):
            holder = f"{_described(formal, field)}, which is {element}" if element == field.element else element
            message = f"this is {value}{for_values([param.formula], values)}, and does not fit {holder}"
            is_whole = element.is_float or not isinstance(value, float) or not math.isfinite(value)
            help = "`require` can rule out such sizes" if is_whole else "are `params` in the kernel's own order?"
            raise SpecError(Diagnostic(message, param.span, help))
    return value


def _fits(value: Number, element: Element) -> bool:
    if element.is_bool:
        return not isinstance(value, float) and value in (0, 1)
    return fits(+value, element)
