"""Has z3 confirm the bounds checks that the optimiser drops, in the random kernels of differential/indices.py.

    python tests/campaigns/dropped_checks.py FIRST_SEED END_SEED

The pass `bounds` runs as it does for `cpu`, hoisting included, except that each access keeps its axes. The checks that
stay are then plain conditions, so the engine of `prove`, which shares no reasoning with the pass, must find each
access in bounds. Signed arithmetic is made to wrap first, as the pass may not assume that it never does.
"""

import sys
from collections import Counter
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from building import program_of
from differential import indices

from cubebuild.ir import build
from cubebuild.ir.nodes import Access, Subscript
from cubebuild.ir.rewrite import Rewriter
from cubebuild.ir.types import I32, U32, Type
from cubebuild.passes.lower import bounds
from cubebuild.passes.pipeline import PASSES, run_passes
from cubebuild.prove.doubts import Property
from cubebuild.prove.engine import examine


class _Wrapping(Rewriter):
    def apply(self, expr):
        if expr.op in ("add", "sub", "mul", "neg") and expr.type == Type(I32):
            return build.cast(build.apply(expr.op, *(build.cast(each, U32) for each in self.exprs(expr.args))), I32)
        return super().apply(expr)


def _axes(checker, access, positions, subscripts):
    """In place of one offset. The pass shortens the last axis for a run of items, which the engine does by itself."""
    pairs = zip(positions, access.subscripts, strict=True)
    return tuple(Subscript(position, checker.expr(each.extent), checker.expr(each.stride)) for position, each in pairs)


def _with_axes(access, axes, lane=None):
    return Access(access.array, axes, lane, access.span)


def verdict(body, args=indices.ARGS, launch=indices.LAUNCH, seconds=10):
    program, at = program_of(body, args, launch), [each.name for each in PASSES].index("bounds")
    [state] = run_passes(program, None, PASSES[:at])
    with patch.object(bounds.CheckBounds, "_offset", _axes), patch.object(bounds, "flat_access", _with_axes):
        [state] = PASSES[at].run([state._replace(hoists_checks=True)])
    kernel = state.kernel._replace(body=_Wrapping(state.ids).block(state.body))
    doubts = examine(program._replace(kernels=(kernel,)), {}, seconds, only=Property.BOUNDS, witnesses=False)
    if not doubts:
        return "confirmed"
    return f"{'out of time' if doubts[0].timed_out else 'NOT CONFIRMED'}: {doubts[0].span.text.strip()}"


def body_of(seed):
    writer = indices.Writer(seed)
    writer.declare()
    writer.block(2)
    return "\n".join(writer.lines)


if __name__ == "__main__":
    counts = Counter()
    for number in range(int(sys.argv[1]), int(sys.argv[2])):
        found = verdict(body_of(number))
        print(f"seed {number}: {found}", flush=True)
        counts[found.partition(":")[0]] += 1
    print(", ".join(f"{count} {name}" for name, count in counts.items()))
    sys.exit(any(name.isupper() for name in counts))
