"""From Python statements to IR statements. An error ends one statement, and the rest are still checked."""

import ast
from collections.abc import Iterator, Sequence
from functools import partial

from cubebuild.frontend import assertions, assignments, comments, expressions, loops, names, operands, operators
from cubebuild.frontend.binders import bound_names
from cubebuild.frontend.branches import Chain
from cubebuild.frontend.state import MOST_EXITS, AlreadyReported, Lowering, NeedsInlining, Unknown
from cubebuild.frontend.values import Intrinsic, Object, Operand, Routine, Value, is_compile_time
from cubebuild.ir.exits import remove_exits
from cubebuild.ir.nodes import Assign, Block, Call, Expr, Return
from cubebuild.ir.types import CONDITION
from cubebuild.support.diagnostics import SpecError

_NOT_SUPPORTED: dict[type[ast.AST], tuple[str, str]] = {
    ast.FunctionDef: ("`def` is not supported here", "define it at the top level of `functions`"),
    ast.ClassDef: ("`class` is not supported here", "define it at the top level of `functions`"),
    ast.Import: ("`import` is not supported", "name a library under `use`"),
    ast.ImportFrom: ("`import` is not supported", "name a library under `use`"),
}


def lower_body(cx: Lowering, body: Sequence[ast.stmt]) -> None:
    """The statements of the body or of a function, whose frame is the present one."""
    scope = cx.frame.scope
    for name in sorted(scope.bound):
        if (*scope.key, name) in cx.facts.inherited:
            names.bind(cx, scope, name, expressions.look_up_outside(cx, name, body[0]), cx.span(body[0]))
    lower(cx, body)


def with_few_returns(cx: Lowering, body: Block) -> Block:
    if len(cx.frame.returns) <= MOST_EXITS:
        return body
    return remove_exits(body, lambda statement: isinstance(statement, Return), cx.local("returned", CONDITION))


def lower(cx: Lowering, body: Sequence[ast.stmt], chain: Chain | None = None) -> None:
    """With a `chain`, the body is an `elif` that continues it."""
    for node in body:
        if cx.flow is None:
            return  # unreachable code is not checked, like a branch that is dropped at compile time
        cx.count_statement(node)
        mark = len(cx.out)
        try:
            _statement(cx, node, chain)
        except (SpecError, AlreadyReported) as failure:
            recover(cx, failure, node)
        comments.attach(cx, node, mark)


def recover(cx: Lowering, failure: SpecError | AlreadyReported, node: ast.AST) -> None:
    """Reports the error, and poisons the names that the statement binds, so that it causes no further errors."""
    if isinstance(failure, SpecError):
        cx.report(failure)
    if cx.flow is None:
        return
    frame = cx.frame
    for name in bound_names([node]):
        if name not in frame.scope.merged or (frame.scope, name) not in cx.flow:
            cx.flow[frame.scope, name] = Unknown.IN_ERROR
    for target in ast.walk(node):
        match target:
            case ast.Attribute(ast.Name(owner), field, ast.Store()):
                instance = cx.flow.get((frame.scope, owner))
                if isinstance(instance, Object) and instance.fields.settled is None:
                    cx.flow[instance.fields, field] = Unknown.IN_ERROR
            case ast.Return():
                frame.result = Unknown.IN_ERROR
    if isinstance(node, ast.Return):
        frame.returns.append(cx.flow)
        cx.flow = None


def test(cx: Lowering, node: ast.expr) -> bool | Expr:
    return operands.condition(expressions.evaluate(cx, node), cx.span(node))


def _statement(cx: Lowering, node: ast.stmt, chain: Chain | None) -> None:
    match node:
        case ast.Assign() | ast.AugAssign() | ast.AnnAssign():
            assignments.lower(cx, node)
        case ast.If() if chain:
            _if(cx, node, chain)
        case ast.If():
            chain = Chain(cx, cx.span(node))
            chain.lower(partial(_if, cx, node, chain))
        case ast.For() | ast.While():
            loops.lower(cx, node)
        case ast.Break() | ast.Continue():
            loops.jump(cx, node)
        case ast.Return(result):
            name = cx.frame.result_name or (cx.frame.function.name if cx.frame.function else "")
            _return(cx, expressions.evaluate(cx, result, name) if result else None, node)
        case ast.Match(subject, cases):
            matched = expressions.evaluate(cx, subject)
            if not is_compile_time(matched):
                whole = operands.integer_scalar(matched, cx.compilation.index, cx.span(subject), "what `match` tests")
                matched = cx.reusable(whole, "matched")
            chain = Chain(cx, cx.span(node))
            chain.lower(partial(_match, cx, matched, _with_shared_names(cases), chain))
        case ast.Pass() | ast.Expr(ast.Constant()):
            pass
        case ast.Expr(value):
            if isinstance(unused := expressions.evaluate(cx, value), Call) and cx.compilation.assertions:
                cx.let("unused", unused, cx.span(value))  # it may be called for its assertions alone
            if not isinstance(value, ast.Call | ast.IfExp | ast.BoolOp):
                is_comparison = isinstance(value, ast.Compare) and isinstance(value.ops[0], ast.Eq)
                call = f"to call it, write `{ast.unparse(value)}()`" * isinstance(unused, Intrinsic | Routine)
                raise cx.error("this value is never used", value, "did you mean `=`?" if is_comparison else call)
        case ast.Assert():
            assertions.lower(cx, node)
        case _:
            text, hint = _NOT_SUPPORTED.get(type(node), ("this kind of statement is not supported", ""))
            raise cx.error(text, node, hint)


def _if(cx: Lowering, node: ast.If, chain: Chain) -> None:
    try:
        condition = test(cx, node.test)
    except SpecError as failure:
        cx.report(failure)
        condition = cx.local("in_error", CONDITION)
    goes_on = len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If)
    then, otherwise = partial(lower, cx, node.body), partial(lower, cx, node.orelse, chain if goes_on else None)
    if isinstance(condition, bool):
        (then if condition else otherwise)()
    else:
        cx.frame.scope.rebound |= bound_names(node.body) & bound_names(node.orelse)
        chain.branch(condition, then, otherwise, cx.span(node), goes_on)


def _with_shared_names(cases: Sequence[ast.match_case]) -> Iterator[tuple[ast.match_case, set[str], bool]]:
    """Each case, the names that both it and a later one bind, and whether there is a later one."""
    last = {name: number for number, case in enumerate(cases) for name in bound_names([case])}
    for number, case in enumerate(cases):
        yield case, {name for name in bound_names(case.body) if last[name] > number}, number < len(cases) - 1


def _match(cx: Lowering, subject: Value, cases: Iterator[tuple[ast.match_case, set[str], bool]], chain: Chain) -> None:
    for case, shared, goes_on in cases:
        cx.count_statement(case.pattern)
        span, matches = cx.span(case.pattern), _matches(cx, subject, case.pattern)
        if case.guard:
            matches = expressions.short_circuit(cx, "and", matches, partial(test, cx, case.guard), span)
        condition = operands.condition(matches, span)
        if condition is False:
            continue
        if condition is True:
            _case(cx, subject, case)
        else:
            cx.frame.scope.rebound |= shared
            others = partial(_match, cx, subject, cases, chain)
            chain.branch(condition, partial(_case, cx, subject, case), others, span, goes_on)
        return


def _case(cx: Lowering, subject: Value, case: ast.match_case) -> None:
    if not is_compile_time(subject):
        comments.of_case(cx, case)
    lower(cx, case.body)


def _matches(cx: Lowering, subject: Value, pattern: ast.pattern) -> Value:
    span = cx.span(pattern)
    match pattern:
        case ast.MatchValue(value):
            return operators.compare(cx, ast.Eq(), subject, expressions.evaluate(cx, value), span)
        case ast.MatchSingleton(value):
            return operators.compare(cx, ast.Eq(), subject, value, span)
        case ast.MatchOr([first, *others]):
            found = _matches(cx, subject, first)
            for other in others:
                found = expressions.short_circuit(cx, "or", found, partial(_matches, cx, subject, other), span)
            return found
        case ast.MatchAs(inner, name):
            if name and name in cx.compilation.settings:
                hint = f"to compare with it, write `case _ if value == {name}:`"
                raise cx.error(f"as in Python, `case {name}:` matches anything and rebinds `{name}`", pattern, hint)
            if name:
                names.bind(cx, cx.frame.scope, name, subject, span)
            return _matches(cx, subject, inner) if inner else True
    raise cx.error("this kind of pattern is not supported", pattern, "match whole numbers, `a | b` or `_`")


def _return(cx: Lowering, value: Value, node: ast.Return) -> None:
    frame, span = cx.frame, cx.span(node.value or node)
    if frame.function is None:
        if value is not None:
            raise cx.error("the body returns no value", node, "write the result to an `out` tensor")
        cx.emit(Return(span=span))
    elif not frame.inlined:
        _return_from_function(cx, value, node)
    elif frame.is_unconditional:
        frame.result = value
    else:
        name = frame.result_name or f"{frame.function.name}_result"
        stored = names.store(cx, frame.results, name, value, span, is_result=True, is_temporary=not frame.result_name)
        frame.result = frame.result if frame.result is Unknown.IN_ERROR else stored
        cx.emit(frame.exit)
    frame.returns.append(cx.live)
    cx.flow = None


def _return_from_function(cx: Lowering, value: Value, node: ast.Return) -> None:
    frame, span = cx.frame, cx.span(node.value or node)
    stays_compile_time = frame.is_unconditional and not isinstance(value, Expr)
    if not isinstance(value, Operand) or stays_compile_time or len(frame.returns) >= MOST_EXITS:
        raise NeedsInlining
    with cx.capture() as typing:
        frame.result = names.store(cx, frame.results, "result", value, span, is_result=True)
    (assignment,) = typing
    assert isinstance(assignment, Assign)
    cx.emit(Return(assignment.value, span))
