"""The data that a test gives for one argument, and the order in which that of the inputs can be made."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

from cubebuild.document import Loc
from cubebuild.ir.program import Parameter, Signature
from cubebuild.spec.binding import Shape
from cubebuild.spec.compute.computation import Computation, Draw, Given
from cubebuild.spec.model import Test
from cubebuild.support.diagnostics import Span, error
from cubebuild.symbolic.formula import Formula, Number
from cubebuild.symbolic.linear import sole_unknown


class Numbers(NamedTuple):
    """Literal data. With no shape it is one number, which fills its argument."""

    items: list[Number | complex]  # row-major; two for each pair, unless one fills both
    shape: Shape
    loc: Loc
    route: tuple[str | None, ...] = ()  # as in a `Literal`


class ArgumentData(NamedTuple):
    parameter: Parameter
    data: Numbers | Path | Computation
    span: Span

    @property
    def has_shape(self) -> bool:
        """Whether the data must have its argument's shape. Other data is broadcast."""
        return isinstance(self.data, Path) or (isinstance(self.data, Numbers) and bool(self.data.shape))


def ordered_inputs(inputs: list[ArgumentData], test: Test, signature: Signature) -> tuple[ArgumentData, ...]:
    """Data that has a shape comes first, then scalars, so that sizes are settled as early as they can be."""
    pending = sorted(inputs, key=lambda source: (not source.has_shape, source.parameter.is_tensor))
    needs = {source.parameter.name: _needs(source, signature) for source in pending}
    known, ordered = set(test.sizes), list[ArgumentData]()

    def is_ready(source: ArgumentData) -> bool:
        return needs[source.parameter.name] <= known

    def would_show_the_rest(source: ArgumentData) -> bool:
        """A last resort, since an expression may just as well be meant to be broadcast."""
        shown = _solvable([source], known | _sizes_given(source, signature), signature)
        return needs[source.parameter.name] <= known | shown - _names_read(source)

    while ready := next(chain(filter(is_ready, pending), filter(would_show_the_rest, pending)), None):
        pending = [source for source in pending if source is not ready]
        ordered.append(ready)
        known |= {ready.parameter.name, *ready.parameter.scalars, *_sizes_given(ready, signature)}
        known |= _solvable(ordered, known, signature)
    promised = known.union(*(_sizes_given(source, signature) - needs[source.parameter.name] for source in pending))
    if size := next((size for size in signature.sizes if size not in promised), None):
        help = f"add it to `sizes`, as in `sizes: {{{size}: 100}}`"
        raise error(f"this test does not give the size `{size}`, and none of its inputs shows it", test.span, help)
    if pending:
        raise error(f"the data for `{pending[0].parameter.name}` needs inputs that need themselves", pending[0].span)
    return tuple(ordered)


def _needs(source: ArgumentData, signature: Signature) -> set[str]:
    if source.has_shape:
        return set()
    in_shape = {name for dimension in source.parameter.shape for name in dimension.names}
    return in_shape - _sizes_given(source, signature) | _names_read(source)


def _names_read(source: ArgumentData) -> set[str]:
    terms = source.data.terms() if isinstance(source.data, Computation) else ()
    return {term.name for term in terms if isinstance(term, Given)}


def _sizes_given(source: ArgumentData, signature: Signature) -> set[str]:
    return {dimension.text for dimension in _dimensions_shown(source) if dimension.text in signature.sizes}


def _solvable(sources: list[ArgumentData], known: set[str], signature: Signature) -> set[str]:
    """The sizes that `solve_sizes` will add to those known."""
    dimensions, found = [each for source in sources for each in _dimensions_shown(source)], set[str]()
    while more := {size for each in dimensions if (size := sole_unknown(each, known | found)) in signature.sizes}:
        found.update(filter(None, more))
    return found


def _dimensions_shown(source: ArgumentData) -> tuple[Formula, ...]:
    """An expression such as `arange(8)` shows sizes as a list does. Random data needs them instead."""
    data, dimensions = source.data, source.parameter.shape
    if isinstance(data, Computation):
        is_shapeless = not data.steps[-1].type.rank or any(isinstance(t, Draw) for t in data.terms())
        dimensions = () if is_shapeless else dimensions
    elif isinstance(data, Numbers):
        dimensions = dimensions[: len(data.shape)]
    return dimensions
