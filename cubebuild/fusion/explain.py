"""A plan in words."""

from collections.abc import Iterator, Mapping

from cubebuild.fusion import sizes
from cubebuild.fusion.emit.strategies import recipes
from cubebuild.fusion.graph.nodes import SOURCES
from cubebuild.fusion.plan.model import FusionPlan, PlanLaunch, Schedule
from cubebuild.fusion.sizes import AXIS, VALUE, Size
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.spec.variants import expand
from cubebuild.symbolic.formula import Formula, FormulaError


def explain(spec: KernelSpec, variant: Variant, plan: FusionPlan, example: Mapping[str, int]) -> Iterator[str]:
    yield f"{spec.name} ({variant.label})" if variant.label else spec.name
    for number, launch in enumerate(plan.fused.launches, 1):
        yield f"\nLaunch {number}: {_shape(launch)}"
        yield f"  reads {', '.join(launch.reads) or 'nothing'}; writes {', '.join(launch.writes)}"
        places = [*(each.place for each in launch.values if each.op not in SOURCES), *(s.place for s in launch.stores)]
        for line in sorted({place.line for place in places}):
            yield f"  {line:4} | {spec.document.source.lines[line - 1].strip()}"
    if plan.fused.splits:
        yield "\nSplits"
        yield from (f"  `{each.tensor}` (line {each.place.line}): {each.reason}" for each in plan.fused.splits)
    if plan.requires:
        yield "\nThe shapes require"
        yield from (f"  {each.text} (line {each.place.line})" for each in plan.requires)
    chosen = ", ".join(f"{name} = {value}" for name, value in example.items())
    yield "\nBytes moved" + (f", and how many for {chosen}" if chosen else "")
    for title, schedule in (
        ("fused", plan.fused),
        ("two-pass", plan.two_pass),
        ("unfused", plan.unfused or plan.fused),
    ):
        if schedule:
            count, moved = len(schedule.launches), bytes_moved(spec, schedule)
            yield f"  {title:9}{count:2} launch{'es' if count != 1 else '  '} {_amount(moved, example):>14}  {moved}"
    yield "\nStrategies"
    possible = {
        each.strategy.name for each in expand(spec) if spec.key_of(each.settings) == spec.key_of(variant.settings)
    }
    yield from (f"  {each.name:16} {each.device}  {each.doc}" for each in recipes(plan) if each.name in possible)


def bytes_moved(spec: KernelSpec, schedule: Schedule) -> Size:
    """Counting each element once a launch: a second pass over a row finds it in the cache."""
    amounts = []
    for launch in schedule.launches:
        loads = [(value.type, launch.axes_of[k]) for k, value in enumerate(launch.values) if value.op == "load"]
        stores = [
            (launch.values[each.value].type, set(launch.outer_axes) if each.update else each.offset.numbers(AXIS))
            for each in launch.stores
        ]
        amounts += [_count(launch, set(axes)) * spec.elements[type].size for type, axes in (*loads, *stores)]
    return sizes.total(amounts)


def _count(launch: PlanLaunch, axes: set[int]) -> Size:
    extents = {along: launch.extents[along] for along in axes}
    for along, extent in list(extents.items()):
        for part in extent.numbers(AXIS):  # the parts of a row add up to the whole of it
            assert extent.atom is not None
            extents[along], extents[part] = extent.atom.operands[0].replaced({sizes.axis(part): sizes.ZERO}), sizes.ONE
    return sizes.product(extents.values())


def _shape(launch: PlanLaunch) -> str:
    def space(axes: range) -> str:
        return (
            " x ".join(
                f"({each})" if len(each.terms) > 1 else str(each) for each in launch.extents[axes.start : axes.stop]
            )
            or "1"
        )

    outer, inner = space(launch.outer_axes), space(launch.inner_axes)
    gathers = ", with a gather" * any(offset.numbers(VALUE) for _, offset in launch.accesses())
    if launch.stores[0].update:
        return f"a scatter of {outer} terms, with atomics"
    if launch.kind == "map":
        return f"elementwise over {outer}{gathers}"
    if launch.kind == "sort":
        results = " and ".join(launch.values[each.value].detail for each in launch.stores)
        return f"{results} of {inner}, for each of {outer}"
    if launch.kind == "product":
        return f"a matrix product of {outer}, summed over {inner}{gathers}"
    steps = ["cum" * (each.op == "scan") + each.detail for each in launch.values if each.op in ("reduce", "scan")]
    return f"{', '.join(steps)} over {inner}, for each of {outer}{gathers}"


def _amount(count: Size, example: Mapping[str, int]) -> str:
    try:
        return f"{Formula(str(count)).evaluate(example):,}"
    except FormulaError:  # it depends on a scalar that has no example
        return "?"
