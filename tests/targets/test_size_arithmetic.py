"""Division by a multiplier, a second version for `when`, and hints to unroll, on every target."""

import pytest
from commands import RUNNABLE, cubebuild, verify, write_spec
from tiers import sampled

SPEC = """
    kernel: divide
    args:
      d: u32
      a: in u32[n]
      whole: out u32[n]
      rest: out u32[n]
      signed: out i32[n]
      sums: out i32[16]
    require: [d > 0, n > 0]
    compute: |
      whole = a // d
      rest = a % d
      signed = i32(a >> 1) // n + i32(a >> 1) % n
      sums = sum(where(arange(n) % 16 == arange(16)[:, None], i32(a & 255), 0), axis=1)
    strategies:
      tiles:
        when: n % 16 == 0
        launch: {cube_dim: 16, cubes: 1}
        body: |
          totals = shared(i32, 16)
          total = 0
          for first in range(0, n, 16, unroll=2):
              i = first + UNIT_POS
              if i < n:
                  whole[i], rest[i] = a[i] // d, a[i] % d
                  signed[i] = i32(a[i] >> 1) // n + i32(a[i] >> 1) % n
                  total += i32(a[i] & 255)
          totals[15 - UNIT_POS] = total
          sync_cube()
          sums[15 - UNIT_POS] = totals[UNIT_POS]
    tests:
"""
DIVISORS = (1, 2, 3, 7, 641, 65535, 65537, 2**31 - 1, 2**31, 2**31 + 1, 2**32 - 1)


def edges(divisor):
    top = (2**32 - 1) // divisor * divisor
    near = (0, divisor, top, 2**31 // divisor * divisor, 2**31, 2**32 - 1)
    return [min(max(each + step, 0), 2**32 - 1) for each in near for step in (-1, 0, 1)]


@sampled()
@pytest.mark.parametrize("target", RUNNABLE)
def test_at_the_edges(tmp_path, target):
    tests = [f"{{inputs: {{d: {d}, a: {edges(d)[:length]}}}}}" for d in DIVISORS for length in (16, 18)]
    done = verify(write_spec(tmp_path, SPEC + "".join(f"      - {each}\n" for each in tests)), "-t", target)
    assert {each["status"] for each in done.results} == {"pass"}, done.out + done.err


@pytest.mark.parametrize(
    ("target", "hint"), [("cuda", "unroll 2"), ("opencl", "unroll 2"), ("cpu", "GCC unroll 2"), ("metal", "count(2)")]
)
def test_the_hint_stands_before_its_loop(tmp_path, target, hint):
    options = ("-t", target, "--set", "strategy=tiles", "-o", tmp_path / "out")
    assert cubebuild("gen", write_spec(tmp_path, SPEC), *options).status == 0
    [source] = (tmp_path / "out" / target).glob("divide*")
    lines = [line.strip() for line in source.read_text().split("\n")]
    hinted = [lines[at + 1] for at, line in enumerate(lines) if line.startswith("#pragma") and line.endswith(hint)]
    assert [line.partition(" =")[0] for line in hinted] == ["for (int first"] * 2


@pytest.mark.parametrize(
    ("hint", "says"), [("True", "needs bounds that are known"), ("0", "from 1 to 256"), ("n", "compile time")]
)
def test_a_bad_hint(tmp_path, hint, says):
    done = cubebuild("check", write_spec(tmp_path, SPEC.replace("unroll=2", f"unroll={hint}")))
    assert (done.status, says in done.err, "spec.yaml:22:" in done.err) == (2, True, True), done.err
