"""Cuts each long reduction or scan into parts, so that a few rows can still fill a device."""

from collections.abc import Callable
from dataclasses import replace

from cubebuild.fusion import sizes
from cubebuild.fusion.plan.model import PlanLaunch, PlanStore, PlanValue, Schedule, Spill, Temporary
from cubebuild.fusion.sizes import GREATEST, LEAST, ZERO, axis, offset_in, product
from cubebuild.spec.compute.reductions import REDUCERS

PART_ALONG = 16384  # elements
PART_ACROSS = 256  # rows


def in_two_passes(schedule: Schedule, fresh_name: Callable[[str], str]) -> Schedule:
    """No reduction of the schedule may follow another within a launch."""
    launches: list[PlanLaunch] = []
    temporaries: list[Temporary] = []
    splits: list[Spill] = []
    for launch in schedule.launches:
        if launch.kind not in ("reduce", "scan"):
            launches.append(launch)
            continue
        halves = _Halves(launch, fresh_name)
        launches += halves.launches() if launch.kind == "reduce" else halves.scan_launches()
        temporaries += halves.temporaries
        splits += [Spill(each.tensor, "it holds the parts of a reduction", each.place) for each in halves.parts]
    return Schedule(tuple(launches), (*schedule.temporaries, *temporaries), (*schedule.splits, *splits))


class _Halves:
    def __init__(self, launch: PlanLaunch, fresh_name: Callable[[str], str]) -> None:
        self.launch, self.fresh_name = launch, fresh_name
        self.length = PART_ACROSS if launch.is_across else PART_ALONG
        self.outer = launch.extents[: -launch.inner]
        self.part_axes = (*launch.extents[-launch.inner : -1], sizes.ceil_div(launch.extents[-1], self.length))
        self.temporaries: list[Temporary] = []
        self.parts: list[PlanStore] = []

    def launches(self) -> tuple[PlanLaunch, PlanLaunch]:
        launch, last = self.launch, len(self.launch.extents) - 1
        # In the first, the old inner axes number the parts, and a new one runs within a part.
        first = launch.reindexed({axis(last): axis(last) * self.length + axis(last + 1)})
        first_values, second_values = list(first.values), list[PlanValue]()
        moved: dict[int, int] = {}
        for number, value in enumerate(launch.values):
            if value.op == "reduce":
                self.combine(number, first_values, second_values)
            else:
                leaves = {sizes.value(k): sizes.value(moved[k]) for k in value.inputs}
                index = value.index and value.index.replaced(leaves)
                second_values.append(replace(value, operands=tuple(moved[k] for k in value.operands), index=index))
            moved[number] = len(second_values) - 1

        within = sizes.operation(LEAST, launch.extents[-1] - axis(last) * self.length, self.length)
        stores = [new for old, new in zip(launch.stores, first.stores, strict=True) if launch.is_per_element(old)]
        first = PlanLaunch(
            "reduce", (*self.outer, *self.part_axes, within), 1, tuple(first_values), (*stores, *self.parts)
        )
        stores = [replace(each, value=moved[each.value]) for each in launch.stores if not launch.is_per_element(each)]
        second = PlanLaunch("reduce", (*self.outer, product(self.part_axes)), 1, tuple(second_values), tuple(stores))
        first, second = first.pruned(), second.pruned()
        if not launch.is_across:
            # A row of one axis has too few parts to be worth the code that reads them in lines.
            along = len(self.outer) if launch.inner > 1 else None
            return replace(first, lines_along=last + 1), replace(second, lines_along=along)
        # The columns stay the fastest of the outer axes.
        first = first.reordered([*launch.inner_axes, *launch.outer_axes, last + 1])
        return replace(first, lines_along=last), replace(second, lines_along=launch.lines_along)

    def scan_launches(self) -> tuple[PlanLaunch, ...]:
        """They reduce each part, scan the results, and scan each part again, from all that comes before it."""
        launch, last = self.launch, len(self.launch.extents) - 1
        split, part = launch.reindexed({axis(last): axis(last) * self.length + axis(last + 1)}), axis(last)
        first, second, third = list(split.values), list[PlanValue](), list[PlanValue]()
        scanned, moved = list[PlanStore](), dict[int, int]()

        def add(value: PlanValue) -> int:
            third.append(value)
            return len(third) - 1

        for number, value in enumerate(split.values):
            index = value.index and value.index.replaced({sizes.value(k): sizes.value(moved[k]) for k in value.inputs})
            moved[number] = add(replace(value, operands=tuple(moved[k] for k in value.operands), index=index))
            if value.op != "scan":
                continue
            reducer, at = REDUCERS[value.detail], value.place
            first[number] = replace(value, op="reduce", detail=reducer.merge)
            second += [self.load(self.keep(number, first), value, part), replace(value, operands=(len(second),))]
            running = self.keep(len(second) - 1, second)
            scanned.append(self.parts.pop())
            one_or_none = sizes.operation(LEAST, part, 1)
            before = add(replace(self.load(running, value, part - one_or_none), name="before"))
            joined = add(PlanValue(reducer.combine, value.type, at, (before, moved[number])))
            is_later = add(PlanValue("is_not_negative", "bool", at, index=part - 1))
            moved[number] = add(PlanValue("where", value.type, at, (is_later, joined, moved[number])))

        leaves = {sizes.value(old): sizes.value(new) for old, new in moved.items()}
        stores = (replace(each, value=moved[each.value], offset=each.offset.replaced(leaves)) for each in split.stores)
        within = sizes.operation(LEAST, launch.extents[-1] - part * self.length, self.length)
        extents = (*self.outer, *self.part_axes, within)
        ends = [
            PlanLaunch("reduce", extents, 1, tuple(first), tuple(self.parts), last + 1).pruned(),
            PlanLaunch("scan", extents, 1, tuple(third), tuple(stores), last + 1),
        ]
        middle = PlanLaunch("scan", extents[:-1], 1, tuple(second), tuple(scanned))
        if launch.is_across:
            ends = [replace(each.reordered([last, *launch.outer_axes, last + 1]), lines_along=last) for each in ends]
            middle = replace(middle, lines_along=launch.lines_along)
        return ends[0], middle, ends[1]

    def combine(self, number: int, first: list[PlanValue], second: list[PlanValue]) -> None:
        value, part = self.launch.values[number], axis(len(self.outer))
        reducer = REDUCERS[value.detail]
        if reducer.result != "position":
            second.append(self.load(self.keep(number, first), value, part))
            second.append(replace(value, detail=reducer.merge, operands=(len(second) - 1,)))
            return
        # Each part keeps its best value and where in the part that is. The same search over those values finds the
        # winning part, and ties go to the first both times.
        best = replace(value, detail=reducer.merge, type=first[value.operands[0]].type, name="")
        first.append(best)
        second.append(self.load(self.keep(len(first) - 1, first), best, part))
        second.append(replace(value, operands=(len(second) - 1,), name="part"))
        chosen = sizes.value(len(second) - 1)
        # Only the search's own logic keeps it among the parts, which neither range analysis nor a proof can see.
        among = sizes.operation(GREATEST, sizes.operation(LEAST, chosen, product(self.part_axes) - 1), 0)
        second.append(self.load(self.keep(number, first), value, among))
        position = chosen * self.length + sizes.value(len(second) - 1)
        second.append(replace(value, op="position", operands=(), detail="", index=position))

    def keep(self, number: int, values: list[PlanValue]) -> str:
        value, outer = values[number], len(self.outer)
        tensor = self.fresh_name(f"{value.name or value.detail}_parts")
        part = offset_in(self.part_axes, (axis(outer + k) for k in range(len(self.part_axes))))
        self.temporaries.append(Temporary(tensor, value.type, product((*self.outer, *self.part_axes))))
        self.parts.append(PlanStore(tensor, self.offset(part), number, value.place))
        return tensor

    def load(self, tensor: str, like: PlanValue, part: sizes.Size) -> PlanValue:
        return PlanValue("load", like.type, like.place, detail=tensor, index=self.offset(part))

    def offset(self, part: sizes.Size) -> sizes.Size:
        """The parts lie so that both launches have their lines side by side in memory."""
        row = offset_in(self.outer, map(axis, range(len(self.outer)))) if self.outer else ZERO
        return part * product(self.outer) + row if self.launch.is_across else row * product(self.part_axes) + part
