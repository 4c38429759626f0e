"""Binding and looking up names, with Python's scope, along the paths of control."""

import ast
import math
from collections.abc import Sequence

from cubebuild.frontend import fields, merge_variables, records
from cubebuild.frontend.binders import bound_names, is_only_changed_in_place
from cubebuild.frontend.state import AlreadyReported, FactsChanged, Flow, Lowering, Namespace, Unknown
from cubebuild.frontend.values import AnyValue, Object, Operand, Record, Value, View, is_compile_time
from cubebuild.ir.effects import Effect
from cubebuild.ir.nodes import Barrier, Declare, Expr, Load
from cubebuild.ir.variables import Role, Variable
from cubebuild.ir.walk import statements, subexpressions, written
from cubebuild.support.diagnostics import Span

CONSTANTS = {"inf": math.inf, "nan": math.nan, "pi": math.pi}


def bind(cx: Lowering, scope: Namespace, name: str, value: Value, span: Span, *, keep_name: bool = True) -> None:
    """Without `keep_name`, as for the parameters of an inlined call, a simple value needs no variable of its own."""
    key, shown = (*scope.key, name), scope.variable_name(name)
    is_line = isinstance(value, Expr) and value.type.line is not None
    rebound = name in scope.rebound and (isinstance(value, Operand) or scope.is_object)
    is_written = (is_line and name in scope.lane_written) or (isinstance(value, Record) and name in scope.part_written)
    if rebound or key in cx.facts.varying or is_written:
        value = store(cx, scope, name, value, span)
    elif keep_name and isinstance(value, Expr) and not is_compile_time(value):
        is_named = isinstance(value, Variable) and value.role is Role.IMMUTABLE and value.name == cx.qualified(shown)
        value = value if is_named else cx.let(shown, value, span)
    else:
        value = merge_variables.copy_of(cx, value, shown, span)
    if scope.settled is None:
        cx.live[scope, name] = value


def bind_counter(cx: Lowering, name: str, value: Value, span: Span, assigned_in_loop: bool) -> None:
    """Each loop binds its counter afresh, whatever else the name is used for."""
    scope = cx.frame.scope
    if assigned_in_loop:
        bind(cx, scope, name, value, span)
        return
    if (*scope.key, name) in cx.facts.varying:
        store(cx, scope, name, value, span)
    cx.live[scope, name] = value


def store(
    cx: Lowering,
    scope: Namespace,
    name: str,
    value: Value,
    span: Span,
    *,
    is_result: bool = False,
    is_temporary: bool = False,
) -> Value:
    """Assigns the value to the name's merge variable, and returns that."""
    key, shown = (*scope.key, name), scope.variable_name(name)
    if not isinstance(value, Operand | Record):
        value = merge_variables.copy_of(cx, merge_variables.canonical(cx, value), f"new_{shown}", span)
    if name not in scope.merged:
        scope.merged[name] = merge_variables.create(
            cx, value, key, shown, span, is_result=is_result, is_temporary=is_temporary
        )
    merge_variables.assign(cx, scope.merged[name], value, key, "the result" if is_result else f"`{name}`", span)
    return scope.merged[name]


def value_of(cx: Lowering, scope: Namespace, name: str, node: ast.AST, *, hides: bool = False) -> Value:
    """The value of a name that the scope has. `hides` says that an outer value has the same name."""
    value = scope.settled[name] if scope.settled is not None else cx.live[scope, name]
    if not isinstance(value, Unknown):
        return value
    key = (*scope.key, name)
    if value is Unknown.IN_ERROR:
        raise AlreadyReported
    if value is Unknown.DIFFERS_BY_PATH and key not in cx.facts.varying:
        cx.facts.varying.add(key)
        raise FactsChanged
    if hides and key not in cx.facts.inherited:
        cx.facts.inherited.add(key)
        cx.facts.varying.add(key)
        raise FactsChanged
    raise cx.error(f"`{name}` may not be assigned yet", node, "give it a value on every path that leads here")


def merge(cx: Lowering, flows: Sequence[Flow | None]) -> Flow | None:
    """The environment at a join. A flow of None is a path that cannot reach it."""
    reaching = [flow for flow in flows if flow is not None]
    if not reaching:
        return None
    merged = dict(reaching[0])
    for flow in reaching[1:]:
        # In a long body, all but a few names are as they were before the paths parted.
        differing = [key for key, value in flow.items() if merged.get(key, key) is not value]
        for key in (*differing, *merged.keys() - flow.keys()):
            ours, theirs = merged.get(key, Unknown.MAYBE_UNASSIGNED), flow.get(key, Unknown.MAYBE_UNASSIGNED)
            if ours is Unknown.IN_ERROR or theirs is Unknown.IN_ERROR:
                merged[key] = Unknown.IN_ERROR
            elif ours is Unknown.MAYBE_UNASSIGNED or theirs is Unknown.MAYBE_UNASSIGNED:
                merged[key] = Unknown.MAYBE_UNASSIGNED
            elif ours is not theirs:
                merged[key] = _at_a_join(cx, *key)
    return merged


def enter_loop(cx: Lowering, body: Sequence[ast.stmt]) -> None:
    """The head of a loop is a join too: a name that the body assigns may come from the previous iteration."""
    scope, flow = cx.frame.scope, cx.live
    for name in bound_names(body):
        value = flow.setdefault((scope, name), Unknown.MAYBE_UNASSIGNED)
        if isinstance(value, Object) and is_only_changed_in_place(name, value.of.node, body):
            continue
        is_stored = name in scope.merged and value is scope.merged[name]
        if not isinstance(value, Unknown) and not is_stored:
            flow[scope, name] = _at_a_join(cx, scope, name)


def _at_a_join(cx: Lowering, scope: Namespace, name: str) -> Value | Unknown:
    always_stored = (*scope.key, name) in cx.facts.varying and name in scope.merged
    return scope.merged[name] if always_stored else Unknown.DIFFERS_BY_PATH


def as_of(cx: Lowering, value: AnyValue, mark: int) -> AnyValue:
    """The value as it was at position `mark` of the output. What later statements overwrite is saved there."""
    if mark == len(cx.out):
        return value
    since = list(statements(tuple(cx.out[mark:])))
    overwritten = {written(statement) for statement in since}
    others_write = any(isinstance(statement, Barrier | Effect) for statement in since)

    def saved(expr: Expr) -> Expr:
        reads = subexpressions(expr)
        if not any(
            others_write if isinstance(e, Load) else isinstance(e, Variable) and e in overwritten for e in reads
        ):
            return expr
        name = f"old_{expr.name}" if isinstance(expr, Variable) else "before"
        variable = cx.local(name, expr.type, Role.IMMUTABLE)
        cx.out.insert(mark, Declare(variable, expr))
        return variable

    def saved_array(view: View, name: str) -> View | None:
        behind = (each for array in view.arrays for each in fields.arrays_behind(array))
        if records.is_read_only(view) or not (others_write or overwritten.intersection(behind)):
            return None
        with cx.capture() as copying:
            copy = records.copy_of_array(cx, view, f"old{name}", since[0].span)
        cx.out[mark:mark] = copying
        return copy

    return merge_variables.map_expressions(value, lambda expr, _: saved(expr), contents=saved_array)
