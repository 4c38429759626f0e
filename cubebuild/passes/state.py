"""What one pass hands to the next."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from cubebuild.ir.extensions import Extension
from cubebuild.ir.nodes import Block
from cubebuild.ir.program import Kernel, Program, Triple
from cubebuild.ir.variables import Variable
from cubebuild.passes.analysis.ranges import Ranges
from cubebuild.passes.context import Context, Usage
from cubebuild.symbolic.formula import Formula


class Geometry(NamedTuple):
    """How the host must launch the rewritten body."""

    cube_dim: Triple
    fold: Triple | None  # the target's limits, if the grid may pass them and so is spread over several axes
    counts: dict[Variable, Formula]  # what the host works out and passes in: numbers of cubes, and multipliers


class State(NamedTuple):
    """One launch of a program, between two passes."""

    program: Program
    kernel: Kernel  # with the body so far
    tensors: tuple[Variable, ...]  # in order, with their items' types so far. Before `structs`, one for each leaf
    geometry: Geometry
    ids: Iterator[int]  # for new variables
    target: Context | None = None  # hidden from the passes whose result all targets share
    safe_reads: bool = False  # all that those passes learn of the target, with the next
    hoists_checks: bool = False
    has_checks_to_hoist: bool = False
    usage: Usage = Usage(set(), set(), set())  # taken once, by `check-types`
    extensions: Extension = Extension.NONE
    unoptimised: Kernel | None = None  # as the optimiser received it
    ranges: Ranges | None = None  # of this body, if the last pass kept the analysis up to date

    @property
    def body(self) -> Block:
        return self.kernel.body

    @property
    def context(self) -> Context:
        assert self.target is not None, "a pass that asks about the target needs a `when`"
        return self.target

    @property
    def is_for_a_core(self) -> bool:
        """Whether one thread of a CPU runs each cube. A cube of one unit would be of no use on a GPU."""
        return self.context.table.abilities.unit_loops or self.kernel.grid.cube_dim == (1, 1, 1)

    def rewritten(
        self, body: Block, variable: Callable[[Variable], Variable], adds: Extension = Extension.NONE
    ) -> "State":
        """After a pass that may change the types of variables."""
        tensors = tuple(map(variable, self.tensors))
        return self.with_body(body)._replace(tensors=tensors, extensions=self.extensions | adds)

    def with_body(self, body: Block) -> "State":
        return self if body is self.body else self._replace(kernel=self.kernel._replace(body=body), ranges=None)
