"""The comparer, the poison and the guard zones."""

from math import inf, nan
from types import SimpleNamespace

import numpy as np
import pytest

from cubebuild.arrays import convert
from cubebuild.ir.program import Parameter
from cubebuild.ir.types import ELEMENTS, Type
from cubebuild.reference.cases import Case, Expected
from cubebuild.support.diagnostics import NOWHERE
from cubebuild.symbolic.formula import Formula
from cubebuild.verify.compare import matches, mismatch, poison, unchanged
from cubebuild.verify.tolerance import ErrorBounds, bounds_for
from cubebuild.verify.trial import GUARD_BYTES, Guarded, Trial


def tolerances(atol=None, rtol=None):
    return SimpleNamespace(atol=atol, rtol=rtol)


UNSET = tolerances()


def stated(values, element):
    return Expected(convert(values, element), NOWHERE, is_stated=True)


@pytest.mark.parametrize(
    ("type", "want", "kernel", "test", "bounds"),
    [
        ("f32", [3, 4, 0, 0, inf, nan], UNSET, UNSET, (2.5e-5, 1e-5)),
        ("f32", [3, -4, *[-1e9] * 50], UNSET, UNSET, (12.5**0.5 * 1e-5, 1e-5)),
        ("f32", [0, -1e9, 0], UNSET, UNSET, (1e-5, 1e-5)),
        ("f32", [1, 1e3, 1e6, 1e9], UNSET, UNSET, (1e-5, 1e-5)),
        ("f16", [2], UNSET, UNSET, (4e-3, 2e-3)),
        ("flex32", [2], UNSET, UNSET, (4e-3, 2e-3)),
        ("bf16", [], UNSET, UNSET, (0, 2e-2)),
        ("f64", [1e300, 1e300], UNSET, UNSET, (1e288, 1e-12)),
        ("f64", [1e-200], UNSET, UNSET, (1e-212, 1e-12)),
        ("f32", [2], tolerances(rtol=0.5), UNSET, (2e-5, 0.5)),
        ("f32", [2], tolerances(1, 2), tolerances(0), (0, 2)),
        ("f32", [2], tolerances({"f32": 3}, {"f16": 4}), tolerances({"f16": 5}), (3, 1e-5)),
    ],
)
def test_tolerances(type, want, kernel, test, bounds):
    element = ELEMENTS[type]
    assert bounds_for(kernel, test, element, stated(want, element))[:2] == pytest.approx(bounds, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("kernel", "allowed"),
    [
        (UNSET, 0),
        (tolerances(rtol=0.5), 0),
        (tolerances({"f32": 9}), 0),
        (tolerances(2), 2),
        (tolerances({"u64": 1}), 1),
    ],
)
def test_integers_are_exact_but_for_an_atol(kernel, allowed):
    u64 = ELEMENTS["u64"]
    want = stated(np.full(7, 2**63 + 9, np.uint64), u64)
    got = want.array - 3 + np.arange(7, dtype=np.uint64)
    verdicts = matches(got, want.array, bounds_for(kernel, UNSET, u64, want))
    assert verdicts.tolist() == [abs(off) <= allowed for off in range(-3, 4)]


def test_the_ends_of_a_signed_type_are_far_apart():
    assert not matches(np.int8([127]), np.int8([-128]), ErrorBounds(1, 0, ELEMENTS["i8"])).any()


def test_no_tolerance_applies_to_a_bool():
    assert bounds_for(tolerances(9, 9), UNSET, ELEMENTS["bool"], stated([True], ELEMENTS["bool"])) is None


@pytest.mark.parametrize(
    ("got", "want", "verdict"),
    [
        (12, 10, True),
        (12.01, 10, False),
        (10, 12.3, False),
        (-0.0, 0, True),
        (nan, nan, True),
        (nan, 1, False),
        (1, nan, False),
        (inf, inf, True),
        (-inf, inf, False),
        (3e38, inf, False),
        (inf, 3e38, False),
    ],
)
def test_matching_floats(got, want, verdict):
    assert matches(np.array(got, np.float32), np.array(want, np.float32), ErrorBounds(1, 0.1)) == verdict


@pytest.mark.parametrize("element", ELEMENTS.values(), ids=str)
def test_no_poison_would_pass(element):
    has_nan = (element.part or element).specials != "none"
    bounds = None if element.is_int or element.is_bool else ErrorBounds(*[1e300 if has_nan else 0.5] * 2, element)
    values = np.array([0, 1, nan, inf, element.min, element.max])
    want = convert(values[:, None] if element.is_pair else values, element)
    for values in (want, want[0:1].reshape(()), want[:0], poison(want, element, bounds)):
        poisoned = poison(values, element, bounds)
        assert (poisoned.shape, poisoned.dtype) == (values.shape, values.dtype)
        assert not matches(poisoned, values, bounds).any()


def test_a_mismatch_is_described():
    want, got = np.float32([[1, 2], [3, 1000]]), np.float32([[1.5, 2], [7, 1005]])
    text = mismatch("y", got, Expected(want, NOWHERE), ErrorBounds(0.25, 0.01)).render()
    assert "2 of 4 values of `y` differ; the worst is y[1, 0]: got 7.0, wanted 3.0" in text
    assert "the tolerance there is 0.28 (atol 0.25 + rtol 0.01 * |wanted|)" in text


@pytest.mark.parametrize("type", ["f32", "f16", "bf16", "f64", "u8", "i32", "bool"])
def test_only_what_was_never_written_is_said_to_be(type):
    element = ELEMENTS[type]
    want = convert(np.ones(1000), element)
    before, wrong = (
        poison(want, element, None if type[0] in "uib" and type != "bf16" else ErrorBounds(0, 0, element)),
        want == 1,
    )
    assert unchanged(before, before, wrong, element, is_poison=True).endswith("as if never written")
    assert unchanged(before, before, wrong, element, is_poison=False).endswith("before the launch")
    for written in [nan, -nan] if element.is_float else [0] if element.is_bool else range(256):
        assert not unchanged(convert(np.full(1000, written), element), before, wrong, element, is_poison=True)


def test_a_bool_is_judged_by_its_byte():
    got, want = np.uint8([255]).view(bool), np.array([True])
    assert "got the byte 0xff, wanted true" in mismatch("y", got, Expected(want, NOWHERE), None).message


@pytest.mark.parametrize(
    ("offset", "words"),
    [
        (-1, "before the start of `x`"),
        (6, "past the end of `x`"),
        (6 + GUARD_BYTES - 1, "past the end of `x`"),
        (3, "changed 1 values of the input `x`, from x[1]"),
    ],
)
def test_a_stray_write_is_seen(offset, words):
    trial = Trial(Case("", {}, {"x": np.float16([nan, 0, 2])}, {}), {})
    buffer = Guarded(Parameter("x", "in", Type(ELEMENTS["f16"]), (Formula("3"),)), trial, slot=0)
    assert not list(buffer.problems())
    buffer.storage[GUARD_BYTES + offset] ^= 0x80
    [problem] = buffer.problems()
    assert words in problem.message


def test_the_largest_complex_numbers_have_a_finite_tolerance():
    want = np.array([1.5e308 + 1.5e308j, 1e308])
    assert bounds_for(UNSET, UNSET, ELEMENTS["c64"], stated(want, ELEMENTS["c64"])).atol < inf
