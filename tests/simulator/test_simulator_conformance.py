"""The specs under tests/conformance, on the simulator."""

import re

import pytest
from commands import cubebuild, verdicts
from conformance_runs import (
    RIGHT,
    assert_never_passes,
    assert_passes_or_compiles,
    assert_points_at_the_marked_line,
    results_of,
    run_on_the_simulator,
    specs,
)


@pytest.mark.parametrize("spec", specs(*RIGHT))
def test_a_right_kernel_passes(spec):
    assert_passes_or_compiles(spec, "sim", run_on_the_simulator())


@pytest.mark.parametrize("spec", specs("wrong", "ensure/wrong"))
def test_a_wrong_kernel_fails(spec):
    assert_never_passes(spec, "sim", run_on_the_simulator())


@pytest.mark.parametrize("spec", specs("fault"))
def test_the_simulator_names_the_line_of_a_fault(spec):
    [result] = results_of(spec, run_on_the_simulator())
    assert verdicts([result]) == [("fail", "simulated")]
    assert_points_at_the_marked_line(spec, result["message"])
    assert result["message"] in run_on_the_simulator().err


@pytest.mark.parametrize("spec", specs("unsound"))
def test_the_simulator_does_not_pass_an_unsound_spec(spec):
    done = cubebuild("verify", spec, "-t", "sim", "-j", "1")
    assert done.status in (1, 2)
    assert re.search(
        re.search(r"^# says: (.*)", spec.read_text(encoding="utf-8"), re.MULTILINE)[1], done.out + done.err
    )


@pytest.mark.parametrize("spec", specs("reject"))
def test_check_names_the_line_of_an_error(spec):
    done = cubebuild("check", spec)
    assert done.status == 2
    assert_points_at_the_marked_line(spec, done.err)
