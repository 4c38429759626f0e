"""The launches that a spec implies: zeroing a tensor, copying one, and working out an indirect grid.

They are ordinary kernels in the body's language, so no runner or launcher needs a way of its own to do these things.
"""

import ast
import copy
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cubebuild.ir import walk
from cubebuild.ir.program import INDIRECT_FOLD, Chore, Grid, Kernel, Parameter, Signature
from cubebuild.ir.scalars import owner_of
from cubebuild.ir.types import Element
from cubebuild.ir.variables import Role
from cubebuild.spec.code import Code
from cubebuild.spec.specialise import Residual, product, to_formula, whole_cubes
from cubebuild.support.diagnostics import Span
from cubebuild.symbolic.formula import FUNCTIONS, Formula

GRID_TOO_LARGE = "a grid that reads a tensor is too large to launch"

_CUBE_DIM = 256
_ONE = Formula("1")
_MOST = 2**31 - 2**16  # of cubes, or of units in 32 bits. Padding either of them up cannot overflow
# The operators that can overflow, each with the size of its result as a float.
_MAGNITUDES: dict[type[ast.operator], str] = {
    ast.Add: "abs(f32({}) + f32({}))",
    ast.Sub: "abs(f32({}) - f32({}))",
    ast.Mult: "abs(f32({}) * f32({}))",
    ast.Pow: "abs(f32({})) ** f32({})",
    ast.LShift: "abs(f32({})) * exp2(f32({}))",
}


class Written(Code):
    """A body that stands in no file. All of it has the place of what implies it."""

    def __init__(self, lines: Sequence[str], span: Span) -> None:
        self.text, self._place = "\n".join(lines), span
        self._lines, self._origin = list(lines), (0, 0)

    @property
    def file_text(self) -> str:
        return self.text

    def statements(self) -> list[ast.stmt]:
        return ast.parse(self.text).body

    def _span(self, number: int, start: int, end: int) -> Span:
        return self._place


class Draft(NamedTuple):
    chore: Chore
    name: str
    grid: Grid
    body: Written
    scope: Mapping[str, str]  # each name that the body sees, and the spec's that it stands for


def zeroing(tensor: Parameter) -> Draft:
    if tensor.placement:
        lines = ["rest = ABSOLUTE_POS"]
        for axis in reversed(range(len(tensor.shape))):
            lines += [f"i{axis} = rest % target.shape[{axis}]", *[f"rest //= target.shape[{axis}]"] * (axis > 0)]
        place = f"target[{', '.join(f'i{axis}' for axis in range(len(tensor.shape)))}]"
    else:
        lines, place = [], "target.flat[ABSOLUTE_POS]"
    return _for_each_item("zero", tensor, [*lines, *_zeroed(place, tensor.type.element)], {}, tensor.span)


def _zeroed(place: str, element: Element, depth: int = 0) -> list[str]:
    if not element.fields:
        zero = "False" if (element.part or element).is_bool else "0"
        return [f"{place} = {element}({zero}, {zero})" if element.part else f"{place} = {zero}"]
    lines = []
    for field in element.fields:
        counters = [f"k{depth + axis}" for axis in range(len(field.shape))]
        lines += [f"{'    ' * at}for {k} in range({field.shape[at]}):" for at, k in enumerate(counters)]
        inner = f"{place}.{field.name}" + (f"[{', '.join(counters)}]" if counters else "")
        lines += ["    " * len(counters) + each for each in _zeroed(inner, field.type.element, depth + len(counters))]
    return lines


def copying(target: Parameter, source: Parameter, span: Span) -> Draft:
    lines = ["target.flat[ABSOLUTE_POS] = source.flat[ABSOLUTE_POS]"]
    return _for_each_item("copy", target, lines, {"source": source.name}, span)._replace(name=f"copy_{source.name}")


def exchanging(first: Parameter, second: Parameter, span: Span) -> Draft:
    a, b = "target.flat[ABSOLUTE_POS]", "other.flat[ABSOLUTE_POS]"
    return _for_each_item("exchange", first, [f"held = {a}", f"{a} = {b}", f"{b} = held"], {"other": second.name}, span)


def _for_each_item(chore: Chore, tensor: Parameter, lines: list[str], scope: dict[str, str], span: Span) -> Draft:
    extents = [Residual(each.tree, int) if each.constant is None else int(each.constant) for each in tensor.shape]
    cubes = to_formula(whole_cubes(product(extents), _CUBE_DIM * tensor.type.lanes))
    body = Written(["if ABSOLUTE_POS < target.size:", *(f"    {line}" for line in lines)], span)
    grid = Grid((_CUBE_DIM, 1, 1), (cubes, _ONE, _ONE), span)
    return Draft(chore, f"{chore}_{tensor.name}", grid, body, {"target": tensor.name, **scope})


def sizing(kernel: Kernel, signature: Signature) -> Draft:
    """It refuses more cubes than the host would allow a direct launch, which the optimiser relies on."""
    grid, indirect, index = kernel.grid, kernel.grid.indirect, signature.index_type
    assert indirect is not None and signature.error_word is not None
    most = _MOST // grid.units if index.bits < 64 and _numbers_its_units(kernel) else _MOST
    most //= max(math.prod(int(each.constant) for each in grid.cubes if each.constant is not None), 1)
    in_kernel, lines, counts, before, excesses = _InKernel(signature), [], [], list[str](), []
    for axis, extent, cubes, side in zip("xyz", indirect.extents, grid.cubes, grid.cube_dim, strict=True):
        if cubes.constant is not None:
            counts.append(cubes.text)
            continue
        side = side if indirect.counts_units else 1
        wanted = f"{index}({in_kernel.text(extent.tree)})"
        if overflows := in_kernel.overflows(extent.tree):
            wanted = f"{index}({index.max}) if {' or '.join(overflows)} else {wanted}"
        count = f"clamp(wanted_{axis}, 0, {min(most * side, int(index.max) + 1 - 2**16)})"
        count = f"i32({count if side == 1 else f'ceil_div({count}, {side})'})"
        count = f"min({count}, {most} // max({' * '.join(before)}, 1))" if before else count
        lines += [f"wanted_{axis} = {wanted}", f"{axis} = {count}"]
        excesses.append(f"wanted_{axis} > {index}({axis}) * {side}")
        counts.append(axis)
        before.append(axis)
    lines += [
        f"total = {' * '.join(each for each in counts if each != '1')}",
        f"is_too_large = total > 0 and ({' or '.join(excesses)})",
        f"assert not is_too_large, {GRID_TOO_LARGE!r}",
        "if is_too_large:",
        f"    error_word[0] = {signature.error_word.places.index(grid.span) + 1}",
        "    total = 0",
        f"cubes[0] = -1 if is_too_large else {counts[0]}",
        f"cubes[1] = {counts[1]}",
        f"cubes[2] = {counts[2]}",
        f"# For an indirect dispatch, which takes at most {INDIRECT_FOLD[0]} cubes along an axis.",
        f"rows = max(ceil_div(total, {INDIRECT_FOLD[0]}), 1)",
        "dispatch[0] = ceil_div(total, rows)",
        "dispatch[1] = rows",
        "dispatch[2] = 1",
    ]
    scope = {"cubes": indirect.cubes, "dispatch": indirect.dispatch, "error_word": indirect.error_word}
    alone = Grid((1, 1, 1), (_ONE, _ONE, _ONE), grid.span, trips=grid.trips)
    return Draft("grid", f"grid_of_{kernel.name}", alone, Written(lines, grid.span), scope | in_kernel.scope)


def _numbers_its_units(kernel: Kernel) -> bool:
    whole = kernel.asserted or kernel.body
    bodies = (whole, *(function.body for function in walk.functions(whole)))
    return any(each.name.startswith("ABSOLUTE_POS") for body in bodies for each in walk.variables(body, Role.BUILTIN))


class _InKernel(ast.NodeTransformer):
    """Puts each integer in the index type, and each name where it can hide nothing."""

    def __init__(self, signature: Signature) -> None:
        self.index = signature.index_type
        self.elements = {each.name: each.type.element for each in (*signature.parameters, *signature.temporaries)}
        self.elements |= signature.scalars
        self.scope: dict[str, str] = {}
        self._saturates = False  # whether the last text has a wider integer, which is held to the index type's range

    def text(self, node: ast.expr) -> str:
        self._saturates = False
        return f"({ast.unparse(self.visit(copy.deepcopy(node)))})"

    def overflows(self, node: ast.expr) -> list[str]:
        """Conditions, of which one holds if the index type cannot work this out. Each is safe if none before holds."""
        limit = self.index.max * (1 - 2**-16)  # which leaves room for rounding
        match node:
            case ast.IfExp(test, body, orelse):
                arms = [" or ".join(self.overflows(each)) or "False" for each in (body, orelse)]
                chosen = f"(({arms[0]}) if {self.text(test)} else ({arms[1]}))"
                return [*self.overflows(test), *[chosen] * (arms != ["False"] * 2)]
            case ast.BoolOp(op, [first, *rest]):
                later = " or ".join(self.overflows(ast.BoolOp(op, rest) if rest[1:] else rest[0]))
                goes_on = f"{'not ' * isinstance(op, ast.Or)}{self.text(first)}"
                return [*self.overflows(first), *[f"({goes_on} and ({later}))"] * bool(later)]
            case ast.Call(ast.Name("min" | "max" | "clamp"), operands):  # for which a saturated number is good enough
                return [each for operand in operands for each in self.overflows(operand)]
            case ast.Call(_, operands):
                pass
            case _:
                operands = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        found = [each for operand in operands for each in self.overflows(operand)]
        if isinstance(node, ast.BinOp | ast.Call | ast.Compare):
            texts = []
            for operand in operands:
                texts.append(self.text(operand))
                found += [f"abs(f32({texts[-1]})) > {limit}"] * self._saturates
            if isinstance(node, ast.BinOp) and (magnitude := _MAGNITUDES.get(type(node.op))):
                found.append(f"{magnitude.format(*texts)} > {limit}")
        return found

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._as_index(self._own(node.id), self.elements.get(node.id, self.index))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        assert ast.unparse(node.func) in FUNCTIONS
        return ast.Call(node.func, [self.visit(each) for each in node.args], [])

    def visit_Subscript(self, node: ast.expr) -> ast.expr:
        place, element = self._place(node)
        return self._as_index(ast.unparse(place), element)

    visit_Attribute = visit_Subscript

    def _place(self, node: ast.expr) -> tuple[ast.expr, Element]:
        if not isinstance(node, ast.Subscript | ast.Attribute):
            name = ast.unparse(node)
            return ast.Name(self._own(name)), self.elements[name]
        outer, element = self._place(node.value)
        if isinstance(node, ast.Subscript):
            return ast.Subscript(outer, self.visit(node.slice)), element
        if not isinstance(node.value, ast.Name):  # which would make this `flat`
            element = next(each.type.element for each in element.fields if each.name == node.attr)
        return ast.Attribute(outer, node.attr), element

    def _own(self, name: str) -> str:
        self.scope[f"given_{owner_of(name)}"] = owner_of(name)
        return f"given_{name}"

    def _as_index(self, text: str, element: Element) -> ast.expr:
        if element.is_int and element != self.index:
            self._saturates |= element.max > self.index.max
            text = f"min({text}, {self.index.max})" if element.max > self.index.max else text
            text = f"max({text}, {-self.index.max})" if element.min < self.index.min else text
            text = f"{self.index}({text})"
        return ast.parse(text, mode="eval").body
