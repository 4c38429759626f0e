"""Lowers one variant of a spec."""

import ast
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from cubebuild.frontend import by_value, comments, expressions, statements, views
from cubebuild.frontend.arrangement import arranged
from cubebuild.frontend.binders import count_binders
from cubebuild.frontend.builtins import clusters, collectives, supports
from cubebuild.frontend.chores import GRID_TOO_LARGE, Draft
from cubebuild.frontend.modules import SourceModule, foreign_fields
from cubebuild.frontend.state import (
    BindingFacts,
    Compilation,
    FactsChanged,
    Frame,
    Key,
    Lowering,
    Namespace,
    Sighting,
    TooLarge,
)
from cubebuild.frontend.values import Value
from cubebuild.ir import build
from cubebuild.ir.nodes import Block, Expr
from cubebuild.ir.order import Repeat, Step, repeats
from cubebuild.ir.program import ErrorWord, FileLaunch, Grid, Kernel, Parameter, Program, Signature
from cubebuild.ir.scopes import place_declarations
from cubebuild.ir.types import I32, U32, Element, Type
from cubebuild.ir.variables import Role, Variable, named
from cubebuild.spec.code import Code
from cubebuild.spec.grid import grid_of
from cubebuild.spec.model import KernelSpec, Stage, Variant
from cubebuild.spec.reading.problems import Problems
from cubebuild.spec.repeats import steps_of
from cubebuild.spec.signature import preference_of, signature_of
from cubebuild.spec.sources import own_source
from cubebuild.support.diagnostics import Diagnostic, SpecError, error
from cubebuild.symbolic.formula import Formula

_Trips = tuple[tuple[str, Formula], ...]


def build_program(spec: KernelSpec, variant: Variant, sightings: list[Sighting] | None = None) -> Program:
    """`sightings` receives the values of the names in the code, even if that has errors."""
    return _program(spec, variant, lowers_bodies=True, sightings=sightings)


def outline_program(spec: KernelSpec, variant: Variant) -> Program:
    """With empty bodies: all that it takes to choose among variants, at a small part of the cost."""
    return _program(spec, variant, lowers_bodies=False)


def _program(
    spec: KernelSpec, variant: Variant, lowers_bodies: bool, sightings: list[Sighting] | None = None
) -> Program:
    signature = signature_of(spec, variant)
    strategy = variant.strategy
    source = (derivation := strategy.derivation) or spec
    module, kernels, problems = SourceModule(source.functions, source.libraries, in_spec=True), [], Problems()
    warnings: list[Diagnostic] = []
    steps: tuple[Step, ...] = ()
    with problems.collect():
        steps = steps_of(spec, variant, signature)
    trips = dict(_trips_round(steps, ()))
    for number, stage in enumerate(strategy.stages if steps else ()):
        with problems.collect():
            grid = grid_of(spec, variant, stage.launch)._replace(trips=trips[number])
            files = tuple(_files(spec, variant, signature, stage, grid))
            fresh = partial(_compilation, spec, variant, signature, grid)
            if stage.body is None or not lowers_bodies:
                kernels.append(Kernel(stage.name, grid, (), sources=files, has_body=stage.body is not None))
                continue
            lowered = _kernel(stage.name, grid, stage.body, module, fresh, warnings, sightings)
            kernels.append(lowered._replace(sources=files))
    problems.raise_any()
    _check_trips_are_told_apart(steps, kernels)
    features = _asked(strategy.default_with, module, _compilation(spec, variant, signature, kernels[-1].grid))
    signature = _with_grids(signature, kernels)
    if derivation and derivation.checks:
        signature = signature._replace(error_word=ErrorWord("an index is out of bounds", derivation.checks))
    launches, order = arranged(kernels, steps, signature, partial(_chore, spec, signature, lowers_bodies))
    return Program(
        name=spec.name,
        symbol=variant.symbol,
        settings=tuple(variant.settings.items()),
        signature=signature,
        kernels=launches,
        doc="\n".join(filter(None, (spec.doc, strategy.doc))),
        checked=spec.checked and not (derivation and derivation.stays_in_bounds),
        fast_math=spec.fast_math,
        span=spec.span,
        strategy=strategy.name,
        preference=preference_of(spec, variant)._replace(features=features),
        line_variants=_line_variants(spec) if derivation else None,
        warnings=tuple(dict.fromkeys(warnings)),
        order=order,
    )


def _kernel(
    name: str,
    grid: Grid,
    code: Code,
    module: SourceModule,
    fresh: Callable[[], Compilation],
    warnings: list[Diagnostic],
    sightings: list[Sighting] | None = None,
) -> Kernel:
    compilation = fresh()
    compilation.sightings = sightings
    body, asserted = _lower(code, module, compilation), None
    warnings += compilation.warnings.values()
    if assertions := frozenset(compilation.assertions):
        compilation = fresh()
        compilation.left_out, compilation.takes_assertions = assertions, False
        body, asserted = _lower(code, module, compilation), body
    return Kernel(name, grid, body, tuple(compilation.allocations.items()), asserted=asserted)


def _trips_round(steps: Iterable[Step], outer: _Trips) -> Iterator[tuple[int, _Trips]]:
    for step in steps:
        if isinstance(step, int):
            yield step, outer
        elif isinstance(step, Repeat):
            yield from _trips_round(step.steps, (*outer, (step.trip, step.trips)) if step.trip else outer)


def _check_trips_are_told_apart(steps: Iterable[Step], kernels: Iterable[Kernel]) -> None:
    """A grid's formula may go into the info struct, which all launches share, and have no value in another repeat."""
    grids = (grid for kernel in kernels for grid in kernel.grids if not grid.indirect)
    read, first = {name for grid in grids for count in grid.cubes for name in count.names}, dict[str, Repeat]()
    for repeat in repeats(steps):
        if repeat.trip in read and first.setdefault(repeat.trip, repeat) is not repeat:
            problem = Diagnostic(f"a grid reads `{repeat.trip}`, so only one repeat can have that `trip`", repeat.span)
            raise SpecError(problem.noting("this one has it too", first[repeat.trip].span))


def _files(spec: KernelSpec, variant: Variant, signature: Signature, stage: Stage, grid: Grid) -> Iterator[FileLaunch]:
    for target, source in stage.sources.items():
        own = grid_of(spec, variant, source.launch)._replace(trips=grid.trips)
        if (own.indirect or grid.indirect) and (own.indirect, own.cube_dim) != (grid.indirect, grid.cube_dim):
            help = "give one `launch`, beside `sources`"
            raise error("a grid that reads a tensor must be the same on every target", own.span, help)
        yield FileLaunch(target, own, own_source(spec, variant, signature, source))


def _with_grids(signature: Signature, kernels: Sequence[Kernel]) -> Signature:
    """With the temporaries that indirect grids are worked out in, which they all share."""
    grids = [kernel.grid for kernel in kernels if kernel.grid.indirect]
    if not (grids and (names := grids[0].indirect)):
        return signature
    word = Parameter(names.error_word, "out", Type(U32), (Formula("1"),), grids[0].span)
    own = (Parameter(name, "out", Type(I32), (Formula("3"),), word.span) for name in (names.cubes, names.dispatch))
    errors = ErrorWord(GRID_TOO_LARGE, tuple(dict.fromkeys(grid.span for grid in grids)))
    return signature._replace(temporaries=(word, *signature.temporaries, *own), error_word=errors)


def _chore(spec: KernelSpec, signature: Signature, lowers_bodies: bool, draft: Draft) -> Kernel:
    def fresh() -> Compilation:
        compilation = Compilation(spec.elements, signature.index_type)
        visible = _arguments(signature, compilation.by_value) | _trip_numbers(draft.grid, signature)
        compilation.arguments = {name: visible[meaning] for name, meaning in draft.scope.items()}
        compilation.cube_dims = cube_dims(draft.grid) | clusters.dimensions(draft.grid)
        return compilation

    if not lowers_bodies:
        return Kernel(draft.name, draft.grid, (), chore=draft.chore)
    module = SourceModule(None, (), in_spec=True)
    return _kernel(draft.name, draft.grid, draft.body, module, fresh, [])._replace(chore=draft.chore)


def _trip_numbers(grid: Grid, signature: Signature) -> dict[str, Value]:
    return {name: named(Role.SCALAR, name, Type(signature.index_type)) for name, _ in grid.trips}


def _line_variants(spec: KernelSpec) -> tuple[str, ...]:
    return tuple(each.line.text for each in spec.arguments if each.line and each.direction != "scalar")


def _compilation(spec: KernelSpec, variant: Variant, signature: Signature, grid: Grid) -> Compilation:
    compilation, derivation = Compilation(spec.elements, signature.index_type), variant.strategy.derivation
    compilation.settings = {n: Type(v) if isinstance(v, Element) else v for n, v in variant.settings.items()}
    compilation.arguments = _arguments(signature.flattened() if derivation else signature, compilation.by_value)
    compilation.arguments |= _trip_numbers(grid, signature)
    if derivation:
        visible = compilation.settings | compilation.arguments
        compilation.settings, compilation.is_derived = {}, True
        elsewhere = variant.strategy.trip_names - visible.keys()
        compilation.arguments = {name: visible[own] for name, own in derivation.scope.items() if own not in elsewhere}
    compilation.cube_dims = cube_dims(grid) | clusters.dimensions(grid)
    return compilation


def _lower(code: Code, module: SourceModule, compilation: Compilation) -> Block:
    return supports.for_every_answer(compilation, partial(_lower_body, code, module, compilation, {}), {})


def cube_dims(grid: Grid) -> dict[str, int]:
    return {"CUBE_DIM": grid.units} | {f"CUBE_DIM_{axis}": dim for axis, dim in zip("XYZ", grid.cube_dim, strict=True)}


def extents_of(tensor: Parameter, signature: Signature) -> list[Expr]:
    """A tensor's shape as the body sees it: the last axis counts lines."""
    scalars = signature.scalars

    def look_up(name: str) -> Expr:
        return named(Role.SCALAR, name, Type(scalars.get(name, signature.index_type)))

    extents = [build.from_formula(dimension, signature.index_type, look_up, tensor.span) for dimension in tensor.shape]
    if tensor.type.lanes > 1:
        extents[-1] = build.apply("floor_div", extents[-1], tensor.type.lanes)
    return extents


def _arguments(signature: Signature, contents: by_value.Contents) -> dict[str, Value]:
    found: dict[str, Value] = {size: named(Role.SCALAR, size, Type(signature.index_type)) for size in signature.sizes}
    for parameter in (*signature.parameters, *signature.temporaries):
        if parameter.placement:
            placement = [named(Role.SCALAR, name, Type(signature.index_type)) for name in parameter.placement]
            found[parameter.name] = views.placed(parameter.variable, extents_of(parameter, signature), *placement)
        elif parameter.is_tensor:
            found[parameter.name] = views.whole(
                parameter.variable, extents_of(parameter, signature), signature.index_type
            )
        else:
            found[parameter.name] = by_value.value_of(parameter, signature.index_type, contents)
    return found


def _asked(calls: Iterable[Code], module: SourceModule, compilation: Compilation) -> tuple[str, ...]:
    compilation.answers = {}
    for code in calls:
        match code.expression():
            case ast.Call(ast.Name("supports")) as call:
                frame = Frame(code, module, Namespace((), Counter()))
                expressions.evaluate(Lowering(compilation, BindingFacts(), frame), call)
            case _:
                raise error("`default_with` takes calls of `supports`", code.span, 'such as `supports("mma", T)`')
    return tuple(compilation.answers)


def _lower_body(code: Code, module: SourceModule, compilation: Compilation, arrays: dict[Key, Variable]) -> Block:
    body = code.statements()
    binders = count_binders(body)
    compilation.foreign_field_writes = foreign_fields(binders) | module.foreign_field_writes
    facts = BindingFacts()
    facts.arrays = arrays
    while True:
        cx = Lowering(compilation, facts, Frame(code, module, Namespace((), binders)))
        try:
            statements.lower_body(cx, body)
            cx.keep_sightings()
            if cx.problems:
                raise SpecError(*cx.problems.values())
            if body:
                comments.at_the_end(cx, body[-1])
            cx.out[:] = by_value.with_contents(tuple(cx.out), compilation.by_value, compilation.index)
            if compilation.has_collectives:
                collectives.check_uses(tuple(cx.out))
            return place_declarations(statements.with_few_returns(cx, tuple(cx.out)), (), cx.ids)
        except FactsChanged:
            continue
        except TooLarge as limit:
            raise limit.args[0] from None
        except RecursionError:
            raise error("this is nested too deeply", code.span, "name some of its parts") from None
