"""Checks that a body is well scoped and well typed. A failure is a bug in cubebuild, never in a spec."""

from typing import assert_never

from cubebuild.ir import effects, walk
from cubebuild.ir.effects import Effect
from cubebuild.ir.extensions import PART, Extension, LinePart, Parted, RegisterType
from cubebuild.ir.nodes import (
    Access,
    Apply,
    Assert,
    Assign,
    Block,
    Call,
    Declare,
    Expr,
    If,
    Jump,
    Load,
    Range,
    Return,
    Statement,
    Store,
    While,
)
from cubebuild.ir.printer import format_expr
from cubebuild.ir.types import BOOL, CONDITION, F32, I32, U32, Type, integer, parts_of
from cubebuild.ir.variables import LOCALS, Role, Variable
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.tables import OPERATIONS


class InvalidIR(CubebuildError):
    """A part of the compiler broke the IR's rules."""


def validate(body: Block, author: str, extensions: Extension = Extension.NONE) -> None:
    """`author` names the part that made the body."""
    try:
        _block(body, set(), None, extensions, in_loop=False)
        for function in walk.functions(body):
            _block(function.body, set(function.parameters), function.result, extensions, in_loop=False)
    except InvalidIR as problem:
        raise InvalidIR(f"{author} made invalid IR: {problem}") from None


def _require(holds: object, rule: str, *about: Expr) -> None:
    if not holds:
        raise InvalidIR(", ".join([rule, *(f"`{format_expr(expr)}` ({expr.type})" for expr in about)]))


def _block(block: Block, outer: set[Variable], result: Type | None, extensions: Extension, in_loop: bool) -> None:
    in_scope = set(outer)
    for statement in block:
        declared = _declared_by(statement)
        visible = (
            in_scope | {statement.setup.variable} if isinstance(statement, While) and statement.setup else in_scope
        )
        for part in walk.parts(statement):
            is_read = part is not declared or (isinstance(statement, Declare) and part is statement.value)
            for expr in walk.subexpressions(part) if is_read else ():
                _expression(expr, visible, extensions)
        _statement(statement, result, in_loop)
        if declared:
            _require(declared not in in_scope, "declared twice", declared)
        if isinstance(statement, If):
            for arm in walk.blocks(statement):
                _block(arm, in_scope, result, extensions, in_loop)
        elif isinstance(statement, Range):
            _block(statement.body, in_scope | {statement.counter}, result, extensions, in_loop=True)
        elif isinstance(statement, While):
            header = (statement.setup, statement.advance) if statement.setup and statement.advance else ()
            _block(header, in_scope, result, extensions, in_loop)
            _block(statement.body, visible, result, extensions, in_loop=True)
        elif declared:
            in_scope.add(declared)


def _declared_by(statement: Statement) -> Variable | None:
    match statement:
        case Declare(variable) | Range(variable):
            return variable
        case Effect(result=Variable(is_immutable=True) as variable):
            return variable
    return None


def _statement(statement: Statement, result: Type | None, in_loop: bool) -> None:
    for place in walk.writes(statement):
        _require(place.array.role not in (Role.INPUT, Role.TABLE), "this is read-only", place.array)
    match statement:
        case Declare(variable, None):
            is_filled_later = isinstance(variable.type, Parted)  # by a loop over its parts
            _require(not variable.is_immutable or is_filled_later, "an immutable local needs a value", variable)
        case Declare(variable, value) if value is not None:
            _require(value.type == variable.type, "a local keeps its type", variable, value)
        case Assign(variable, value, lane):
            _require(variable.role is Role.MUTABLE or lane == PART, "only a mutable local is assigned", variable)
            _require(value.type == _picked(variable.type, lane), "a local keeps its type", variable, value)
        case Store(access, value):
            _access(access, value.type)
        case If(condition) | While(condition) | Assert(condition):
            _require(condition.type == CONDITION, "a condition is a bool", condition)
        case Jump(to):
            _require(in_loop, f"`{to}` is outside a loop")
        case Return(value):
            _require((value.type if value else None) == result, f"the result must be {result}")
        case Effect():
            for place in statement.places:
                _access(place, _picked(place.array.type, place.lane))
            _require(_is_well_formed(statement), f"wrong operands for `{statement.op}`", *walk.parts(statement))


def _is_well_formed(effect: effects.AnyEffect) -> bool:
    def gives(type: Type) -> bool:
        return effect.result is None or effect.result.type == type

    match effect:
        case effects.AtomicLoad() | effects.AtomicStore() | effects.AtomicUpdate() | effects.AtomicCas():
            item = effect.place.array.type.scalar
            return effect.place.array.is_in_memory and all(arg.type == item for arg in effect.args) and gives(item)
        case effects.PlaneElect():
            return gives(CONDITION)
        case effects.PlaneBallot(vote):
            return vote.type == CONDITION and gives(Type(U32, 4))
        case effects.PlaneReduce(_, value) | effects.PlaneScan(_, value):
            return gives(value.type)
        case effects.PlaneShuffle(_, value, lane):
            return lane.type == Type(U32) and gives(value.type)
        case effects.MatrixNew() | effects.MatrixFill() | effects.MatrixCast() | effects.Mma():
            return all(place.array.role is Role.MATRIX for place in effect.places)
        case effects.MatrixMap(target, value):
            return target.array.role is Role.MATRIX and value.type == target.array.type
        case effects.MatrixReduce(_, target, source):
            return target.array.role is source.array.role is Role.MATRIX
        case effects.MatrixLoad(fragment, memory) | effects.MatrixStore(memory, fragment):
            return fragment.array.role is Role.MATRIX and memory.array.is_in_memory
        case effects.Arrive(barrier) | effects.Wait(barrier):
            return barrier.array.role is Role.BARRIER
        case effects.CopyAsync(tile, tensor) | effects.TileLoad(tile, tensor) | effects.TileStore(tensor, tile):
            return tile.array.role is Role.SHARED and tensor.array.has_length
        case effects.UniformLoad(place) | effects.LoadMatrices(_, place) | effects.CopyInstruction(_, place):
            return place.array.role is Role.SHARED
        case effects.MmaInstruction(total=total):
            return gives(total.type)
        case effects.RoundPair(_, low, high):
            return low.type == high.type == Type(F32) and gives(Type(U32))
        case effects.Fence() | effects.Prefetch() | effects.RegionMarker():
            return effect.result is None
        case _:
            assert_never(effect)


def _picked(line: Type, lane: Expr | None) -> Type:
    """The type of what `lane` picks out."""
    return line if lane is None else LinePart(*line) if lane == PART and isinstance(line, Parted) else line.scalar


def _access(access: Access, type: Type) -> None:
    array = access.array
    _require(array.is_array, "only an array is indexed", array)
    _require(not array.element.is_struct, "an access names a field of a struct", array)
    fits = type == _picked(array.type, access.lane) or array.type == type.scalar
    _require(fits, f"the array does not hold {type}", array)
    for subscript in access.subscripts:
        index = subscript.index
        _require(index.type.element.is_int and not index.type.line, "an index is an integer", index)


def _expression(expr: Expr, in_scope: set[Variable], extensions: Extension) -> None:
    if expr.type.line:
        _require(not (expr.type.element.is_bool and Extension.MASKS in extensions), "not yet a mask", expr)
        _require(not isinstance(expr.type, RegisterType) or Extension.PARTS in extensions, "split too early", expr)
    match expr:
        case Variable():
            _require(expr.role not in LOCALS or expr in in_scope, "out of scope", expr)
        case Load(access, type):
            _access(access, type)
        case Call(function, args):
            _require([a.type for a in args] == [p.type for p in function.parameters], "wrong arguments", expr)
        case Apply(_, args):
            masks = any(arg.type.line for arg in args) and Extension.MASKS in extensions
            _require(_is_well_typed(expr, masks), "ill-typed", expr, *expr.args)


def _is_well_typed(expr: Apply, masks: bool) -> bool:
    types, result = [arg.type for arg in expr.args], expr.type
    match expr.op:
        case "part":
            return expr.args[1] == PART and result == _picked(types[0], PART)
        case "join" | "split" if len(types) == 1:
            return (types[0], result)[:: 1 if expr.op == "join" else -1] == (Parted(*result), Type(*result))
        case "whole_mask":
            return masks and types == [result]
        case "lane_any" | "lane_all" if masks:
            return types[0] == types[0].of(I32) and result == CONDITION
        case "cast" | "raw_cast":
            return types[0].line == result.line and not result.element.is_bool
        case "bitcast":
            return types[0].size == result.size
        case "splat" | "line":
            return bool(result.line) and types == [result.scalar] * (1 if expr.op == "splat" else result.lanes)
        case "lane":
            return bool(types[0].line) and result == types[0].scalar and types[1].element.is_int
        case "join":
            return types[0] == types[1] == result.of(result.element.part or BOOL)
        case "real" | "imag":
            return result == types[0].of(types[0].element.part or BOOL)
        case "pack":
            return types[0] == parts_of(result)
        case "unpack":
            return result == parts_of(types[0])
        case "if":
            return types == [CONDITION, result, result]
        case "and" | "or":
            return types == [CONDITION, CONDITION] and result == CONDITION
        case "shl" | "shr" | "raw_shl" | "raw_shr":  # a target may ask for a count of one type
            return (
                result == types[0] == types[1].of(result.element) and result.element.is_int and types[1].element.is_int
            )
    row = OPERATIONS[expr.op]
    shared = types[row.operands.index("T")]
    truth = shared.of(integer(shared.element.bits, signed=True) if masks else BOOL)
    wanted = shared.scalar if row.form == "reduction" else truth if row.result == "bool" else shared
    operands = [shared if rule == "T" else truth for rule in row.operands]
    return types == operands and result == wanted and any(group in row.on for group in shared.element.groups)
