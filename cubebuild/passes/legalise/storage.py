"""Chooses between lines and scalars as the items of each array, and lowers accesses that the target lacks."""

import math

from cubebuild.ir import build, walk
from cubebuild.ir.constants import constant
from cubebuild.ir.nodes import Access, Apply, Expr, Load, Statement, Store
from cubebuild.ir.types import F32, Element, Leaf, Type, integer
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.lower.bounds import flat_access, offset_of
from cubebuild.passes.lower.complexes import held_as
from cubebuild.passes.rewriters import TargetRewriter
from cubebuild.passes.state import State

TENSOR_ALIGNMENT = 16
WORD = 4
IN_WORDS = "words"  # the use of an array that the pass `structs` has found a place for in words


def is_packed(array: Variable, state: State) -> bool:
    """Whether it is a tensor whose items the target cannot address, which is therefore kept in words."""
    if not array.has_length or array.element.size >= WORD or array.element.is_struct:
        return False
    if array.kind.use == IN_WORDS:
        return True
    # The narrow fields of a struct may share words, so if one of them is kept in words, all are.
    others = [held_as(Type(each.element)).element for each in array.kind.leaf.struct.leaves] if array.kind.leaf else []
    return any(_cannot_address(element, state) for element in others or [array.element])


def _cannot_address(element: Element, state: State) -> bool:
    spellings = state.context.spellings
    if element.size >= WORD or spellings.row(integer(8 * element.size)):
        return False
    # With no integer of its width, a float's bits could only be had by way of f32, which changes those of a NaN.
    return not (element.is_float and spellings.row(element)) or element in state.usage.reinterpreted


class ChooseStorage(TargetRewriter):
    """Afterwards a lane of memory is never read on its own, nor written unless the array is private."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        places = (place for each in walk.statements(state.body) for place in walk.places(each))
        # Writing one lane of a vector may rewrite its neighbours, which other units own.
        self.written_by_lane = {place.array for place in places if place.lane and place.array.is_in_memory}

    def is_needed(self) -> bool:
        return any(type.line for type in self.state.usage.types)

    def variable(self, variable: Variable) -> Variable:
        if not self._holds_scalars(variable):
            return variable
        shape = (variable.length * variable.line_size,) if variable.kind.shape else ()
        # A shared array keeps the alignment of its lines, so that each still moves in one piece.
        is_aligned = self.lines.runs_in_tensors_only and variable.role is Role.SHARED and variable.element.bits >= 32
        kind = variable.kind._replace(shape=shape, use="aligned" if is_aligned else variable.kind.use)
        return Variable(kind, variable.type.scalar)

    def access(self, access: Access) -> Access:
        rewritten = super().access(access)
        if not self._holds_scalars(access.array):
            return rewritten
        offset = offset_of(rewritten)
        offset = build.times(offset, constant(access.array.line_size, offset.type.element))
        return flat_access(
            rewritten, build.plus(offset, build.cast(rewritten.lane, offset.type.element)) if rewritten.lane else offset
        )

    def load(self, expr: Load) -> Expr:
        access, type = self.access(expr.access), expr.type
        if access.lane is not None:
            return build.lane(Load(flat_access(access, offset_of(access)), access.array.type), access.lane)
        if type.line and not access.array.type.line and not self._has_runs(access.array, type):
            return build.line([Load(each, access.array.type) for each in self._each(access, type.lanes)])
        return Load(access, type)

    def statement(self, statement: Statement) -> None:
        if not (isinstance(statement, Store) and statement.value.type.line):
            super().statement(statement)
            return
        access, value = self.access(statement.access), self.expr(statement.value)
        if access.array.type.line or self._has_runs(access.array, value.type):
            self.emit(Store(access, value, statement.span))
            return
        element = value.type.element
        match value:
            case Apply("cast", (wide,)) if wide.type.element == F32 and element.is_float and element.size < WORD:
                value = wide  # a narrow local would be rounded once for itself, and once more for each store
        line = self.reusable(value, "stored")
        for lane, each in enumerate(self._each(access, value.type.lanes)):
            item = build.lane(line, lane)
            self.emit(Store(each, item if item.type.element == element else build.cast(item, element), statement.span))

    def _each(self, run: Access, lanes: int) -> list[Access]:
        first = offset_of(run) if lanes == 1 else self.reusable(offset_of(run), "first")
        return [flat_access(run, build.plus(first, constant(lane, first.type.element))) for lane in range(lanes)]

    def _holds_scalars(self, array: Variable) -> bool:
        if not (array.is_in_memory and array.type.line):
            return False
        if array.kind.leaf:  # a field is aligned as its parts are
            return True
        item, row = Type(array.element, min(array.line_size, self.lines.widest)), self.spellings.row(array.element)
        misaligned = self.lines.aligned_to_size and item.size > TENSOR_ALIGNMENT
        converted = row is not None and bool(row.load)
        part_of_a_word = item.size < WORD and is_packed(array, self.state)
        return array in self.written_by_lane or (
            array.has_length and item.lanes > 1 and (misaligned or converted or part_of_a_word)
        )

    def _has_runs(self, array: Variable, line: Type) -> bool:
        """Whether the target can load and store this line at any offset of this array of scalars."""
        if is_packed(array, self.state):
            return (lanes := min(line.lanes, self.lines.widest)) <= 4 and lanes * line.element.size >= WORD
        may_be_unaligned = self.lines.runs_in_tensors_only and array.kind.use != "aligned"
        if not array.has_length and (array.element.is_bool or may_be_unaligned):
            return False
        if (leaf := array.kind.leaf) and self.lines.runs_in_tensors_only:
            return _alignment_of(leaf) % min(line.size, TENSOR_ALIGNMENT) == 0
        return bool(self.lines.load)


def _alignment_of(leaf: Leaf) -> int:
    """Of the first element of each of its arrays, if the tensor's own is no less."""
    steps = (step for step, count in zip(leaf.steps[1:-1], leaf.counts, strict=False) if count > 1)
    return math.gcd(leaf.offset, leaf.struct.size, *steps)
