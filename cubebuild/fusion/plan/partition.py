"""Decides which values go through memory, and which results share a launch.

Everything is fused until it cannot be. Each result gets a launch, built backwards from its elements. When that meets a
node which cannot be computed in place, the node is spilled: it becomes a result too, and building starts again. Take

    h = max(x @ w, 0)
    y = h * rsqrt(mean(h * h, axis=1, keepdims=True))
    top = max(h, axis=1)

1. Spill. The launch for `y` reaches both a product and a reduction, and can hold only one kind. The product is spilled
   with its epilogue, the elementwise steps that are its only readers, so it is `h` that goes to memory. Then `y` fits
   one launch, which passes over each row twice: once for the sum, and once to write.
2. Unspill. A value with one reader is tried in that reader again, since a later spill may have removed the conflict.
   `h` has two readers, and stays.
3. Merge. In order of dependence, each result joins the first launch after its inputs that has the same axes. `top`
   reduces the same rows as `y`, so there are two launches: one writes `h`, and one writes `y` and `top`.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from cubebuild.fusion.graph import gathers, means
from cubebuild.fusion.graph.nodes import ALONG_AXES, REARRANGEMENTS, SOURCES, Graph
from cubebuild.fusion.plan.launch_builder import LaunchBuilder, MustSpill
from cubebuild.fusion.plan.layout import laid_out
from cubebuild.fusion.plan.model import Origin, PlanStore, PlanValue, Schedule, Spill, Temporary
from cubebuild.fusion.sizes import AXIS, ONE, product
from cubebuild.ir.scalars import owner_of

Fusion = Literal["chains", "single reductions", "none"]

MOST_BINDINGS = 8  # of storage buffers, which is WebGPU's limit and the lowest of any target
_NEVER_ALONE = (*SOURCES, *REARRANGEMENTS, *gathers.CHECKS, *means.STEPS, "cast")  # even where nothing is fused


@dataclass
class Partition:
    graph: Graph
    outputs: Mapping[str, int]
    inout: set[str]
    fusion: Fusion
    fresh_name: Callable[[str], str]

    def __post_init__(self) -> None:
        self.users = self.graph.users()
        self.results = dict(self.outputs)  # every tensor that is written, and its node
        self.stored: dict[int, str] = {}
        self.temporaries: list[Temporary] = []
        self.splits: list[Spill] = []

    def schedule(self) -> Schedule:
        if self.fusion == "none":
            for number in self.users:
                node = self.graph[number]
                if node.op not in _NEVER_ALONE and (node.shape or node.op in ALONG_AXES):
                    self.spill(number, "nothing is fused")
        while (builders := self.builders()) is None:
            pass
        for number in [each for each in self.stored if self.fusion != "none"]:
            builders = self.unspilled(number, builders)
        launches = tuple(map(laid_out, self.merged(builders)))
        return Schedule(launches, tuple(self.temporaries), tuple(self.splits))

    def builders(self) -> dict[str, LaunchBuilder] | None:
        """One for each result, or None if another node had to be spilled."""
        builders = {}
        for tensor, node in sorted(self.results.items(), key=lambda result: result[1]):
            builder = builders[tensor] = LaunchBuilder(self.graph, self.stored, self.fusion == "chains")
            try:
                builder.start(tensor, node)
                for each in filter(None, (builder.first, builder)):
                    if not _has_bindings_for(each):
                        self.shed_bindings(each, node)
            except MustSpill as problem:
                self.spill(self.with_epilogue(problem.node, node), problem.reason)
                return None
        return builders

    def unspilled(self, node: int, builders: dict[str, LaunchBuilder]) -> dict[str, LaunchBuilder]:
        """Computes the node in its only reader, if it now can be."""
        readers = [tensor for tensor, builder in builders.items() if node in builder.reads]
        if len(readers) != 1:
            return builders
        tensor = self.stored.pop(node)
        builder = LaunchBuilder(self.graph, self.stored, self.fusion == "chains")
        with suppress(MustSpill):
            builder.start(readers[0], self.results[readers[0]])
            if all(map(_has_bindings_for, filter(None, (builder.first, builder)))):
                self.splits = [each for each in self.splits if each.tensor != tensor]
                self.temporaries = [each for each in self.temporaries if each.name != tensor]
                if tensor not in self.outputs:
                    del self.results[tensor], builders[tensor]
                return builders | {readers[0]: builder}
        self.stored[node] = tensor
        return builders

    def spill(self, node: int, reason: str) -> None:
        outputs = (name for name, each in self.outputs.items() if each == node and name not in self.inout)
        if any(self.graph[each].op == "sort" for each in (node, *self.users[node])):
            outputs = (name for name in outputs if self.graph.suits_a_sort(name))
        if (tensor := next(outputs, None)) is None:
            own, source = self.graph[node], self.graph.source_of(node)
            tensor = self.fresh_name(self.graph.names.get(source, self.graph[source].op))
            self.temporaries.append(Temporary(tensor, own.element.name, product(own.shape)))
        self.stored[node], self.results[tensor] = tensor, node
        self.splits.append(Spill(tensor, reason, Origin.of(self.graph.spans[node])))

    def with_epilogue(self, node: int, reader: int) -> int:
        """The last of the elementwise steps that follow a reduction, scan or product and can share its launch."""
        graph, last = self.graph, node
        while graph[node].op in ALONG_AXES and len(self.users[last]) == 1 and last not in self.outputs.values():
            (user,) = self.users[last]
            step, others = graph[user], [each for each in graph[user].operands if each != last]
            in_order = [each.atom.number for each in step.where if each.atom and each.atom.form == AXIS]
            is_plain = step.op != "view" or in_order == [k for k, extent in enumerate(step.shape) if extent != ONE]
            is_alike = [each for each in step.shape if each != ONE] == [
                each for each in graph[node].shape if each != ONE
            ]
            if step.op in ALONG_AXES or user == reader or user in self.stored or not (is_plain and is_alike):
                break
            if step.op in ("overlay", "scatter", "sort"):
                break
            if step.op in means.STEPS or any(map(self.has_a_reduction, others)):  # a mean's two sums share a launch
                break
            last = user
        return last

    def has_a_reduction(self, node: int) -> bool:
        waiting, seen = [node], set(self.stored)
        while waiting:
            if (number := waiting.pop()) not in seen:
                if self.graph[number].op in ALONG_AXES:
                    return True
                seen.add(number)
                waiting += self.graph[number].operands
        return False

    def shed_bindings(self, builder: LaunchBuilder, result: int) -> None:
        """Raises MustSpill for the value whose spilling would free the most bindings."""
        tensors: dict[int, set[str]] = {}
        for number in self.users:
            node = self.graph[number]
            own = {owner_of(node.detail)} if node.op == "load" else set[str]()
            is_read = number in self.stored and number != result
            tensors[number] = {self.stored[number]} if is_read else own.union(*(tensors[k] for k in node.operands))
        fitting = [node for node, _, _ in builder.lowered if 1 < len(tensors[node]) < MOST_BINDINGS - 1]
        if fitting:
            chosen = max(fitting, key=lambda node: len(tensors[node]))
            raise MustSpill(chosen, f"one launch would bind more than {MOST_BINDINGS} buffers")

    def merged(self, builders: dict[str, LaunchBuilder]) -> list[LaunchBuilder]:
        levels: dict[str, int] = {}
        for tensor in sorted(
            builders, key=lambda name: (self.results[name], self.stored.get(self.results[name]) != name)
        ):
            levels[tensor] = 1 + max((levels[self.stored[node]] for node in builders[tensor].reads), default=0)
        launches: list[LaunchBuilder] = []
        positions: dict[str, int] = {}
        for tensor in sorted(builders, key=lambda name: (levels[name], builders[name].kind == "map")):
            earliest = 1 + max((positions[self.stored[node]] for node in builders[tensor].reads), default=-1)
            may_join = self.fusion != "none" or builders[tensor].kind == "sort"
            for position in range(earliest, len(launches)) if may_join else ():
                both = launches[position].merged_with(tensor, self.results[tensor])
                if both and _has_bindings_for(both):
                    launches[position], positions[tensor] = both, position
                    break
            else:
                launches += filter(None, (builders[tensor].first, builders[tensor]))
                positions[tensor] = len(launches) - 1
        return launches


def _has_bindings_for(builder: LaunchBuilder) -> bool:
    """Any launch but a map keeps one binding for its strategies: packed panels, or the parts of a reduction."""
    return bindings_for(builder.values, builder.stores) + (builder.kind != "map") <= MOST_BINDINGS


def bindings_for(values: Sequence[PlanValue], stores: Sequence[PlanStore]) -> int:
    """The error word takes one too."""
    tensors = {each.detail for each in values if each.op == "load"} | {each.tensor for each in stores}
    return len(set(map(owner_of, tensors))) + any(each.op == "reported" for each in values)
