"""`ensure`, for one variant: conditions over the inputs and over what a launch left in the outputs."""

import ast
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from cubebuild.ir.program import Signature
from cubebuild.spec.compute.computation import (
    PADDINGS,
    Computation,
    Constant,
    Elementwise,
    Given,
    Indexed,
    Local,
    Reduction,
    Step,
    Structure,
)
from cubebuild.spec.compute.elaborate import elaborate, pruned
from cubebuild.spec.compute.meanings import Evaluated, Function
from cubebuild.spec.compute.statements import StatementReader
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.support.diagnostics import Diagnostic, Span, SpecError, error
from cubebuild.support.phrases import did_you_mean, listed

MAX_CONDITIONS = 100

_KEYWORDS = ("rtol", "atol", "equal_nan")
_RESULT = "the condition"  # which no argument can be called


class Closeness(Span):
    """Where `isclose` or `allclose` is called. It makes an `eq` into that call, which is typed as one."""

    tolerances: Mapping[str, Computation]  # `rtol` and `atol`, where it states them
    equal_nan: bool


class Condition(NamedTuple):
    computation: Computation  # with a result for each part
    outputs: frozenset[str]  # those whose values it reads
    span: Span

    @property
    def parts(self) -> list[int]:
        """The steps that must each be true throughout. They are never joined: their shapes may differ, or be empty."""
        return [result.step for result in self.computation.results.values()]


class Ensure(NamedTuple):
    conditions: tuple[Condition, ...]
    signature: Signature  # in which `old(x)` is one more input

    @property
    def outputs(self) -> frozenset[str]:
        return frozenset[str]().union(*(condition.outputs for condition in self.conditions))


def old(name: str) -> str:
    owner, dot, field = name.partition(".")
    return f"old({owner}){dot}{field}"


def read_ensure(spec: KernelSpec, variant: Variant, signature: Signature) -> Ensure | None:
    """None if there is no condition for this variant."""
    if not spec.ensure:
        return None
    signature = signature.by_field()
    before = (p._replace(name=old(p.name), direction="in") for p in signature.parameters if p.direction == "inout")
    signature = signature._replace(parameters=(*signature.parameters, *before))
    reader = _Reader(spec, variant, signature)
    for code in spec.ensure:
        # A function's lines can be placed only within its own item.
        reader.code, reader.scope = code, {k: v for k, v in reader.scope.items() if not isinstance(v, Function)}
        reader.block(code.statements())
    reader.problems.raise_any()
    return Ensure(tuple(reader.conditions), signature) if reader.conditions else None


def closeness_of(step: Step) -> Closeness | None:
    term = step.term
    is_equality = isinstance(term, Elementwise) and term.op == "eq"
    return term.span if is_equality and isinstance(term.span, Closeness) else None


def check_ensure(spec: KernelSpec, variant: Variant, signature: Signature, compute: Computation | None) -> None:
    ensure = read_ensure(spec, variant, signature)
    covered = {*(ensure.outputs if ensure else ()), *(compute.results if compute else ())}
    for output in (
        tensor for tensor in signature.by_field().tensors if tensor.is_output and tensor.name not in covered
    ):
        if not (spec.reference or spec.is_always_expected(output.name)):
            help = f"read it in a condition, assign it in `compute`, or give `{output.name}` under each test's `expect`"
            problem = Diagnostic(f"nothing checks the output `{output.name}`", spec.ensure[0].span, help)
            raise SpecError(problem.noting("it is declared here", output.span))


def outputs_behind(computation: Computation, outputs: Collection[str]) -> list[tuple[frozenset[str], bool]]:
    """For each step, the outputs on whose values it depends, and whether its shape depends on them too."""
    found: list[tuple[frozenset[str], bool]] = []
    for step in computation.steps:
        term, operands = step.term, step.operands
        names = frozenset[str]().union(*(found[each][0] for each in operands))
        is_shaped = any(found[each][1] for each in operands)
        if isinstance(term, Given):
            names = frozenset({term.name}.intersection(outputs))
        elif isinstance(term, Structure) and term.op in ("size", "extent") and not is_shaped:
            names = frozenset()
        is_shaped = is_shaped or any(found[each][0] for each in shaping_operands(computation, len(found)))
        found.append((names, is_shaped and bool(step.type.rank)))
    return found


def shaping_operands(computation: Computation, number: int) -> list[int]:
    """Those whose values decide a step's shape: masks, the ends of slices, and the like."""
    step = computation.steps[number]
    if isinstance(term := step.term, Indexed):
        gathers = [item.step for item in term.subscripts if isinstance(item, Local)]
        return [n for n in step.operands[1:] if n not in gathers or computation.steps[n].type.element.is_bool]
    if isinstance(term, Structure) and term.op in ("arange", "reshape", "broadcast_to", *PADDINGS):
        return step.operands[term.op != "arange" :]
    return []


class _Reader(StatementReader):
    def __init__(self, spec: KernelSpec, variant: Variant, signature: Signature) -> None:
        super().__init__(spec.ensure[0], spec, variant, signature)
        self.written = [tensor.name for tensor in signature.tensors if tensor.is_output]
        self.before = {name for name in self.parameters if old(name) in self.parameters}
        self.scope |= self.arguments
        self.conditions: list[Condition] = []

    def statement(self, node: ast.stmt) -> None:
        if not isinstance(node, ast.Expr) or (isinstance(node.value, ast.Constant) and self.frames):
            if isinstance(node, ast.Assert):
                raise self.error("a condition needs no `assert`", node)
            super().statement(node)
        elif self.frames:
            raise self.error("a condition inside a function would not be tested", node, "`return` it")
        elif len(self.conditions) == MAX_CONDITIONS:
            raise self.error(f"`ensure` has more than the limit of {MAX_CONDITIONS} conditions", node)
        else:
            self.conditions += self.condition(node.value)

    def check_name(self, name: str, node: ast.AST) -> None:
        if name in self.parameters and not self.frames:
            help = "compare with `==`, or use a new name"
            raise self.error(f"`{name}` belongs to the kernel, so `ensure` cannot assign it", node, help)
        super().check_name(name, node)

    def condition(self, node: ast.expr) -> list[Condition]:
        meaning, span = self.value(node), self.code.span_of(node)
        if meaning is True and any(isinstance(part, ast.IfExp | ast.BoolOp) for part in ast.walk(node)):
            return []  # it is for other variants
        if self.faulty:  # whose types are unknown
            raise SpecError
        computation = self.computation(meaning, node)
        result = computation.results[_RESULT].step
        if not (element := computation.steps[result].type.element).is_bool:
            raise error(f"a condition must be true or false, and this is {element}", span, "compare it with something")
        outputs, _ = outputs_behind(computation, self.written)[result]
        if not outputs:
            help = "`require` states conditions on sizes, and `ranges` on inputs"
            raise error("this condition reads no value of an output, so it says nothing about the kernel", span, help)
        parts = {str(number): Local(number, span) for number in _parts(computation, result)}
        return [Condition(pruned(computation.steps, parts), outputs, span)]

    def computation(self, meaning: Evaluated, node: ast.expr) -> Computation:
        result = self.keep("", self.as_term(meaning, node))
        try:
            return elaborate(self.bindings, {_RESULT: result}, self.signature)
        finally:
            self.bindings.pop()  # or its error would come up again at each later condition

    def value(self, node: ast.expr) -> Evaluated:
        match node:
            case ast.Call(ast.Name(name)) if isinstance(self.scope.get(name), Function):
                pass
            case ast.Call(ast.Name("old"), arguments, keywords):
                name = arguments[0].id if len(arguments) == 1 and isinstance(arguments[0], ast.Name) else ""
                if keywords or name not in self.before:
                    raise self.error(
                        "`old` takes the name of an `inout` tensor", node, "index it afterwards: `old(x)[0]`"
                    )
                return self.name(ast.copy_location(ast.Name(old(name)), node))
            case ast.Call(ast.Name("isclose" | "allclose" as name)):
                return self.close(name, node)
        return super().value(node)

    def close(self, name: str, node: ast.Call) -> Evaluated:
        if len(node.args) != 2:
            raise self.error(f"`{name}` takes two values", node, "name a tolerance, as in `atol=1e-4`")
        stated = {keyword.arg or "**": keyword.value for keyword in node.keywords}
        for word in (word for word in stated if word not in _KEYWORDS):
            help = did_you_mean(word, _KEYWORDS) or f"it takes {listed(_KEYWORDS)}"
            raise self.error(f"`{name}` has no keyword `{word}`", stated[word], help)
        equal_nan = "equal_nan" in stated and bool(self.constant(stated.pop("equal_nan"), "`equal_nan`"))
        tolerances = {word: self.computation(self.value(each), each) for word, each in stated.items()}
        for word, tolerance in tolerances.items():
            if any(step.type.element.is_complex for step in tolerance.steps[-1:]):
                raise self.error(f"`{word}` must be a real number", stated[word])
        span = Closeness(*self.code.span_of(node))
        span.tolerances, span.equal_nan = tolerances, equal_nan
        each = Elementwise("eq", (self.term(node.args[0]), self.term(node.args[1])), span)
        return each if name == "isclose" else Reduction("all", each, None, False, span)


def _parts(computation: Computation, number: int) -> Iterator[int]:
    pending, seen = [number], set[int]()
    while pending:
        if (number := pending.pop()) in seen:
            continue
        seen.add(number)
        step = computation.steps[number]
        operands = [computation.steps[each] for each in step.operands]
        match step.term, [operand.term for operand in operands]:
            case Elementwise("bit_and") | Reduction("all"), _ if all(each.type.element.is_bool for each in operands):
                pending += reversed(step.operands)
            case Elementwise("ne"), [_, Constant(0)] if operands[0].type.element.is_bool:  # as `and` takes a truth
                pending.append(step.operands[0])
            case _:
                yield number
