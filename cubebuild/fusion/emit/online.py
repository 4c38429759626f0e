"""Finds the sums that the first pass can take for the second, by the library `online`."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from cubebuild.fusion.emit.accumulators import Accumulator, RowPass
from cubebuild.fusion.emit.syntax import quote
from cubebuild.fusion.emit.values import ValueEmitter
from cubebuild.fusion.plan.model import PlanLaunch


class OnlineSum(NamedTuple):
    summary: str  # its class in the library
    element: int
    distance: int  # from the element to the centre

    def add_to(self, accumulator: Accumulator, block: ValueEmitter, summary: ast.expr) -> None:
        """Adds what the summary holds, now that the block knows the centre."""
        inner = block.at({})
        inner.known[self.element] = quote("{}.reference", summary)
        accumulator.add(inner, quote("{}.about({})", summary, *inner.evaluate([self.distance])))


def shared_reads(launch: PlanLaunch, passes: Sequence[RowPass]) -> list[int]:
    """The last values that the first pass shares with a later one, of those that read along the row."""
    values, along = launch.values, launch.inner_axes[-1]
    reductions = [number for each in passes for number in each.reductions]
    roots = [number for each in passes[1:] for number in each.reads(launch)]
    first = launch.needed_by(passes[0].reads(launch), certainly=True) if roots else []
    from_row: set[int] = set()
    for number in first:
        is_read = values[number].op == "load" and along in launch.axes_of[number]
        if is_read or from_row.intersection(values[number].inputs):
            from_row.add(number)
    later = launch.needed_by(roots, [*reductions, *from_row])
    return sorted(from_row.intersection([*roots, *(k for number in later for k in values[number].inputs)]))


def with_online_sums(
    launch: PlanLaunch, passes: list[RowPass], held: Sequence[int]
) -> tuple[list[RowPass], dict[int, OnlineSum]]:
    first, second, *later = passes
    found = {k: online for k in second.reductions if (online := _online_sum(launch, k, held))}
    if not found or len(found) < len(second.reductions) or (second.stores and not later):
        return passes, {}
    if second.stores:
        later[0] = later[0]._replace(stores=[*second.stores, *later[0].stores])
    return [first, second._replace(stores=[]), *later], found


def _online_sum(launch: PlanLaunch, number: int, held: Sequence[int]) -> OnlineSum | None:
    values = launch.values
    term = values[values[number].operands[0]]
    if values[number].detail != "sum" or term.type not in ("f32", "f64") or term.op not in ("exp", "mul", "pow"):
        return None
    element = distance = term.operands[0]
    centres = []
    while launch.depth_of[element] and values[element].op == "sub":
        element, centre = values[element].operands
        centres.append(centre)
    if element not in held or any(launch.inner_axes[-1] in launch.axes_of[k] for k in centres):
        return None
    if term.op == "exp":
        is_about_top = [(values[k].op, values[k].detail, values[k].operands) for k in centres] == [
            ("reduce", "max", (element,))
        ]
        return OnlineSum("Exponentials", element, distance) if is_about_top else None
    other = values[term.operands[1]]
    is_square = term.operands[1] == distance if term.op == "mul" else other.op == "constant" and other.number == 2
    return OnlineSum("Squares", element, distance) if is_square and centres else None
