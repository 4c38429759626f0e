"""Refuses a type that the target has no way to hold, at the first place in the spec that has it."""

from collections.abc import Iterator

from cubebuild.ir import walk
from cubebuild.ir.nodes import Block
from cubebuild.ir.structs import leaf_variables
from cubebuild.ir.types import Element
from cubebuild.passes.context import Context, Usage
from cubebuild.passes.state import State
from cubebuild.support.diagnostics import NOWHERE, Span


def check_types(state: State) -> State:
    """A type of 32 bits or fewer can always be held in another."""
    usage, context = Usage.of(state.body, state.tensors), state.context
    for element in sorted({type.element for type in usage.types}, key=str):
        if element.bits > 32 and context.spellings.row(element) is None:
            span = next(_places(element, state.body, context), context.program.span)
            help = "use a narrower type, or list the other targets under `targets`"
            raise context.unsupported(f"the type {element}: its language has none", span, help)
    return state._replace(usage=usage)


def _places(element: Element, body: Block, context: Context) -> Iterator[Span]:
    for parameter in (*context.program.signature.parameters, *context.program.signature.temporaries):
        if any(element in (each.element, each.element.part) for each in leaf_variables(parameter.variable)):
            yield parameter.span
    for statement in walk.statements(body):
        is_simple = statement.span != NOWHERE and not any(walk.blocks(statement))
        if is_simple and any(type.element == element for type in Usage.of((statement,), ()).types):
            yield statement.span
