"""Terms, their intervals and their axioms, against the constant folder on random expressions."""

import random

import pytest

from cubebuild.ir.fold import Undefined, fold
from cubebuild.ir.types import ELEMENTS
from cubebuild.prove.engine.arithmetic import EXACT, by_width, exactly, wrapped
from cubebuild.prove.engine.digits import consequences
from cubebuild.prove.engine.query import Query
from cubebuild.prove.engine.solver import Answer, Effort, solve
from cubebuild.prove.engine.terms import TRUE, Substitution, Terms, atoms_in
from cubebuild.symbolic.polynomial import Poly
from cubebuild.tables import OPERATIONS

OPS = [*(op for op in EXACT if op != "known_positive"), "shl", "shr", "sat_add", "sat_sub", "mul_hi", "clz"]


def random_term(choices, terms, element, leaves, depth):
    """A term, and its value."""
    if depth == 0 or choices.random() < 0.2:
        number = choices.randint(max(element.min, -20), 20)
        return choices.choice([*leaves, (Poly.of(number), number)])
    op = choices.choice(OPS)
    operands, values = zip(
        *(random_term(choices, terms, element, leaves, depth - 1) for _ in OPERATIONS[op].operands), strict=True
    )
    value = fold(op, values, element)
    if op not in EXACT:
        return by_width(terms, op, element, list(operands)), value
    term = exactly(terms, op, *operands)
    return term if element.is_signed else wrapped(terms, term, element), value


@pytest.mark.parametrize("name", ["i8", "u8", "i32"])
def test_a_term_can_have_the_value_that_it_stands_for(name):
    element, choices, tried = ELEMENTS[name], random.Random(name), 0
    while tried < 60:
        terms, leaves = Terms(), []
        for _ in range(2):
            low, value, high = sorted(choices.randint(max(element.min, -40), 40) for _ in range(3))
            leaves.append((terms.unknown((low, high + 1)), value))
        try:
            term, value = random_term(choices, terms, element, leaves, 3)
        except Undefined:
            continue
        tried += 1
        low, high = terms.interval(term)
        assert low <= value <= high
        given = {next(iter(atoms_in(leaf))): Poly.of(number) for leaf, number in leaves}
        assert Substitution(terms, given.get)(term) == Poly.of(value)
        equations = [terms.equal(*each) for each in (*leaves, (term, value))]
        assert solve(Query(terms, equations), Effort.FULL, 0.1) is not Answer.IMPOSSIBLE


def test_what_is_drawn_from_an_equation_holds_of_its_solutions():
    choices, drawn = random.Random(1), 0
    for _ in range(300):
        terms, zero, given = Terms(), Poly.of(0), {}
        for _ in range(5):
            most = choices.choice([1, 3, 4, 100])
            unknown, value = terms.unknown((0, most)), choices.randint(0, most)
            given[next(iter(atoms_in(unknown)))] = Poly.of(value)
            zero += (unknown - value) * choices.choice([1, -1, 4, -4, 6, 16, -16, 128])
        found = list(consequences(terms, [zero], terms.intervals))
        drawn += len(set(found)) > 1
        assert set(map(Substitution(terms, given.get), found)) == {TRUE}
    assert drawn > 30
