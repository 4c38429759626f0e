"""Ranges for the integer temporaries, through which one launch hands indices to another.

A temporary is between 0 and a size if all that is stored in it is. That says nothing of a cell that was never written.
"""

from cubebuild.ir import walk
from cubebuild.ir.order import Swap, every_step
from cubebuild.ir.program import Kernel, Program
from cubebuild.ir.variables import Role
from cubebuild.prove.doubts import Ranges
from cubebuild.prove.engine.reasoner import Reasoner
from cubebuild.prove.engine.runs import traces_of
from cubebuild.prove.engine.solver import Answer, Effort
from cubebuild.prove.engine.trace import Touch
from cubebuild.symbolic.formula import Formula


def reads_integer_temporary(program: Program, kernel: Kernel) -> bool:
    tensors = walk.variables(kernel.asserted or kernel.body, Role.INPUT, Role.OUTPUT)
    names = {each.name for each in tensors} - _written_by(kernel)
    return not names.isdisjoint(_candidates(program))


def with_contents(program: Program, ranges: Ranges, seconds: float) -> Ranges:
    ranges = dict(ranges)
    for name in _candidates(program):
        writers = (each for each in program.kernels if name in _written_by(each))
        reasoners = [Reasoner(*run, seconds) for each in writers for run in traces_of(program, each, ranges)]
        touches = ((reasoner, each) for reasoner in reasoners for each in reasoner.trace.touches)
        stores = [(reasoner, each) for reasoner, each in touches if each.writes and each.name == name]
        if stores and all(_is_within(*each, Formula("0"), 1) for each in stores):
            lasts = (f"{size} - 1" for size in program.signature.sizes)
            limits = [last for last in lasts if all(_is_within(*each, Formula(last), -1) for each in stores)]
            ranges[name] = Formula("0"), Formula(f"min({', '.join(limits * 2)})") if limits else None
    return ranges


def _is_within(reasoner: Reasoner, store: Touch, limit: Formula, side: int) -> bool:
    if store.stored is None:
        return False
    terms, end = reasoner.terms, reasoner.launch.number(limit)
    goal = terms.all(*(terms.not_negative((each - end) * side) for each in store.stored))
    return reasoner.holds(store.point, goal, Effort.LINEAR) is Answer.IMPOSSIBLE


def _written_by(kernel: Kernel) -> set[str]:
    return {each.name for each in walk.written_arrays(kernel.asserted or kernel.body)}


def _candidates(program: Program) -> list[str]:
    """In the order in which they are first written."""
    swapped = {name for step in every_step(program.steps) if isinstance(step, Swap) for name in step}
    names = {each.name for each in program.signature.temporaries if each.type.element.is_int} - swapped
    return list(dict.fromkeys(name for kernel in program.kernels for name in sorted(_written_by(kernel) & names)))
