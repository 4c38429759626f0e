"""The list of passes, the loop that runs it, and `cubebuild ir`, which shows it at work."""

import re

import pytest
from building import TARGETS, program_of
from commands import ADD, cubebuild, write_spec
from lowering import NAMES, ir_after, lines, state_after
from toolchains import ROOT

from cubebuild.codegen.generate import generate
from cubebuild.codegen.statements import Printer
from cubebuild.ir import walk
from cubebuild.ir.extensions import Extension
from cubebuild.ir.nodes import Barrier, Jump, Load, Range
from cubebuild.ir.printer import format_program
from cubebuild.ir.validate import InvalidIR, validate
from cubebuild.ir.variables import Role
from cubebuild.passes.pipeline import PASSES, PHASES, Pass, run_passes
from cubebuild.project.compile import compile_spec

# With a `strided` tensor, a question for the target, and a line that is wider than a register.
EVERY_PHASE = """
    kernel: demo
    args: {x: 'in f32[16, n] strided', y: 'out f32[16, 16]'}
    launch: {cube_dim: 32, cubes: 1}
    body: |
      wide = line(f32, 16)(x[0, UNIT_POS])
      y[0, 0] = sum(where(wide > 0, wide, 1)) if supports("planes") else sum(wide * wide)
    tests:
      - sizes: {n: 32}
"""


@pytest.fixture
def add(tmp_path):
    spec = write_spec(tmp_path, ADD)
    return lambda *words: cubebuild("ir", spec, "--set", "T=f32", *words)


def test_the_manual_lists_every_pass_in_order():
    manual = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    section = manual.partition("\n## Passes\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (\w+) \| `([-\w]+)`( †)? \| (.*?) \| (.*?) \|$", section, re.MULTILINE)
    wanted = []
    for phase, passes in PHASES.items():
        for each in passes:
            names = [name for name in TARGETS.names() if not each.when or each.when(TARGETS.get(name).table)]
            targets = "all" if names == list(TARGETS.names()) else ", ".join(names)
            wanted.append((phase, each.name, " †" * each.optimises, each.description, targets))
    assert rows == wanted
    assert re.findall(r"^\| (\w+) \| [A-Z]", section, re.MULTILINE)[-len(PHASES) :] == list(PHASES)


def test_no_two_passes_share_a_name():
    assert len(set(NAMES)) == len(PASSES)


@pytest.mark.parametrize("target", TARGETS.names())
def test_ir_prints_what_gen_prints_from(target, tmp_path, monkeypatch):
    spec, bodies, print_body = write_spec(tmp_path, EVERY_PHASE), [], Printer.body
    monkeypatch.setattr(Printer, "body", lambda self, body: bodies.append(body) or print_body(self, body))
    [(_, program)] = compile_spec(spec).programs
    generate(program, TARGETS.get(target))
    used = program.flattened()._replace(kernels=(program.kernels[0]._replace(body=bodies[-1]),))
    assert cubebuild("ir", spec, "-t", target).out == format_program(used)


def _holds_after(phase, state, table):
    statements = [
        each for block in (state.body, *(f.body for f in walk.functions(state.body))) for each in walk.statements(block)
    ]
    expressions = list(walk.expressions(tuple(statements)))
    types = {each.type for each in (*expressions, *state.tensors)}
    match phase:
        case "specialise":
            assert not walk.variables(state.body, Role.FEATURE, Role.MATRIX, Role.BARRIER)
            assert not any(function.sources and function.body for function in walk.functions(state.body))
        case "optimise":
            assert not any(type.element.part for type in types)
            assert not any(isinstance(each, Range) for each in statements)
            assert all(len(each.access.subscripts) == 1 for each in expressions if isinstance(each, Load))
        case "lower":
            assert all(table.builtins.get(each.name) for each in walk.variables(state.body, Role.BUILTIN))
            assert not (table.abilities.unit_loops and any(isinstance(each, Barrier) for each in statements))
        case "legalise":
            assert all(table.types.get(type.element.name) for type in types)
            assert all(type.line != 1 and type.lanes <= table.lines.widest for type in types)
        case "finish":
            assert not (table.lines.masks and any(type.line and type.element.is_bool for type in types))


@pytest.mark.parametrize("target", TARGETS.names())
@pytest.mark.parametrize("phase", PHASES)
def test_what_the_manual_says_holds_after_each_phase(phase, target):
    body = """
        tile, ready = shared(f32, 8, 8), barrier()
        copy_async(tile, m, ready)
        wait(arrive(ready))
        matrix_store(out, accumulator(f32, 8, 8, fill=tile[1, 2]))
        for i in range(UNIT_POS, n, CUBE_DIM):
            wide = line(f32, 16)(z[i].real + f32(codes[i]))
            y[i] = f16(sum(where(wide > 0, wide, 1)) if supports(f64) else 0)
    """
    args = "{m: 'in f32[8, 8]', z: 'in c32[n]', codes: 'in e4m3[n]', y: 'out f16[n]', out: 'out f32[8, 8]'}"
    state = state_after(PHASES[phase][-1].name, body, target, args=args, launch="{cube_dim: 32, cubes: 1}")
    _holds_after(phase, state, TARGETS.get(target).table)


@pytest.mark.parametrize(
    ("name", "target", "rule"), [("bool-vectors", "opencl", "ill-typed"), ("registers", "cpu", "split too early")]
)
def test_what_a_late_pass_adds_is_valid_only_from_then_on(name, target, rule):
    body = "v = line(f32, 16)(a)\ny[0] = sum(where(v > x[0], v, 0))"
    state = state_after(name, body, target)
    with pytest.raises(InvalidIR, match=rule):
        validate(state.body, name, state.extensions & ~(Extension.PARTS if target == "cpu" else Extension.MASKS))
    with pytest.raises(InvalidIR, match=r"line\(bool, 16\)"):
        validate(state_after("polyfill", body, target).body, name, state.extensions)


def test_targets_share_the_work_of_the_optimiser():
    program = program_of("y[0] = exp(a) + exp(a)")
    shared = PASSES[: NAMES.index(PHASES["optimise"][-1].name) + 1]
    first, *others = (run_passes(program, TARGETS.get(name), shared)[0].body for name in TARGETS.names())
    assert first != program.kernels[0].body
    assert all(body is first for body in others)


def test_a_target_with_safe_reads_does_not_take_the_guards_of_another():
    assert " if " in ir_after("bounds", "y[0] = x[k]", "cuda")
    assert ir_after("bounds", "y[0] = x[k]", "wgsl") == lines("y[0] = x[k]")


def test_invalid_ir_is_blamed_on_the_pass_that_made_it():
    broken = Pass("broken", "", lambda states: [each.with_body((Jump("break"),)) for each in states])
    with pytest.raises(InvalidIR, match="broken made invalid IR"):
        run_passes(program_of("y[0] = a"), None, (*PASSES, broken))


def test_after_stops_at_the_pass(add):
    before, after = (add("-t", "cpu", "--after", name) for name in ("builtins", "unit-loops"))
    assert (before.err, after.err) == ("", "")
    assert ("while" in before.out, "while" in after.out) == (False, True)
    assert add("-t", "cpu", "--after", NAMES[-1]).out == add("-t", "cpu").out


def test_without_a_target_after_takes_the_passes_that_need_none(add):
    assert " of n]" in add("--after", "complexes").out
    assert " of n]" not in add("--after", "bounds").out
    done = add("--after", "promote")
    assert done.status == 2
    assert "the pass `promote` needs a target" in done.err
    assert "`bounds`" in done.err
    assert "`polyfill`" not in done.err


def test_an_unknown_pass_gets_a_suggestion_and_the_list(add):
    done = add("-t", "cuda", "--after", "polyfil")
    assert (done.status, done.out) == (2, "")
    assert "did you mean `polyfill`?" in done.err
    assert all(f"`{name}`" in done.err for name in NAMES)


@pytest.mark.parametrize(
    ("name", "words", "reason"),
    [
        ("unit-loops", [], "does not run for cuda"),
        ("narrow-floats", [], "has nothing to do"),
        ("reuse-shared", ["--no-optimise"], "does not run with --no-optimise"),
    ],
)
def test_a_pass_that_does_not_run_says_so_and_shows_the_ir_at_that_point(add, name, words, reason):
    done = add("-t", "cuda", "--after", name, *words)
    assert done.status == 0
    assert f"`{name}` {reason}" in done.err
    assert done.out == add("-t", "cuda", "--after", NAMES[NAMES.index(name) - 1], *words).out


def test_json_comes_before_any_pass(add):
    assert "cannot go with -t or --after" in add("--json", "--after", "bounds").err
