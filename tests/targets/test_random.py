"""The shipped random kernels: known answers, the same bits everywhere, and their distributions."""

import math

import numpy as np
import pytest
from commands import RUNNABLE, verify, write_spec
from tiers import sampled
from toolchains import ROOT, needs

import cubebuild

COUNT = 1 << 20
SIGMAS = 4.5  # a sound generator misses one such bound for about 1 seed in 150,000


def draw(name, target="cpu", n=COUNT, **arguments):
    pins = {} if name == "bernoulli" else {"T": "f32"}
    return cubebuild.load(f"random_{name}", target=target, variants=pins)(n=n, **{"seed": 7, "stream": 0} | arguments)


def assert_uniform(cells, count):
    """Pearson's test from both sides, since counts can also be too even."""
    expected = len(cells) / count
    chi_squared = ((np.bincount(cells, minlength=count) - expected) ** 2 / expected).sum()
    assert abs(chi_squared - (count - 1)) < SIGMAS * math.sqrt(2 * (count - 1))


def as_fractions(name, **arguments):
    """Through the distribution function, which makes any continuous distribution uniform."""
    values = draw(name, **arguments).astype(np.float64)
    return values if name == "uniform" else np.vectorize(math.erfc)(-values / math.sqrt(2)) / 2


def test_the_library_gives_the_published_answers_and_is_accurate_for_rare_words():
    done = verify(ROOT / "tests/specs/random", "-t", "sim")
    assert (done.status, [result["status"] for result in done.results]) == (0, ["pass"] * 4), done.err


@sampled()
@pytest.mark.parametrize("target", RUNNABLE)
def test_normal_values_have_the_simulators_bits(tmp_path, target):
    """The other distributions are exact, so their own tests show this."""
    np.save(tmp_path / "y.npy", draw("normal", "sim", n=4_003))
    text = (ROOT / "specs/kernels/random/random_normal.yaml").read_text(encoding="utf-8").partition("\natol:")[0]
    test = "{sizes: {n: 4003}, inputs: {seed: 7, stream: 0}, expect: {y: {file: y.npy}}}"
    done = verify(write_spec(tmp_path, f"{text}\natol: 0\nrtol: 0\ntests: [{test}]"), "-t", target, "--set", "T=f32")
    assert (done.status, {result["status"] for result in done.results}) == (0, {"pass"}), done.err


@needs("cpu")
@pytest.mark.parametrize("name", ["uniform", "normal"])
def test_values_follow_their_distribution_and_are_independent(name):
    fractions = as_fractions(name)
    assert_uniform((fractions * 4096).astype(int), 4096)
    others = [np.roll(fractions, lag) for lag in (1, 2, 4)] + [as_fractions(name, seed=8), as_fractions(name, stream=1)]
    for other in others:
        assert_uniform((fractions * 64).astype(int) * 64 + (other * 64).astype(int), 4096)


@needs("cpu")
def test_the_normal_distribution_has_its_moments_and_its_tails():
    values = draw("normal").astype(np.float64)
    for power, mean, variance in ((1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)):
        assert abs((values**power).mean() - mean) < SIGMAS * math.sqrt(variance / COUNT)
    expected = COUNT * math.erfc(3.5 / math.sqrt(2))
    assert abs((abs(values) > 3.5).sum() - expected) < SIGMAS * math.sqrt(expected)


@needs("cpu")
@pytest.mark.parametrize("p", [0, 0.001, 0.3, 1])
def test_a_mask_has_its_share_of_true(p):
    mask = draw("bernoulli", p=p)
    assert abs(mask.mean() - p) <= SIGMAS * math.sqrt(p * (1 - p) / COUNT)
    np.testing.assert_array_equal(mask, draw("uniform") < np.float32(p))


def test_philox_takes_plain_numbers_and_signed_words(tmp_path):
    text = """
        kernel: draw
        use: [random]
        args: {words: "out u32[4]", fraction: "out f32[1]"}
        launch: {cube_dim: 1, cubes: 1}
        body: |
          words[0], words[1], words[2], words[3] = philox(UNIT_POS, 0, 0, 0, 0, 0)
          fraction[0] = unit_float(UNIT_POS - (1 << 30))
    """
    words, fraction = cubebuild.load(write_spec(tmp_path, text), "sim")()
    assert (words.tolist(), fraction.item()) == ([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8], 0.75)
