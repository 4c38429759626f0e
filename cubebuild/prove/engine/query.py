"""Conditions in SMT-LIB, with the axioms of every atom in them.

Names are given in order of use, so that alike queries have one text. A product is a name like any other.
"""

import copy
from collections.abc import Iterable

from cubebuild.prove.engine.axioms import axioms_of
from cubebuild.prove.engine.products import Monomial
from cubebuild.prove.engine.terms import Condition, Term, Terms, atoms_in
from cubebuild.symbolic.polynomial import Poly

_LARGEST_LIMIT = 1 << 66  # a larger one would tell the solver nothing, and slow its arithmetic


class Query:
    def __init__(self, terms: Terms, conditions: Iterable[Condition]) -> None:
        self.terms, self.lines = terms, list[str]()
        self.nodes: dict[int, str] = {}  # with their names
        self.numbers: dict[Monomial, str] = {}  # the atoms and their products
        self._functions: dict[object, str] = {}
        self._asserted: set[Condition] = set()
        self.add(conditions)

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def products(self) -> list[Monomial]:
        return [each for each in self.numbers if len(each) > 1]

    @property
    def compared(self) -> list[Poly]:
        nodes = map(self.terms.nodes.__getitem__, self.nodes)
        return [node.args[0] for node in nodes if node.op == "not_negative"]

    def add(self, conditions: Iterable[Condition]) -> None:
        for each in conditions:
            if each not in self._asserted:
                self._asserted.add(each)
                self.lines.append(f"(assert {self.spell(each)})")

    def multiplied(self) -> "Query":
        """As it is now, and with each product equal to that of its factors. Nothing can be added to it."""
        exact = copy.copy(self)
        factors = {self.numbers[each]: " ".join(self.nodes[factor] for factor in each) for each in self.products}
        exact.lines = [*self.lines, *(f"(assert (= {name} (* {each})))" for name, each in factors.items())]
        return exact

    def spell(self, term: Term) -> str:
        self._include(term)
        if not isinstance(term, Poly):
            return self.nodes[term] if term > 0 else f"(not {self.nodes[-term]})"
        parts = (
            f"(* {_number(factor)} {self._product(each)})" if each else _number(factor)
            for each, factor in term.terms.items()
        )
        return f"(+ 0 {' '.join(parts)})"

    def _include(self, term: Term) -> None:
        """Declares its nodes, operands first. A long chain of them would be too deep for recursion."""
        pending = [each for each in atoms_in(term) if each not in self.nodes]
        while pending:
            if (number := pending[-1]) in self.nodes:
                pending.pop()
                continue
            operands = self.terms.nodes[number].operands
            if missing := [each for operand in operands for each in atoms_in(operand) if each not in self.nodes]:
                pending += reversed(missing)
            else:
                self._declare(number)

    def _declare(self, number: int) -> None:
        node = self.terms.nodes[number]
        if number in self.terms.intervals:
            self.nodes[number] = name = self._product((number,))
            if node.op in ("read", "bit_and"):
                self._apply(node.args[0] if node.op == "read" else node.op, name, node.operands)
            self.add(axioms_of(self.terms, number))
            return
        parts = " ".join(map(self.spell, node.operands))
        self.nodes[number] = name = f"b{len(self.nodes)}"
        meaning = f"(and true {parts})" if node.op == "all" else f"(>= {parts} 0)"
        self.lines.append(
            f"(declare-const {name} Bool)" if node.op == "maybe" else f"(define-fun {name} () Bool {meaning})"
        )

    def _apply(self, function: object, result: str, operands: tuple[Term, ...]) -> None:
        """Tells the solver that equal operands give equal results."""
        if function not in self._functions:
            self._functions[function] = f"f{len(self._functions)}"
            self.lines.append(f"(declare-fun {self._functions[function]} ({'Int ' * len(operands)}) Int)")
        self.lines.append(f"(assert (= {result} ({self._functions[function]} {' '.join(map(self.spell, operands))})))")

    def _product(self, monomial: Monomial) -> str:
        if monomial not in self.numbers:
            self.numbers[monomial] = name = f"n{len(self.numbers)}"
            self.lines.append(f"(declare-const {name} Int)")
            ends = zip((">=", "<="), self.terms.interval(Poly({monomial: 1})), strict=True)
            self.lines += (f"(assert ({op} {name} {_number(end)}))" for op, end in ends if abs(end) < _LARGEST_LIMIT)
        return self.numbers[monomial]


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"
