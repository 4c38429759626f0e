"""From one variant's `compute` to its plan."""

from collections.abc import Iterable

from cubebuild.fusion.graph import gathers
from cubebuild.fusion.graph.means import refine_means
from cubebuild.fusion.graph.nodes import Graph
from cubebuild.fusion.graph.strays import report_strays
from cubebuild.fusion.graph.tracing import trace
from cubebuild.fusion.plan import index_limits, memory
from cubebuild.fusion.plan.model import Condition, FusionPlan, IndexInput, Origin, Schedule, Spill, Temporary
from cubebuild.fusion.plan.partition import MOST_BINDINGS, Fusion, Partition, bindings_for
from cubebuild.fusion.plan.two_pass import in_two_passes
from cubebuild.fusion.sizes import product
from cubebuild.ir.scalars import as_identifier, owner_of
from cubebuild.spec.compute.parse import read_compute
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.spec.signature import signature_of
from cubebuild.support.names import unused_name

_MOST_UNFUSED_LAUNCHES = 32  # more would never win a search, and the time to compile them grows as their square


class FreshNames:
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def fresh(self, wanted: str) -> str:
        self._taken.add(name := unused_name(as_identifier(wanted), self._taken))
        return name


def declared_names(spec: KernelSpec) -> list[str]:
    return [*(argument.name for argument in spec.arguments), *spec.sizes, *spec.variants, *spec.tune]


def plan(spec: KernelSpec, variant: Variant) -> FusionPlan:
    signature = signature_of(spec, variant)
    computation = read_compute(spec, variant, signature, derives=True)
    assert computation is not None
    graph = trace(computation, signature)
    refine_means(graph)
    index_limits.widen_counts(graph)
    indices = tuple(IndexInput(name, extent, Origin.of(span)) for name, extent, span in gathers.index_tensors(graph))
    checks = tuple(map(Origin.of, report_strays(graph)))
    fused, unfused = _schedule(spec, graph, "chains"), _schedule(spec, graph, "none")
    two_pass = None
    if any(launch.kind in ("reduce", "scan") for launch in fused.launches):
        two_pass = _schedule(spec, graph, "single reductions")
        if any(bindings_for(launch.values, launch.stores) > MOST_BINDINGS for launch in two_pass.launches):
            two_pass = None
    index_limits.require_positions_to_fit(graph, fused, signature)
    requires = tuple(Condition(text, Origin.of(span)) for text, span in graph.facts.required.items())
    is_worth_trying = len(fused.launches) < len(unfused.launches) <= _MOST_UNFUSED_LAUNCHES
    return FusionPlan(requires, fused, two_pass, unfused if is_worth_trying else None, indices, checks)


def _schedule(spec: KernelSpec, graph: Graph, fusion: Fusion) -> Schedule:
    """An update that cannot be made in place goes to a temporary, which is copied back at the end."""
    updated = {argument.name for argument in spec.arguments if argument.direction == "inout"}
    inout = {name for name in graph.outputs if owner_of(name) in updated}
    postponed: dict[str, Origin] = {}
    while True:
        names = FreshNames([*declared_names(spec), *(name for each in graph.placements.values() for name in each)])
        buffer_of = {tensor: names.fresh(f"new_{tensor}") for tensor in postponed}
        results = {buffer_of.get(tensor, tensor): node for tensor, node in graph.outputs.items()}
        schedule = Partition(graph, results, inout | set(buffer_of.values()), fusion, names.fresh).schedule()
        if fusion == "single reductions":
            schedule = in_two_passes(schedule, names.fresh)
        if not (early := memory.early_overwrites(schedule, inout)):
            break
        postponed |= early
    for tensor, place in postponed.items():
        node = graph[graph.outputs[tensor]]
        schedule = Schedule(
            (*schedule.launches, memory.copy_back(graph, buffer_of[tensor], tensor, place)),
            (*schedule.temporaries, Temporary(buffer_of[tensor], node.element.name, product(node.shape))),
            (*schedule.splits, Spill(buffer_of[tensor], f"the old `{tensor}` is still needed", place)),
        )
    return memory.with_shared_temporaries(schedule, graph.facts)
