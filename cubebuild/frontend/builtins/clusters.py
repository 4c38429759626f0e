"""The builtins of a cluster. Clusters tile the grid, so each follows from the cube's position on every target."""

import math

from cubebuild.ir import build
from cubebuild.ir.nodes import Expr
from cubebuild.ir.program import Grid
from cubebuild.ir.types import Element, Type
from cubebuild.ir.variables import Role, named
from cubebuild.symbolic.formula import Formula

DIMENSIONS = ("CUBE_CLUSTER_DIM", *(f"CUBE_CLUSTER_DIM_{axis}" for axis in "XYZ"))
POSITIONS = {f"CUBE_POS_CLUSTER_{axis}": f"CUBE_POS_{axis} % CUBE_CLUSTER_DIM_{axis}" for axis in "XYZ"}
POSITIONS["CUBE_POS_CLUSTER"] = "(({2}) * CUBE_CLUSTER_DIM_Y + {1}) * CUBE_CLUSTER_DIM_X + {0}".format(
    *POSITIONS.values()
)


def dimensions(grid: Grid) -> dict[str, int]:
    return dict(zip(DIMENSIONS, (math.prod(grid.cluster_dim), *grid.cluster_dim), strict=True))


def position(name: str, fixed: dict[str, int], index: Element) -> Expr:
    def value(other: str) -> Expr:
        return build.literal(fixed[other], Type(index)) if other in fixed else named(Role.BUILTIN, other, Type(index))

    return build.from_formula(Formula(POSITIONS[name]), index, value)
