"""`ranges`: which values an input may hold. They govern the data that tests leave out, and that `--stress` makes up."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from cubebuild.document import Document, Loc
from cubebuild.ir.program import Parameter, Signature
from cubebuild.ir.types import Element
from cubebuild.spec.code import Code
from cubebuild.spec.compute.computation import (
    Binding,
    Computation,
    Constant,
    Draw,
    Elementwise,
    Given,
    Local,
    operands_of,
)
from cubebuild.spec.compute.elaborate import elaborate
from cubebuild.spec.compute.parse import read_expression
from cubebuild.spec.compute.terms import TermReader
from cubebuild.spec.model import Argument, InputRange, KernelSpec, Variant, entry_for
from cubebuild.spec.reading.problems import Problems
from cubebuild.spec.reading.values import normalised, special_number
from cubebuild.support.diagnostics import Span, error
from cubebuild.support.phrases import suggestion

_FORMS = "write `[low, high]`, `[low, high, nan]` to admit NaN, or an expression that makes valid data"


def read_ranges(
    document: Document, arguments: tuple[Argument, ...], problems: Problems
) -> dict[str, InputRange | Code]:
    inputs = [argument.name for argument in arguments if argument.direction != "out"]
    ranges: dict[str, InputRange | Code] = {}
    for key in document.data.get("ranges") or ():
        with problems.collect():
            if (name := normalised(key)).partition(".")[0] not in inputs:
                span = document.span("ranges", key, key=True)
                raise error(f"`{name}` is not an input of this kernel", span, suggestion(name, inputs, "inputs"))
            for field, stated in _by_field(document, name, ("ranges", key)):
                if ranges.setdefault(field, stated) is not stated:
                    raise error(f"`{field}` has two ranges", stated.span)
    return ranges


def ranges_by_field(spec: KernelSpec, signature: Signature) -> dict[str, InputRange | Code]:
    """Of each input that has one, where a struct counts as its fields."""
    signature = signature.by_field()
    check_fields({name: partial(getattr, each, "span") for name, each in spec.ranges.items()}, signature)
    inputs = (each.name for each in signature.parameters if each.is_input)
    return {name: stated for name in inputs if (stated := entry_for(name, spec.ranges))}


def check_fields(places: Mapping[str, Callable[[], Span]], by_field: Signature) -> None:
    """That each key such as `p.mass` names a field, or a struct within the argument."""
    for key, place in places.items():
        owner, *path = key.split(".")
        names = [each.name.split(".")[1:] for each in by_field.parameters if each.owner == owner]
        for depth, wanted in enumerate(path if names else ()):
            names, outer = [each for each in names if each[depth:]], ".".join([owner, *path[:depth]])
            if not names:
                raise error(f"`{outer}` holds no structs, so it has no field `{wanted}`", place())
            if wanted not in (fields := dict.fromkeys(each[depth] for each in names)):
                raise error(f"`{outer}` has no field `{wanted}`", place(), suggestion(wanted, fields, "fields"))
            names = [each for each in names if each[depth] == wanted]


def bounds_of(stated: InputRange, spec: KernelSpec, variant: Variant, signature: Signature) -> Computation:
    """Its results are the lower and the upper bound, and it reads nothing but sizes."""
    bindings, ends = _ends(stated, spec, variant, signature)
    return elaborate(bindings, {"the lower bound": ends[0], "the upper bound": ends[1]}, signature, is_input=True)


def data_within(parameter: Parameter, spec: KernelSpec, variant: Variant, signature: Signature) -> Computation:
    """Random data for an input that has a range."""
    stated = entry_for(parameter.name, spec.ranges)
    assert stated is not None
    if isinstance(stated, Code):
        return read_expression(stated, parameter.name, spec, variant, signature, is_input=True)
    bindings, ends = _ends(stated, spec, variant, signature)
    each = parameter.type.element.part or parameter.type.element
    return _drawn(parameter, Draw(_distribution(each), ends, stated.span, each), bindings, signature)


def default_data(parameter: Parameter, signature: Signature, span: Span) -> Computation:
    """Random data for an input that has none."""
    each = parameter.type.element.part or parameter.type.element
    ends = (max(each.min, -1), 1) if each.is_float else (0, 2 if each.is_bool else 100)
    return _drawn(parameter, Draw(_distribution(each), tuple(Constant(end, span) for end in ends), span), [], signature)


def _distribution(element: Element) -> str:
    return "uniform" if element.is_float else "randint"


def _drawn(parameter: Parameter, draw: Draw, bindings: list[Binding], signature: Signature) -> Computation:
    data = Elementwise("join", (draw, draw), draw.span) if parameter.type.element.is_complex else draw
    results = {parameter.name: Local(len(bindings), draw.span)}
    return elaborate([*bindings, Binding(parameter.name, data)], results, signature, is_input=True)


def _ends(
    stated: InputRange, spec: KernelSpec, variant: Variant, signature: Signature
) -> tuple[list[Binding], tuple[Local, ...]]:
    bindings: list[Binding] = []
    ends = []
    for code in (stated.low, stated.high):
        terms = TermReader(code, spec, variant, signature, in_test=False)
        terms.bindings = bindings
        ends.append(terms.keep("", terms.term(code.expression())))
    pending = [binding.value for binding in bindings]
    while pending:
        pending += operands_of(term := pending.pop())
        if isinstance(term, Given) and term.name not in signature.sizes:
            raise error(f"a bound cannot depend on the argument `{term.name}`", term.span, "use sizes and variants")
        if isinstance(term, Constant) and isinstance(term.value, float) and math.isnan(term.value):
            raise error("NaN is not a bound", term.span, _FORMS)
    low, high = (bindings[end.step].value for end in ends)
    if isinstance(low, Constant) and isinstance(high, Constant) and low.value > high.value:
        raise error(f"this range is empty: {low.value} is above {high.value}", stated.span)
    return bindings, tuple(ends)


def _by_field(document: Document, name: str, loc: Loc) -> Iterator[tuple[str, InputRange | Code]]:
    node = document.node(*loc)
    if node.entries and not any(isinstance(each, int | float) for each in node.value.values()):
        for key in node.entries:
            yield from _by_field(document, f"{name}.{key}", (*loc, key))
    else:
        yield name, _range(document, loc)


def _range(document: Document, loc: Loc) -> InputRange | Code:
    node, span = document.node(*loc), document.span(*loc)
    if isinstance(node.value, str):
        code = Code.at(document, *loc)
        code.expression()
        return code
    if len(node.items) not in (2, 3):
        raise error("a range has two bounds", span, _FORMS)
    if node.items[2:] and not math.isnan(special_number(node.items[2].text) or 0):
        raise error("only `nan` can follow the bounds", document.span(*loc, 2), _FORMS)
    for index, item in enumerate(node.items[:2]):
        if not isinstance(item.value, str | int | float):
            raise error("a bound is a number or an expression", document.span(*loc, index), _FORMS)
    low, high = Code.at(document, *loc, 0), Code.at(document, *loc, 1)
    for bound in (low, high):
        bound.expression()
    return InputRange(low, high, len(node.items) == 3, span)
