"""A trace gives what the Python would, for any numbers, or says that it cannot."""

import math
import random
from functools import partial

import numpy as np
import pytest

from cubebuild.api.arguments import ArgumentError, converter, scalars
from cubebuild.ir.program import Parameter
from cubebuild.ir.types import ELEMENTS, Type
from cubebuild.symbolic.formula import Formula, FormulaError
from cubebuild.symbolic.tracing import Specialised

NUMBERS = [*range(-3, 10), 64, 1 << 40, True, False, 0.0, -0.0, 2.5, -1.0, math.inf]


def outcome(function, *arguments):
    try:
        return repr(function(*arguments))
    except (ArgumentError, ArithmeticError, FormulaError, TypeError, ValueError) as problem:
        return type(problem)


def deciding(function):
    runs = []

    def traced(trace):
        runs.append(None)
        with trace.deciding():
            return [function(*trace.inputs)]

    specialised = Specialised(traced)
    return lambda *numbers: specialised(numbers)[0], runs


def evaluated(formula, a, b):
    return formula.evaluate({"a": a, "b": b})


def caught(a, b):
    try:
        return a // b
    except ZeroDivisionError:
        return "none"


FORMULAS = [
    "ceil_div(a, b) * 1 + 0",
    "min(a, b, 4) - a",
    "a + b - a",
    "a ** b",
    "1 << a > b or a % 2 == 0 < b",
    "~a & b",
]
FUNCTIONS = [
    *(partial(evaluated, Formula(text)) for text in FORMULAS),
    caught,
    lambda a, b: (a == np.True_, b != np.array(2), a == 1 + 0j, (a + b * 1j).imag),
    lambda a, b: (int(a), {2: "two"}.get(b), math.trunc(a), divmod(a, b)),
    lambda a, b: isinstance(a * b, int) and a - a,
    lambda a, b: math.copysign(1, a) if a == b else -b,
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_trace_agrees_with_python(function):
    specialised, _ = deciding(function)
    pairs = [(a, b) for a in NUMBERS for b in NUMBERS]
    random.Random(0).shuffle(pairs)
    for pair in pairs:
        assert outcome(specialised, *pair) == outcome(function, *pair), pair


def test_it_is_traced_once_for_each_way_through():
    specialised, runs = deciding(lambda n: n // 4 if n % 4 == 0 else 3 * n + 1)
    assert [specialised(n) for n in range(100)] == [n // 4 if n % 4 == 0 else 3 * n + 1 for n in range(100)]
    assert len(runs) == 2


@pytest.mark.parametrize("name", ["bool", "i8", "u32", "f32", "f16"])
def test_the_short_way_with_a_scalar_is_the_long_one(name):
    most, short = ELEMENTS["f32"].max, converter(Parameter("a", "scalar", Type(ELEMENTS[name])))
    for value in (*NUMBERS, 127, 128, 0.1, 1e-45, -1e-50, most, math.nextafter(most, math.inf), 1e39, math.nan, "1"):
        assert outcome(short, value) == outcome(scalars, "a", value, ELEMENTS[name]), value
