"""Gives `compute` its types and ranks, once, for the reference and for fusion.

Trees of terms become a list of steps, and `step_types` has the rule for each kind. Operations on literals are folded
here, in f64, so that no kernel rounds them on the way.

Two kinds of integer may have a true value that their type cannot hold: a power, whose exponent may be negative, and a
u64 mixed with a signed integer. Each gets a twin that computes the same in floats, and so does the plain arithmetic
that follows from it. A step that wants floats reads the twin, and whichever of the two nothing reads is dropped. So
with an integer `e` of -1, `2 ** e * 8` is 0 in an integer output and 4 in a float one.
"""

import ast
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import assert_never

from cubebuild.ir.constants import convert
from cubebuild.ir.fold import Undefined, fold
from cubebuild.ir.program import Signature
from cubebuild.ir.types import C64, F32, F64, U64
from cubebuild.spec import arithmetic
from cubebuild.spec.compute import ranks
from cubebuild.spec.compute.computation import (
    Assigned,
    Binding,
    Cast,
    Computation,
    Constant,
    Draw,
    Elementwise,
    Given,
    Indexed,
    Local,
    Reduction,
    Step,
    Structure,
    Term,
    ValueType,
    data_count,
    only_moves,
    steps_read,
    with_operands,
)
from cubebuild.spec.compute.precision import with_precision
from cubebuild.spec.compute.promotion import is_integral, literal_of
from cubebuild.spec.compute.reductions import REDUCERS
from cubebuild.spec.compute.step_types import Rules, literal
from cubebuild.support.diagnostics import error
from cubebuild.symbolic.formula import Number
from cubebuild.tables import COMPARISONS, DIVISIONS

# These mean the same on integers as on floats.
_PLAIN = frozenset({"add", "sub", "mul", "neg", "abs", "pow", "min", "max", "clamp", "where"})
_PLAIN_ON_TENSORS = {"matmul", "sort"}
_PLAIN_ON_TENSORS |= {name for name, row in REDUCERS.items() if row.result in ("total", "element")}
_NEED_THE_SIGN = frozenset({"sat_add", "sat_sub", "mul_hi"})


def elaborate(
    bindings: Sequence[Binding], results: Mapping[str, Local], signature: Signature, is_input: bool = False
) -> Computation:
    """A result that is named after an argument is cast to its type. `is_input` marks data that no kernel computes."""
    signature = signature.by_field()
    has_doubles = any(each.type.element in (F64, C64) for each in signature.parameters if each.is_output)
    rules = Rules(signature, F64 if has_doubles or is_input else F32)
    arguments = [rules.parameters[name] for name in results if name in rules.parameters]
    elaborator = _Elaborator(rules, results)
    for binding in bindings:
        elaborator.bind(binding)
    terms: dict[str, Term] = dict(results)
    terms |= {p.name: Cast("store", p.type.element, results[p.name], results[p.name].span) for p in arguments}
    ends = {name: elaborator.local(term) for name, term in terms.items()}
    return with_precision(pruned(elaborator.steps, ends))


class Typer:
    """Tells the reader a type early, where a call's meaning depends on it, as that of `flip(x)` does on the rank."""

    def __init__(self, signature: Signature, results: Collection[str]) -> None:
        self.elaborator = _Elaborator(Rules(signature, F32), results)

    def type_of(self, term: Term, bindings: Sequence[Binding]) -> ValueType:
        """`bindings` only grows from one call to the next."""
        elaborator = self.elaborator
        for binding in bindings[len(elaborator.bound) :]:
            elaborator.bind(binding)
        return elaborator.steps[elaborator.local(term).step].type


class _Elaborator:
    def __init__(self, rules: Rules, results: Collection[str]) -> None:
        self.rules = rules
        arguments = (rules.parameters[name] for name in results if name in rules.parameters)
        self.drawn_rank = max((len(each.shape) + each.type.element.is_pair for each in arguments), default=0)
        self.steps: list[Step] = []
        self.bound: list[int] = []  # the step of each binding
        self.twins: dict[int, int] = {}
        self.mixed: set[int] = set()  # the u64 steps whose true value may be negative

    def bind(self, binding: Binding) -> None:
        self.bound.append(number := self.local(binding.value).step)
        for each in (number, self.twins.get(number, number)):
            self.steps[each] = self.steps[each]._replace(name=self.steps[each].name or binding.name)

    def local(self, term: Term) -> Local:
        if isinstance(term, Local):
            return self.use(term._replace(step=self.bound[term.step]))
        return self.add(with_operands(term, self.local))

    def use(self, operand: Term) -> Local:
        """Each use of a literal is a step of its own, since it is rounded to suit that use."""
        assert isinstance(operand, Local)
        number = literal_of(self.steps[operand.step])
        return operand if number is None else self.add(Constant(number, operand.span))

    def add(self, term: Term) -> Local:
        """The term's operands are steps already."""
        step = self.typed(term)
        if self.wants_floats(step):
            step = self.typed(self.on_twins(term))
        if isinstance(step.term, Elementwise):
            if (number := self.folded(step.term, step)) is not None:
                return self.add(Constant(number, term.span))
            if self.mixes_signs(step) and step.term.op in COMPARISONS:
                return self.signed_comparison(step.term)
            if self.mixes_signs(step) and step.term.op in ("min", "max", "clamp"):
                return self.signed_extreme(step.term)
            first = self.steps[step.operands[0]].type.element
            if step.term.op in ("floor", "ceil", "trunc", "round") and first.is_int and first.bits == 64:
                return self.use(step.term.operands[0])  # which no float holds
        self.steps.append(step)
        result = Local(len(self.steps) - 1, term.span)
        if step.type.element.is_int:
            self.add_twin(result.step, step)
        return result

    def typed(self, term: Term, in_floats: bool = False) -> Step:
        rules, operands = self.rules, [self.steps[each] for each in steps_read(term)]
        match term:
            case Constant():
                return literal(term.value, term.span)
            case Given():
                return rules.given(term)
            case Elementwise():
                return rules.elementwise(term, operands, in_floats)
            case Cast():
                return rules.cast(term, operands[0])
            case Reduction():
                return rules.reduction(term, operands[0], in_floats)
            case Structure():
                return rules.structure(term, operands, in_floats)
            case Indexed():
                return Step(term, operands[0].type._replace(rank=ranks.indexed_rank(term, self.steps), is_weak=False))
            case Assigned():
                ranks.indexed_rank(term.part, self.steps)
                return rules.mixture(term, operands[:2], operands[0].type.rank, in_floats)
            case Draw():
                return rules.draw(term, operands, self.drawn_rank)
            case Local():
                return self.steps[term.step]
            case _:
                assert_never(term)

    def folded(self, term: Elementwise, step: Step) -> Number | None:
        numbers = [number for each in step.operands if (number := literal_of(self.steps[each])) is not None]
        if len(numbers) < len(term.operands) or step.working is None or term.op in ("join", "pack"):
            return None
        element = F64 if step.working.is_float else step.working
        if term.op == "where":
            return convert(numbers[1 if numbers[0] else 2], element)
        if term.op == "pow" and element.is_int:
            return arithmetic.binary(ast.Pow(), numbers[0], numbers[1], term.span)
        with suppress(Undefined):
            return fold(term.op, tuple(convert(number, element) for number in numbers), element)
        return None

    def wants_floats(self, step: Step) -> bool:
        if isinstance(step.term, Cast):
            return step.term.how != "bitcast" and not is_integral(step)
        if isinstance(step.term, Elementwise) and step.term.op in COMPARISONS and self.mixed & {*step.operands}:
            return True
        return step.working is not None and not (step.working.is_int or step.working.is_bool)

    def on_twins(self, term: Term) -> Term:
        positions = count()

        def twin(operand: Term) -> Term:
            assert isinstance(operand, Local)
            if isinstance(term, Structure | Indexed | Assigned) and next(positions) >= data_count(term):
                return operand
            return operand._replace(step=self.twins.get(operand.step, operand.step))

        return with_operands(term, twin)

    def add_twin(self, number: int, step: Step) -> None:
        term, is_mixed = step.term, self.mixes_signs(step)
        if isinstance(term, Elementwise):
            if is_mixed:
                self.check_signs(term, step)
            is_plain = term.op in _PLAIN
            is_power = term.op == "pow" and step.type.element.is_signed
            starts = is_mixed or (is_power and literal_of(self.steps[step.operands[1]]) is None)
        else:
            is_plain = only_moves(term) or (isinstance(term, Reduction | Structure) and term.op in _PLAIN_ON_TENSORS)
            starts = False
        if is_plain and (starts or (self.on_twins(term) != term)):
            twin = self.typed(with_operands(self.on_twins(term), self.use), in_floats=True)
            if is_mixed or self.mixed & {*step.operands}:
                self.mixed.add(number)
                twin = twin._replace(type=twin.type._replace(is_double=True), working=twin.working and F64)
            self.twins[number] = len(self.steps)
            self.steps.append(twin)

    def mixes_signs(self, step: Step) -> bool:
        """Whether it works in u64 on an operand that may be negative."""
        if not isinstance(step.term, Elementwise) or step.working != U64:
            return False
        operands = step.operands[:1] if step.term.op in ("shl", "shr") else step.operands[step.term.op == "where" :]
        if step.term.op == "sub":  # whose result may be negative even if no operand is
            types = (self.steps[each].type for each in operands)
            if any(type.element.is_signed and not type.is_weak for type in types):
                return True
        return any(map(self.may_be_negative, operands))

    def may_be_negative(self, number: int) -> bool:
        bounds = self.steps[number].type.bounds
        return bounds is not None and bounds[0] < 0

    def check_signs(self, term: Elementwise, step: Step) -> None:
        """A single number may divide a u64, as a count of buckets divides a hash."""
        last = self.steps[step.operands[-1]]
        is_count = not last.type.rank and literal_of(last) is None and not self.may_be_negative(step.operands[0])
        if term.op in _NEED_THE_SIGN or (term.op in DIVISIONS and not is_count):
            message = "no integer type holds both a u64 and a number that may be negative"
            raise error(message, term.span, "cast one of them, as in `u64(x)` or `i64(x)`")

    def signed_comparison(self, term: Elementwise) -> Local:
        """Of a u64 and a signed integer. If that one is negative it is the lesser, and otherwise it fits u64."""
        span, operands = term.span, list(term.operands)
        side = next(k for k, each in enumerate(operands) if isinstance(each, Local) and self.may_be_negative(each.step))
        is_negative = self.add(Elementwise("lt", (operands[side], self.add(Constant(0, span))), span))
        if_negative = self.add(Constant(fold(term.op, (side, 1 - side), U64), span))
        operands[side] = self.add(Cast("cast", U64, operands[side], span))
        otherwise = self.add(term._replace(operands=tuple(operands)))
        return self.add(Elementwise("where", (is_negative, if_negative, otherwise), span))

    def signed_extreme(self, term: Elementwise) -> Local:
        first, second, *rest = term.operands
        if rest:
            raised = self.add(term._replace(op="max", operands=(first, second)))
            return self.add(term._replace(op="min", operands=(raised, *rest)))
        is_first = self.add(term._replace(op="lt" if term.op == "min" else "gt"))
        return self.add(term._replace(op="where", operands=(is_first, self.use(first), self.use(second))))


def pruned(steps: Sequence[Step], results: Mapping[str, Local]) -> Computation:
    """Without the steps on which no result depends."""
    needed = {result.step for result in results.values()}
    for number in reversed(range(len(steps))):
        needed.update(steps[number].operands if number in needed else ())
    numbers = {old: new for new, old in enumerate(sorted(needed))}

    def renumbered(operand: Term) -> Local:
        assert isinstance(operand, Local)
        return operand._replace(step=numbers[operand.step])

    kept = tuple(steps[old]._replace(term=with_operands(steps[old].term, renumbered)) for old in numbers)
    return Computation(kept, {name: renumbered(result) for name, result in results.items()})
