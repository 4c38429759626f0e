"""The functions of `compute`, and the arguments that each takes."""

import ast
import inspect
from collections.abc import Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

from cubebuild.ir.types import Element
from cubebuild.spec import arithmetic
from cubebuild.spec.compute import records
from cubebuild.spec.compute.absent_functions import replacement
from cubebuild.spec.compute.builder import Builder
from cubebuild.spec.compute.computation import Cast, Constant, Draw, Elementwise, Reduction, Structure, Term
from cubebuild.spec.compute.meanings import Evaluated, Function, Group, Record, described, items_of
from cubebuild.spec.compute.numpy_functions import METHODS, NUMPY_FUNCTIONS
from cubebuild.spec.compute.reductions import REDUCERS
from cubebuild.support.phrases import counted, did_you_mean, listed
from cubebuild.symbolic.formula import FUNCTIONS
from cubebuild.tables import OPERATIONS

if TYPE_CHECKING:
    from cubebuild.spec.compute.terms import TermReader

_ELEMENTWISE = {name: row for name, row in OPERATIONS.items() if row.form == "lanewise" and row.name == "public"}
_DISTRIBUTIONS = ("uniform", "normal", "randint")
_OTHERS = ("arange", "len", "bitcast", "saturate", "sort", "argsort", "fft", "ifft")
CALLABLE = (*_ELEMENTWISE, *REDUCERS, *_OTHERS, *NUMPY_FUNCTIONS)


def read_call(reader: "TermReader", node: ast.Call) -> Evaluated:
    """No tensor can be called, so a name such as `sum` can be a tensor and a function at once."""
    if isinstance(node.func, ast.Attribute):
        return _method(reader, node, node.func)
    name = node.func.id if isinstance(node.func, ast.Name) else ""
    callee = reader.scope.get(name) if name else reader.value(node.func)
    if isinstance(callee, Function):
        bound = _bound(reader, node, callee.definition.name, callee.signature, list(reader.values(node.args)))
        bound.apply_defaults()
        arguments = {k: Group(each) if type(each) is tuple else each for k, each in bound.arguments.items()}
        return reader.inlined(callee, arguments, node)
    element = callee if isinstance(callee, Element) else reader.elements.get(name)
    span = reader.code.span_of(node)
    if element is not None and element.is_struct:
        if not (node.args or node.keywords):
            return records.as_record(Builder(reader, node), element, 0)
        fields = [inspect.Parameter(each.name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for each in element.fields]
        bound = _bound(reader, node, element.name, inspect.Signature(fields), list(reader.values(node.args)))
        return records.constructed(Builder(reader, node), element, bound.arguments)
    if element is not None:
        given = _operands(reader, node, name or element.name, 1, 2 if element.part else 1)
        joined = Elementwise("pack" if element.is_pair else "join", given, span)
        return Cast("cast", element, joined if given[1:] else given[0], span)
    if name in REDUCERS and (name not in _ELEMENTWISE or len(node.args) < 2):
        if not node.args:
            raise reader.error(f"`{name}` needs a tensor", node)
        return _reduction(reader, node, name, reader.term(node.args[0]), node.args[1:])
    if name == "where":
        _check_count(reader, node, name, 3, 3)
        return reader.where(reader.term(node.args[0]), node.args[1], node.args[2], node)
    if name in _ELEMENTWISE:
        return _elementwise(reader, node, name)
    if name in NUMPY_FUNCTIONS:
        return _numpy_function(reader, node, name, list(reader.values(node.args)))
    if name in _DISTRIBUTIONS:
        if not reader.in_test:
            raise reader.error(f"`{name}` is random, so only a test can use it", node.func)
        return Draw(name, _operands(reader, node, name, 2), span)
    match name:
        case "arange":
            return Structure("arange", _operands(reader, node, name, 1, 3), span)
        case "len":
            _check_count(reader, node, name, 1, 1)
            if isinstance(sized := reader.value(node.args[0]), Group):
                return len(sized.items)
            if isinstance(sized, Record):
                sized = records.outline(Builder(reader, node), sized)
            return Structure("extent", (reader.as_term(sized, node.args[0]), Constant(0, span)), span)
        case "sort" | "argsort" | "fft" | "ifft":
            axis = _keywords(reader, node, name, ("axis",)).get("axis")
            if len(node.args) != 1:
                raise reader.error(f"`{name}` takes one tensor", node, "`axis` is keyword-only")
            along = Constant(_axis(reader, reader.known(axis, "`axis`"), axis) if axis else -1, span)
            return Structure(name, (reader.term(node.args[0]), along), span)
        case "bitcast" | "saturate":
            return _typed_cast(reader, node, name)
    reader.stop_echo(callee)
    if callee is not None:
        raise reader.error(f"`{ast.unparse(node.func)}` is not a function or a type", node.func)
    raise reader.error(f"unknown function `{name}`", node.func, _function_help(reader, name))


def _numpy_function(reader: "TermReader", node: ast.Call, name: str, arguments: Sequence[Evaluated]) -> Term:
    function = partial(NUMPY_FUNCTIONS[name], Builder(reader, node))
    bound = _bound(reader, node, name, inspect.signature(function), arguments)
    return function(*bound.args, **bound.kwargs)


def _bound(
    reader: "TermReader", node: ast.Call, name: str, signature: inspect.Signature, arguments: Sequence[Evaluated]
) -> inspect.BoundArguments:
    named = [
        k for k, each in signature.parameters.items() if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    ]
    keywords = {k: reader.shared(reader.value(each)) for k, each in _keywords(reader, node, name, named).items()}
    try:
        return signature.bind(*reader.group(arguments, node).items, **keywords)
    except TypeError as problem:
        help = f"it takes {listed(signature.parameters)}" if signature.parameters else ""
        raise reader.error(f"this call of `{name}` does not fit: {problem}", node, help) from None


def _function_help(reader: "TermReader", name: str) -> str:
    known = [*CALLABLE, *reader.elements, *_DISTRIBUTIONS * reader.in_test]
    known += [each for each, meaning in reader.scope.items() if isinstance(meaning, Function)]
    define = "write it out, or give `compute` a `def` of it; `functions` and `use` serve only the body"
    return replacement(name) or did_you_mean(name, known) or define


def _method(reader: "TermReader", node: ast.Call, method: ast.Attribute) -> Evaluated:
    if isinstance(owner := reader.value(method.value), Record) and method.attr == "reshape":
        return records.reshaped(Builder(reader, node), owner, _extents(reader, node))
    tensor = reader.as_term(owner, method.value)
    if method.attr in REDUCERS:
        return _reduction(reader, node, method.attr, tensor, node.args)
    if method.attr in METHODS:
        arguments = list(reader.values(node.args))
        if method.attr == "transpose" and arguments[1:]:
            arguments = [Group(tuple(arguments))]
        return _numpy_function(reader, node, method.attr, [reader.shared(tensor), *arguments])
    if method.attr != "reshape":
        known = ("reshape", *METHODS, *REDUCERS)
        if method.attr in ("astype", "to", "float"):
            help = "cast with `f32(x)`"
        elif method.attr in CALLABLE:
            help = f"it is a function: write `{method.attr}(x)`"
        else:
            help = replacement(method.attr) or did_you_mean(method.attr, known)
        raise reader.error(f"`.{method.attr}()` is not supported here", method, help)
    return Structure("reshape", (tensor, *_extents(reader, node)), reader.code.span_of(node))


def _extents(reader: "TermReader", node: ast.Call) -> list[Term]:
    _keywords(reader, node, "reshape", ())
    given = list(reader.values(node.args))
    return [reader.as_term(each, node) for each in (items_of(given[0]) if len(given) == 1 else given)]


def _elementwise(reader: "TermReader", node: ast.Call, name: str) -> Evaluated:
    span, count = reader.code.span_of(node), len(_ELEMENTWISE[name].operands)
    if name in REDUCERS:
        if node.keywords:
            help = f"`{name}(x, axis=0)` reduces one tensor"
            raise reader.error(f"`{name}` of several values is elementwise, and takes no keywords", node, help)
        count = len(node.args)
    operands = _operands(reader, node, name, count)
    numbers = tuple(operand.value for operand in operands if isinstance(operand, Constant))
    if name in FUNCTIONS and len(numbers) == len(operands):
        return arithmetic.call(name, numbers, span)
    while name in REDUCERS and len(operands) > 2:
        operands = (reader.keep("", Elementwise(name, operands[:2], span)), *operands[2:])
    return Elementwise(name, operands, span)


def _reduction(reader: "TermReader", node: ast.Call, name: str, tensor: Term, extra: list[ast.expr]) -> Term:
    if extra:
        help = f"`axis` is keyword-only: write `axis={ast.unparse(extra[0])}`"
        raise reader.error(f"`{name}` takes one tensor", extra[0], help)
    keywords = _keywords(reader, node, name, ("axis",) if REDUCERS[name].is_scan else ("axis", "keepdims"))
    axes = None
    if "axis" in keywords and (given := reader.known(keywords["axis"], "`axis`")) is not None:
        axes = tuple(_axis(reader, item, keywords["axis"]) for item in items_of(given))
        if REDUCERS[name].takes_one_axis and len(axes) != 1:
            raise reader.error(f"`{name}` works along one axis", keywords["axis"])
    keepdims = "keepdims" in keywords and bool(reader.constant(keywords["keepdims"], "`keepdims`"))
    return Reduction(name, tensor, axes, keepdims, reader.code.span_of(node))


def _axis(reader: "TermReader", axis: Evaluated, node: ast.expr) -> int:
    if type(axis) is not int:
        raise reader.error(f"`axis` must be an integer, not {described(axis)}", node)
    return axis


def _typed_cast(reader: "TermReader", node: ast.Call, how: Literal["bitcast", "saturate"]) -> Term:
    _check_count(reader, node, how, 2, 2)
    element = reader.value(node.args[0])
    if not isinstance(element, Element) or element.is_struct:
        raise reader.error(f"`{how}` takes a type first, as in `{how}(u32, x)`", node.args[0])
    return Cast(how, element, reader.term(node.args[1]), reader.code.span_of(node))


def _operands(reader: "TermReader", node: ast.Call, name: str, least: int, most: int = 0) -> tuple[Term, ...]:
    _check_count(reader, node, name, least, most or least)
    return tuple(map(reader.term, node.args))


def _check_count(reader: "TermReader", node: ast.Call, name: str, least: int, most: int) -> None:
    _keywords(reader, node, name, ())
    if not least <= len(node.args) <= most:
        wanted = counted(least, "argument") if least == most else f"{least} to {most} arguments"
        raise reader.error(f"`{name}` takes {wanted}, not {len(node.args)}", node)


def _keywords(reader: "TermReader", node: ast.Call, name: str, known: Collection[str]) -> dict[str, ast.expr]:
    found = {}
    for keyword in node.keywords:
        word = keyword.arg or "**"
        if word not in known:
            help = did_you_mean(word, known) or (f"it takes {listed(known)}" if known else "it takes no keywords")
            raise reader.error(f"`{name}` has no keyword `{word}`", keyword, help)
        if word in found:
            raise reader.error(f"`{word}` is given twice", keyword)
        found[word] = keyword.value
    return found
