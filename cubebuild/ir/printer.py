"""The IR as text for people: what `cubebuild ir` shows."""

from collections.abc import Iterator
from typing import assert_never

from cubebuild.ir import build, walk
from cubebuild.ir.effects import Effect
from cubebuild.ir.nodes import (
    Access,
    Apply,
    Assert,
    Assign,
    Barrier,
    Block,
    Call,
    Comment,
    Declare,
    Expr,
    Function,
    If,
    Jump,
    Load,
    Print,
    Range,
    Return,
    Statement,
    Store,
    While,
)
from cubebuild.ir.order import described
from cubebuild.ir.program import Grid, Parameter, Program
from cubebuild.ir.sources import TYPE_MARK, OwnSource, written
from cubebuild.ir.variables import Role, Variable

SYMBOLS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "floor_div": "//",
    "mod": "%",
    "shl": "<<",
    "shr": ">>",
    "bit_and": "&",
    "bit_or": "|",
    "bit_xor": "^",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "and": "and",
    "or": "or",
    "neg": "-",
    "bit_not": "~",
    "not": "not ",
}


def format_program(program: Program) -> str:
    signature = program.signature
    lines = [f"program {program.symbol}", *(f"  setting {name} = {value}" for name, value in program.settings)]
    lines += [f"  size {size}: {signature.index_type}" for size in signature.sizes]
    lines += [f"  {_parameter(parameter)}" for parameter in signature.parameters]
    lines += [f"  {_parameter(each).replace('out', 'temporary', 1)}" for each in signature.temporaries]
    lines += [f"  require {requirement.condition.text}" for requirement in signature.requirements]
    lines += [f"  {line}" for line in described(program.order, [f"launch {each.name}" for each in program.kernels])]
    for kernel in program.kernels:
        for function in walk.functions(kernel.body):
            lines += ["", *_function(function)]
        for own in kernel.sources:
            lines += ["", f"kernel {program.entry_name(kernel)} on {own.target}: {_grid(own.grid)}", *_file(own.source)]
        if kernel.has_body:
            lines += ["", f"kernel {program.entry_name(kernel)}: {_grid(kernel.grid)}", *_body(kernel.body)]
        if kernel.asserted is not None:
            for function in walk.functions(kernel.asserted):
                lines += ["", *_function(function)] * (function not in walk.functions(kernel.body))
            lines += ["", f"kernel {program.entry_name(kernel)}, with its assertions and before any pass"]
            lines += _body(kernel.asserted)
    return "\n".join(lines) + "\n"


def _grid(grid: Grid) -> str:
    if grid.indirect:
        return f"cube_dim {list(grid.cube_dim)}, cubes in {grid.indirect.cubes}"
    return f"cube_dim {list(grid.cube_dim)}, cubes [{', '.join(count.text for count in grid.cubes)}]"


def _file(source: OwnSource) -> list[str]:
    params = (
        f"[{', '.join(each)}]" if isinstance(each, list) else each or "null" for each in map(written, source.params)
    )
    lines = [f"file {source.file.path}", *(f"define {name} = {value}" for name, value in source.file.defines)]
    lines += [f"constant {name} = {value}" for name, value in source.constants]
    lines += [f"cube_dim at each launch [{', '.join(map(str, source.sides))}]"] * bool(source.sides)
    lines += [f"shared_bytes {size}" for size in source.shared_bytes]
    return [TYPE_MARK.sub(r"\1", f"  {line}") for line in (*lines, f"call {source.entry}({', '.join(params)})")]


def format_expr(expr: Expr) -> str:
    match expr:
        case Variable(kind, type):
            if kind.role is Role.CONSTANT:
                return str(expr.constant_value) if type.element.is_bool else f"{expr.constant_value!r}_{type}"
            return f"{kind.name}.{_number(kind.id)}" if kind.role in _NUMBERED else expr.label
        case Load(access, type):
            is_run = type.line and not access.array.type.line
            return f"{_access(access)} as {type}" if is_run else _access(access)
        case Call(function, args):
            return f"{function.name}({_list(args)})"
        case Apply("if", (condition, then, otherwise)):
            return f"{_operand(then)} if {_operand(condition)} else {_operand(otherwise)}"
        case Apply("lane", (line, lane)):
            return f"{_operand(line)}[{format_expr(lane)}]"
        case Apply(op, (operand,)) if op in SYMBOLS:
            return SYMBOLS[op] + _operand(operand)
        case Apply(op, (left, right)) if op in SYMBOLS:
            return f"{_operand(left)} {SYMBOLS[op]} {_operand(right)}"
        case Apply("cast" | "splat" | "line", args, type):
            return f"{type}({_list(args)})"
        case Apply("bitcast" | "raw_cast" as op, args, type):
            return f"{op}({type}, {_list(args)})"
    return f"{expr.op}({_list(expr.args)})"


_NUMBERED = frozenset({Role.IMMUTABLE, Role.MUTABLE, Role.PRIVATE, Role.SHARED})


def _number(id: int) -> str:
    """The optimiser counts its locals down from -1, and a target's passes count up from 2 ** 32."""
    return f"o{-id}" if id < 0 else f"t{id % 2**32}" if id >= 2**32 else str(id)


def _operand(expr: Expr) -> str:
    return f"({format_expr(expr)})" if walk.is_op(expr, "if", *SYMBOLS) else format_expr(expr)


def _list(exprs: tuple[Expr, ...]) -> str:
    return ", ".join(map(format_expr, exprs))


def _access(access: Access) -> str:
    """Each subscript shows as `index of extent`, and `by stride` unless that is one. A flat offset stands alone."""
    terms = [
        f"{_operand(s.index)} of {_operand(s.extent)}"
        + ("" if build.number(s.stride) == 1 else f" by {_operand(s.stride)}")
        for s in access.subscripts
    ]
    is_flat = all(build.number(each.extent) == build.number(each.stride) == 1 for each in access.subscripts)
    leaf = access.array.kind.leaf
    if is_flat and len(terms) == 1 + len(leaf.path if leaf else ()):
        terms = [format_expr(each.index) for each in access.subscripts]
    lane = "" if access.lane is None else f"[{format_expr(access.lane)}]"
    if leaf:
        names = [access.array.name, *(field.name for field in leaf.path)]
        depths = [each.depth for each in access.subscripts]
        levels = ([term for term, at in zip(terms, depths, strict=True) if at == k] for k in range(len(names)))
        return (
            ".".join(name + f"[{', '.join(own)}]" * bool(own) for name, own in zip(names, levels, strict=True)) + lane
        )
    return f"{format_expr(access.array)}[{', '.join(terms)}]{lane}"


def _parameter(parameter: Parameter) -> str:
    shape = f"[{', '.join(dimension.text for dimension in parameter.shape)}]"
    declared = f"{parameter.type}{shape}" if parameter.is_tensor else parameter.scalar_type
    words = " strided" * bool(parameter.placement) + " zeroed" * parameter.is_zeroed
    return f"{parameter.direction} {parameter.name}: {declared}{words}"


def _declaration(variable: Variable) -> str:
    shape = list(variable.kind.shape) if variable.is_array else ""
    values = f" = {list(variable.kind.values.items)}" if variable.kind.values else ""
    values += f" swizzle={variable.kind.swizzle}" if variable.kind.swizzle else ""
    return f"{'pooled ' * variable.is_pooled}{variable.role} {format_expr(variable)}: {variable.type}{shape}{values}"


def _function(function: Function) -> list[str]:
    parameters = ", ".join(f"{format_expr(parameter)}: {parameter.type}" for parameter in function.parameters)
    texts = (f"  native {source.target} {source.text!r}" for source in function.sources)
    return [f"function {function.name}({parameters}) -> {function.result}", *texts, *_body(function.body)]


def _body(block: Block) -> list[str]:
    return [*(f"  {_declaration(array)}" for array in walk.variables(block, Role.TABLE, Role.SHARED)), *_block(block)]


def _block(block: Block) -> list[str]:
    return [f"  {line}".rstrip() for statement in block for line in _statement(statement)]


def _line(line: Print) -> str:
    slots = [f"{{%{each}}}" if each else "{}" for each in line.each_format]
    text = "".join(text + slot for text, slot in zip(line.texts, [*slots, ""], strict=True))
    return f"{text!r}, {_list(line.values)}"


def _statement(statement: Statement) -> Iterator[str]:
    match statement:
        case Declare(variable, value):
            yield _declaration(variable) + ("" if value is None else f" = {format_expr(value)}")
        case Assign(variable, value, lane):
            yield f"{format_expr(variable)}{'' if lane is None else f'[{format_expr(lane)}]'} = {format_expr(value)}"
        case Store(access, value):
            yield f"{'stream ' * access.streams}{_access(access)} = {format_expr(value)}"
        case If(condition, then, otherwise):
            yield from (f"if {format_expr(condition)}:", *_block(then))
            yield from ("else:", *_block(otherwise)) if otherwise else ()
        case Range(counter, start, stop, step, body):
            yield from (f"for {format_expr(counter)} in range({_list((start, stop, step))}):", *_block(body))
        case While(condition, body, setup, advance):
            yield from _statement(setup) if setup else ()
            yield from (f"while {format_expr(condition)}:", *_block(body))
            yield from ("advance:", *_block((advance,))) if advance else ()
        case Jump(to):
            yield to
        case Return(value):
            yield "return" if value is None else f"return {format_expr(value)}"
        case Barrier(scope, tensors=tensors):
            yield f"sync_{scope}({'' if tensors is None else ', '.join(('shared', *tensors))})"
        case Effect(op=op, result=result):
            operands = ", ".join([*map(_access, statement.places), *map(format_expr, statement.args)])
            receiver = result and (_declaration(result) if result.is_immutable else format_expr(result))
            yield f"{receiver} = {op}({operands})" if receiver else f"{op}({operands})"
        case Print():
            yield f"print({_line(statement)})"
        case Assert(condition, message):
            yield f"assert {format_expr(condition)}, {_line(message).removesuffix(', ')}"
        case Comment(text):
            yield f"# {text}" if text else ""
        case _:
            assert_never(statement)
