"""A `bitcast` between types of different widths, as shifts of lanes, unless the target can cast whole lines."""

from functools import reduce

from cubebuild.ir import build
from cubebuild.ir.nodes import Apply, Expr
from cubebuild.ir.types import Type, integer
from cubebuild.passes.rewriters import TargetRewriter


class LowerBitcasts(TargetRewriter):
    def is_needed(self) -> bool:
        return "bitcast" in self.state.usage.ops

    def apply(self, expr: Apply) -> Expr:
        if expr.op != "bitcast" or expr.type.line == expr.args[0].type.line:
            return super().apply(expr)
        source, result = expr.args[0].type, expr.type
        is_whole = all(each.lanes > 1 or (not each.line and each.element.bits >= 32) for each in (source, result))
        if is_whole and source.size <= self.lines.bitcast_bytes:
            whole = build.bitcast(self.expr(expr.args[0]), _as_integers(source))
            return build.bitcast(Apply("bitcast", (whole,), _as_integers(result), expr.span), result)
        old, new = integer(8 * source.element.size), integer(8 * result.element.size)
        bits = self.reusable(build.bitcast(self.expr(expr.args[0]), source.of(old)), "bits")
        lanes = [build.lane(bits, lane) for lane in range(source.lanes)] if source.line else [bits]
        if old.bits >= new.bits:
            pieces = [
                build.cast(_shifted("raw_shr", lane, by), new) for lane in lanes for by in range(0, old.bits, new.bits)
            ]
        else:
            per_piece = new.bits // old.bits
            placed = [
                _shifted("raw_shl", build.cast(lane, new), at % per_piece * old.bits) for at, lane in enumerate(lanes)
            ]
            pieces = [reduce(_union, placed[at : at + per_piece]) for at in range(0, len(placed), per_piece)]
        return build.bitcast(build.line(pieces) if result.line else pieces[0], result)


def _as_integers(type: Type) -> Type:
    return type if type.element.is_int else type.of(integer(8 * type.element.size))


def _shifted(op: str, value: Expr, by: int) -> Expr:
    return build.apply(op, value, by) if by else value


def _union(a: Expr, b: Expr) -> Expr:
    return build.apply("bit_or", a, b)
