"""The statements of `compute` and of its functions. Loops are written out, and calls are inlined."""

import ast
from collections.abc import Callable, Container, Iterable
from inspect import Parameter, Signature
from typing import Literal

from cubebuild.ir import program
from cubebuild.ir.types import Element, Leaf
from cubebuild.spec.code import Code
from cubebuild.spec.compute import records
from cubebuild.spec.compute.assignment import as_declared, assigned, assigned_leaves, owner_of
from cubebuild.spec.compute.builder import Builder
from cubebuild.spec.compute.computation import Constant, Given, Local, Term
from cubebuild.spec.compute.meanings import Evaluated, Function, Group, Record, described
from cubebuild.spec.compute.terms import TermReader
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.spec.reading.problems import Problems
from cubebuild.support.diagnostics import SpecError

MAX_ITERATIONS = 1000
MAX_CALLS = 5000
MAX_CALL_DEPTH = 24

# The values of the sizes and integer scalars, for the bounds of loops. With None, no bound may read one.
Counts = Callable[[str], int] | Literal["later"] | None


class _Returned(Exception):
    def __init__(self, value: Evaluated) -> None:
        self.value = value


class StatementReader(TermReader):
    def __init__(
        self, code: Code, spec: KernelSpec, variant: Variant, signature: program.Signature, counts: Counts = None
    ) -> None:
        super().__init__(code, spec, variant, signature, in_test=False)
        self.counts, self.has_made_up_trips = counts, False
        self.fields = {parameter.name: parameter for parameter in self.signature.parameters}
        self.parameters = {parameter.owner: parameter for parameter in self.signature.parameters}  # or a field of it
        self.fixed = dict.fromkeys(signature.sizes, "a size") | dict.fromkeys(variant.settings, "a variant")
        self.problems = Problems()
        self.results: dict[str, Local] = {}
        self.iterations = self.calls = 0
        self.frames: list[tuple[Function, set[str]]] = []  # each call in progress, and the names that it has bound

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets, value):
                self.assign(targets, value)
            case ast.AugAssign(target, op, value):
                self.augment(target, ast.copy_location(ast.BinOp(target, op, value), node))
            case ast.If(test, then, otherwise):
                choice = self.known(test, "the condition of `if`", "choose by data with `where(c, a, b)`")
                self.block(then if choice else otherwise)
            case ast.For(target, ast.Call(ast.Name("range" | "unroll"), bounds, []), body, []) if 0 < len(bounds) < 4:
                self.repeat(self.writable(target), bounds, body, node)
            case ast.For():
                raise self.error("a `for` here runs over `range(...)`, and has no `else`", node)
            case ast.FunctionDef():
                self.define(node)
            case ast.Return(value) if self.frames:
                raise _Returned(self.shared(self.value(value)) if value else None)
            case ast.Expr(ast.Constant(str())) | ast.Pass() if self.frames:
                pass
            case _:
                if isinstance(node, ast.Expr):
                    self.value(node.value)
                raise self.error("`compute` is made of assignments, such as `y = x + 1`", node)

    def block(self, statements: Iterable[ast.stmt]) -> None:
        """Outside functions, the reading goes on after an error, to find the rest."""
        for statement in statements:
            if self.frames:
                self.statement(statement)
                continue
            with self.problems.collect():
                try:
                    self.statement(statement)
                except SpecError:
                    self.recover_from(statement)
                    raise

    def repeat(self, counter: str, bounds: list[ast.expr], body: list[ast.stmt], node: ast.For) -> None:
        """The loop is written out, so its counter is a compile-time number."""
        numbers = [self.bound(each, is_step=at == 2) for at, each in enumerate(bounds)]
        known = [1 if number is None else number for number in numbers]
        values = range(*known)[: MAX_ITERATIONS + 1]
        if None in numbers:  # a second trip shows the types that the first leaves
            values, self.has_made_up_trips = range(values.start, values.start + 2 * values.step, values.step), True
        self.iterations += len(values)
        if self.iterations > MAX_ITERATIONS:
            raise self.error(f"the loops of `compute` run more than the limit of {MAX_ITERATIONS:,} times", node.iter)
        for value in values:
            self.bind(counter, value, node.target)
            for statement in body:  # the first error ends the loop, which would only repeat it
                self.statement(statement)

    def bound(self, node: ast.expr, is_step: bool) -> int | None:
        """None if it reads a size or a scalar whose value comes later."""
        scalars = (each.name for each in self.fields.values() if each.is_number and each.type.element.is_int)
        countable = {*self.signature.sizes, *scalars} if self.counts else set()
        meanings = {each.id: self.scope.get(each.id) for each in ast.walk(node) if isinstance(each, ast.Name)}
        read = {name for name, each in meanings.items() if _givens_in(each) & countable}
        if read and not callable(self.counts):
            type = self.type_of(self.term(node))
            if type.element.is_int and not type.rank and not any(map(self.is_data, meanings.keys() - read)):
                return None
        help = "beside a body it may also read sizes and integer scalars; work along an axis with `sum` or `cumsum`"
        values = {name: self.counted(meanings[name], countable) for name in read}
        with self.in_scope(self.scope | values):
            number = self.constant(node, "a bound of `range`", help)
        if not isinstance(number, int) or isinstance(number, bool) or (number == 0 and is_step):
            raise self.error(f"`range` takes integers, and a step other than 0; this is `{number}`", node)
        return number

    def counted(self, meaning: Evaluated, countable: Container[str]) -> Evaluated:
        """With its value in place of each of these sizes and scalars."""

        def known(term: Term) -> Term:
            if not (isinstance(term, Given) and term.name in countable):
                return term
            return Constant(self.counts(term.name) if callable(self.counts) else 1, term.span)

        if isinstance(meaning, Record):
            return Record(meaning.struct, {name: known(each) for name, each in meaning.leaves.items()})
        return term.value if isinstance(meaning, Given) and isinstance(term := known(meaning), Constant) else meaning

    def is_data(self, name: str) -> bool:
        return isinstance(self.scope.get(name), Given | Local | Record)

    def assign(self, targets: list[ast.expr], value: ast.expr) -> None:
        for target in targets:
            self.check_target(target)
        meaning = self.shared(self.value(value))
        for target in targets:
            self.store(target, meaning, value)

    def augment(self, target: ast.expr, value: ast.BinOp) -> None:
        self.check_target(target)
        meaning = self.shared(self.value(value))
        if isinstance(target, ast.Subscript):
            whole = self.term(target) if self.struct_of(self.writable(owner_of(target))) else self.whole(target)
            given, held = (self.type_of(each).element for each in (self.as_term(meaning, value), whole))
            if given.is_float and (held.is_int or held.is_bool):  # which NumPy refuses too
                help = "cast the whole tensor first, as in `t = f32(t)`"
                raise self.error(f"this gives floats, and the tensor holds {held}", value, help)
        self.store(target, meaning, value)

    def check_target(self, target: ast.expr) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for part in target.elts:
                self.check_target(part)
        else:
            self.writable(owner_of(target))

    def store(self, target: ast.expr, meaning: Evaluated, source: ast.expr) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            if not isinstance(meaning, Group) or len(meaning.items) != len(target.elts):
                self.stop_echo(meaning)
                raise self.error("the two sides of this assignment do not have the same number of parts", target)
            sources = source.elts if isinstance(source, ast.Tuple) else []
            if len(sources) != len(meaning.items):
                sources = [source] * len(meaning.items)
            for part, item, item_source in zip(target.elts, meaning.items, sources, strict=True):
                self.store(part, item, item_source)
            return
        name = self.writable(owner := owner_of(target))
        if (struct := self.struct_of(name)) and (owner is not target or self.is_result(name)):
            self.store_in_struct(name, struct, target, meaning)
            return
        if owner is not target:
            meaning = assigned(self, self.whole(target), target, self.as_term(meaning, source))
        self.bind(name, meaning, source)

    def store_in_struct(self, name: str, struct: Element, target: ast.expr, meaning: Evaluated) -> None:
        b, so_far = Builder(self, target), self.scope.get(name)
        record = so_far if isinstance(so_far, Record) else Record(struct, {})
        self.check_is_own(name, owner_of(target))

        def whole(leaf: Leaf) -> Term:
            if self.is_result(name):
                return as_declared(self, self.fields[f"{name}.{leaf.name}"], record.leaves.get(leaf.name), target)
            return records.aligned(b, record).leaves[leaf.name]

        changed = assigned_leaves(self, struct, whole, target, meaning)
        kept = {key: self.keep(f"{name}_{key.replace('.', '_')}", term) for key, term in changed.items()}
        if self.is_result(name):
            self.results |= {f"{name}.{key}": each for key, each in kept.items()}
        self.scope[name] = Record(struct, {**record.leaves, **kept}, is_aligned=False)

    def is_result(self, name: str) -> bool:
        return not self.frames and name in self.parameters

    def struct_of(self, name: str) -> Element | None:
        meaning = self.arguments[name] if self.is_result(name) else self.scope.get(name)
        return meaning.struct if isinstance(meaning, Record) else None

    def check_is_own(self, name: str, node: ast.expr) -> None:
        if self.frames and name in self.scope and name not in self.frames[-1][1]:
            help = "pass it in, and return the result"
            raise self.error(f"a function cannot change `{name}`, which is not its own", node, help)

    def whole(self, part: ast.expr) -> Term:
        """The tensor of which this part is about to be assigned."""
        name = self.writable(owner := owner_of(part))
        self.check_is_own(name, owner)
        if self.is_result(name):
            return as_declared(self, self.parameters[name], self.scope.get(name), part)
        return self.term(owner)

    def writable(self, target: ast.expr) -> str:
        if not isinstance(target, ast.Name):
            raise self.error("`compute` assigns to a name, or to part of one as in `y[1:]`", target)
        self.check_name(target.id, target)
        return target.id

    def check_name(self, name: str, node: ast.AST) -> None:
        """Within a function any name will do, and hides the spec's."""
        if self.frames:
            return
        if name in self.fixed:
            raise self.error(f"`{name}` is {self.fixed[name]}, and cannot be assigned", node)
        if (parameter := self.parameters.get(name)) is not None and not parameter.is_output:
            help = "use a new name" + (", or declare it `inout`" if parameter.is_tensor else "")
            raise self.error(f"`{name}` is an input, so it is read-only", node, help)

    def bind(self, name: str, meaning: Evaluated, node: ast.expr) -> None:
        is_result = self.is_result(name)
        if is_result or isinstance(meaning, tuple):
            meaning = kept = self.keep(name, self.as_term(meaning, node))
            if is_result:
                self.results[name] = kept
        self.scope[name] = meaning
        for _, own in self.frames[-1:]:
            own.add(name)

    def define(self, node: ast.FunctionDef) -> None:
        given = node.args
        if not self.frames and (node.name in self.parameters or node.name in self.fixed):
            raise self.error(f"`{node.name}` is {self.fixed.get(node.name, 'an argument')} already", node)
        if unsupported := given.kwarg or next(iter(node.decorator_list), None):
            raise self.error("a function in `compute` takes no decorator and no `**kwargs`", unsupported)
        positional = [*given.posonlyargs, *given.args]
        defaults = dict(zip(positional[::-1], given.defaults[::-1], strict=False))
        defaults |= {each: value for each, value in zip(given.kwonlyargs, given.kw_defaults, strict=True) if value}
        parameters: dict[str, Parameter] = {}
        for kind, group in (
            (Parameter.POSITIONAL_ONLY, given.posonlyargs),
            (Parameter.POSITIONAL_OR_KEYWORD, given.args),
            (Parameter.VAR_POSITIONAL, [given.vararg] if given.vararg else []),
            (Parameter.KEYWORD_ONLY, given.kwonlyargs),
        ):
            for each in group:
                if each.arg in parameters:
                    raise self.error(f"`{node.name}` has two parameters called `{each.arg}`", each)
                default = self.shared(self.value(defaults[each])) if each in defaults else Parameter.empty
                parameters[each.arg] = Parameter(each.arg, kind, default=default)
        self.scope[node.name] = Function(node, Signature(list(parameters.values())), self.scope)

    def inlined(self, function: Function, arguments: dict[str, Evaluated], call: ast.Call) -> Evaluated:
        definition = function.definition
        if any(definition is each.definition for each, _ in self.frames):
            help = "a `for` over `range` can repeat a step"
            raise self.error(f"`{definition.name}` calls itself, and `compute` has no recursion", call, help)
        if len(self.frames) == MAX_CALL_DEPTH:
            raise self.error(f"functions call one another deeper than the limit of {MAX_CALL_DEPTH}", call)
        self.calls += 1
        if self.calls > MAX_CALLS:
            raise self.error(f"the functions of `compute` are called more than the limit of {MAX_CALLS:,} times", call)
        self.frames.append((function, set(arguments)))
        try:
            with self.in_scope(function.enclosing | arguments):
                self.block(definition.body)
        except _Returned as returned:
            if returned.value is not None:
                return returned.value
        except SpecError as problem:
            if len(self.frames) > 1:
                raise
            span = self.code.span_of(call)
            raise SpecError(*(each.noting("in this call", span) for each in problem.diagnostics)) from None
        except RecursionError:
            if len(self.frames) > 1:
                raise
            raise self.error("this call nests too deeply", call, "give some parts names of their own") from None
        finally:
            self.frames.pop()
        help = "a function changes nothing outside itself, so it must `return` its result"
        raise self.error(f"{described(function)} returns nothing", call, help)


def _givens_in(meaning: Evaluated) -> set[str]:
    terms = meaning.leaves.values() if isinstance(meaning, Record) else [meaning]
    return {each.name for each in terms if isinstance(each, Given)}
