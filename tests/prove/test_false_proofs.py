"""The engine doubts what the simulator finds in random bodies. tests/campaigns/false_proofs.py has the long mode."""

import pytest
from false_proofs import outcomes

from cubebuild.prove.doubts import Property
from cubebuild.prove.engine.loops import SymbolicUnit
from cubebuild.prove.engine.reasoner import Reasoner

SEEDS = (1, 4, 6, 11)


def test_no_fault_of_a_random_body_is_proved_absent():
    found = [each for seed in SEEDS for each in outcomes(seed)]
    assert [body for _, is_doubted, body in found if not is_doubted] == []
    assert {property for property, *_ in found} == {Property.RACES, Property.BARRIERS, Property.ASSERTIONS}


@pytest.mark.parametrize(
    ("rule", "unsound"),
    [
        ((Reasoner, "_settle"), lambda self, guesses: self._settled.update(dict.fromkeys(guesses, True))),
        ((SymbolicUnit, "_learn"), lambda *_: None),
    ],
    ids=["every guess is kept", "units never part ways in a loop"],
)
def test_an_unsound_rule_is_caught(monkeypatch, rule, unsound):
    monkeypatch.setattr(*rule, unsound)
    assert any(not is_doubted for seed in SEEDS for _, is_doubted, _ in outcomes(seed))
