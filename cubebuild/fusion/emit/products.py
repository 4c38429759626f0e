"""Matrix products, as calls of the `matmul` library with classes that do the fused reads and writes.

Which of its functions to call, on what grid and for which sizes, is stated once, by the strategies of the shipped
`matmul` kernel. For `y = max(x @ w, 0)`, its `multiply_staged(left(), right(), result(), m, n, k, ...)` stands for a
call of that function with a `Left` that reads x, a `Right` that reads w, and a `Result` that takes the `max`.
"""

import ast
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from cubebuild.fusion.emit.body import Body, alias
from cubebuild.fusion.emit.syntax import Piece, call, quote
from cubebuild.fusion.emit.values import LineAxis, ValueEmitter
from cubebuild.fusion.plan.model import PlanLaunch
from cubebuild.fusion.sizes import AXIS, ONE, VALUE, ZERO, Size, axis, product
from cubebuild.ir.program import DeviceKind
from cubebuild.spec.model import KernelSpec, Stage, Strategy
from cubebuild.spec.reading.loader import shipped_kernel


def matmul() -> KernelSpec:
    return shipped_kernel("matmul", "matmul")


@cache
def methods(device: DeviceKind, are_stored: bool) -> list[Strategy]:
    """The strategies of `matmul` for this kind of device and these factors. The last is for any sizes."""
    found = []
    for each in matmul().strategies:
        is_for_cpus = each.default_on == ("cpu",) or "cpu" in (each.targets or ())
        if is_for_cpus == (device == "cpu") and (are_stored or not copies_its_factors(each)):
            found.append(each)
    last = next(each for each in found if device in each.default_on and not each.when and not each.require)
    return [*(each for each in found if each is not last), last]


def copies_its_factors(method: Strategy) -> bool:
    return any(ast.unparse(_call_in(stage).func) == "multiply_fragments_async" for stage in method.stages)


class _Factor(NamedTuple):
    value: int
    down: int  # the axis of its rows
    across: int
    by_rows: bool  # whether more of what it reads lies side by side along a row


def _factors(launch: PlanLaunch) -> Iterator[_Factor]:
    *_, row, column, depth = range(len(launch.extents))
    (value,) = (value for value in launch.values if value.op == "product")
    for factor, (down, across) in zip(value.operands, ((row, depth), (depth, column)), strict=True):
        offsets = [launch.values[each].index for each in launch.needed_by([factor]) if launch.values[each].op == "load"]
        dense = [sum(offset is not None and offset.stride(k) == ONE for offset in offsets) for k in (down, across)]
        yield _Factor(factor, down, across, dense[1] >= dense[0])


def has_stored_factors(launch: PlanLaunch) -> bool:
    return all(_first_stored_row(launch, each) is not None for each in _factors(launch))


def _first_stored_row(launch: PlanLaunch, factor: _Factor) -> Size | None:
    """Where a batch starts, if the factor or its transpose is simply some of a tensor's rows."""
    value = launch.values[factor.value]
    if value.op != "load" or value.index is None or value.detail in launch.writes or value.index.numbers(VALUE):
        return None
    if value.is_one_at_a_time:
        return None
    slow, fast = (factor.down, factor.across) if factor.by_rows else (factor.across, factor.down)
    first, rest = (value.index - axis(slow) * launch.extents[fast] - axis(fast)).divided(launch.extents[fast])
    return first if rest == ZERO and not first.numbers(AXIS) & {slow, fast} else None


def dimensions(launch: PlanLaunch) -> dict[str, Size]:
    *batch, m, n, k = launch.extents
    return {"batch": product(batch), "m": m, "n": n, "k": k}


def library_call(stage: Stage, values: Mapping[str, Piece]) -> ast.expr:
    """The call that this launch of a shipped kernel makes, with our own value for each thing that it passes."""

    def ours(argument: ast.expr) -> Piece:
        match argument:
            case ast.Name(name):
                return values[name]
            case ast.Call(ast.Name(name), []):
                return call(values[name])
        return ast.Constant(ast.literal_eval(argument))

    theirs = _call_in(stage)
    return call(ast.unparse(theirs.func), *map(ours, theirs.args))


def _call_in(stage: Stage) -> ast.Call:
    found = stage.body and stage.body.expression()
    assert isinstance(found, ast.Call) and not found.keywords, "each launch that fusion borrows must be one plain call"
    return found


def define_classes(body: Body, launch: PlanLaunch, are_copied: bool) -> dict[str, Piece]:
    """The two operands and the result, with the methods that specs/lib/matmul.yaml asks for."""
    *batch, row, column, depth = range(len(launch.extents))
    (number,) = (k for k, value in enumerate(launch.values) if value.op == "product")
    has_lines = launch.takes_lines(row, column, depth) and not any(
        body.spec.elements[each.type].part for each in launch.values
    )
    classes: dict[str, Piece] = {}

    def block_at(h: ast.expr, positions: Mapping[int, ast.expr], lanes: LineAxis | None = None) -> ValueEmitter:
        block = ValueEmitter(body, launch).at(positions, lanes)
        block.unflatten(h, batch)
        return block

    for side, each in zip(("left", "right"), _factors(launch), strict=True):
        factor, down, across, by_rows = each
        with body.new_class(side.title()) as classes[side]:
            with body.method("__init__"):
                body.emit("self.along = {}", int(by_rows))
            if are_copied and (first := _first_stored_row(launch, each)) is not None:
                with body.method("stored", "h") as (h,):
                    block, tensor = block_at(h, {}), alias(launch.values[factor].detail)
                    rows, columns = map(block.extent, (down, across) if by_rows else (across, down))
                    body.emit("return rows_of({}.flat, {})[{}:][:{}]", tensor, columns, block.size(first), rows)
                continue
            with body.method("at", "h", "i", "j") as (h, i, j):
                body.emit("return {}", *block_at(h, {down: i, across: j}).evaluate([factor]))
            with body.method("run", "h", "i", "j", "L") as (h, i, j, width):
                if has_lines:
                    block = block_at(h, {down: i, across: j}, LineAxis(across if by_rows else down, width))
                    body.emit("return {}", block.splat(factor, *block.evaluate([factor])))
                    continue
                values = body.let("values", quote("line({}, {})(0)", launch.values[factor].type, width))
                with body.under("for {} in unroll({})", lane := body.fresh("lane"), width):
                    place = (i, quote("{} + {}", j, lane)) if by_rows else (quote("{} + {}", i, lane), j)
                    body.emit("{}[{}] = self.at({}, {}, {})", values, lane, h, *place)
                body.emit("return {}", values)

    with body.new_class("Result") as classes["result"], body.method("put", "h", "i", "j", "total") as (h, i, j, total):

        def put(element: ast.expr, position: ast.expr, lanes: LineAxis | None = None) -> None:
            block = block_at(h, {row: i, column: position}, lanes)
            block.known[number] = body.named(block.name(number), element)
            block.store(launch.stores)

        with body.under("if type({}) == f32", total):
            put(total, j)
        with body.under("else"):
            if has_lines:
                put(total, j, LineAxis(column, call("len", total)))
            else:
                with body.loop("lane", 0, call("len", total)) as lane:
                    put(quote("{}[{}]", total, lane), quote("{} + {}", j, lane))
    return classes
