"""The engine doubts what the simulator finds in random bodies. tests/campaigns/false_proofs.py has the long mode."""

from false_proofs import outcomes

from cubebuild.prove.doubts import Property
from cubebuild.prove.engine.reasoner import Reasoner

SEEDS = range(4)


def test_no_fault_of_a_random_body_is_proved_absent():
    found = [each for seed in SEEDS for each in outcomes(seed)]
    assert [body for _, is_doubted, body in found if not is_doubted] == []
    assert {property for property, *_ in found} == {Property.RACES, Property.BARRIERS, Property.ASSERTIONS}


def test_an_engine_that_keeps_every_guess_is_caught(monkeypatch):
    monkeypatch.setattr(Reasoner, "_settle", lambda self, guesses: self._settled.update(dict.fromkeys(guesses, True)))
    assert any(not is_doubted for seed in range(20) for _, is_doubted, _ in outcomes(seed))
