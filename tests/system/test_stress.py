"""`verify --stress`: it passes sound kernels, catches planted bugs, and prints a test that catches them again."""

import re
import textwrap
from random import Random

import pytest
from commands import cubebuild, verify, write_spec
from planted import BUGS, SOUND, planted
from tiers import sampled, slow
from toolchains import ROOT

from cubebuild.project.compile import compile_spec
from cubebuild.verify.oracle import Oracle
from cubebuild.verify.stress.probes import Discarded, Probe, Prober
from cubebuild.verify.stress.sizes import SizeSpace

# Each needs another part of the method. `python tests/campaigns/planted.py` tries them all.
SUBTLE = ["grid_rounds_down", "narrow_accumulator", "large_for_lowest", "nan_ignored", "sum_overflows"]


def stress(*words, seed=1):
    return verify(*words, "-t", "sim", "-j1", "--stress", "--seed", seed)


@pytest.fixture(scope="module")
def caught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    for name in SUBTLE:
        write_spec(folder, planted(name), f"{name}.yaml")
    return folder, stress(folder)


def first_failure(done, name):
    return next(result for result in done.results if (result["kernel"], result["status"]) == (name, "fail"))


def test_every_bug_changes_its_kernel():
    assert len({planted(name).partition("\n")[2] for name in BUGS}) == len(BUGS) >= 30


@slow
def test_sound_kernels_pass_with_hard_values():
    done = stress(*(SOUND / f"{name}.yaml" for name in ("row_max", "gather_mean")))
    assert (done.status, {result["status"] for result in done.results}) == (0, {"pass"}), done.err
    with_specials = [result["kernel"] for result in done.results if "NaN" in result["test"]]
    assert with_specials == ["row_max"]  # only its `ranges` admit them


def test_a_bug_that_the_specs_own_tests_miss_is_caught(caught):
    _, done = caught
    assert done.status == 1
    for name in SUBTLE:
        assert first_failure(done, name)["test"].startswith("stress: ")


def test_the_printed_test_fails_without_stress(caught, tmp_path):
    for name in SUBTLE:
        item = re.search(r"add it to `tests`:\n\n((?:.+\n?)+)", first_failure(caught[1], name)["message"])[1]
        write_spec(tmp_path, f"{planted(name)}{item}\n", f"{name}.yaml")
    done = verify(tmp_path, "-t", "sim", "-j1")
    outcomes = [(result["test"], result["status"]) for result in done.results]
    assert outcomes == [("test 1", "pass"), ("found by stress", "fail")] * len(SUBTLE)


@pytest.mark.parametrize(
    ("name", "smallest"),
    [("grid_rounds_down", r"sizes: \{n: 1028\}"), ("nan_ignored", r"cols: [12]\}\s+inputs:\s+x: \[\[(0, )?\.?nan\]\]")],
)
def test_a_failure_is_shrunk(caught, name, smallest):
    assert re.search(smallest, first_failure(caught[1], name)["message"])


def test_the_printed_seed_repeats_a_run(tmp_path):
    spec = write_spec(tmp_path, planted("sum_overflows"))
    first = verify(spec, "-t", "sim", "--stress")
    again = stress(spec, seed=re.search(r"--seed (\d+)", first.out)[1])
    assert (first.status, first.out, first.err) == (1, again.out, again.err)


def test_a_range_keeps_out_the_values_that_a_kernel_is_not_for(tmp_path):
    assert (
        stress(write_spec(tmp_path, planted("sum_overflows").replace("ranges:", "ranges:\n  x: [0, 2**29]"))).status
        == 0
    )


@sampled()
@pytest.mark.parametrize(
    ("type", "compute", "right", "wrong"),
    [
        ("c32", "x / a", "x[i] / a", "x[i] * conj(a) / c32(min(abs(a) ** 2, 100))"),
        ("f16x2", "x * a", "f16x2(f32(x[i]) * f32(a))", "f16x2(min(f32(x[i]), 100) * f32(a))"),
    ],
)
def test_pairs_and_complex_numbers_are_stressed(tmp_path, type, compute, right, wrong):
    for name, value in (("right", right), ("wrong", wrong)):
        spec = f"""
            kernel: {name}
            args: {{a: {type}, x: "in {type}[n]", y: "out {type}[n]"}}
            compute: y = {compute}
            launch: {{cube_dim: 1, cubes: n}}
            body: i = CUBE_POS; y[i] = {value}
            tests: [{{sizes: {{n: 2}}}}]
        """
        write_spec(tmp_path, spec, f"{name}.yaml")
    [failure] = [result for result in stress(tmp_path).results if result["status"] != "pass"]
    assert (failure["kernel"], failure["test"]) == ("wrong", "stress: values")
    assert re.search(r"sizes: \{n: 1\}\s+inputs:(.*\n)*\s+x: \[", failure["message"])


def test_sizes_lie_either_side_of_each_tile_and_meet_the_requirements(tmp_path):
    def sizes(text):
        [(_, program)] = compile_spec(write_spec(tmp_path, text)).programs
        return SizeSpace(program, {}).values

    matmul, saxpy = ((SOUND / f"{name}.yaml").read_text(encoding="utf-8") for name in ("matmul_tiled", "saxpy"))
    assert set(sizes(matmul)["k"]) >= {0, 1, 13, 15, 16, 17, 31, 32, 33}
    assert set(sizes(saxpy)["n"]) >= {0, 4, 1020, 1024, 1028}
    assert {n % 12 for n in sizes(f"{saxpy}require: n % 3 == 0\n")["n"]} == {0}


def test_a_kernel_without_compute_is_not_stressed_in_silence(tmp_path):
    spec = """
        kernel: one
        args: {y: "out i32[1]"}
        launch: {cube_dim: 1, cubes: 1}
        body: y[0] = 1
        tests: [{expect: {y: 1}}]
    """
    assert "`one` is not stressed" in stress(write_spec(tmp_path, spec)).err


@pytest.mark.parametrize(
    ("stated", "says"),
    [
        ("z: [0, 1]", "not an input"),
        ("x: [1, 0]", "empty"),
        ("x: [0]", "two bounds"),
        ("x: [0, 1, 2]", "only `nan`"),
        ("x: [0, a]", "cannot depend on the argument"),
    ],
)
def test_a_wrong_range_is_refused(tmp_path, stated, says):
    text = (SOUND / "saxpy.yaml").read_text(encoding="utf-8") + "ranges:\n" + textwrap.indent(stated, "  ")
    done = cubebuild("check", write_spec(tmp_path, text))
    assert (done.status, says in done.err) == (2, True), done.err


def test_data_is_discarded_where_rounding_could_overflow_an_exponential(tmp_path):
    """The scores are 998 apart, so one weight is 0. But f32 holds them only to 2,048, so either may be the larger."""
    text = """
        kernel: weights
        args: {x: 'in f32[n]', y: 'out f32[n]'}
        compute: |
          e = exp(x * 998 - max(x * 998))
          y = e / sum(e)
        tests: [{sizes: {n: 2}}]
    """
    kernel = compile_spec(write_spec(tmp_path, text), {"strategy": ["core"]})
    [(variant, program)] = kernel.programs
    prober = Prober(program, Oracle(kernel.spec, variant, program.signature))
    assert prober.trial(Probe({"n": 2}, {"x": "[3, 2]"}))
    with pytest.raises(Discarded, match="rounding can move"):
        prober.trial(Probe({"n": 2}, {"x": "[16777215, 16777214]"}))


NAIVE = "mean(x * x) - mean(x) ** 2"
VARIANCES = {
    "naive": "s += x[j]; q += x[j] * x[j]\n  y[0] = q / f32(n) - s / f32(n) * (s / f32(n))",
    "welford": "d = x[j] - s; s += d / f32(j + 1); q += d * (x[j] - s)\n  y[0] = q / f32(n)",
}


@slow
@pytest.mark.parametrize(
    ("type", "oracle"),
    [
        ("f32", "compute: y = var(x)"),
        ("f32", f"compute: y = {NAIVE}"),
        ("f32", "reference: exact.py:variance"),
        ("f32", "ensure: isclose(y, var(x), atol=1e-5)"),
        ("f64", f"compute: y = {NAIVE}"),
        ("f64", f"ensure: isclose(y, {NAIVE})"),
    ],
)
def test_a_variance_that_cancels_fails_whatever_it_is_held_to(tmp_path, type, oracle):
    (tmp_path / "exact.py").write_text("def variance(x):\n    return [x.astype(float).var()]\n")
    for name, rest in VARIANCES.items():
        head = f"kernel: {name}\nargs: {{x: 'in f32[n]', y: 'out f32[1]'}}\nrequire: 0 < n < 20\n{oracle}\n"
        body = f"launch: {{cube_dim: 1, cubes: 1}}\nbody: |\n  s = f32(0); q = s\n  for j in range(n): {rest}\n"
        write_spec(tmp_path, f"{head}{body}tests:\n  - sizes: {{n: 9}}\n".replace("f32", type), f"{name}.yaml")
    [failure] = [result for result in stress(tmp_path, "--run-python").results if result["status"] != "pass"]
    assert (failure["kernel"], failure["test"]) == ("naive", "stress: values")
    assert ("`compute` cancels" in failure["message"]) == (f"y = {NAIVE}" in oracle)
    with (tmp_path / "naive.yaml").open("a") as spec:
        spec.write(re.search(r"add it to `tests`:\n\n((?:.+\n?)+)", failure["message"])[1])
    again = verify(tmp_path / "naive.yaml", "-t", "sim", "-j1", "--run-python")
    assert [result["status"] for result in again.results] == ["pass", "fail"]


def test_a_kernel_derived_from_a_compute_that_cancels_fails(tmp_path):
    spec = "kernel: %s\nargs: {x: 'in f32[n]', y: 'out f32[1]'}\nrequire: 0 < n < 20\ncompute: y = %s\n"
    for name, compute in (("naive", NAIVE), ("stable", "var(x)")):
        write_spec(tmp_path, spec % (name, compute) + "tests: [{sizes: {n: 9}}]\n", f"{name}.yaml")
    results = stress(tmp_path, "--set", "strategy=core").results
    assert {result["kernel"] for result in results if result["status"] != "pass"} == {"naive"}


def prober_for(folder, text):
    kernel = compile_spec(write_spec(folder, textwrap.dedent(text)))
    variant, program = kernel.programs[0]
    return Prober(program, Oracle(kernel.spec, variant, program.signature))


COPY = """
    kernel: k
    args: {x: 'in T[n]', y: 'out T[n]'}
    launch: {cube_dim: 1, cubes: n}
    body: y[CUBE_POS] = x[CUBE_POS]
    tests: [{sizes: {n: 2}}]
"""


@pytest.mark.parametrize(
    ("type", "condition"),
    [
        ("f32", "isclose(y, exp(x) / sum(exp(x)))"),
        ("f32", "abs(y - var(x)) < 1e-5"),
        ("f16", "isclose(y, x * x)"),
        ("f16", "isclose(y / x, x)"),
    ],
)
def test_huddled_data_is_discarded_where_a_right_kernel_could_fail_a_condition(tmp_path, type, condition):
    prober = prober_for(tmp_path, f"{COPY}    variants: {{T: {type}}}\n    ensure: {condition}\n")
    assert prober.trial(Probe({"n": 2}, {"x": "[1, 2]"}))
    with pytest.raises(Discarded):
        prober.trial(Probe({"n": 2}, {"x": "[2040, 2047]"}))


def test_a_wanted_f64_has_the_digits_that_doubles_lose(tmp_path):
    prober = prober_for(
        tmp_path, f"{COPY}    variants: {{T: f64}}\n    compute: y = sqrt((x * x)[::-1] @ (x / x) / n - mean(x) ** 2)\n"
    )
    for step in range(1, 8):  # in doubles, some of these are 0 and some NaN
        trial = prober.trial(Probe({"n": 2}, {"x": f"2**30 - 9 + {step} * arange(n)"}))
        assert trial.case.expected["y"].array.tolist() == [step / 2] * 2


@pytest.mark.parametrize("ends", ["[2, 6]", "[1, width]"])
def test_a_repeat_count_stays_within_its_range(tmp_path, ends):
    text = (ROOT / "specs/kernels/simulation/stencil.yaml").read_text(encoding="utf-8")
    prober = prober_for(tmp_path, text.replace("steps: [0, 6]", f"steps: {ends}"))
    random = Random(0)
    chosen = [prober.space.modest(random), *(prober.space.around({}, random) for _ in range(20))]
    for sizes in chosen:
        prober.domains(sizes)  # raises for an argument out of its range
    assert len({sizes["steps"] for sizes in chosen}) > 2
