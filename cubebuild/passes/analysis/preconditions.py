"""What range analysis knows before the first statement: all that the host checks before it launches."""

import ast
import math
from functools import partial

from cubebuild.ir import build
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import Apply, Expr
from cubebuild.ir.program import Grid, Program, Signature
from cubebuild.ir.types import BOOL, Type
from cubebuild.ir.variables import Role, Variable, named
from cubebuild.passes.analysis.integers import SIZE, IntegerFacts, TypeLimitsOnly
from cubebuild.support.diagnostics import SpecError
from cubebuild.symbolic.formula import Formula
from cubebuild.symbolic.polynomial import Poly
from cubebuild.tables import BUILTINS

_AXES = "XYZ"


def preconditions(program: Program, grid: Grid) -> IntegerFacts:
    signature, index = program.signature, Type(program.signature.index_type)
    known = (IntegerFacts if program.optimise else TypeLimitsOnly)(
        partial(meaning_of, program=program, grid=grid), trusting=not program.checked
    )
    conditions = (on_device(part, signature) for each in signature.requirements for part in each.condition.conjuncts)
    required = [as_truth(condition) for condition in conditions if condition]
    for name in signature.sizes:
        size = named(Role.SCALAR, name, index)
        unit = math.lcm(*(_divisor_of(size, condition) for condition in required))
        known.fixed[size] = known.prover.atom(SIZE, 0, signature.largest_size // unit) * unit
    trips = {named(Role.SCALAR, name, index): count for name, count in grid.trips}
    for trip in trips:
        known.fixed[trip] = known.prover.atom(SIZE, 0, signature.largest_size - 1)
    if not program.optimise:
        return known

    def value(formula: Formula) -> Poly:
        expr = on_device(formula, signature)
        return known.value(expr) if expr else known.prover.atom(SIZE, 0, signature.largest_size)

    volumes: list[tuple[list[Poly], Poly]] = []
    with known.on_host():
        for condition in required:
            known.assume(condition)
        for trip, repeat in trips.items():
            if bound := on_device(repeat, signature, grid):
                known.prover.assume(known.value(bound) - known.fixed[trip] - 1)
        for shape in dict.fromkeys(tensor.shape for tensor in signature.buffers):
            count, extents = Poly.of(1), [*map(value, shape)]
            for extent in extents:
                known.prover.assume(extent)
                known.prover.assume(-extent + signature.largest_size)
                count = count * extent if count.can_multiply(extent) else Poly.of(0)
            known.prover.assume(-count + signature.largest_size)
            volumes += [(extents, count)] * (len(shape) > 2)
            if len(shape) > 1 and len(set(shape)) == 1:  # the prover would not take a square root by itself
                known.prover.assume(-extents[0] + math.isqrt(signature.largest_size))
        for axis in _AXES:
            cubes = known.value(named(Role.BUILTIN, f"CUBE_COUNT_{axis}", index))
            known.prover.assume(cubes - 1)
            known.prover.assume(-cubes + int(index.element.max))
        for extents, count in volumes:
            if known.prover.proves(count - 1):  # with no axis empty, a stride is no larger than the tensor
                for first in range(1, len(extents) - 1):
                    known.prover.assume(-math.prod(extents[first:], start=Poly.of(1)) + signature.largest_size)
    return known


def fixed_builtins(grid: Grid) -> dict[str, int]:
    """The builtins whose value the launch rule alone settles."""
    fixed = {"PLANE_DIM": grid.plane_dim} if grid.plane_dim else {}
    for axis, units, cubes in zip(_AXES, grid.cube_dim, grid.cubes, strict=True):
        fixed[f"CUBE_DIM_{axis}"] = units
        if cubes.constant is not None:
            fixed[f"CUBE_COUNT_{axis}"] = int(cubes.constant)
        fixed |= {
            name: 0 for name, limit in ((f"UNIT_POS_{axis}", units), (f"CUBE_POS_{axis}", cubes.constant)) if limit == 1
        }
        if units == 1 and cubes.constant == 1:
            fixed[f"ABSOLUTE_POS_{axis}"] = 0
    return fixed


def meaning_of(name: str, program: Program, grid: Grid) -> Expr | None:
    """A builtin's value in terms of other builtins and the sizes, for range analysis."""
    index, fixed = program.signature.index_type, fixed_builtins(grid)
    if name in fixed:
        return constant(fixed[name], index)
    if name.startswith("CUBE_COUNT_"):
        return None if grid.indirect else on_device(grid.cubes[_AXES.index(name[-1])], program.signature, grid)
    formula_text = BUILTINS[name].formula
    if formula_text is None or (BUILTINS[name].planes and not grid.plane_dim):
        return None
    return build.from_formula(Formula(formula_text), index, lambda other: named(Role.BUILTIN, other, Type(index)))


def on_device(formula: Formula, signature: Signature, grid: Grid | None = None) -> Expr | None:
    """A formula of the launch rule or of a requirement, if it is over whole numbers that a kernel could compute."""
    index = signature.index_type
    trips = [name for name, _ in grid.trips] if grid else []
    known = {name: named(Role.SCALAR, name, Type(index)) for name in (*signature.sizes, *trips)}
    scalars = {name: each for name, each in signature.scalars.items() if each.is_int and each.max <= index.max}
    known |= {name: named(Role.SCALAR, name, Type(each)) for name, each in scalars.items()}
    if not formula.names <= known.keys() or any(abs(n) > index.max for n in _numbers(formula)):
        return None
    try:
        return build.from_formula(formula, index, known.__getitem__)
    except SpecError:
        return None


def _numbers(formula: Formula) -> list[int]:
    return [
        node.value for node in ast.walk(formula.tree) if isinstance(node, ast.Constant) and isinstance(node.value, int)
    ]


def as_truth(number: Expr) -> Expr:
    """`on_device` gives a condition as the integer 0 or 1."""
    match number:
        case Apply("cast", (inner,)) if inner.type.element.is_bool:
            return inner
    return build.cast(number, BOOL)


def _divisor_of(size: Variable, condition: Expr) -> int:
    """The 4 of `n % 4 == 0`."""
    match condition:
        case Apply("eq", (Apply("mod", (dividend, divisor)), zero)) if dividend == size and build.number(zero) == 0:
            return abs(int(build.number(divisor) or 1))
    return 1
