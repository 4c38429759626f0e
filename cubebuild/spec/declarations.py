"""Evaluates what a spec declares, such as types, shapes, requirements and cubes, for one choice of settings."""

import ast
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial

from cubebuild.ir.program import Parameter, Requirement, Setting
from cubebuild.ir.scalars import MOST_BYTES
from cubebuild.ir.types import Element, Type
from cubebuild.spec.arithmetic import CONSTANTS
from cubebuild.spec.code import Code
from cubebuild.spec.defaults import read_default
from cubebuild.spec.model import Argument, KernelSpec, Launch, Strategy
from cubebuild.spec.reading.arguments import dimensions, lacks_a_direction
from cubebuild.spec.reading.values import normalised, spelling
from cubebuild.spec.specialise import (
    KnownNames,
    LazyShape,
    Residual,
    Several,
    Specialiser,
    UnusableName,
    divides,
    of_type,
    product,
    run_time,
    to_formula,
)
from cubebuild.support.diagnostics import Diagnostic, SpecError, error
from cubebuild.support.phrases import did_you_mean, listed
from cubebuild.symbolic.formula import Formula, Number
from cubebuild.tables import BUILTINS, LINE_SIZES

MAX_CLUSTER_CUBES = 8  # what every NVIDIA GPU that has clusters allows
MAX_RESIDENT_CUBES = 32  # the most that any NVIDIA multiprocessor holds
MAX_CUBE_UNITS = 65536

_CUBE_DIMS = ("CUBE_DIM_X", "CUBE_DIM_Y", "CUBE_DIM_Z")
_BUILTINS: KnownNames = dict.fromkeys(BUILTINS, UnusableName("has a value only in the body")) | {
    "PLANE_DIM": UnusableName("is chosen by the device at launch, so only `require` and the body can use it")
}
_PLANE_DIM: KnownNames = {"PLANE_DIM": run_time("PLANE_DIM", int)}
_TENSOR = UnusableName("is a tensor, which cannot be used here", "use the sizes in its shape")
_AT_RUN_TIME = UnusableName("is not known at compile time")
_USUAL_TYPES = {"float": "f32", "double": "f64", "half": "f16", "int": "i32", "uint": "u32", "long": "i64"}


def check_room(parameters: Iterable[Parameter]) -> None:
    total = 0
    for each in (each for each in parameters if not (each.is_tensor or each.is_number)):
        if (total := total + _bytes_passed(each)) > MOST_BYTES:
            raise _too_large(total, each)


def _bytes_passed(scalar: Parameter) -> int:
    """Each number travels in at least 32 bits."""
    elements = ((math.prod(field.lengths), field.type.element) for field in scalar._replace(default=None).fields)
    return sum(count * (2 * max(each.part.size, 4) if each.part else max(each.size, 4)) for count, each in elements)


def _too_large(total: int, scalar: Parameter) -> SpecError:
    message = (
        f"with `{scalar.name}`, the scalars of several numbers take {total:,} bytes, and the limit is {MOST_BYTES}"
    )
    return error(message, scalar.span, "a tensor has no such limit: declare it `in`")


def known(value: Number | Residual, what: str, code: Code) -> Number:
    if isinstance(value, Residual):
        names = listed(sorted(to_formula(value).names))
        help = "use numbers and variants"
        raise error(f"{what} must be known at compile time, and this depends on {names}", code.span, help)
    return value


def _is_multiple(node: ast.expr, factor: int) -> bool:
    """Whether it is a multiple for all sizes, as `ceil_div(n, 4) * 4` is of 4."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return _is_multiple(node.left, factor) or _is_multiple(node.right, factor)
    return isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value % factor == 0


class Declarations:
    """The declarations of a spec under one strategy and one choice of settings."""

    def __init__(
        self,
        spec: KernelSpec,
        strategy: Strategy,
        settings: Mapping[str, Setting],
        launch: Launch | None = None,
        trips: tuple[str, ...] = (),
    ) -> None:
        self.spec = spec
        self.settings = settings
        self.strategy, self.stages = strategy, strategy.stages
        self.trips = launch.trips if launch else trips
        self.choices = {**spec.variants, **spec.tune, **strategy.tune}
        self.is_derived = strategy.derivation is not None
        self.require = (*spec.require, *(strategy.derivation.implied if strategy.derivation else ()), *strategy.require)
        self.arguments = (*spec.arguments, *strategy.temporaries)
        self.tensors = {each.name: each for each in self.arguments if each.direction != "scalar"}
        # CUBE_DIM refers to this launch. Outside a launch, it has a meaning only if the strategy has just one.
        self.launch = launch or (strategy.stages[0].launch if len(strategy.stages) == 1 else None)

    def requirement(self, code: Code, builtins: KnownNames = _PLANE_DIM) -> list[Requirement]:
        condition = Specialiser(code, self.scope(builtins)).condition(code.expression())
        return [] if condition is True else [Requirement(to_formula(condition), code.span)]

    def line_requirement(self, argument: Argument) -> list[Requirement]:
        line = self.line_size(argument)
        if argument.line is None or line is None or line == 1 or argument.direction == "scalar":
            return []
        last = self.shape(argument)[-1]
        if _is_multiple(to_formula(last).tree, line):
            return []
        return [Requirement(to_formula(divides(line, last)), argument.line.span)]

    def requirements_that_evaluate(self) -> Iterator[Requirement]:
        """Passes over those with errors: `signature_of` reports them, unless another rules these settings out."""
        for code in self.require:
            with suppress(SpecError):
                yield from self.requirement(code)
        for argument in self.arguments:
            with suppress(SpecError):
                yield from self.line_requirement(argument)

    def parameter(self, argument: Argument) -> Parameter:
        if argument.direction == "scalar":
            scalar = self.without_default(argument)
            return scalar._replace(default=self.default(argument.default, scalar)) if argument.default else scalar
        chooses_its_lines = self.is_derived and argument in self.spec.arguments
        type = Type(self.element(argument.type), None if chooses_its_lines else self.line_size(argument))
        shape = tuple(to_formula(dimension) for dimension in self.shape(argument))
        placement = self.placement(argument)
        parameter = Parameter(argument.name, argument.direction, type, shape, argument.span, placement)
        is_computed = self.is_derived and argument in self.spec.arguments  # then each element is written anyway
        return parameter._replace(is_partial=argument.is_partial, is_zeroed=argument.is_zeroed and not is_computed)

    def without_default(self, argument: Argument) -> Parameter:
        """A scalar."""
        element, lanes = self.element(argument.type), self.line_size(argument)
        if element.is_struct and argument.shape:
            help = "for a few by value, make the array a field of another struct"
            raise error("a tensor needs `in`, `out` or `inout`", argument.type.span, help)
        shape = tuple(Formula(str(length)) for length in (*self.shape(argument), *filter(None, [lanes])))
        scalar = Parameter(argument.name, "scalar", Type(element, lanes), shape, argument.span)
        if (total := _bytes_passed(scalar)) > MOST_BYTES:
            raise _too_large(total, scalar)
        return scalar

    def length(self, scalar: Argument, node: ast.expr) -> int:
        assert scalar.shape is not None
        at_run_time = {*self.spec.sizes, *(each.name for each in self.spec.arguments)}
        if any(isinstance(part, ast.Name) and part.id in at_run_time for part in ast.walk(node)):
            raise lacks_a_direction(scalar)
        length = Specialiser(scalar.shape, self.without_tuning()).integer(node, "a length")
        if isinstance(length, Residual) or length < 1:
            raise error("a length must be a constant of at least 1", scalar.shape.span_of(node))
        return length

    def default(self, code: Code, scalar: Parameter) -> Number | tuple[Number, ...]:
        specialiser = Specialiser(code, self.without_tuning())
        return read_default(code, scalar, lambda node: known(specialiser.number(node), "a default", code))

    def without_tuning(self) -> KnownNames:
        tuned = UnusableName("is a tune value, which must not change a result")
        return {**self.scope(), **dict.fromkeys(self.choices.keys() - self.spec.variants.keys(), tuned)}

    def placement(self, argument: Argument) -> tuple[str, ...]:
        if not argument.is_strided:
            return ()
        parts = ("length", "offset", *(f"stride{axis}" for axis in range(len(dimensions(argument)))))
        names = tuple(f"{argument.name}_{part}" for part in parts)
        if clash := next((name for name in names if name in self.declared), None):
            raise error(
                f"a `strided` tensor comes with a scalar `{clash}`", argument.span, f"rename your own `{clash}`"
            )
        return names

    def element(self, code: Code) -> Element:
        name, elements = normalised(code.text), self.spec.elements
        setting = self.settings.get(name)
        if isinstance(setting, Element):
            return setting
        if name in elements:
            return elements[name]
        if setting is None:
            types = [name for name, setting in self.settings.items() if isinstance(setting, Element)]
            help = self.type_help(name, types) or "name an element type such as `f32`, or a variant that lists types"
            raise error(f"unknown type `{name}`", code.span, help)
        choice = self.choices[name]
        span = next(span for value, span in zip(choice.values, choice.spans, strict=True) if value is setting)
        problem = Diagnostic(f"`{spelling(setting)}` is not a type", span, self.type_help(spelling(setting), []))
        raise SpecError(problem.noting(f"`{name}` is used as a type here", code.span))

    def type_help(self, name: str, variants: list[str]) -> str:
        usual = _USUAL_TYPES.get(name) or next((e.name for e in self.spec.elements.values() if e.dtype == name), None)
        return f"did you mean `{usual}`?" if usual else did_you_mean(name, [*self.spec.elements, *variants])

    def shape(self, argument: Argument) -> list[int | Residual]:
        if argument.shape is None:
            return []
        if argument.direction == "scalar":
            return [self.length(argument, node) for node in dimensions(argument)]
        shapes = {} if argument in self.spec.arguments else self.shapes_of(self.spec.arguments)
        return [self.count(argument.shape, node, "a dimension", shapes) for node in dimensions(argument)]

    def shapes_of(self, arguments: Iterable[Argument]) -> dict[str, LazyShape]:
        """Not of tensors of lines, whose last axis a body counts in lines and a declaration in elements."""
        tensors = (each for each in arguments if each.shape is not None and each.line is None)
        return {tensor.name: partial(self.shape, tensor) for tensor in tensors}

    def count(self, code: Code, node: ast.expr, what: str, shapes: Mapping[str, LazyShape] = {}) -> int | Residual:
        count = Specialiser(code, self.scope(), shapes).integer(node, what)
        if isinstance(count, int) and count < 0:
            raise error(f"{what} cannot be negative, and this is {count}", code.span_of(node))
        if isinstance(count, int) and count > self.spec.index_type.max:
            help = "`index: i64` allows more" if self.spec.index_type.bits < 64 else ""
            raise error(f"{what} must fit the index type, {self.spec.index_type}", code.span_of(node), help)
        return count

    def line_size(self, argument: Argument) -> int | None:
        if argument.line is None:
            return None
        scope = self.scope()
        if argument.direction == "scalar":  # whose lanes the caller counts
            scope = {**self.without_tuning(), **{each.name: _AT_RUN_TIME for each in self.spec.arguments}}
        size = self.constant(argument.line, "a line size", scope)
        if size not in LINE_SIZES:
            raise error(f"a line cannot have {size} lanes", argument.line.span, f"the sizes are {listed(LINE_SIZES)}")
        if (element := self.element(argument.type)).is_struct:
            raise error("a line cannot hold structs", argument.line.span, "a field of the struct can be a line")
        if size == 3 and element.part:
            raise error(f"a line of {element} cannot have 3 lanes", argument.line.span, "use 2 or 4")
        return size

    @cached_property
    def cube_dim(self) -> Sequence[int | Residual]:
        """A body is compiled for its cube, but a user's own file may take any."""
        assert self.launch is not None
        circular = dict.fromkeys(("CUBE_DIM", *_CUBE_DIMS), UnusableName("is what `cube_dim` defines"))
        sides: list[int | Residual] = [1, 1, 1]
        for axis, code in enumerate(self.launch.cube_dim):
            sides[axis] = side = Specialiser(code, self.scope(circular)).integer(code.expression(), "`cube_dim`")
            if not self.is_only_for_files:
                known(side, "`cube_dim`", code)
            if isinstance(side, int) and side < 1:
                raise error(f"`cube_dim` must be at least 1, not {side}", code.span)
            if isinstance(units := product(sides), int) and units > MAX_CUBE_UNITS:
                raise error(f"a cube has more than the limit of {MAX_CUBE_UNITS} units", code.span)
        return sides

    @property
    def is_only_for_files(self) -> bool:
        launches = [stage.launch for stage in self.stages if not stage.body]
        launches += [source.launch for stage in self.stages for source in stage.sources.values()]
        return self.launch in launches and not any(stage.body and stage.launch == self.launch for stage in self.stages)

    @cached_property
    def cluster_dim(self) -> tuple[int, int, int]:
        assert self.launch is not None
        sides = [1, 1, 1]
        for axis, code in enumerate(self.launch.cluster_dim):
            sides[axis] = self.constant(code, "`cluster_dim`", self.scope())
            if not 1 <= math.prod(sides) <= MAX_CLUSTER_CUBES:
                raise error(f"a cluster has from 1 to {MAX_CLUSTER_CUBES} cubes, not {math.prod(sides)}", code.span)
        return sides[0], sides[1], sides[2]

    @property
    def resident(self) -> int | None:
        assert self.launch is not None
        if (code := self.launch.resident) is None:
            return None
        if not 1 <= (count := self.constant(code, "`resident`", self.scope())) <= MAX_RESIDENT_CUBES:
            raise error(f"`resident` must be from 1 to {MAX_RESIDENT_CUBES}, not {count}", code.span)
        return count

    def constant(self, code: Code, what: str, scope: KnownNames) -> int:
        return int(known(Specialiser(code, scope).integer(code.expression(), what), what, code))

    def scope(self, builtins: KnownNames | None = None) -> KnownNames:
        """The spec's own names hide those that cubebuild provides."""
        return {**self.provided, **(builtins or {}), **self.declared}

    @cached_property
    def provided(self) -> KnownNames:
        choices = self.choices.values()
        words = [value for choice in choices for value in choice.values if isinstance(value, str)]
        unquoted = {word: UnusableName("is a word, not a name", f'write it in quotes: `"{word}"`') for word in words}
        provided = {**unquoted, **self.spec.elements, **CONSTANTS, **_BUILTINS}
        if self.launch is not None:
            provided["CUBE_DIM"] = lambda: product(self.cube_dim)
            provided |= {name: partial(self.cube_side, axis) for axis, name in enumerate(_CUBE_DIMS)}
        return provided

    def cube_side(self, axis: int) -> int | Residual:
        return self.cube_dim[axis]

    @cached_property
    def declared(self) -> KnownNames:
        arguments = {
            argument.name: partial(self.scalar, argument) if argument.direction == "scalar" else _TENSOR
            for argument in self.arguments
        }
        return {**self.settings, **arguments, **{size: run_time(size, int) for size in (*self.spec.sizes, *self.trips)}}

    def scalar(self, argument: Argument) -> Residual | Several:
        scalar = self.without_default(argument)
        return of_type(scalar.name, scalar.type.element) if scalar.is_number else Several(scalar.scalars)
