"""Choosing the variant that fits a call."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from cubebuild.api.arguments import ArgumentError, number, scalars
from cubebuild.api.engines import Executable
from cubebuild.api.preparation import Outline, Preparation
from cubebuild.arrays import dtype_of, is_dtype_of
from cubebuild.ir.program import Program
from cubebuild.ir.scalars import owner_of
from cubebuild.ir.types import Element
from cubebuild.runtime.errors import DeviceLimit
from cubebuild.selection.devices import line_rank, suits
from cubebuild.spec.binding import ShapeError, UnmetRequirement, check_grids, resolve_sizes, values_for
from cubebuild.spec.reading.values import spelling
from cubebuild.support.diagnostics import UnsupportedError
from cubebuild.support.phrases import listed
from cubebuild.symbolic.formula import Number
from cubebuild.tables.hardware import Hardware

# The last two come from compiling, which a variant with a requirement on PLANE_DIM needs in order to learn that.
_REFUSALS = (ArgumentError, ShapeError, UnmetRequirement, DeviceLimit, UnsupportedError)


class Candidate:
    """One variant, compiled when it is first needed."""

    def __init__(self, outline: Outline, preparation: Preparation) -> None:
        program = self.program = outline.program  # its bodies are empty
        self.indices = outline.indices
        self.settings = dict(program.settings)
        self.elements = {tensor.name: tensor.type.element for tensor in program.signature.tensors}
        self.scalars = {p.name: p for p in program.signature.parameters if not p.is_tensor}
        self.defaults = {p.name: p.default_value for p in program.signature.parameters if p.default is not None}
        self.deciding = frozenset(map(owner_of, program.deciding_names))
        self._outline, self._preparation = outline, preparation

    @cached_property
    def dtypes(self) -> dict[str, np.dtype[Any]]:
        return {name: dtype_of(element) for name, element in self.elements.items()}

    @cached_property
    def executable(self) -> Executable:
        return self._preparation.executable(self._outline)

    def resolve(self, arguments: Mapping[str, Any], asks_the_device: bool = True) -> dict[str, Number]:
        """Every size, and the scalars that sizes, requirements or grids depend on.

        A requirement on PLANE_DIM is checked only if it `asks_the_device`, which takes compiling.
        """
        signature, arguments = self.program.signature, {**self.defaults, **arguments}
        shapes = {name: arguments[name].shape for name in self.elements if name in arguments}
        given = {name: number(name, arguments[name]) for name in signature.sizes if name in arguments}
        for each in (self.scalars[name] for name in self.deciding & self.scalars.keys()):
            given |= scalars(each.name, arguments[each.name], each.type.element, each.lengths)
        if asks_the_device and "PLANE_DIM" in self.deciding and (plane_dim := self.executable.plane_dim) is not None:
            given["PLANE_DIM"] = plane_dim
        values = resolve_sizes(signature, shapes, given)
        check_grids(self.program, values)
        if _has_uncountable_units(self.program, values):  # which is a fault only if a body asks for their positions
            check_grids(self._in_full, values)
        return values

    @cached_property
    def _in_full(self) -> Program:
        return self._preparation.program(self._outline)


class Fit(NamedTuple):
    candidate: Candidate
    values: dict[str, Number]


class Selector:
    def __init__(self, preparation: Preparation) -> None:
        self.candidates = [Candidate(outline, preparation) for outline in preparation.outlines]
        self._preparation = preparation
        self._tuned = {candidate.program.symbol: candidate for candidate in self.candidates}

    def choose(self, arguments: Mapping[str, Any]) -> Fit:
        """Compiles no variant but the one that it returns, unless the device refuses a better one."""
        refusals: list[Exception] = []
        fits = list(_fitting(self._of_matching_types(arguments), arguments, refusals, asks_the_device=False))
        if self._unpinned(fits):  # the width of a plane may settle it
            fits = list(_fitting((fit.candidate for fit in fits), arguments, refusals))
        if unpinned := self._unpinned(fits):
            offers = "; ".join(f"`{name}` to one of {listed(_spellings(name, fits))}" for name in unpinned)
            raise ArgumentError(f"several variants fit these arguments: with `variants=`, pin {offers}")
        widths, engine = self._differing(fits), self._preparation.engine
        hardware = engine.table.table.hardware if engine.table else Hardware()

        def rank(fit: Fit) -> tuple[int, ...]:
            program = fit.candidate.program
            return *line_rank(program, widths, engine.kind, hardware), not suits(program, engine.kind, fit.values)

        ranked = [fit.candidate for fit in sorted(fits, key=rank)]
        remaining = _fitting(ranked, arguments, refusals)
        if (default := next(remaining, None)) is None:
            # A variant that got past its requirements came closest.
            raise min(refusals, key=lambda refusal: isinstance(refusal, UnmetRequirement))
        # The lock file's choice was timed at one size of its bucket, and may not take this one.
        return _first_that_compiles(chain(_fitting(self._winner(default), arguments, []), [default], remaining))

    def _differing(self, fits: Sequence[Fit]) -> list[str]:
        return [name for name in self._preparation.spec.variants if len(_spellings(name, fits)) > 1]

    def _unpinned(self, fits: Sequence[Fit]) -> list[str]:
        return [name for name in self._differing(fits) if not self._preparation.is_line_width(name)]

    def _winner(self, default: Fit) -> list[Candidate]:
        if (outline := self._preparation.winner(default.candidate.program, default.values)) is None:
            return []
        return [self._tuned.setdefault(outline.program.symbol, Candidate(outline, self._preparation))]

    def _of_matching_types(self, arguments: Mapping[str, Any]) -> Sequence[Candidate]:
        remaining: Sequence[Candidate] = self.candidates
        deciders: list[str] = []
        for name in remaining[0].elements:
            if name not in arguments:
                continue
            dtype = arguments[name].dtype
            matching = [candidate for candidate in remaining if is_dtype_of(dtype, candidate.elements[name])]
            if not matching:
                wanted = " or ".join(dict.fromkeys(_described(candidate.elements[name]) for candidate in remaining))
                is_decided = {each.dtypes[name] for each in self.candidates} != {e.dtypes[name] for e in remaining}
                reason = f", since {' and '.join(deciders)}" if is_decided else ""
                raise ArgumentError(f"`{name}` is {dtype} and must be {wanted}{reason}")
            if len(matching) < len(remaining):
                deciders.append(f"`{name}` is {dtype}")
            remaining = matching
        return remaining


def _described(element: Element) -> str:
    shown = str(dtype_of(element))
    return f'`kernel.dtypes["{element}"]`, which is {shown}' if element.is_struct else shown


def _has_uncountable_units(program: Program, values: Mapping[str, Number]) -> bool:
    grids = (grid for kernel in program.kernels for grid in kernel.grids)
    sized = ((grid, at_a_trip) for grid in grids for at_a_trip in values_for(grid, values))
    units = (math.prod(count.evaluate(known) for count in grid.cubes) * grid.units for grid, known in sized)
    return any(count > program.signature.index_type.max for count in units)


def _fitting(
    candidates: Iterable[Candidate],
    arguments: Mapping[str, Any],
    refusals: list[Exception],
    asks_the_device: bool = True,
) -> Iterator[Fit]:
    for candidate in candidates:
        try:
            yield Fit(candidate, candidate.resolve(arguments, asks_the_device))
        except _REFUSALS as refusal:
            refusals.append(refusal)


def _first_that_compiles(fits: Iterable[Fit]) -> Fit:
    """A device that is too small for one strategy, or one choice of tune values, may take the next."""
    refusals = []
    for fit in fits:
        try:
            _ = fit.candidate.executable
        except (DeviceLimit, UnsupportedError) as refusal:
            refusals.append(refusal)
        else:
            return fit
    raise refusals[0]


def _spellings(name: str, fits: Sequence[Fit]) -> list[str]:
    return list(dict.fromkeys(spelling(fit.candidate.settings[name]) for fit in fits))
