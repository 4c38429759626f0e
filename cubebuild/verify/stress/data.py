"""Kinds of data that break kernels, each written as a test would write it."""

import math
from random import Random
from typing import NamedTuple

from cubebuild.ir.types import F64, Element
from cubebuild.symbolic.formula import Number
from cubebuild.verify.literals import spelt

USUAL = "usual"  # what a test gets for an input that it leaves out
GENTLE = (USUAL, "positive", "ties")
HARSH = (
    "positive", "negative", "ties", "halves", "zeros", "ones", "sparse", "spikes", "small", "tens", "thousands",
    "billions", "mixed", "far above", "far below", "vast", "vast and negative", "lowest", "highest", "extremes",
)  # fmt: skip
# For conditions that round. Nothing tells how far a sound kernel's error would move them on harsher data.
MILD = ("positive", "negative", "ties", "halves", "zeros", "ones", "sparse", "tens")
TENTHS = "tenths"  # equal terms are all rounded the same way, so the errors of a long sum add up
# Close together and far from zero, where a formula that cancels shows. On one draw it may be right by chance.
HUDDLED = ("huddled", "more huddled")
HUDDLED_DOUBLES = (*HUDDLED, "huddled doubles")
NOT_FINITE = ("some inf", "some -inf", "some nan", "mostly inf", "mostly -inf", "both inf")


class Domain(NamedTuple):
    """The values that one input may hold."""

    element: Element  # of a pair or a complex number, that of its parts
    low: Number  # the finite ends
    high: Number
    specials: tuple[str, ...] = ()  # of `inf`, `-inf` and `nan`
    is_complex: bool = False

    def holds(self, value: Number) -> bool:
        return self.low <= value <= self.high

    def between(self, low: Number, high: Number) -> str | None:
        if not self.element.is_float:
            return self.whole(low, high)
        low, high = max(low, self.low), min(high, self.high)
        return f"uniform({spelt(low)}, {spelt(high)})" if low < high else None

    def whole(self, low: Number, high: Number) -> str | None:
        first, last = math.ceil(max(low, self.low)), math.floor(min(high, self.high))
        return f"randint({first}, {last + 1})" if first < last else self.only(first) if first == last else None

    def only(self, value: Number) -> str | None:
        return spelt(value) if self.holds(value) else None

    @property
    def plain(self) -> str:
        ends = (-1, 1) if self.element.is_float else (0, 99)
        return self.between(*ends) or self.between(self.low, self.high) or spelt(self.low)


def expression(kind: str, domain: Domain, random: Random) -> str | None:
    """None where the domain has nothing of this kind, which leaves the input its usual data."""
    if domain.is_complex:
        real, imaginary = (expression(kind, domain._replace(is_complex=False), random) for _ in range(2))
        return real and f"c64({real}, {imaginary})"
    if kind in NOT_FINITE:
        return _not_finite(kind, domain, random)
    is_float, low, high = domain.element.is_float, domain.low, domain.high
    match kind:
        case "positive":
            return domain.between(0.25, 2 if is_float else 100)
        case "negative":
            return domain.between(-2 if is_float else -100, -0.25)
        case "ties":
            return domain.whole(-2, 2)
        case "halves":
            return "randint(-9, 10) / 2" if is_float and domain.holds(-4.5) and domain.holds(4.5) else None
        case "zeros" | "ones":
            return domain.only(int(kind == "ones"))
        case "sparse":
            return _mixture(0.75, domain.only(0), domain.plain)
        case "spikes":
            return _mixture(0.05, domain.between(-1000, 1000), domain.plain)
        case "small" if not is_float:
            return domain.whole(0, 7)
        case "small":
            reach = 2.0 ** -random.randint(4, max(4, min(24, domain.element.bias // 2)))
            return domain.between(-reach, reach)
        case "tens" | "thousands" | "billions":
            reach = {"tens": 20, "thousands": 2000, "billions": 10**9}[kind] * random.randint(1, 9)
            return domain.between(-reach, reach)
        case "mixed":
            if is_float and domain.holds(-4096) and domain.holds(4096):
                return "uniform(-1, 1) * exp2(randint(-8, 13))"
            return domain.between(low, high)
        case "far above":
            top = min(high, random.choice((200, 1000, 2040)) if is_float else math.isqrt(int(domain.element.max)) * 2)
            return domain.whole(top - 8, top) if abs(top) < 2**53 else None
        case "far below":
            bottom = max(low, -random.choice((200, 1000, 2040)))
            return domain.whole(bottom, bottom + 8) if abs(bottom) < 2**53 else None
        case "vast" | "vast and negative":  # beyond any number that stands in for an infinity, yet short of overflow
            value = 2.0 ** (domain.element.bias * 5 // 8) * (1 if kind == "vast" else -1)
            return _mixture(0.5, domain.only(2 * value), spelt(value)) if is_float and domain.holds(value) else None
        case "huddled":
            return _huddled(domain, 11, 8)  # which an f16 holds
        case "more huddled":
            return _huddled(domain, 11, 2)
        case "huddled doubles":
            return _huddled(domain, 30, 8) if domain.element == F64 else None
        case "tenths":
            return domain.only(0.1) if is_float else None
        case "lowest" | "highest":
            return spelt(low if kind == "lowest" else high)
        case "extremes":
            return _mixture(0.5, spelt(low), spelt(high))
    assert kind == USUAL
    return None


def _huddled(domain: Domain, bits: int, reach: int) -> str | None:
    """Neighbours with so many bits, as far from zero as the domain allows while they are whole numbers."""
    end = min(domain.high, 2**bits) if domain.high > 0 else max(domain.low, -(2**bits))
    if not domain.element.is_float or not end:
        return domain.whole(end - reach, end) if end > 0 else domain.whole(end, end + reach)
    scale = math.copysign(2.0 ** (bits - math.ceil(math.log2(abs(end)))), end)
    last = math.floor(end * scale)
    whole = f"randint({last - reach}, {last + 1})"
    return None if not domain.holds((last - reach) / scale) else whole if scale == 1 else f"{whole} / {spelt(scale)}"


def _not_finite(kind: str, domain: Domain, random: Random) -> str | None:
    amount, value = kind.split()
    if amount == "both":
        has_both = {"inf", "-inf"} <= set(domain.specials)
        return _mixture(0.1, _mixture(0.5, "inf", "-inf") if has_both else None, domain.plain)
    share = 0.9 if amount == "mostly" else random.choice((0.01, 0.1, 0.3))
    return _mixture(share, value if value in domain.specials else None, domain.plain)


def _mixture(share: float, some: str | None, others: str) -> str | None:
    return some and f"where(uniform(0, 1) < {share}, {some}, {others})"
