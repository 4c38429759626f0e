"""Builtins in terms of those that the target has, and the folding of a grid that passes its limits."""

from collections import Counter

from cubebuild.ir import build, walk
from cubebuild.ir.nodes import Access, Apply, Comment, Expr, If, Load, Return, While
from cubebuild.ir.program import INDIRECT_FOLD, MOST_CUBES, Triple
from cubebuild.ir.rewrite import Rewriter, substitute, substitute_in
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Kind, Role, Variable
from cubebuild.passes.analysis.preconditions import fixed_builtins, preconditions
from cubebuild.passes.lower.bounds import flat_access
from cubebuild.passes.rewriters import TargetRewriter
from cubebuild.passes.simt.converge import holds_cube_barrier
from cubebuild.passes.state import Geometry, State
from cubebuild.symbolic.formula import Formula
from cubebuild.tables import BUILTINS

_AXES = "XYZ"


def lower_builtins(state: State) -> State:
    body, grid, table = state.body, state.kernel.grid, state.context.table
    has_planes = table.abilities.planes and walk.uses_planes(body)
    # In a cube that is one unit wide in x, PoCL runs the first unit twice: once to find the way of a loop's test, and
    # again because it has no loop along x from which to leave that unit out.
    is_one_wide = grid.cube_dim[0] == 1 and bool(table.operations.get("sync_region")) and holds_cube_barrier(*body)
    builtins = _Builtins(state, flat_cube=has_planes or is_one_wide)
    in_loops = {
        each
        for loop in walk.statements(body)
        if isinstance(loop, While)
        for each in walk.variables((loop,), Role.BUILTIN)
    }
    uses = Counter(each for each in walk.expressions(body) if isinstance(each, Variable) and each.role is Role.BUILTIN)
    builtins.often = {builtin.name for builtin, times in uses.items() if times > 1 or builtin in in_loops}
    with builtins.capture() as prologue:
        builtins.unfold()
        values = {builtin: builtins.value(builtin.name) for builtin in uses}
    gap = (Comment(""),) if prologue else ()
    cube_dim = (grid.units, 1, 1) if builtins.flat_cube else grid.cube_dim
    body = (*prologue, *gap, *substitute(body, values))
    scalars = walk.variables(body, Role.SCALAR) if builtins.counts else []
    counts = {count: formula for count, formula in builtins.counts.items() if count in scalars}
    return state.with_body(body)._replace(geometry=Geometry(cube_dim, builtins.fold, counts))


class _Builtins(TargetRewriter):
    def __init__(self, state: State, flat_cube: bool) -> None:
        super().__init__(state)
        grid, name = self.grid, state.kernel.name
        self.prefix = name and f"{name}_"  # all launches share one info struct
        # Only in a cube of one axis do all drivers fill planes in the order of UNIT_POS.
        self.flat_cube = flat_cube and grid.cube_dim[0] != grid.units
        self.often: set[str] = set()  # the builtins that are worth a local
        self.counts: dict[Variable, Formula] = {}
        self.stored: dict[str, Expr] = {}  # the counts that only memory has
        self.values: dict[str, Expr] = {name: self.number(n) for name, n in fixed_builtins(grid).items()}
        if not self.table.abilities.planes:
            self.values |= {"PLANE_DIM": self.number(1), "UNIT_POS_PLANE": self.number(0)}
        x, y, z = self.table.limits.cubes or [MOST_CUBES] * 3
        self.is_looped = self.table.abilities.unit_loops  # then a cube knows only its own number
        self.fold: Triple | None = None if not self.is_looped and self._fits((x, y, z)) else (x, y, z)
        if grid.indirect and self.table.abilities.indirect_dispatch:
            self.fold = INDIRECT_FOLD

    def _fits(self, limits: Triple) -> bool:
        """Whether the grid is within these limits for all sizes that the requirements allow."""
        most = (MOST_CUBES if count.constant is None else count.constant for count in self.grid.cubes)
        doubtful = [(axis, limit) for axis, limit, count in zip(_AXES, limits, most, strict=True) if count > limit]
        if not doubtful:
            return True
        known = preconditions(self.state.program, self.grid)
        with known.on_host():
            return all(known.at_least(limit, self.builtin(f"CUBE_COUNT_{axis}")) for axis, limit in doubtful)

    def unfold(self) -> None:
        """Numbers the cubes of a folded launch, and returns from those that only pad the grid."""
        if self.fold is None:
            return
        for axis, formula in zip(_AXES, self.grid.cubes, strict=True):
            if formula.constant is None and self.grid.indirect:
                self.stored[f"CUBE_COUNT_{axis}"] = self._stored_count(self.grid.indirect.cubes, axis)
            elif formula.constant is None:
                name = self.prefix + ("cube_count" if self._is_a_row() else f"cube_count_{axis.lower()}")
                count = self.values[f"CUBE_COUNT_{axis}"] = Variable(Kind(Role.SCALAR, name, id=1), Type(self.index))
                self.counts[count] = formula
        position = self._device("CUBE_POS_X")
        if self.fold[0] >= MOST_CUBES:
            self.values["CUBE_POS"] = position if self.is_looped else self.let("cube_pos", position)
            return
        row = build.plus(
            build.times(self._device("CUBE_POS_Z"), self._device("CUBE_COUNT_Y")), self._device("CUBE_POS_Y")
        )
        self.emit(Comment(f"A launch of more than {self.fold[0]} cubes is spread over several axes."))
        cube = self.let("cube_pos", build.plus(build.times(row, self._device("CUBE_COUNT_X")), position))
        self.values["CUBE_POS"] = cube
        self.emit(If(build.apply("ge", cube, self.value("CUBE_COUNT")), (Return(),)))

    def _stored_count(self, temporary: str, axis: str) -> Expr:
        array = next(each for each in self.state.tensors if each.name == temporary)
        return build.cast(Load(flat_access(Access(array, ()), self.number(_AXES.index(axis))), array.type), self.index)

    def value(self, name: str) -> Expr:
        if name in self.stored and name not in self.values:
            self.values[name] = self.let(name.lower(), self.stored[name])
        if name not in self.values:
            value = self._define(name)
            is_cheap = isinstance(value, Variable) and (value.role is not Role.BUILTIN or self.is_looped)
            is_repeated = name in self.often or (self.is_looped and name.startswith("CUBE_POS"))
            self.values[name] = self.let(name.lower(), value) if is_repeated and not is_cheap else value
        return self.values[name]

    def _define(self, name: str) -> Expr:
        family, axis = name[:-2], _AXES.find(name[-1]) if name[-2] == "_" else -1
        if self.fold and family == "CUBE_POS" and axis >= 0:
            return self._digit(self.values["CUBE_POS"], [self.value(f"CUBE_COUNT_{each}") for each in _AXES], axis)
        if self.flat_cube and name == "UNIT_POS":
            return self._device("UNIT_POS_X")
        if self.flat_cube and family == "UNIT_POS" and axis >= 0:
            return self._digit(self.value("UNIT_POS"), [self.number(n) for n in self.grid.cube_dim], axis)
        formula = BUILTINS[name].formula
        is_remapped = name.startswith(("ABSOLUTE", "CUBE")) and bool(self.fold or self.flat_cube)
        if formula is None or (self.table.builtins.get(name) and not is_remapped):
            return self._device(name)
        # Constants go in first, so that a builtin which they multiply by zero is not asked of the target.
        expr = build.from_formula(Formula(formula), self.index, self._settled)
        open_builtins = (part for part in walk.subexpressions(expr) if isinstance(part, Variable))
        values = {part: self.value(part.name) for part in open_builtins if part.role is Role.BUILTIN}
        return _NonNegative(self.ids).expr(substitute_in(expr, values))

    def _settled(self, name: str) -> Expr:
        known = self.values.get(name)
        return known if known and build.number(known) is not None else self.builtin(name)

    def _digit(self, number: Expr, sizes: list[Expr], axis: int) -> Expr:
        """One coordinate of a position that runs x fastest."""
        for size in sizes[:axis]:
            number = number if build.number(size) == 1 else build.apply("trunc_div", number, build.known_positive(size))
        is_last = all(build.number(size) == 1 for size in sizes[axis + 1 :])
        return number if is_last else build.apply("trunc_rem", number, build.known_positive(sizes[axis]))

    def _device(self, name: str) -> Expr:
        if not (self.table.builtins.get(name) or (self.is_looped and name.startswith("UNIT_POS"))):
            raise self.context.unsupported(f"`{name}`", self.grid.span)
        return self.builtin(name)

    def _is_a_row(self) -> bool:
        return all(count.constant == 1 for count in self.grid.cubes[1:])


class _NonNegative(Rewriter):
    """No builtin is negative, so their formulas need no sign corrections."""

    def apply(self, expr: Apply) -> Expr:
        op = {"floor_div": "trunc_div", "mod": "trunc_rem"}.get(expr.op, expr.op)
        args = self.exprs(expr.args)
        return args[0] if op == "trunc_div" and build.number(args[1]) == 1 else build.apply(op, *args)
