"""z3 confirms the bounds checks that the optimiser drops. tests/campaigns/dropped_checks.py has the long mode."""

import pytest
from dropped_checks import body_of, verdict
from tiers import sampled

from cubebuild.ir import build
from cubebuild.passes.analysis.integers import IntegerFacts
from cubebuild.passes.lower.loop_bounds import _Loop

SEEDS = range(8)


@sampled()
@pytest.mark.parametrize("seed", SEEDS)
def test_each_check_that_is_dropped_is_needless(seed):
    assert verdict(body_of(seed)) == "confirmed"


def test_an_analysis_that_is_off_by_one_is_caught(monkeypatch):
    sound = IntegerFacts.at_least
    monkeypatch.setattr(IntegerFacts, "at_least", lambda known, a, b: sound(known, known.value(a) + 1, b))
    assert any(verdict(body_of(seed)).startswith("NOT CONFIRMED") for seed in SEEDS)


@pytest.mark.parametrize(
    ("body", "rule", "unsound"),
    [
        ("if k >= 0 and k + 5 < n:\n    y[0, k] = 0", (IntegerFacts, "is_exact"), lambda *_: True),
        (
            "for j in range(m):\n    y[0, k + j] = 0",
            (_Loop, "test"),
            lambda loop: build.apply("ge", loop.bounds()[1], 0),
        ),
    ],
    ids=["no overflow is assumed", "a hoisted test is too weak"],
)
def test_an_unsound_rule_is_caught(monkeypatch, body, rule, unsound):
    assert verdict(body) == "confirmed"
    monkeypatch.setattr(*rule, unsound)
    assert verdict(body).startswith("NOT CONFIRMED")
