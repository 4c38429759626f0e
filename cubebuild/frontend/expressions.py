"""From a Python expression to a value."""

import ast
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from cubebuild.frontend import attributes, calls, merge_variables, names, operands, overloads, records, views
from cubebuild.frontend.builtins import clusters, intrinsics
from cubebuild.frontend.foreign_names import translation
from cubebuild.frontend.modules import Definition, SourceModule, shipped_library_with
from cubebuild.frontend.state import Frame, Lowering, Namespace
from cubebuild.frontend.values import (
    Class,
    Intrinsic,
    Items,
    Object,
    Operand,
    Record,
    Routine,
    Value,
    View,
    describe,
    is_compile_time,
)
from cubebuild.frontend.views import LValue
from cubebuild.ir import build
from cubebuild.ir.nodes import Expr, If
from cubebuild.ir.types import BOOL, Type
from cubebuild.ir.variables import Role, named
from cubebuild.support.diagnostics import Span
from cubebuild.support.phrases import did_you_mean
from cubebuild.tables import BUILTINS

_NOT_SUPPORTED: dict[type[ast.AST], str] = {
    ast.Lambda: "`lambda` is",
    ast.NamedExpr: "`:=` is",
    ast.Dict: "dictionaries are",
    ast.Set: "sets are",
    ast.JoinedStr: "outside `print` and the message of `assert`, f-strings are",
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), "comprehensions are"),
}


def evaluate(cx: Lowering, node: ast.expr, name: str = "") -> Value:
    """`name` is what the value is about to be called, for the arrays and objects that it creates."""
    cx.check_nesting(node)
    match node:
        case ast.Name(identifier):
            return cx.sighted(node, look_up(cx, identifier, node))
        case ast.Constant(bool() | int() | float() | complex() | str() | None as value):
            return value
        case ast.Subscript() | ast.Attribute():
            result = cx.sighted(node, records.value_at(cx, locate(cx, node), cx.span(node)))
        case ast.BinOp(left, op, right):
            a, b = evaluate_all(cx, [left, right])
            result = overloads.binary(cx, op, a, b, node, name)
        case ast.Call():
            result = calls.call(cx, node, name)
        case ast.Compare(left, ops, others):
            result = _compare(cx, evaluate(cx, left), ops, others, node)
        case ast.BoolOp(op, values):
            result = _chain(cx, "and" if isinstance(op, ast.And) else "or", values, node)
        case ast.UnaryOp(op, operand):
            result = overloads.unary(cx, op, evaluate(cx, operand), node, name)
        case ast.IfExp(test, then, otherwise):
            decided = operands.truth(evaluate(cx, test), cx.span(test))
            first, second = (partial(evaluate, cx, arm, name) for arm in (then, otherwise))
            result = conditional(cx, decided, first, second, node)
        case ast.Tuple(items) | ast.List(items):
            return Items(tuple(evaluate_all(cx, items, [name] * len(items))))
        case ast.Slice(low, high, step):
            return Items(tuple(evaluate_all(cx, [part or ast.Constant(None) for part in (low, high, step)])))
        case _:
            raise cx.error(f"{_NOT_SUPPORTED.get(type(node), 'this kind of expression is')} not supported", node)
    if isinstance(result, Expr) and result.type.line:
        operands.check_lanes(result.type, cx.span(node))
    return cx.shallow(result, cx.span(node))


def evaluate_all(cx: Lowering, nodes: Sequence[ast.expr], hints: Sequence[str] = ()) -> list[Value]:
    """Left to right: a call further right may write what an earlier value reads."""
    marked = []
    for position, node in enumerate(nodes):
        if isinstance(node, ast.Starred):
            spread = evaluate(cx, node.value)
            if not isinstance(spread, Items):
                raise cx.error(f"`*` spreads a tuple, but this is {describe(spread)}", node)
            marked += [(value, len(cx.out)) for value in spread.values]
        else:
            marked.append((evaluate(cx, node, hints[position] if position < len(hints) else ""), len(cx.out)))
    return [names.as_of(cx, value, mark) for value, mark in reversed(marked)][::-1]


def callee_of(cx: Lowering, call: ast.Call) -> Value:
    if isinstance(function := call.func, ast.Name):
        return look_up(cx, function.id, function, is_called=True)
    return evaluate(cx, function)


def look_up(cx: Lowering, name: str, node: ast.AST, *, is_called: bool = False) -> Value:
    scope, compilation = cx.frame.scope, cx.compilation
    if (scope, name) in cx.live:
        hides = cx.frame.module.in_spec and (name in compilation.arguments or name in compilation.settings)
        return names.value_of(cx, scope, name, node, hides=hides)
    return look_up_outside(cx, name, node, is_called=is_called)


def look_up_outside(cx: Lowering, name: str, node: ast.AST, *, is_called: bool = False) -> Value:
    frame, compilation = cx.frame, cx.compilation
    arguments = compilation.arguments if frame.module.in_spec else {}
    settings = compilation.settings if frame.module.in_spec else {}
    # In the body the arguments are parameters and hide everything.
    if name in arguments and frame.function is None:
        cx.require_kernel()
        return arguments[name]
    if name in settings:
        return settings[name]
    # In a function they hide a library's names, of which the author may know nothing, unless the name is called.
    hides_libraries = name in arguments and name not in frame.module.definitions and not is_called
    if found := frame.module.find(name):
        if not hides_libraries:
            return definition(cx, *found)
        cx.require_kernel()
        return arguments[name]
    if name in compilation.elements:
        return Type(compilation.elements[name])
    if name in names.CONSTANTS:
        return names.CONSTANTS[name]
    if name in compilation.cube_dims:
        return compilation.cube_dims[name]
    if name in clusters.POSITIONS:
        cx.require_kernel()
        return clusters.position(name, compilation.cube_dims, compilation.index)
    if name in BUILTINS:
        cx.require_kernel()
        return named(Role.BUILTIN, name, Type(compilation.index))
    is_hidden = name in arguments and name in intrinsics.NEWER_THAN_SOME_SPECS
    if intrinsics.exists(name, compilation.internal or compilation.is_derived) and not is_hidden:
        return Intrinsic(name)
    if name in arguments:
        cx.require_kernel()
        return arguments[name]
    if name in frame.scope.bound:
        raise cx.error(f"`{name}` is not assigned yet", node, "give it a value before this line")
    known = (*frame.scope.bound, *arguments, *settings, *frame.module.names(), *compilation.elements, *BUILTINS)
    raise cx.error(
        f"unknown name `{name}`",
        node,
        _suggest(name, {*known, *names.CONSTANTS, *clusters.POSITIONS, *compilation.cube_dims, *intrinsics.public()}),
    )


def definition(cx: Lowering, node: Definition, module: SourceModule, receiver: Object | None = None) -> Value:
    if isinstance(node, ast.FunctionDef):
        return Routine(node, module, receiver)
    if isinstance(node, ast.ClassDef):
        return Class(node, module)
    if any(frame.scope.key == (node,) for frame in cx.frame.chain()):
        raise cx.error("this constant is defined by itself", node)
    return constant_in(cx, module, node.value, Namespace((node,), Counter()), ast.unparse(node.targets[0]))


def constant_in(cx: Lowering, module: SourceModule, node: ast.expr, scope: Namespace, name: str) -> Value:
    """A module's constant or a parameter's default, which sees none of the caller's names."""
    assert module.code is not None
    with cx.entering(Frame(module.code, module, scope, cx.frame)):
        value = evaluate(cx, node, name)
        if not (is_compile_time(value) or (isinstance(value, View) and value.arrays[0].role is Role.TABLE)):
            raise cx.error("this must be known at compile time", node)
    return value


def locate(cx: Lowering, node: ast.expr) -> Value | LValue:
    """As `evaluate`, but an element of a tensor or array is not read yet."""
    if isinstance(node, ast.Attribute):
        return attributes.locate(cx, locate(cx, node.value), node)
    if not isinstance(node, ast.Subscript):
        value = evaluate(cx, node)
        is_passing = isinstance(value, Record) and not isinstance(node, ast.Name)  # a write must not reach its source
        return merge_variables.copy_of(cx, value, "result", cx.span(node)) if is_passing else value
    return subscript(cx, locate(cx, node.value), node)


def indices(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def subscript(cx: Lowering, base: Value | LValue, node: ast.Subscript) -> Value | LValue:
    """`node`, whose part before the brackets is `base`."""
    span, mark, nodes = cx.span(node), len(cx.out), indices(node)
    keys = evaluate_all(cx, nodes)
    if isinstance(base, Object):
        return overloads.call(cx, base, "__getitem__", [overloads.key_of(cx, keys, node)], node)
    if isinstance(base, View):
        for key, each in zip(keys, nodes, strict=False):
            if isinstance(key, Items) and not isinstance(each, ast.Slice):
                raise cx.error("an index must be an integer, but this is a tuple", each, "write `x[i, j]`")
        view = names.as_of(cx, base, mark)
        spans = [cx.span(each) for each in nodes] if len(nodes) == len(keys) else [span] * len(keys)
        return views.subscript(view, list(zip(keys, spans, strict=True)), cx.compilation.index, span)
    if isinstance(base, Items) and len(keys) == 1:
        return _item(cx, base, keys[0], node)
    if isinstance(base, LValue | Expr) and base.type.line and len(keys) == 1:
        return views.lane_of(base, views.lane_index(keys[0], base.type, cx.span(node.slice)), span)
    shown = describe(records.value_at(cx, base, span))
    raise cx.error(f"cannot index {shown}{' with several indices' if len(keys) > 1 else ''}", node)


def conditional(
    cx: Lowering, test: bool | Expr, then: Callable[[], Value], otherwise: Callable[[], Value], node: ast.AST
) -> Value:
    if isinstance(test, bool):
        return then() if test else otherwise()
    span = cx.span(node)
    with cx.at_run_time():
        with cx.capture() as first:
            a = then()
        with cx.capture() as second:
            b = otherwise()
    if not first and not second and isinstance(a, Operand) and isinstance(b, Operand):
        return operands.select("if", test, a, b, span)
    if test.type.line:
        cx.emit(*first, *second)
        return operands.select("where", test, a, b, span)
    scope = Namespace((*cx.frame.scope.key, node), Counter())
    for arm, value in ((first, a), (second, b)):
        with cx.capture() as stores:
            result = names.store(cx, scope, "chosen", value, span, is_result=True)
        arm += stores
    cx.emit(If(test, tuple(first), tuple(second), span))
    return result


def _chain(cx: Lowering, op: str, nodes: Sequence[ast.expr], whole: ast.AST) -> Value:
    result = evaluate(cx, nodes[0])
    for node in nodes[1:]:
        result = short_circuit(cx, op, result, partial(evaluate, cx, node), cx.span(whole))
    return result


def short_circuit(cx: Lowering, op: str, left: Value, right: Callable[[], Value], span: Span) -> Value:
    left = cx.shallow(left, span)
    test = operands.truth(left, span)
    if isinstance(test, bool):
        return right() if test == (op == "and") else left
    with cx.at_run_time(), cx.capture() as needs:
        other = right()
    first = operands.typed(left, span)
    same_kind = isinstance(other, int | float) or operands.typed(other, span).type.element == first.type.element
    if same_kind and not first.type.element.is_bool and not isinstance(other, bool) and not needs:
        kept = cx.reusable(first, "tested")  # between numbers, Python gives one of the operands
        then, otherwise = (other, kept) if op == "and" else (kept, other)
        return operands.select("if", build.cast(kept, BOOL), then, otherwise, span)
    second = operands.typed(operands.truth(other, span), span)
    if test.type.line or second.type.line:
        cx.emit(*needs)
        return operands.lanewise(f"bit_{op}", [test, second], span, op)
    return cx.short_circuit(op, test, second, tuple(needs), span)


def _compare(cx: Lowering, left: Value, ops: Sequence[ast.cmpop], others: Sequence[ast.expr], node: ast.AST) -> Value:
    def link(position: int) -> Value:
        nonlocal left
        mark = len(cx.out)
        right = evaluate(cx, others[position])
        first = names.as_of(cx, left, mark)
        left = cx.reusable(right, "middle") if position < len(ops) - 1 and isinstance(right, Expr) else right
        return overloads.compare(cx, ops[position], first, left, node)

    result = link(0)
    for position in range(1, len(ops)):
        result = short_circuit(cx, "and", result, partial(link, position), cx.span(node))
    return result


def _item(cx: Lowering, items: Items, key: Value, node: ast.Subscript) -> Value:
    span = cx.span(node.slice)
    if isinstance(node.slice, ast.Slice) and isinstance(key, Items):
        bounds = (
            None if part is None else operands.whole_number(part, span, "a slice of a tuple") for part in key.values
        )
        low, high, step = bounds
        return Items(items.values[low : high : step or None])
    position = operands.whole_number(key, span, "an index into a tuple")
    if not -len(items.values) <= position < len(items.values):
        raise cx.error(f"index {position} is out of bounds for {describe(items)}", node.slice)
    return items.values[position]


def _suggest(name: str, known: set[str]) -> str:
    if help := translation(name):
        return help
    if library := shipped_library_with(name):
        return f"the shipped library `{library}` has it: add that to `use`"
    return did_you_mean(name, known)
