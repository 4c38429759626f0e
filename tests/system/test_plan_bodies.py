"""`plan --body`, whose output is pasted into the spec and then verified."""

import pytest
from commands import cubebuild, verify, write_spec
from ruamel.yaml import YAML
from tiers import sampled, slow
from toolchains import ROOT

from cubebuild.fusion.derive import derive
from cubebuild.spec.reading.loader import load_file

PRODUCTS = """\
kernel: products
args:
  x: in f32[h, i]
  w: in f32[i, i]
  y: out f32[h, i]
compute: |
  total = max(x @ w.T, 0)
  y = total @ w
tests:
  - sizes: {h: 3, i: 5}
"""
COUNTS = """\
kernel: counts
args:
  at: in i32[k]
  y: out i32[n]
compute: y = scatter_add(ones(n), at, 2 * at) + full(n, 3)
tests:
  - sizes: {n: 3}
    inputs: {at: [2, -3, 2]}
"""
GATHERS = """\
kernel: gathers
variants: {T: [f16, f32], mode: [plain, running]}
require: n >= 2
args:
  x: in T[m, n]
  at: in i32[m]
  start: out f32[m, n]
  j: out i32[m]
compute: |
  picked = x[at]
  start = cumprod(picked, axis=1) if mode == "running" else picked - mean(picked, axis=1, keepdims=True)
  j = argmax(x, axis=1)
tests:
  - sizes: {m: 3, n: 21}
    inputs: {at: [2, -3, 1]}
"""


@sampled()
@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ((ROOT / "tests/conformance/fusion/softmax.yaml").read_text(), []),
        (PRODUCTS, []),
        (COUNTS, []),
        (GATHERS, ["--set=T=f16", "--set=mode=plain"]),
        (GATHERS, ["--set=T=f32", "--set=mode=running"]),
    ],
    ids=["softmax", "products", "counts", "gathers", "scan"],
)
def test_pasted_bodies_verify(tmp_path, spec, options):
    path = write_spec(tmp_path, spec)
    done = cubebuild("plan", path, "--body", *options)
    assert done.status == 0, done.err
    keys, derived = next(YAML().load_all(done.out)), {each.name for each in derive(load_file(path)).strategies}
    assert set(keys["strategies"]) == derived
    pasted = write_spec(tmp_path, spec.replace("require: n >= 2\n", "") + done.out.partition("---\n")[0])
    assert load_file(pasted).strategies[0].derivation is None
    done = (
        verify(pasted, "-t", "sim", "--set=VECTOR_LANES=8", "--set=HEIGHT=96")
        if spec is PRODUCTS
        else verify(pasted, "-t", "sim")
    )
    assert done.status == 0, done.err
    assert {result["status"] for result in done.results} == {"pass"}


@slow
def test_each_variant_is_a_document_that_requires_its_own_values(tmp_path):
    done = cubebuild("plan", write_spec(tmp_path, GATHERS), "--body", "--set=mode=plain")
    assert [keys["require"][:3] for keys in YAML().load_all(done.out)] == [
        [f"T == {type}", "mode == 'plain'", "n >= 2"] for type in ("f16", "f32")
    ]
    assert "# A pass to find " in done.out


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("load: in f32[n]", "`load` would hide"),
        ("load: in f32[n] line=4", "`line=`"),
        ("load: in f32[n] strided", "`strided`"),
    ],
)
def test_what_a_written_body_cannot_say_is_refused(tmp_path, declaration, message):
    spec = write_spec(tmp_path, f"kernel: k\nargs:\n  {declaration}\n  y: out f32[n]\ncompute: y = 2 * load\n")
    done = cubebuild("plan", spec, "--body")
    assert done.status == 2
    assert message in done.err
