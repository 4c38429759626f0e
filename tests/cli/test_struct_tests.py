"""Structs in `compute`, tests, `ranges`, `ensure` and references, each of which sees one tensor for each field."""

import numpy as np
import pytest
from commands import cubebuild, verify, write_spec
from tiers import sampled

PUSH = """
    kernel: push
    structs:
      Tag: {fields: {id: u8, weight: f16}}
      Particle: {align: 16, fields: {position: "line(f32, 3)", mass: f32, tag: Tag}}
    args:
      p: in Particle[n]
      q: out Particle[n]
      by: line(f32, 3) = (1, 2, 3)
    compute: |
      q = p
      q.position += by
    launch: {cube_dim: 4, units: n}
    body: |
      if ABSOLUTE_POS < n:
          one = p[ABSOLUTE_POS]
          one.position += by
          q[ABSOLUTE_POS] = one
    tests:
      - sizes: {n: 5}
"""
COMPUTE = "compute: |\n      q = p\n      q.position += by"
UPDATE = "one.position += by"
SIZES = "sizes: {n: 5}"


def changed(folder, *pairs):
    text = PUSH
    for old, new in pairs:
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return write_spec(folder, text)


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        ("one.tag.weight *= 1.001", None),  # within the tolerance of f16
        ("one.mass *= 1.001", "5 of 5 values of `q.mass` differ"),
        ("one.tag.id += u8(ABSOLUTE_POS == 3)", "q.tag.id[3] was last written here, by unit 3 of cube 0"),
    ],
)
def test_each_field_has_its_own_tolerance_and_name(tmp_path, fault, says):
    done = verify(changed(tmp_path, (UPDATE, f"{UPDATE}; {fault}")), "-t", "sim")
    assert done.status == bool(says) and (says or "1 pass") in done.out + done.err, done.err


@sampled()
@pytest.mark.parametrize("compute", ["q.mass = p.mass", "q = Particle(); q.mass = p.mass"])
@pytest.mark.parametrize("stray", [0, 1])
def test_the_other_fields_of_a_zeroed_output_must_stay_zero(tmp_path, compute, stray):
    body = f"q[ABSOLUTE_POS].mass, q[ABSOLUTE_POS].tag.id = one.mass, {stray}"
    edits = ("out Particle[n]", "out Particle[n] zeroed"), ("q[ABSOLUTE_POS] = one", body)
    done = verify(changed(tmp_path, (COMPUTE, f"compute: {compute}"), *edits), "-t", "sim")
    assert done.status == stray and ("`q.tag.id` differ" in done.err) == bool(stray), done.err


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("q.position += by", "q.mass = by.y", "write `[..., 1]`"),
        ("units: n}", "units: n, repeat: 2}", "an entry of `launches`"),
        ("q.position += by", "q.postion += by", "did you mean `position`?"),
        ("q.position += by", "q = p + 1", "not a `Particle`"),
        ("q.position += by", "q = p.tag", "expected a `Particle`, not a `Tag`"),
        ("q.position += by", "q = p[0, 0]", "cannot take 2 indices"),
        ("q.position += by", "q[0, 0] = p[0]", "cannot take 2 indices"),
        ("q.position += by", "q.tag = Tag(id=1)", "'weight'"),
        ("q.position += by", "p.mass = 1", "`p` is an input"),
        ("q = p\n", "q.mass = 1\n", "the field `position` is read before it is assigned"),
        (COMPUTE, "compute: q.mass = 1", "never assigns the output `q.tag.id`"),
        (SIZES, "inputs: {p: {tag: {wieght: [1]}}}", "`p.tag` has no field `wieght`"),
        (SIZES, "inputs: {p: [{mass: 1}], by.x: 1}", "`by` holds no structs"),
        (SIZES, "inputs: {p: [{mass: 1}, {tag: {id: 1}}]}", "must give the same fields"),
        (SIZES, "inputs: {p: [{tag: {id: 1}}, {tag: {id: 256}}]}", ":19:45: error: this value does not fit u8"),
        (SIZES, "inputs: {p: {mass: [1]}, p.mass: [2]}", "`p.mass` is given twice"),
        (SIZES, "inputs: {p: [{mass: 1}], by: [1, 2]}", "`by` has the shape [3]"),
        ("tests:", "ranges: {p: {mas: [0, 1]}}\n    tests:", "did you mean `mass`?"),
        ("tests:", "require: by > 0\n    tests:", "a formula reads one, such as `by[0]`"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, says):
    done = cubebuild("check", changed(tmp_path, (old, new)))
    assert done.status == 2 and says in done.err, done.err


def test_a_scalar_array_is_read_only_and_has_bounds(tmp_path):
    matrix = ("line(f32, 3) = (1, 2, 3)", "f32[3] = 1")
    done = cubebuild("check", changed(tmp_path, matrix, (UPDATE, "by[0] = 1")))
    assert "`by` is a scalar argument, so it is read-only" in done.err
    done = verify(changed(tmp_path, matrix, (UPDATE, "one.position += by[ABSOLUTE_POS]")), "-t", "sim")
    assert done.status == 1 and "out of bounds" in done.out + done.err


@pytest.mark.parametrize(("condition", "status"), [("q.position > p.position", 0), ("q.position < p.position", 1)])
def test_ensure_reads_fields(tmp_path, condition, status):
    same = "q.mass == p.mass and q.tag.id == p.tag.id and q.tag.weight == p.tag.weight"
    assert verify(changed(tmp_path, (COMPUTE, f'ensure: ["{condition}", "{same}"]')), "-t", "sim").status == status


@sampled()
@pytest.mark.parametrize(
    ("returned", "status"),
    [("p", 0), ("{'position': p['position'], 'mass': p.mass, 'tag': p.tag}", 0), ("p[::-1]", 1), ("p.mass", 2)],
)
def test_a_python_reference_takes_and_gives_records(tmp_path, returned, status):
    (tmp_path / "own.py").write_text(f"def push(p, by):\n    p.position += by\n    return {returned}\n")
    done = verify(changed(tmp_path, (COMPUTE, "reference: own.py:push")), "-t", "sim", "--run-python")
    assert done.status == status, done.err


def test_a_file_gives_fields_by_name_and_a_dump_has_each(tmp_path):
    layout = [("tag", [("weight", "f8"), ("id", "i8")]), ("mass", "f4"), ("position", "f4", 3)]
    np.save(tmp_path / "p.npy", np.array([((0.5, 7), 2, (1, 1, 1))], layout))
    spec = changed(tmp_path, (SIZES, "{inputs: {p: {file: p.npy}}, expect: {q.position: [[2, 3, 4]]}}"))
    assert verify(spec, "-t", "sim", "--dump", tmp_path / "dump").status == 0
    assert np.load(next(tmp_path.glob("dump/**/q.tag.id.got.npy"))).tolist() == [7]


def test_record_writes_each_field(tmp_path):
    given = "inputs: {p: [{position: [0, 0, 1], mass: 2, tag: {id: 3, weight: 4}}], by: 1}"
    spec = changed(tmp_path, (SIZES, given))
    assert verify(spec, "-t", "sim", "--record").status == 0
    assert "q.position: [[1, 1, 2]]" in spec.read_text() and "q.tag.id: [3]" in spec.read_text()


@sampled()
@pytest.mark.parametrize(("ranges", "status"), [("{}", 1), ("{p.tag.id: [0, 99]}", 0)])
def test_stress_varies_each_field_within_its_range(tmp_path, ranges, status):
    fault = (UPDATE, f"{UPDATE}; one.tag.id = min(one.tag.id, 99)")
    done = verify(changed(tmp_path, fault, ("tests:", f"ranges: {ranges}\n    tests:")), "-t", "sim", "--stress")
    assert done.status == status, done.err
    assert not status or "p.tag.id: " in done.out + done.err
