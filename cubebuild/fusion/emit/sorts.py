"""Sorts, as calls of the `sort` library.

Which of its functions to call, on what grids, with what temporaries and for which sizes, is stated once, by the
strategies of the shipped `radix_sort` kernel. It has one row, and its formulas hold for any number.
"""

import ast
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from cubebuild.fusion.emit.syntax import quote, substituted
from cubebuild.fusion.plan.model import PlanLaunch
from cubebuild.ir.program import DeviceKind
from cubebuild.spec.model import Group, KernelSpec, Named, Strategy
from cubebuild.spec.reading.loader import shipped_kernel
from cubebuild.symbolic.formula import Formula

RESULTS = {"sort": "sorted_keys", "argsort": "sorted_values"}  # with no `values`, those are the positions


def radix_sort() -> KernelSpec:
    return shipped_kernel("sort", "radix_sort")


def methods(device: DeviceKind) -> list[Strategy]:
    """For ever longer rows. The last is for any."""
    return [each for each in radix_sort().strategies if device in each.default_on]


class Share(NamedTuple):
    """A method, and the rows of one launch that it sorts."""

    method: Strategy
    rows: ast.expr  # for the host


def shares(launch: PlanLaunch, among: Sequence[PlanLaunch], method: Strategy) -> list[Share]:
    """One long row must not give the method for long rows to another sort, whose many short ones it would serve badly.

    So where lengths differ, each sort also has the method for the shortest, and only one of the two gets any rows.
    """
    rows, length = (Formula(str(extent)).tree for extent in launch.extents)
    shortest, *_, longest = methods(method.default_on[0])
    if method is not longest or all(each.extents[1] == launch.extents[1] for each in among):
        return [Share(method, rows)]
    (is_short,) = (substituted(code.expression(), {"n": length}) for code in shortest.require)
    return [
        Share(longest, quote("0 if {} else {}", is_short, rows)),
        Share(shortest, quote("{} if {} else 0", rows, is_short)),
    ]


def tensors_of(launch: PlanLaunch) -> dict[str, str]:
    """By their names in `radix_sort`."""
    (keys,) = launch.reads
    return {"keys": keys} | {RESULTS[launch.values[each.value].detail]: each.tensor for each in launch.stores}


def swaps(method: Strategy) -> dict[str, str]:
    """For each temporary that is swapped with a result, that result."""
    return {spare.text: result.text for each in method.order if isinstance(each, Group) for result, spare in each.swap}


def renamed(group: Group, names: Mapping[str, str], first_stage: int) -> Group:
    """With our own names, and without the swaps of tensors that we do not have."""

    def ours(pair: Iterable[Named]) -> tuple[Named, Named]:
        a, b = (each._replace(text=names[each.text]) for each in pair)
        return a, b

    order = tuple(
        first_stage + each if isinstance(each, int) else renamed(each, names, first_stage) for each in group.order
    )
    swap = tuple(ours(pair) for pair in group.swap if pair[0].text in names)
    return group._replace(order=order, trip=names[group.trip], swap=swap)
