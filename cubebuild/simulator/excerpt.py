"""Running only part of a call, so that one far too large to simulate can still show a fault."""

from collections.abc import Mapping

from cubebuild.ir.nodes import Block
from cubebuild.ir.program import Kernel
from cubebuild.simulator.loops import Loops
from cubebuild.simulator.memory import Allocation
from cubebuild.simulator.topology import Batch, LaunchShape


class Excerpt:
    """Leaves nothing out. A subclass that does must judge whether the whole call would meet the same fault."""

    is_whole = True

    def prepare(self, tensors: Mapping[str, Allocation]) -> None:
        """Before the first launch."""

    def launch(self, kernel: Kernel, body: Block, shape: LaunchShape, tensors: Mapping[str, Allocation]) -> LaunchShape:
        """Before each launch: its shape, with the cubes that are `chosen` to run."""
        return shape

    def loops(self, batch: Batch, step_limit: int) -> Loops:
        return Loops(batch, step_limit)
