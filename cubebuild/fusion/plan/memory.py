"""Keeps `inout` tensors from being overwritten too early, and lets temporaries take turns in one buffer."""

from collections.abc import Collection
from dataclasses import replace

from cubebuild.fusion import sizes
from cubebuild.fusion.facts import SizeFacts
from cubebuild.fusion.graph.nodes import Graph
from cubebuild.fusion.plan.model import Origin, PlanLaunch, PlanStore, PlanValue, Schedule, Temporary
from cubebuild.fusion.sizes import AXIS, axis


def early_overwrites(schedule: Schedule, inout: Collection[str]) -> dict[str, Origin]:
    """The `inout` tensors that it would overwrite while their old values are still needed."""
    return {
        store.tensor: store.place
        for position, launch in enumerate(schedule.launches)
        for store in launch.stores
        if store.tensor in inout
        and (
            any(store.tensor in later.reads for later in schedule.launches[position + 1 :])
            or not _is_in_place(launch, store)
        )
    }


def copy_back(graph: Graph, temporary: str, tensor: str, place: Origin) -> PlanLaunch:
    node = graph[graph.outputs[tensor]]
    shape = node.shape if tensor in graph.placements else (sizes.product(node.shape),)
    index = [axis(along) for along in range(len(shape))]
    value = PlanValue("load", node.element.name, place, detail=temporary, index=sizes.offset_in(shape, index))
    return PlanLaunch(
        "map", shape, 0, (value,), (PlanStore(tensor, graph.offset(tensor, shape, index), 0, place),), len(shape) - 1
    )


def _is_in_place(launch: PlanLaunch, store: PlanStore) -> bool:
    """Whether each old element is read only by the unit that replaces it."""
    reads = [value.index for value in launch.values if value.op == "load" and value.detail == store.tensor]
    owners = launch.outer_axes if launch.kind == "product" else range(len(launch.extents))
    if launch.kind == "sort":
        return not reads
    if launch.kind == "product":
        factors = launch.needed_by(k for value in launch.values if value.op == "product" for k in value.operands)
        if any(launch.values[k].op == "load" and launch.values[k].detail == store.tensor for k in factors):
            return False
    return not reads or (set(reads) == {store.offset} and store.offset.numbers(AXIS) == set(owners))


def with_shared_temporaries(schedule: Schedule, facts: SizeFacts) -> Schedule:
    declared = {temporary.name: temporary for temporary in schedule.temporaries}
    last_use = {name: k for k, launch in enumerate(schedule.launches) for name in (*launch.writes, *launch.reads)}
    buffers: dict[str, Temporary] = {}
    free_after: dict[str, int] = {}
    buffer_of: dict[str, str] = {}
    for position, launch in enumerate(schedule.launches):
        for wanted in (declared[name] for name in launch.writes if name in declared and name not in buffer_of):
            free = [each for each in buffers.values() if each.type == wanted.type and free_after[each.name] < position]
            buffer = min(free, key=lambda each: each.length != wanted.length, default=wanted)
            length: sizes.Size = facts.greatest(buffer.length, wanted.length)
            buffers[buffer.name], free_after[buffer.name] = replace(buffer, length=length), last_use[wanted.name]
            buffer_of[wanted.name] = buffer.name

    def renamed(launch: PlanLaunch) -> PlanLaunch:
        values = (replace(v, detail=buffer_of.get(v.detail, v.detail)) if v.op == "load" else v for v in launch.values)
        stores = (replace(store, tensor=buffer_of.get(store.tensor, store.tensor)) for store in launch.stores)
        return replace(launch, values=tuple(values), stores=tuple(stores))

    splits = (replace(split, tensor=buffer_of.get(split.tensor, split.tensor)) for split in schedule.splits)
    return Schedule(tuple(map(renamed, schedule.launches)), tuple(buffers.values()), tuple(splits))
