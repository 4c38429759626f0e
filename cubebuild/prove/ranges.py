"""What a spec's `ranges` let a proof assume of its integer inputs."""

import ast
import math
from contextlib import suppress

from cubebuild.ir.program import Signature
from cubebuild.prove.doubts import Ranges
from cubebuild.spec.code import Code
from cubebuild.spec.declarations import Declarations
from cubebuild.spec.model import InputRange, KernelSpec, Variant, entry_for
from cubebuild.spec.specialise import Residual, Specialiser, to_formula
from cubebuild.support.diagnostics import SpecError
from cubebuild.symbolic.formula import Formula


def ranges_of(spec: KernelSpec, variant: Variant, signature: Signature) -> Ranges:
    """Of an expression that makes data, only a plain `randint` says which values it can give."""
    scope = Declarations(spec, variant.strategy, variant.settings).scope()

    def end(code: Code, node: ast.expr, is_upper: bool) -> Formula | None:
        with suppress(SpecError):  # it is written in the language of `compute`, which says more than a formula can
            value = Specialiser(code, scope).number(node)
            if isinstance(value, Residual):
                formula = to_formula(value)
                return formula if value.kind is int and formula.names <= set(signature.sizes) else None
            if not isinstance(value, float) or math.isfinite(value):
                return to_formula(math.floor(value) if is_upper else math.ceil(value))
        return None

    found: dict[str, tuple[Formula | None, Formula | None]] = {}
    integers = (each for each in signature.by_field().parameters if each.type.element.is_int)
    for name, owner in ((name, each) for each in integers for name in dict.fromkeys([each.name, *each.scalars])):
        match stated := entry_for(owner.name, spec.ranges):
            case InputRange(low, high):
                found[name] = end(low, low.expression(), False), end(high, high.expression(), True)
            case Code():
                match stated.expression():
                    case ast.Call(ast.Name("randint"), [start, stop], []):
                        first, beyond = end(stated, start, False), end(stated, stop, False)
                        if first and beyond:
                            found[name] = first, Formula(f"({beyond}) - 1")
    return found
