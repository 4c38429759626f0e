"""The traces of a launch: one for each body that a target might take, and each width of plane that matters."""

from collections.abc import Iterator

from cubebuild.ir.program import Kernel, Program
from cubebuild.prove.doubts import Ranges
from cubebuild.prove.engine.launch import Launch
from cubebuild.prove.engine.loops import Learnt, SymbolicUnit
from cubebuild.prove.engine.trace import Trace
from cubebuild.simulator.features import body_with, distinct_runs

_PLANE_WIDTHS = (32, 64, 8, 1, 2, 4, 16, 128)  # a fault is reported at the first that has it


def traces_of(program: Program, kernel: Kernel, ranges: Ranges) -> Iterator[tuple[Launch, Trace]]:
    required = [each.condition for each in program.signature.requirements if "PLANE_DIM" in each.condition.names]
    on_width_alone = [each for each in required if len(each.names) == 1]
    widths = [width for width in _PLANE_WIDTHS if all(each.evaluate({"PLANE_DIM": width}) for each in on_width_alone)]
    if kernel.chore:  # its assertion refuses a call, as a requirement does, and is no fault
        kernel = kernel._replace(asserted=None)
    alone, learnt = program._replace(kernels=(kernel,)).with_assertions(), Learnt()
    # Where the width decides which sizes are allowed, it matters even to a body that has no planes.
    for group in [widths] if required == on_width_alone else ([width] for width in widths):
        for width, features in distinct_runs(alone, group):
            plain, body = (body_with(each.body, features, width) for each in (kernel, *alone.kernels))
            while True:
                unit = SymbolicUnit(Launch(program.signature, kernel.grid, plain, width, ranges), learnt)
                unit.run(body)
                if not unit.has_learnt:
                    break
            yield unit.launch, unit.trace
