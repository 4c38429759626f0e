"""The specs under tests/conformance, on every shipped target that has a runner."""

import pytest
from commands import ADD, RUNNABLE, cubebuild, verdicts, verify, write_spec
from conformance_runs import RIGHT, assert_never_passes, assert_passes_or_compiles, evidence_of, run_of_selected, specs
from tiers import sampled

from cubebuild.tables.registry import Targets


@sampled("target")
@pytest.mark.parametrize("spec", specs(*RIGHT))
@pytest.mark.parametrize("target", RUNNABLE)
def test_a_right_kernel_passes_or_at_least_compiles(spec, target, request):
    assert_passes_or_compiles(spec, target, run_of_selected(request, target))


@sampled("target")
@pytest.mark.parametrize("spec", specs("wrong", "ensure/wrong"))
@pytest.mark.parametrize("target", RUNNABLE)
def test_a_wrong_kernel_never_passes(spec, target, request):
    assert_never_passes(spec, target, run_of_selected(request, target))


@sampled()
@pytest.mark.parametrize("target", RUNNABLE)
def test_spoilt_files_are_caught(tmp_path, target):
    spec, out = write_spec(tmp_path, ADD.replace("[f32, i32]", "[f32, i32, u32]")), tmp_path / "out"
    assert cubebuild("gen", spec, "-t", target, "-o", out).status == 0
    extension = Targets().get(target).extension
    for symbol, spoilt in (("add_i32", "left - right"), ("add_u32", "left + + + )")):
        file = out / target / f"{symbol}{extension}"
        assert "left + right" in file.read_text()
        file.write_text(file.read_text().replace("left + right", spoilt))

    done = verify(spec, "--from", out)

    evidence = evidence_of(target)
    ran = [("skip", evidence)] * 2 if evidence == "compiled" else [("pass", evidence), ("fail", evidence)]
    assert (done.status, verdicts(done.results)) == (1, [*ran, ("fail", None)])
    assert {result["target"] for result in done.results} == {target}
    assert f"--from {out}" in done.err
