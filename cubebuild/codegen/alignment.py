"""The alignment that a source relies on in each tensor, read from the accesses of its lowered bodies."""

from collections.abc import Iterator

from cubebuild.codegen.artifact import MOST_ALIGNMENT, Layout
from cubebuild.ir import walk
from cubebuild.ir.effects import Effect
from cubebuild.ir.nodes import Block, Load, Store
from cubebuild.ir.program import Signature
from cubebuild.ir.types import Type
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.context import Context


def with_alignments(layout: Layout, signature: Signature, bodies: Block, context: Context) -> Layout:
    needs = {each.name: (each.type.element.part or each.type.element).alignment for each in signature.buffers}
    for array, size in _demands(bodies, context):
        if array.has_length or array.role is Role.TENSOR_MAP:
            needs[array.name] = max(needs[array.name], min(size, MOST_ALIGNMENT))
    return layout._replace(buffers=tuple(each._replace(alignment=needs[each.argument]) for each in layout.buffers))


def _demands(bodies: Block, context: Context) -> Iterator[tuple[Variable, int]]:
    lines = context.table.lines

    def of_run(array: Variable, line: Type) -> int:
        """For a line at any offset of an array of scalars, which some targets move whole where the offset allows."""
        row = context.spellings.row(array.element)
        is_whole = lines.runs_in_tensors_only or (row is not None and bool(row.load_unaligned))
        return line.lanes * array.element.size if is_whole else array.element.size

    for expr in walk.expressions(bodies):
        if isinstance(expr, Load):
            yield expr.access.array, of_run(expr.access.array, expr.type)
        elif isinstance(expr, Variable):
            item = expr.element.size if lines.aligned_to_element else expr.type.size
            yield expr, MOST_ALIGNMENT if expr.role is Role.TENSOR_MAP else item
    for statement in walk.statements(bodies):
        if isinstance(statement, Store):
            yield statement.access.array, of_run(statement.access.array, statement.value.type)
        elif isinstance(statement, Effect):  # an instruction that is handed a whole tensor, as a background copy is
            yield from ((each, MOST_ALIGNMENT) for each in statement.args if isinstance(each, Variable))
