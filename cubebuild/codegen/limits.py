"""Warnings for a kernel that needs more than every device of its target offers."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import accumulate
from operator import itemgetter

from cubebuild.codegen.artifact import Entry
from cubebuild.ir import walk
from cubebuild.ir.nodes import Block, Call, Declare, Function
from cubebuild.ir.program import Kernel, Program
from cubebuild.ir.tiles import TILE_ALIGNMENT
from cubebuild.ir.variables import Role, Variable
from cubebuild.support.diagnostics import Diagnostic, Span
from cubebuild.support.integers import round_up
from cubebuild.tables.target import Target


def shared_bytes(array: Variable, target: Target) -> int:
    """With the padding that the target counts against its limit."""
    size = _declared_bytes(array, target)
    return round_up(size, TILE_ALIGNMENT if array.kind.use == "aligned" else target.table.limits.shared_granule)


def private_bytes(body: Block) -> int:
    """Of the arrays that a body declares, and those of each call that it makes."""

    def of(block: Block) -> int:
        own = sum(array.length * array.type.size for array in walk.variables(block, Role.PRIVATE))
        return own + sum(of_function(each.function) for each in walk.expressions(block) if isinstance(each, Call))

    @cache
    def of_function(function: Function) -> int:
        return of(function.body)

    return of(body)


def beyond_limits(
    program: Program, kernel: Kernel, entry: Entry, shared: Sequence[Variable], target: Target
) -> Iterator[Diagnostic]:
    limits, grid = target.table.limits, kernel.grid

    check = partial(_check, target)
    yield from check("units in a cube", limits.units, [(grid.units, grid.span)])
    if limits.units is None or grid.units <= limits.units:
        for axis, units, limit in zip("xyz", entry.cube_dim, limits.cube_dim or (), strict=False):
            yield from check(f"units along {axis}", limit, [(units, grid.span)])
    # The arrays that passes add come first, so that one of the author's is named.
    spans = dict(kernel.allocations)
    in_order = sorted(shared, key=lambda array: (array.kind.id in spans, array.kind.id))
    arrays = [(shared_bytes(array, target), spans.get(array.kind.id, program.span)) for array in in_order]
    yield from check("bytes of shared memory", limits.shared_bytes, arrays)
    yield from check("tensors", limits.buffers, [(1, program.signature.buffers[slot].span) for slot in entry.slots])


def beyond_the_standard(program: Program, bodies: Sequence[Block], target: Target) -> Iterator[Diagnostic]:
    """Warns of what the language's standard does not guarantee, in the bodies of the launches and functions."""
    limits, types = target.table.limits, target.table.types
    extensions = {name for name, row in types.items() if row and not row.is_standard}
    if not (limits.private_bytes or limits.table_items or extensions):
        return
    first_uses = {each.type.element.name: each.span for each in program.signature.parameters}
    tables: dict[Variable, Span] = {}
    for body in bodies:
        variables, span = [], program.span
        for statement in walk.statements(body):
            span = statement.span if statement.span.path == program.span.path else span  # not a library's line
            if isinstance(statement, Declare) and not statement.variable.is_immutable:
                variables.append((_declared_bytes(statement.variable, target), span))
            for expr in walk.subexpressions(*walk.parts(statement)):
                first_uses.setdefault(expr.type.element.name, span)
                if isinstance(expr, Variable) and expr.role is Role.TABLE:
                    tables.setdefault(expr, span)
        # The largest comes last, so that it is named and not a counter that follows it.
        variables.sort(key=itemgetter(0))
        yield from _check(target, "bytes of private variables in one function", limits.private_bytes, variables)
    for table, span in tables.items():
        yield from _check(target, "items in a table", limits.table_items, [(table.length, span)])
    if used := next((name for name in first_uses if name in extensions), None):
        message = f"the kernel needs `{used}`, which standard `{target.name}` lacks"
        yield Diagnostic(message, first_uses[used], "it runs only on runtimes that offer more", severity="warning")


def _declared_bytes(variable: Variable, target: Target) -> int:
    row = target.table.types.get(variable.element.name)
    return variable.length * variable.line_size * ((row and row.shared_size) or variable.element.size)


def _check(target: Target, what: str, limit: int | None, sizes: Sequence[tuple[int, Span]]) -> Iterator[Diagnostic]:
    """Warns if the sizes sum to more than the limit, at the one that takes the running total past it."""
    totals = list(accumulate(size for size, _ in sizes))
    if limit is not None and totals and totals[-1] > limit:
        span = next(span for total, (_, span) in zip(totals, sizes, strict=True) if total > limit)
        message = f"the kernel needs {totals[-1]} {what}, and `{target.name}` guarantees only {limit}"
        yield Diagnostic(message, span, "it runs only on devices that offer more", severity="warning")
