"""Asks z3 whether some conditions can hold together.

Arithmetic on integers with products is undecidable, and z3's attempts at it are erratic. So a product is first taken
for an unknown, then constrained by lemmas, and only then multiplied out. Any stage that finds no solution is a proof.
"""

from collections.abc import Iterable, Sequence
from enum import Enum
from functools import lru_cache

import z3

from cubebuild.prove.engine.axioms import axioms_of
from cubebuild.prove.engine.products import Monomial, factorings, is_linear, order_lemmas
from cubebuild.prove.engine.terms import TRUE, Condition, Term, Terms, atoms_in
from cubebuild.symbolic.polynomial import Poly

_LARGEST_LIMIT = 1 << 66  # a larger one would tell the solver nothing, and slow its arithmetic


class Answer(Enum):
    IMPOSSIBLE = "unsat"
    POSSIBLE = "sat"
    UNKNOWN = "unknown"


class Query:
    """Conditions, with the axioms of every atom in them."""

    def __init__(self, terms: Terms, conditions: Iterable[Condition]) -> None:
        self.terms = terms
        self.conditions: list[Condition] = []
        self.nodes: dict[int, None] = {}  # each after its operands
        self.add(conditions)

    def add(self, conditions: Iterable[Condition]) -> None:
        for each in conditions:
            if each != TRUE:
                self.conditions.append(each)
                self.include(each)

    def include(self, term: Term) -> None:
        pending = [*atoms_in(term)]
        while pending:
            if (number := pending[-1]) in self.nodes:
                pending.pop()
                continue
            node = self.terms.nodes[number]
            missing = [each for operand in node.operands for each in atoms_in(operand) if each not in self.nodes]
            pending += reversed(missing)
            if not missing:
                self.nodes[number] = None
                if number in self.terms.intervals:
                    self.add(axioms_of(self.terms, number))

    @property
    def compared(self) -> list[Poly]:
        nodes = map(self.terms.nodes.__getitem__, self.nodes)
        return [node.args[0] for node in nodes if node.op == "not_negative"]

    @property
    def is_linear(self) -> bool:
        return all(map(is_linear, self.compared))

    def add_lemmas(self, strides: Sequence[Poly]) -> None:
        for multiplier, stride in factorings(self.compared, strides):
            self.add(order_lemmas(self.terms, multiplier, stride))


class Script:
    """A query in SMT-LIB. Names are given in order of use, so that alike queries have one text and one answer."""

    def __init__(self, query: Query, multiplies: bool) -> None:
        self._terms, self._multiplies = query.terms, multiplies
        self.names: dict[object, str] = {}
        self._lines: list[str] = []
        for number in query.nodes:
            self._declare(number)
        self._lines += (f"(assert {self.condition(each)})" for each in dict.fromkeys(query.conditions))
        self.text = "\n".join(self._lines)

    def condition(self, condition: Condition) -> str:
        return self.names[condition] if condition > 0 else f"(not {self.names[-condition]})"

    def _name(self, key: object) -> str:
        return self.names.setdefault(key, f"v{len(self.names)}")

    def _declare(self, number: int) -> None:
        node, lines = self._terms.nodes[number], self._lines
        match node.op:
            case "maybe":
                lines.append(f"(declare-const {self._name(number)} Bool)")
            case "all" | "not_negative":
                parts = " ".join(map(self.condition, node.args)) if node.op == "all" else self._sum(node.args[0])
                meaning = f"(and true {parts})" if node.op == "all" else f"(>= {parts} 0)"
                lines.append(f"(define-fun {self._name(number)} () Bool {meaning})")
            case "read" | "bit_and":
                function = (node.op, node.args[0] if node.op == "read" else "")
                operands = [self._sum(each) for each in node.operands]  # type: ignore[arg-type]
                if function not in self.names:
                    lines.append(f"(declare-fun {self._name(function)} ({'Int ' * len(operands)}) Int)")
                self._integer(number, self._terms.intervals[number])
                lines.append(f"(assert (= {self.names[number]} ({self.names[function]} {' '.join(operands)})))")
            case _:
                self._integer(number, self._terms.intervals[number])

    def _integer(self, key: object, interval: tuple[int, int]) -> None:
        name, (low, high) = self._name(key), interval
        self._lines.append(f"(declare-const {name} Int)")
        if low > -_LARGEST_LIMIT:
            self._lines.append(f"(assert (>= {name} {_number(low)}))")
        if high < _LARGEST_LIMIT:
            self._lines.append(f"(assert (<= {name} {_number(high)}))")

    def _sum(self, value: Poly) -> str:
        parts = (
            f"(* {_number(factor)} {self._product(monomial)})" if monomial else _number(factor)
            for monomial, factor in value.terms.items()
        )
        return f"(+ 0 {' '.join(parts)})"

    def _product(self, monomial: Monomial) -> str:
        if len(monomial) == 1:
            return self.names[monomial[0]]
        if monomial not in self.names:
            self._integer(monomial, self._terms.interval(Poly({monomial: 1})))
            if self._multiplies:
                factors = " ".join(self.names[each] for each in monomial)
                self._lines.append(f"(assert (= {self.names[monomial]} (* {factors})))")
        return self.names[monomial]


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def solver_of(text: str, seconds: float) -> z3.Solver:
    solver = z3.SimpleSolver()
    solver.set(timeout=max(1, int(seconds * 1000)))
    solver.from_string(text)
    return solver


@lru_cache(maxsize=20_000)  # the variants of a kernel, and the widths of a plane, ask mostly the same
def check(text: str, seconds: float) -> Answer:
    return Answer(str(solver_of(text, seconds).check()))
