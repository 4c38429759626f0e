"""Answers what a body asks with `supports`."""

from cubebuild.ir.alternatives import WIDE_PLANE, alternative
from cubebuild.ir.nodes import Block
from cubebuild.ir.types import ELEMENTS, U32, Type
from cubebuild.passes.context import Context
from cubebuild.passes.lower.fragment_layouts import plane_widths
from cubebuild.passes.state import State

_SPELT_WITH = {"async_copies": "barrier_wait", "tensor_maps": "load_tile", "fence": "fence"}


def answer_supports(state: State) -> Block:
    return alternative(state.body, lambda question: has_feature(question, state.context))


def has_feature(question: str, context: Context) -> bool:
    table = context.table
    match question.split():
        case ["mma", element]:
            return element in table.matrices
        case ["type", element]:
            return element in ELEMENTS and context.spellings.computes_in(ELEMENTS[element])
        case ["planes"]:
            return table.abilities.planes
        case ["wide_planes"]:
            return min(plane_widths(context)) >= WIDE_PLANE
        case ["planes", width]:
            return plane_widths(context) == [int(width)]
        case ["clusters"]:
            return bool(table.syntax.get("cluster"))
    return context.spellings.operation(_SPELT_WITH[question], Type(U32)) is not None
