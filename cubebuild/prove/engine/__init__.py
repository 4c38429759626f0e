"""Proves the properties of a program with z3."""

from collections.abc import Mapping

from cubebuild.ir.program import Program
from cubebuild.prove.doubts import Doubt, Property
from cubebuild.symbolic.formula import Number


def examine(program: Program, ranges: Mapping[str, tuple[Number, Number]], seconds: float) -> list[Doubt]:
    """Every place at which a property is not proved. `seconds` limits each query."""
    return [Doubt(each, 0, program.span, "no proof was tried") for each in Property]
