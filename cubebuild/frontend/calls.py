"""Calls. A function of scalars and lines becomes an IR function, specialised for its arguments. Others are inlined."""

import ast
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from cubebuild.frontend import (
    attributes,
    comments,
    expressions,
    names,
    operands,
    overloads,
    records,
    sharing,
    statements,
    strict,
)
from cubebuild.frontend.binders import count_binders
from cubebuild.frontend.builtins import casts, intrinsics, natives
from cubebuild.frontend.state import (
    AlreadyReported,
    BindingFacts,
    Compilation,
    FactsChanged,
    Frame,
    Lowering,
    Namespace,
    NeedsInlining,
    Unknown,
)
from cubebuild.frontend.values import (
    Bound,
    Class,
    Intrinsic,
    Items,
    Object,
    Routine,
    UntypedChoice,
    Value,
    describe,
    is_compile_time,
    run_time_values,
)
from cubebuild.ir.exits import remove_exits
from cubebuild.ir.nodes import Call, Function
from cubebuild.ir.scopes import place_declarations
from cubebuild.ir.types import CONDITION, Type
from cubebuild.ir.variables import Role, Variable
from cubebuild.support.diagnostics import SpecError
from cubebuild.support.phrases import did_you_mean

MAX_CALL_DEPTH = 24


def call(cx: Lowering, node: ast.Call, name: str) -> Value:
    callee = expressions.callee_of(cx, node)
    if isinstance(callee, Intrinsic):  # two calls' shared arrays often become one, so they keep the one name
        return intrinsics.call(cx, callee.name, node, name if callee.name == "shared" else cx.qualified(name))
    args, keywords = arguments(cx, node)
    match callee:
        case Type(element) if element.is_struct:
            return records.construct(cx, element, args, keywords, cx.span(node))
        case Type() if not keywords:
            return casts.construct(callee, args, cx.span(node))
        case Routine():
            return call_routine(cx, callee, args, keywords, node, name)
        case Class():
            return _instantiate(cx, callee, args, keywords, node, name)
        case Object():
            return overloads.call(cx, callee, "__call__", args, node, name, keywords)
    hides = isinstance(node.func, ast.Name) and intrinsics.exists(node.func.id, internal=False)
    hint = "this name hides the built-in function; rename it to use both" if hides else ""
    raise cx.error(f"cannot call {describe(callee)}{' with keywords' if keywords else ''}", node.func, hint)


def arguments(cx: Lowering, node: ast.Call) -> tuple[list[Value], dict[str, Value]]:
    labels = [keyword.arg for keyword in node.keywords if keyword.arg]
    if len(labels) < len(node.keywords):
        raise cx.error("`**` arguments are not supported", node)
    values = expressions.evaluate_all(cx, [*node.args, *(keyword.value for keyword in node.keywords)])
    positional = len(values) - len(labels)
    return values[:positional], dict(zip(labels, values[positional:], strict=True))


def specialise(compilation: Compilation, routine: Routine, bound: Bound, caller: Frame | None) -> Function:
    """The routine as an IR function of its run-time arguments."""
    facts = BindingFacts()
    while True:
        with suppress(FactsChanged):
            cx = Lowering(compilation, facts, _frame(routine, bound, (routine.node,), caller))
            return _stand_alone(cx, routine, bound)


def _stand_alone(cx: Lowering, routine: Routine, bound: Bound) -> Function:
    node = routine.node
    parameters = {name: cx.local(name, value.type, Role.IMMUTABLE) for name, value in run_time_values(bound).items()}
    for name, value in {**bound, **parameters}.items():
        names.bind(cx, cx.frame.scope, name, value, cx.span(node), keep_name=False)
    statements.lower_body(cx, node.body)
    result = cx.frame.result
    if cx.problems:
        raise SpecError(*cx.problems.values())
    if cx.flow is not None or not isinstance(result, Variable):
        raise NeedsInlining
    cx.keep_sightings()
    body = place_declarations(tuple(cx.out), tuple(parameters.values()), cx.ids)
    name = f"{routine.owner}_{node.name}".lstrip("_") if routine.owner else node.name
    sources = natives.sources_for(routine, bound, list(parameters))
    doc = comments.doc_of(node, cx.frame.code)
    return Function(name, tuple(parameters.values()), result.type, body, doc, cx.span(node), sources)


def call_routine(
    cx: Lowering, routine: Routine, args: list[Value], keywords: Mapping[str, Value], node: ast.AST, name: str
) -> Value:
    callers = [frame.function for frame in cx.frame.chain()]
    if routine.node in callers:
        raise cx.error(f"`{routine.node.name}` cannot call itself: functions do not recurse", node, "use a loop")
    if len(callers) > MAX_CALL_DEPTH:
        raise cx.error(f"calls are nested more than {MAX_CALL_DEPTH} deep", node)
    bound = match_arguments(cx, routine, [routine.receiver, *args] if routine.receiver else args, keywords, node)
    match routine.node:  # a library names an operator only so that it can be passed, as `add` is to `cube_reduce`
        case ast.FunctionDef(body=[ast.Return(ast.BinOp(ast.Name(a), op, ast.Name(b)))], decorator_list=[]):
            if list(bound) == [a, b] and not routine.module.in_spec:
                return overloads.binary(cx, op, bound[a], bound[b], node, name)
    run_time = [value for value in bound.values() if not is_compile_time(value)]
    exprs = tuple(run_time_values(bound).values())
    # A polyfill's helper with constant arguments is inlined, or its specialisations would all have one name.
    shows_constants = cx.compilation.internal and any(isinstance(each, int | float | Items) for each in bound.values())
    only_values = 0 < len(exprs) == len(run_time) and not shows_constants
    if only_values and (function := _function_for(cx.compilation, cx.frame, routine, bound)):
        call = Call(function, exprs, cx.span(node))
        attempt = partial(_function_for, cx.compilation.speculative, cx.frame, routine)
        return call if function.sources else sharing.generalised(call, bound, attempt)
    result = _inline(cx, routine, bound, node, name)
    if run_time and any(map(natives.is_native, routine.node.decorator_list)):
        message = f"`{routine.node.name}` has native text, so it must be a function of values alone"
        raise cx.error(message, node, "it takes numbers, scalars and lines, returns one, and uses no builtin or memory")
    return result


def _function_for(compilation: Compilation, caller: Frame, routine: Routine, bound: Bound) -> Function | None:
    """The specialisation for these types and compile-time values, or None if the call has to be inlined."""
    types, functions = {name: value.type for name, value in run_time_values(bound).items()}, compilation.functions
    key = (routine.node, strict.holds_in(caller), *(types.get(name) or repr(value) for name, value in bound.items()))
    if key not in functions:
        functions[key] = None
        with suppress(NeedsInlining, SpecError):  # inlining reports the errors again, with the call in sight
            functions[key] = specialise(compilation, routine, bound, caller)
    return functions[key]


def _frame(routine: Routine, bound: Bound, key: tuple[Hashable, ...], caller: Frame | None) -> Frame:
    assert routine.module.code is not None
    binders = count_binders(routine.node.body) + Counter(bound.keys())
    frame = Frame(routine.module.code, routine.module, Namespace(key, binders), caller)
    frame.function = routine.node
    return frame


def _inline(cx: Lowering, routine: Routine, bound: Bound, call: ast.AST, name: str) -> Value:
    node, frame = routine.node, _frame(routine, bound, (*cx.frame.scope.key, call), cx.frame)
    frame.call_site, frame.inlined, frame.result_name = cx.span(call), True, name
    fields = routine.receiver and routine.receiver.fields
    frame.owner = cx.frame.owner or (fields.prefix.rstrip("_") if fields else "")
    frame.origin = frame.owner or name or cx.frame.origin
    if fields and node.name == "__init__":
        frame.scope.aliases = {field: fields.variable_name(field) for field in fields.bound - fields.rebound}
    with cx.entering(frame):
        for parameter, value in bound.items():
            names.bind(cx, frame.scope, parameter, value, frame.call_site, keep_name=False)
        before = dict(cx.live)
        with cx.capture() as body:
            statements.lower_body(cx, node.body)
        if cx.flow is not None and frame.returns and frame.result not in (None, Unknown.IN_ERROR):
            cx.report(cx.error(f"`{node.name}` returns a value on some paths only", node, "end it with a `return`"))
            frame.result = Unknown.IN_ERROR
    cx.emit(*remove_exits(tuple(body), lambda statement: statement is frame.exit, cx.temporary("returned", CONDITION)))
    flow = names.merge(cx, [cx.flow, *frame.returns]) or before
    cx.flow = {key: value for key, value in flow.items() if key[0] is not frame.scope}
    if isinstance(frame.result, Unknown):
        raise AlreadyReported
    return frame.result


def _instantiate(
    cx: Lowering, of: Class, args: list[Value], keywords: Mapping[str, Value], node: ast.Call, name: str
) -> Object:
    methods = [member for member in of.node.body if isinstance(member, ast.FunctionDef)]
    writes: Counter[str] = Counter(dict.fromkeys(cx.compilation.foreign_field_writes, 2))
    for method in methods:
        own = {field[1:]: times for field, times in count_binders(method.body).items() if field.startswith(".")}
        writes.update(own if method.name == "__init__" else dict.fromkeys(own, 2))
    fields = Namespace((*cx.frame.scope.key, node, "fields"), writes, prefix=f"{name or of.node.name.lower()}_")
    fields.is_object = True
    instance = Object(of, fields)
    if any(method.name == "__init__" for method in methods):
        initialiser = attributes.get(cx, instance, "__init__", node)
        assert isinstance(initialiser, Routine)
        call_routine(cx, initialiser, args, keywords, node, "")
    elif args or keywords:
        raise cx.error(f"`{of.node.name}` has no `__init__`, so it takes no arguments", node)
    fields.settled = {field: cx.live.pop((scope, field)) for scope, field in list(cx.live) if scope is fields}
    return instance


def match_arguments(
    cx: Lowering, routine: Routine, args: Sequence[Value], keywords: Mapping[str, Value], node: ast.AST
) -> dict[str, Value]:
    """Each parameter's value, by Python's rules."""
    declared, title = routine.node.args, routine.owner if routine.node.name == "__init__" else routine.node.name
    positional = [parameter.arg for parameter in (*declared.posonlyargs, *declared.args)]
    keyword_only = [parameter.arg for parameter in declared.kwonlyargs]
    if len(args) > len(positional) and not declared.vararg:
        own = routine.receiver is not None
        raise cx.error(f"`{title}` takes {len(positional) - own} argument(s), but is given {len(args) - own}", node)
    given = dict(zip(positional, args, strict=False))
    for label, value in keywords.items():
        if label in given:
            raise cx.error(f"`{title}` is given `{label}` twice", node)
        if label not in (*positional, *keyword_only):
            raise cx.error(
                f"`{title}` has no parameter `{label}`", node, did_you_mean(label, positional + keyword_only)
            )
        given[label] = value
    defaults: dict[str, ast.expr | None] = dict(zip(reversed(positional), reversed(declared.defaults), strict=False))
    defaults |= zip(keyword_only, declared.kw_defaults, strict=True)
    bound: dict[str, Value] = {}
    for label in (*positional, *keyword_only):
        if label in given:
            value = given[label]
            bound[label] = operands.typed(value, cx.span(node)) if isinstance(value, UntypedChoice) else value
        elif default := defaults.get(label):
            bound[label] = expressions.constant_in(cx, routine.module, default, Namespace((default,), Counter()), label)
        else:
            raise cx.error(f"`{title}` needs a value for `{label}`", node)
    if declared.vararg:
        bound[declared.vararg.arg] = Items(tuple(args[len(positional) :]))
    return bound
