"""The simulator and every target agree on random kernels. differential/campaign.py has the long mode."""

import re

import pytest
from commands import RUNNABLE
from differential import indices
from differential.campaign import File
from differential.files import KERNELS_A_FILE, kernels_of
from toolchains import needs

from cubebuild.passes.lower.bounds import CheckBounds
from cubebuild.symbolic.prover import Prover


@pytest.mark.parametrize("target", RUNNABLE)
def test_a_target_agrees_with_the_simulator(target):
    number = 3 if target in ("vulkan", "cpu") else 0  # both have planes; the first has f64, which not every target does
    assert File(number, kernels_of(number)[1:5]).differences(target) == {}


@needs("opencl")
def test_opencl_agrees_where_barriers_meet_branches():
    assert File(2, plain=True).differences("opencl") == {}


@pytest.mark.parametrize("target", [each for each in RUNNABLE if each.values[0] in ("cpu", "wgsl")])
def test_a_target_agrees_without_the_optimiser(target):
    assert File(1, kernels_of(1)[:2], optimise=False).differences(target) == {}


def test_the_kernels_have_units_work_together():
    bodies = [kernel.body for number in range(6) for kernel in kernels_of(number)]
    assert len(set(bodies)) == 6 * KERNELS_A_FILE
    for pattern in (
        r"^ {8}sync_cube",
        r"shared\(",
        r"atomic_sub\(.*, -p",
        r"^ +v.* = plane_",
        r"^ +(break|continue)",
        r"= Outer\(\w",
    ):
        assert any(re.search(pattern, body, re.MULTILINE) for body in bodies), pattern


def test_the_kernels_have_every_newer_function():
    text = "".join(kernel.body for number in range(40) for kernel in kernels_of(number))
    names = "cross length normalize mix fract copysign cbrt log10 rotl rotr add_carry fence"
    assert [name for name in names.split() if f"{name}(" not in text] == []
    for type in ("f32", "i64", "u64", "f64"):
        for ops in ("add|sub", "min|max", "cas|exchange"):
            assert re.search(rf"atomic_({ops})\(tally_{type}", text), (ops, type)


@needs("cpu")
def test_range_analysis_drops_only_needless_checks(monkeypatch):
    assert indices.differences(0) == []
    # The same test must notice a prover that is wrong by one. It is wrong only about bounds, since a wrong proof
    # about a loop's test or a divisor would hang or crash this process.
    proves, proven = Prover.proves, CheckBounds._proven

    def wrongly_proven(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(Prover, "proves", lambda prover, goal, *steps: proves(prover, goal + 1, *steps))
            return proven(*arguments)

    monkeypatch.setattr(CheckBounds, "_proven", wrongly_proven)
    assert indices.differences(0)
