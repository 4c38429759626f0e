"""Sizes at which a kernel changes what it does: none, one, and either side of a whole line, tile or cube."""

import ast
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from random import Random

from cubebuild.ir import walk
from cubebuild.ir.effects import Atomic
from cubebuild.ir.nodes import Apply, Expr, Range
from cubebuild.ir.order import Repeat, Step, repeats
from cubebuild.ir.program import Grid, Kernel, Program
from cubebuild.ir.variables import Role, Variable
from cubebuild.simulator import PLANE_WIDTHS
from cubebuild.spec.binding import ShapeError, shape_of
from cubebuild.symbolic.formula import Formula, FormulaError

Sizes = dict[str, int]
Ends = Callable[[str, Sizes], tuple[int, int] | None]  # of the range that a scalar has, given some sizes

_PRIMES = (2, 3, 5, 7, 13, 37, 101)
_MODEST = (13, 16, 4)
_LARGEST_STEP = 1 << 14
_LONG = 1000  # at least this many terms, for an accumulator that is too narrow to show
_TERMS_A_LANE = 64  # and this many for each lane of each unit, where the tolerance is that of a narrow float
_FARTHEST_SEARCH = 4096  # for a value that meets the requirements
_LONGEST = 1 << 17
_USUAL_COST = 1 << 15  # elements
_HIGHEST_COST = 1 << 22
_WORK_PER_ELEMENT = 8
_MOST_UNITS = 1 << 19  # a whole cube for each of very many short rows is slow to simulate, and shows nothing new
_REPAIRS = 40
_MOST_LAUNCHES = 200  # in the repeats of one test
_MOST_IN_A_ROW = 256  # atomics of a cube with one unit, which the simulator takes one by one, and in every order


class SizeSpace:
    """The sizes of one variant, with the integer scalars that act as sizes."""

    def __init__(self, program: Program, known: Mapping[str, Iterable[int]], ends_of: Ends = lambda *_: None) -> None:
        """`known` has values that the spec's tests use, which may meet requirements that no search would."""
        self.signature = signature = program.signature.by_field()
        self.grids = [grid for kernel in program.kernels for grid in kernel.grids]
        conditions = [requirement.condition for requirement in signature.requirements]
        formulas = [*conditions, *(dimension for tensor in signature.buffers for dimension in tensor.shape)]
        formulas += [count for grid in self.grids for count in grid.cubes]
        formulas += [repeat.trips for repeat in repeats(program.order)]
        self.order, self.ends_of = program.order, ends_of
        read = {name for formula in formulas for name in formula.names}
        self.largest = dict.fromkeys(signature.sizes, signature.largest_size)
        self.largest |= {
            name: int(each.max) for name, each in signature.scalars.items() if each.is_int and name in read
        }
        self.conditions = [condition for condition in conditions if condition.names <= self.largest.keys()]

        steps = _steps(program, formulas)
        long = _prime_above(max(4 * max(steps), _LONG))
        edges = [0, *steps, *(2 * step for step in steps)]
        others = [*_PRIMES, *(_prime_above(3 * step) for step in steps), long]
        self.values = {
            name: self.near(name, edges, [*others, *known.get(name, ()), *(ends_of(name, {}) or ())])
            for name in self.largest
        }
        # Of the long values that would make so many, one is tried: the first that takes a second cube.
        self.serial = {name: step for grid in _serial_grids(program) for name, step in _spans(grid)}
        for name, step in self.serial.items():
            short = [value for value in self.values.get(name, ()) if value <= _MOST_IN_A_ROW]
            if short:
                self.values[name] = [*short, *self.near(name, (), [step + 1])]
        lanes = max((tensor.type.lanes for tensor in signature.buffers), default=1)
        widest = lanes * max(grid.cube_dim[0] for grid in self.grids)
        self.longest = max(long, min(_TERMS_A_LANE * widest, _LONGEST))
        # A grid may be large whatever the sizes are.
        self.most_units = max(_MOST_UNITS, _WORK_PER_ELEMENT * self.units(dict.fromkeys(self.largest, 1)))

    def with_one_long(self, name: str, random: Random) -> Sizes | None:
        """The others are as small as they may be."""
        for value in self.near(name, (), [_LONG * 4 if name in self.serial else self.longest]):
            least = {other: next(filter(None, values), 0) for other, values in self.values.items()} | {name: value}
            return least if self.allows(least) else self.around({name: value}, random)
        return None

    def modest(self, random: Random) -> Sizes | None:
        """Each size is a dozen or so, as far as the requirements and the cost allow."""
        for least in _MODEST:
            sizes = {
                name: next(iter(self.near(name, (), [least]) or each[::-1]), 1) for name, each in self.values.items()
            }
            if self.allows(sizes := self.within_ranges(sizes)):
                return sizes
        return self.around({}, random)

    def near(self, name: str, edges: Iterable[int], others: Iterable[int]) -> list[int]:
        """Each edge and the allowed values next to it, and the first allowed value from each of the others on."""
        own = [condition for condition in self.conditions if condition.names == {name}]
        low, high = self.ends_of(name, {}) or (0, self.largest[name])

        def first(start: int, direction: int, reach: int = _FARTHEST_SEARCH) -> int | None:
            candidates = (v for v in range(start, start + direction * reach, direction) if max(low, 0) <= v <= high)
            return next((v for v in candidates if all(_holds(condition, {name: v}) for condition in own)), None)

        found = {first(value, 1) for value in others}
        for edge in edges:
            found |= {first(edge - 1, -1), first(edge, 1, reach=1), first(edge + 1, 1)}
        return sorted(value for value in found if value is not None)

    def around(self, fixed: Sizes, random: Random) -> Sizes | None:
        """Values for the other sizes that meet the requirements and keep the test small, if any are found."""
        if not all(self.values.values()):
            return None
        free = [name for name in self.values if name not in fixed]
        for _ in range(_REPAIRS):
            sizes = {name: fixed[name] if name in fixed else self.draw(name, random) for name in self.values}
            self.trim(sizes, free, random)
            sizes = self.within_ranges(sizes)
            for condition in self.conditions:
                if not _holds(condition, sizes):
                    self.repair(sizes, condition, [name for name in free if name in condition.names], random)
            if self.allows(sizes):
                return sizes
        return None

    def within_ranges(self, sizes: Sizes) -> Sizes:
        """A scalar that lies outside its range is moved to the nearer end."""
        ends = {name: self.ends_of(name, sizes) or (size, size) for name, size in sizes.items()}
        return {name: min(max(size, ends[name][0]), ends[name][1]) for name, size in sizes.items()}

    def allows(self, sizes: Sizes) -> bool:
        meets_all = all(_holds(each, sizes) for each in self.conditions) and self.within_ranges(sizes) == sizes
        return meets_all and self.cost(sizes) <= _HIGHEST_COST and self.units(sizes) <= self.most_units

    def units(self, sizes: Sizes) -> int:
        """Of the largest launch. A count that the sizes do not settle is left out."""
        counts = [0]
        for grid in self.grids:
            with suppress(FormulaError):
                known = (count for count in grid.cubes if count.names <= sizes.keys())
                counts.append(grid.units * math.prod(int(count.evaluate(sizes)) for count in known))
        return max(counts)

    def draw(self, name: str, random: Random) -> int:
        """The smaller of two, as most faults show in small tests. Never 0, which would leave nothing to compare."""
        values = self.values[name][:-1] if name in self.serial and self.values[name][1:] else self.values[name]
        return min(random.choices([value for value in values if value] or [0], k=2))

    def trim(self, sizes: Sizes, free: list[str], random: Random) -> None:
        while _USUAL_COST < self.cost(sizes) < math.inf or self.units(sizes) > self.most_units // _WORK_PER_ELEMENT:
            smaller = {name: [value for value in self.values[name] if 0 < value < sizes[name]] for name in free}
            if not (reducible := [name for name in free if smaller[name]]):
                return
            name = max(reducible, key=sizes.__getitem__)
            sizes[name] = random.choice(smaller[name])

    def repair(self, sizes: Sizes, condition: Formula, names: list[str], random: Random) -> None:
        """Sizes that depend on each other are mostly equal, or multiples of one another."""
        related = {kin for v in sizes.values() for k in (1, 2, 3, 4, 8) for kin in (v * k, v // k, v + k, v - k)}
        options = [(name, value) for name in names for value in sorted({*self.values[name], *related}) if value > 0]
        random.shuffle(options)
        for name, value in options:
            changed = sizes | {name: value}
            if _holds(condition, changed) and self.cost(changed) <= max(_USUAL_COST, 2 * self.cost(sizes)):
                sizes[name] = value
                return

    def cost(self, sizes: Sizes) -> float:
        """In elements. A kernel may also loop over every combination of its sizes, as a matrix product does.

        A scalar counts twice in that, since it is often the side of a window.
        """
        if (launches := _launches(self.order, sizes)) > _MOST_LAUNCHES:
            return _HIGHEST_COST + launches
        try:
            elements = sum(math.prod(shape_of(tensor, sizes)) for tensor in self.signature.buffers)
        except ShapeError:
            return math.inf
        work = math.prod(max(size, 1) ** (1 if name in self.signature.sizes else 2) for name, size in sizes.items())
        return max(elements, work / _WORK_PER_ELEMENT)


def _steps(program: Program, formulas: Iterable[Formula]) -> list[int]:
    """The numbers of elements that a line, a unit, a plane or a cube may take at a time."""
    lines = {1, *(tensor.type.lanes for tensor in program.signature.buffers)}
    shares = {value for _, value in program.settings if type(value) is int}
    nodes = (node for formula in formulas for node in ast.walk(formula.tree))
    tiles = {node.value for node in nodes if isinstance(node, ast.Constant) and type(node.value) is int}
    for kernel in program.kernels:
        sides = {side for grid in kernel.grids for side in grid.cube_dim}
        tiles |= sides | set(_strides(kernel))
        tiles |= {side * share for side in sides for share in shares if share not in sides}
        tiles |= set(PLANE_WIDTHS if kernel.sources or walk.uses_planes(kernel.body) else ())
    steps = {step * line for step in (1, *shares, *tiles) for line in lines}
    return sorted(step for step in steps if 0 < step <= _LARGEST_STEP)


def _launches(steps: Iterable[Step], sizes: Sizes) -> int:
    """A repeat whose count the sizes do not settle is taken as one trip."""
    total = 0
    for step in steps:
        if isinstance(step, Repeat):
            trips = 1
            with suppress(FormulaError):
                trips = max(int(step.trips.evaluate(sizes)), 0)
            total += trips * _launches(step.steps, sizes)
        total += isinstance(step, int)
    return total


def _serial_grids(program: Program) -> Iterator[Grid]:
    """Those of launches in which a cube's only unit loops over atomics."""
    for kernel in program.kernels:
        loops = (each for each in walk.statements(kernel.body) if isinstance(each, Range))
        if any(isinstance(each, Atomic) for loop in loops for each in walk.statements(loop.body)):
            yield from (grid for grid in kernel.grids if grid.units == 1)


def _spans(grid: Grid) -> Iterator[tuple[str, int]]:
    """Each size that is dealt out to cubes in long spans, as by `ceil_div(n, 16384)`, and their length."""
    for count in grid.cubes:
        match count.tree:
            case ast.Call(ast.Name("ceil_div"), [_, ast.Constant(int(span))]) if span > _MOST_IN_A_ROW:
                yield from ((name, span) for name in count.names)


def _strides(kernel: Kernel) -> Iterator[int]:
    """What the body steps, multiplies or divides integers by, and the extents of its arrays."""
    for _, _, source in kernel.sources:  # of a file, only what the spec passes to it is known
        texts = (source.entry, *source.sides, *(value for _, value in (*source.file.defines, *source.constants)))
        yield from (int(number) for text in texts for number in re.findall(r"\b[0-9]{1,5}\b", str(text)))
    operands: list[Expr] = [s.step for s in walk.statements(kernel.body) if isinstance(s, Range)]
    for expr in walk.expressions(kernel.body):
        if isinstance(expr, Apply) and expr.op in ("mul", "floor_div", "ceil_div", "mod"):
            operands += expr.args
    for operand in operands:
        if isinstance(operand, Variable) and operand.element.is_signed and operand.constant_value:
            yield abs(int(operand.constant_value))
    for array in walk.variables(kernel.body, Role.SHARED, Role.PRIVATE):
        yield from array.kind.shape


def _holds(condition: Formula, sizes: Sizes) -> bool:
    try:
        return bool(condition.evaluate(sizes))
    except FormulaError:
        return False


def _prime_above(number: int) -> int:
    return next(n for n in range(number + 1, 2 * number + 2) if all(n % k for k in range(2, math.isqrt(n) + 1)))
