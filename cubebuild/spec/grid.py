"""The grid that a launch of one variant runs on."""

from cubebuild.ir.program import Grid, Indirect
from cubebuild.spec.declarations import Declarations, known
from cubebuild.spec.indirect import ReadingElements, reads_elements
from cubebuild.spec.model import KernelSpec, Launch, Variant
from cubebuild.spec.reading.problems import Problems
from cubebuild.spec.specialise import Residual, to_formula, whole_clusters, whole_cubes
from cubebuild.support.diagnostics import error
from cubebuild.support.names import unused_name
from cubebuild.symbolic.formula import Formula


def grid_of(spec: KernelSpec, variant: Variant, launch: Launch | None = None) -> Grid:
    launch = launch or variant.strategy.stages[0].launch
    declarations = Declarations(spec, variant.strategy, variant.settings, launch)
    cube_dim, problems = declarations.cube_dim, Problems()
    shapes = declarations.shapes_of(declarations.arguments)
    cluster_dim = declarations.cluster_dim
    cubes = [to_formula(side) for side in cluster_dim]
    if any(reads_elements(code, declarations.tensors) for code in launch.extent):
        return _indirect_grid(declarations, launch)
    for axis, code in enumerate(launch.extent):
        with problems.collect():
            count = declarations.count(code, code.expression(), "`units`" if launch.counts_units else "`cubes`", shapes)
            count = whole_cubes(count, cube_dim[axis]) if launch.counts_units else count
            cubes[axis] = to_formula(whole_clusters(count, cluster_dim[axis]))
    problems.raise_any()
    x, y, z = (1 if isinstance(side, Residual) else side for side in cube_dim)  # such a one is in its `OwnSource`
    return Grid((x, y, z), (cubes[0], cubes[1], cubes[2]), launch.span, cluster_dim, declarations.resident)


def _indirect_grid(declarations: Declarations, launch: Launch) -> Grid:
    if launch.cluster_dim:
        raise error("a grid that reads a tensor cannot have `cluster_dim`", launch.cluster_dim[0].span)
    sides = [*declarations.cube_dim]
    for axis, code in enumerate(launch.cube_dim):
        known(sides[axis], "the `cube_dim` of a grid that reads a tensor", code)
    x, y, z = (side for side in sides if isinstance(side, int))
    tensors = {name: declarations.parameter(argument) for name, argument in declarations.tensors.items()}
    shapes, extents, cubes = declarations.shapes_of(declarations.arguments), [to_formula(1)] * 3, [to_formula(1)] * 3
    for axis, code in enumerate(launch.extent):
        what = "`units`" if launch.counts_units else "`cubes`"
        count = ReadingElements(code, declarations.scope(), shapes, tensors).integer(code.expression(), what)
        extents[axis] = to_formula(count)
        if isinstance(count, int):
            cubes[axis] = to_formula(whole_cubes(max(count, 0), sides[axis] if launch.counts_units else 1))
        else:
            cubes[axis] = Formula(f"CUBE_COUNT_{'XYZ'[axis]}")
    grid = Grid((x, y, z), (cubes[0], cubes[1], cubes[2]), launch.span, resident=declarations.resident)
    if all(each.constant is not None for each in cubes):  # this variant reads nothing after all
        return grid
    taken = {*declarations.declared, *declarations.strategy.trip_names}
    names = (unused_name(name, taken) for name in ("grid_cubes", "grid_dispatch", "error_word"))
    return grid._replace(indirect=Indirect((extents[0], extents[1], extents[2]), launch.counts_units, *names))
