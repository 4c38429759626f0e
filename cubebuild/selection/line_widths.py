"""Which variants are only widths of lines. A caller need not choose among those: the widest that fits is taken."""

from collections.abc import Callable, Sequence

from cubebuild.ir import walk
from cubebuild.ir.program import Program
from cubebuild.support.grouping import grouped


def is_line_width(name: str, programs: Sequence[Program], in_full: Callable[[Program], Program] = lambda p: p) -> bool:
    """Whether each of its values is the width of some line: of an argument, a `load` or a local.

    If the programs are outlines, `in_full` gives one its bodies. It is called only where no signature tells.
    """
    shapes = grouped(programs, lambda each: tuple(p.shape for p in each.signature.parameters if not p.is_tensor))
    if len(shapes) > 1 and all(len({dict(each.settings)[name] for each in alike}) == 1 for alike in shapes.values()):
        return False  # the caller counts the lanes of a scalar
    if (declared := programs[0].line_variants) is not None:
        return name in declared
    return all(
        type(width) is int
        and (
            any(parameter.type.line == width for each in having for parameter in each.signature.parameters)
            or any(_computes_with(in_full(each), width) for each in having)
        )
        for width, having in grouped(programs, lambda each: dict(each.settings)[name]).items()
    )


def _computes_with(program: Program, width: int) -> bool:
    bodies = [kernel.body for kernel in program.kernels]
    bodies += [function.body for body in bodies for function in walk.functions(body)]
    return any(expr.type.line == width for body in bodies for expr in walk.expressions(body))
