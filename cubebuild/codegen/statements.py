"""Prints statements and functions, from the templates in a target's table."""

import re
import textwrap
from collections.abc import Iterator
from typing import assert_never

from cubebuild.codegen import text
from cubebuild.codegen.expressions import ExpressionPrinter
from cubebuild.codegen.line_directives import END, LineMarks
from cubebuild.codegen.text import INDENT, Text, fill
from cubebuild.ir import build
from cubebuild.ir.effects import Atomic, Effect, Fence, Prefetch
from cubebuild.ir.extensions import PART, part_of
from cubebuild.ir.nodes import (
    Apply,
    Assert,
    Assign,
    Barrier,
    Block,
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
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.lower.bounds import offset_of
from cubebuild.support.diagnostics import NOWHERE, Diagnostic

_COMPOUNDS = frozenset({"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"})
_CONVERSION = re.compile(r"[diug](?=(64\W*)?$)")  # in `%llu`, and in `%" PRIu64 "`


class Printer(ExpressionPrinter):
    marks: LineMarks | None = None

    def function(self, function: Function) -> str:
        self.span = function.span
        if self.marks:
            self.marks.origin = function.span
        with self.names.scope():
            parameters = ", ".join(
                self.syntax("parameter", type=self.type(each.type), name=self.names.declare(each, each.name))
                for each in function.parameters
            )
            head = self.syntax(
                "function", result=self.type(function.result), name=self.names[function], parameters=parameters
            )
            body = self._native(function) if function.sources else self.body(function.body)
            mark = [self.marks.at(function.span)] if self.marks and not function.sources else []
            return "\n".join([*text.comment(function.doc), *mark, *text.wrapped(f"{head} {{"), body, "}"])

    def _native(self, function: Function) -> str:
        parameters = [Text(self.names[each]) for each in function.parameters]
        return textwrap.indent(fill(function.sources[0].text, parameters, type=self.type(function.result)).code, INDENT)

    def body(self, block: Block) -> str:
        if self.marks:  # a wrapped line would need a directive in the middle, which a macro's arguments may not hold
            return "\n".join([*self._block(block), END])
        return "\n".join(piece for line in self._block(block) for piece in text.wrapped(line))

    def _block(self, block: Block) -> list[str]:
        lines: list[str] = []
        with self.names.scope():
            for position, statement in enumerate(block):
                if isinstance(statement, Comment):
                    _add_comment(lines, statement)
                else:
                    self.span = self.span if statement.span is NOWHERE else statement.span
                    lines += self._mark(block, position)
                    lines += self._statement(statement)
        while lines and not lines[-1]:
            lines.pop()
        return [line and INDENT + line for line in lines]

    def _mark(self, block: Block, position: int) -> list[str]:
        return [self.marks.before(block, position)] if self.marks else []

    def _statement(self, statement: Statement) -> Iterator[str]:
        match statement:
            case Declare(variable, value):
                yield f"{self._declaration(variable, None if value is None else self.expr(value))};"
            case Assign():
                yield f"{self._assignment(statement)};"
            case Store():
                yield f"{self._store(statement)};"
            case If():
                yield from self._if(statement, "")
            case While():
                yield from self._loop(statement)
            case Jump(to):
                yield f"{to};"
            case Return(value):
                yield "return;" if value is None else f"return {self.expr(value).code};"
            case Barrier("plane"):
                yield from self.syntax("sync_plane").splitlines()
            case Barrier():
                yield from self.syntax("sync_cube" if statement.tensors == () else "sync_cube_global").splitlines()
            case Prefetch("prefetch_beyond", access, ahead, level):
                yield f"{self.syntax('prefetch', place=self.place(access), ahead=str(ahead), level=str(level))};"
            case Fence():
                yield f"{self._fence(statement)};"
            case Effect():
                yield from self._effect(statement)
            case Print():
                yield from self._print(statement)
            case Range():
                yield from self._register_loop(statement)
            case Assert():
                raise AssertionError("only the simulator's body has assertions")
            case Comment():
                raise AssertionError("a comment is printed with its block")
            case _:
                assert_never(statement)

    def _declaration(self, variable: Variable, value: Text | None) -> str:
        slots = {"type": self.type(variable.type), "name": self.names.declare(variable, variable.name)}
        if variable.is_array:
            return self.syntax(
                "large_array" if variable in self.large_arrays else "array", length=variable.length, **slots
            )
        if value is None:
            return self.syntax("var_unset", **slots)
        return self.syntax("let" if variable.is_immutable else "var", value=value, **slots)

    def _assignment(self, statement: Assign) -> str:
        variable, lane = statement.variable, statement.lane
        if lane is None:
            return self._update(self.expr(variable), variable, statement.value)
        old = part_of(variable) if lane == PART else build.lane(variable, lane)
        return self._update(self.lane(self.expr(variable), variable.type, lane), old, statement.value)

    def _store(self, statement: Store) -> str:
        access, value = statement.access, statement.value
        if isinstance(value, Apply) and (row := self.row(value.type.element)).store:
            narrowed = self.expr(value.args[0])
            return self.vector_access(row.store, access, value.type, narrowed, unaligned=row.store_unaligned).code
        if value.type.line and not access.array.type.line:
            forms = self.registers if access.lane == PART else self.lines
            template = (access.streams and forms.stream) or forms.store
            return self.vector_access(template, access, value.type, self.expr(value)).code
        if access.array in self.atomic_arrays and self.table.syntax.get("atomic_write"):
            return self.syntax("atomic_write", self.expr(value), place=self.place(access))
        return self._update(self.place(access), Load(access, value.type), value)

    def _update(self, target: Text, old: Expr, value: Expr) -> str:
        """`a += b` where the value is `a + b`."""
        if isinstance(value, Apply) and len(value.args) == 2 and value.args[0] == old and not old.type.element.is_bool:
            symbol = self.context.spellings.of(value)
            if symbol in _COMPOUNDS and value.op not in ("lane", "line"):
                return f"{target.code} {symbol}= {self.operands(value, symbol)[1].code}"
        return f"{target.code} = {self.expr(value).code}"

    def _if(self, statement: If, lead: str) -> Iterator[str]:
        if not statement.then:
            statement = If(build.negate(statement.condition), statement.otherwise)
        yield f"{lead}{self.syntax('if', self.expr(statement.condition))} {{"
        yield from self._block(statement.then)
        match statement.otherwise:
            case [If() as chained]:
                yield from self._mark((chained,), 0)
                yield from self._if(chained, "} else ")
            case []:
                yield "}"
            case otherwise:
                yield from ("} else {", *self._block(otherwise), "}")

    def _loop(self, loop: While) -> list[str]:
        with self.names.scope():
            if loop.setup and loop.setup.value and loop.advance:
                setup = self._declaration(loop.setup.variable, self.expr(loop.setup.value))
                advance = self._assignment(loop.advance)
                counter, _, step = advance.split(" ", 2)
                if step in ("1", "1u") and advance[len(counter) + 1] in "+-":
                    advance = counter + 2 * advance[len(counter) + 1]
                head = self.syntax("for", setup=setup, condition=self.expr(loop.condition), advance=advance)
            else:
                head = (
                    self.syntax("forever")
                    if loop.condition == build.TRUE
                    else self.syntax("while", self.expr(loop.condition))
                )
            hint = self._unroll_hint(loop.setup.variable) if loop.setup else []
            return [*hint, f"{head} {{", *self._block(loop.body), "}"]

    def _unroll_hint(self, counter: Variable) -> list[str]:
        match counter.kind.use.split():
            case ["unrolled"]:
                return [self.syntax("unroll")]
            case ["unrolled", copies] if self.context.table.syntax.get("unroll_by"):
                return [self.syntax("unroll_by", Text(copies))]
        return []

    def _register_loop(self, loop: Range) -> list[str]:
        """A loop over a wide line's parts or lanes. Every other `Range` has become a `While` by now."""
        template = self.registers.each_part if loop.counter == PART else self.registers.each_lane
        with self.names.scope():
            head = fill(template, [self.expr(loop.stop)], counter=self.names.declare(loop.counter, loop.counter.name))
            return [f"{head.code} {{", *self._block(loop.body), "}"]

    def _fence(self, fence: Fence) -> str:
        if spelling := self.context.spellings.operation(fence.op, build.TRUE.type):
            return spelling
        help = 'use a second launch where `supports("fence")` is false, or list the other targets under `targets`'
        raise self.context.unsupported("`fence`", fence.span, help)

    def has_tensor_atomics(self, array: Variable) -> bool:
        """Whether the target has other functions for its atomics than for those on shared memory."""
        return array.role is not Role.SHARED and array.element.is_int and bool(self.table.syntax.get("tensor_atomic"))

    def _effect(self, effect: Effect) -> Iterator[str]:
        access, result = next(iter(effect.places), None), effect.result
        type = access.array.type if access else effect.args[0].type if effect.args else build.TRUE.type
        spelling = self.context.spellings.operation(effect.op, type)
        if spelling is None:
            raise self.context.unsupported(f"`{effect.op}` on {type}", self.span)
        if isinstance(effect, Atomic) and self.has_tensor_atomics(effect.place.array):
            spelling = self.syntax("tensor_atomic", name=effect.op, type=self.type(type))
        operands = [self.expr(arg) for arg in effect.args]
        slots: dict[str, Text | str] = {}
        if access:
            slots["place"] = place = self.place(access)
            slots |= {"array": self.indexed(access), "offset": self.expr(offset_of(access))}
            if "{" not in spelling and "(" not in spelling:
                operands.insert(0, text.operate("&", [place]))
        if "{result}" not in spelling:
            value = self.operation(spelling, operands, type, **slots)
            receiver = result and (
                self._declaration(result, value) if result.is_immutable else f"{self.names[result]} = {value.code}"
            )
            yield f"{receiver or value.code};"
            return
        if result is None or result.is_immutable:  # the spelling is a statement that assigns `{result}`
            result = result or Variable(build.TRUE.kind._replace(role=Role.MUTABLE, name="unused", values=None), type)
            yield f"{self._declaration(result, None)};"
        yield from fill(spelling, operands, result=self.names[result], type=self.type(type), **slots).code.splitlines()

    def _print(self, statement: Print) -> Iterator[str]:
        if not self.table.syntax.get("print"):
            message = f"`{self.context.target.name}` cannot print, so this line is left out"
            self.context.warnings.append(Diagnostic(message, statement.span, severity="warning"))
            return
        pattern, operands = text.c_string(statement.texts[0]), []
        for value, format, after in zip(statement.values, statement.each_format, statement.texts[1:], strict=True):
            row, printed = self.row(value.type.element), self.expr(value)
            pattern += _conversion(row.format, format) + text.c_string(after)
            operands.append(
                text.operate("?:", [printed, Text('"true"'), Text('"false"')])
                if value.type.element.is_bool
                else printed
            )
        yield self.syntax("print", arguments=text.listed([Text(f'"{pattern}\\n"'), *operands])) + ";"


def _conversion(usual: str, format: str) -> str:
    """`%08llx`, from a table's `%llu` and a statement's `08x`."""
    if format[-1:].isalpha():
        usual, format = _CONVERSION.sub(format[-1], usual), format[:-1]
    return usual.replace("%", f"%{format}", 1)


def _add_comment(lines: list[str], comment: Comment) -> None:
    printed = text.comment(comment.text)
    if comment.trailing and lines and lines[-1].endswith(";") and len(printed) == 1:
        lines[-1] += f"  {printed[0]}"
    elif printed or (lines and lines[-1]):  # a blank line never opens a block or follows another
        lines += printed or [""]
