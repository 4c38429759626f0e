"""A small sample of tests/campaigns/mutants.py."""

from itertools import islice

import mutants

PATHS = [mutants.KERNELS / name for name in ("reduce/row_sum.yaml", "matmul/matmul_tiled.yaml")]


def test_no_mutant_is_proved_free_of_its_fault():
    found = list(islice(mutants.outcomes(PATHS, seed=1, seconds=10, proved_only=True), 8))
    assert [each.verdict for each in found] == ["doubted"] * 8
    assert {"races", "bounds"} <= {each.property for each in found}


def test_an_engine_that_proves_everything_is_caught(monkeypatch):
    monkeypatch.setattr(mutants, "examine", lambda *_, **__: [])
    assert next(mutants.outcomes(PATHS, seed=1)).verdict == "PROVED"
