"""Whether each condition holds, and if not, where and with what values."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array
from cubebuild.ir.types import F64
from cubebuild.reference.cases import Case
from cubebuild.reference.values import narrowed, widened
from cubebuild.spec.compute.computation import Cast, Elementwise, Given, Step
from cubebuild.spec.ensure import Condition, Ensure, closeness_of, old, outputs_behind
from cubebuild.support.diagnostics import Diagnostic, Span, SpecError
from cubebuild.support.phrases import listed
from cubebuild.tables import COMPARISONS
from cubebuild.verify.conditions.evaluation import Evaluation, Rehearsal, Tolerances
from cubebuild.verify.conditions.influence import influence
from cubebuild.verify.literals import written_out
from cubebuild.verify.regions import where_notes

Witness = str | Span  # an output or a condition, on which at least one element has had a bearing


class Conditions(NamedTuple):
    """`ensure`, with one test's tolerances for each condition."""

    ensure: Ensure
    tolerances: tuple[Tolerances, ...]

    def rehearse(self, case: Case, most_elements: float = math.inf) -> list[Rehearsal]:
        """Raises SpecError if a condition has no value for these inputs, whatever a kernel does. Or TooLarge."""
        outputs = {each.name: case.contents(each) for each in self.ensure.signature.tensors if each.is_output}
        names, rehearsals = self.names(case, outputs), []
        for condition, tolerances in zip(self.ensure.conditions, self.tolerances, strict=True):
            rehearsal = Rehearsal(self.ensure, condition.computation, names, tolerances)
            rehearsal.behind, rehearsal.most_elements = outputs_behind(condition.computation, outputs), most_elements
            rehearsal.run()
            rehearsals.append(rehearsal)
        return rehearsals

    def judge(self, case: Case, outputs: Mapping[str, Array]) -> list["Judgement"]:
        names, pairs = self.names(case, outputs), zip(self.ensure.conditions, self.tolerances, strict=True)
        return [Judgement(each, Evaluation(self.ensure, each.computation, names, usual)) for each, usual in pairs]

    def names(self, case: Case, outputs: Mapping[str, Array]) -> dict[str, Array]:
        signature = self.ensure.signature
        before = {old(name): array for name, array in case.inputs.items() if name in outputs}
        # A byte of poison is neither true nor false.
        after = {name: each.view(np.uint8) != 0 if each.dtype == np.bool_ else each for name, each in outputs.items()}
        now = case._replace(inputs=case.inputs | before | after)
        sizes = {name: np.asarray(case.values[name]) for name in signature.sizes}
        return sizes | {each.name: widened(now.given(each), each.type.element) for each in signature.parameters}


class Judgement:
    def __init__(self, condition: Condition, evaluation: Evaluation) -> None:
        self.condition = condition
        self.evaluation = evaluation
        self.steps, self.values = condition.computation.steps, evaluation.values
        try:
            evaluation.run()
        except SpecError as problem:
            (cause,) = problem.diagnostics
            self.problem: Diagnostic | None = cause._replace(message=f"`ensure` does not hold: {cause.message}")
        else:
            self.problem = next(self.false_parts(), None) or self.hidden_nan()

    @property
    def has_value(self) -> bool:
        return len(self.values) == len(self.steps)

    def rests_on(self, name: str, elements: Array) -> bool:
        """Whether these elements of an output have a bearing on the result."""
        if name not in self.condition.outputs or not self.has_value:
            return False
        elements = (
            elements[..., None] if elements.ndim and elements.ndim < self.evaluation.names[name].ndim else elements
        )
        reads = (n for n, step in enumerate(self.steps) if isinstance(step.term, Given) and step.term.name == name)
        return self.is_decided_by(dict.fromkeys(reads, elements))

    def witnesses(self) -> Iterator[Witness]:
        for name in self.condition.outputs:
            if self.rests_on(name, np.asarray(True)):
                yield from (name, self.condition.span)

    def is_decided_by(self, sources: Mapping[int, Array]) -> bool:
        marks = influence(self.evaluation, sources)
        return any(marks[part].elements is not None for part in self.condition.parts)

    def false_parts(self) -> Iterator[Diagnostic]:
        for part in self.condition.parts:
            truth, step = self.values[part], self.steps[part]
            if not (count := truth.size - int(np.count_nonzero(truth))):
                continue
            index = tuple(int(each) for each in np.unravel_index(truth.argmin(), truth.shape))
            place = f" for {count:,} of {truth.size:,} elements, first at {list(index)}" if index else ""
            sides = [self.shown(each, index) for each in step.operands] if _compares(step) else []
            detail = f": the left side is {sides[0]}, and the right {sides[1]}" if sides else ""
            problem = Diagnostic(f"`ensure` is false{place}{detail}", step.term.span)
            for note in where_notes("", ~truth):
                problem = problem.noting(note)
            if part in self.evaluation.allowed:
                allowed = np.broadcast_to(self.evaluation.allowed[part], truth.shape)[index]
                problem = problem.noting(f"the tolerance there is {allowed:.3g}")
            elif sides and step.term[0] == "eq" and any(self.is_computed_float(each) for each in step.operands):
                problem = problem._replace(help="`==` is exact; `isclose(a, b)` allows for rounding")
            for inner in () if sides else self.comparisons_in(part):
                left, right = (self.shown(each, index) for each in self.steps[inner].operands)
                problem = problem.noting(f"the left side is {left}, and the right {right}", self.steps[inner].term.span)
            yield problem

    def comparisons_in(self, number: int, depth: int = 8) -> Iterator[int]:
        """Those that `or`, `not` and the like join, element by element."""
        step = self.steps[number]
        if isinstance(step.term, Elementwise) and step.type.element.is_bool and depth:
            if _compares(step) and not self.steps[step.operands[0]].type.element.is_bool:
                yield number
            else:
                yield from (inner for each in step.operands for inner in self.comparisons_in(each, depth - 1))

    def hidden_nan(self) -> Diagnostic | None:
        """`y != x` and `not y > 1` are true of a NaN, and `i32(y)` is 0. That is hardly ever meant to admit one."""
        behind = outputs_behind(self.condition.computation, self.condition.outputs)
        for number, step in enumerate(self.steps):
            closeness = closeness_of(step)
            is_cast = (
                isinstance(step.term, Cast) and step.term.how != "bitcast" and self.values[number].dtype.kind in "biu"
            )
            if not (is_cast or _compares(step)) or (closeness and closeness.equal_nan):
                continue
            for side in (each for each in step.operands if behind[each][0] and self.values[each].dtype.kind in "fc"):
                is_nan = np.isnan(self.values[side])
                if is_nan.any() and self.is_decided_by({number: is_nan}):
                    index = [int(each) for each in np.unravel_index(is_nan.argmax(), is_nan.shape)]
                    how, outputs = "casting" if is_cast else "comparing", listed(sorted(behind[side][0]))
                    message = f"`ensure` holds only by {how} a NaN that comes from {outputs}"
                    help = "where NaN is a valid result, say so: `isnan(y) or ...`"
                    return Diagnostic(message + f", first at {index}" * bool(index), step.term.span, help)
        return None

    def is_computed_float(self, number: int) -> bool:
        return self.values[number].dtype.kind in "fc" and not self.steps[number].type.is_rounded

    def shown(self, number: int, index: tuple[int, ...]) -> str:
        """The element that is broadcast to this index."""
        array, type = self.values[number], self.steps[number].type
        own = tuple(
            min(at, length - 1) for at, length in zip(index[len(index) - array.ndim :], array.shape, strict=True)
        )
        value = np.asarray(array[own])
        if value.dtype.kind != "f":
            return str(value.item()).lower()
        element = type.element if type.is_rounded else F64
        return written_out(narrowed(value, element), element)


def _compares(step: Step) -> bool:
    return isinstance(step.term, Elementwise) and step.term.op in COMPARISONS
