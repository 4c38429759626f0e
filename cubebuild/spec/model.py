"""What a kernel or library file says, once it has been read and checked."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from cubebuild.document import Document, Loc
from cubebuild.ir.program import DEVICE_KINDS, DeviceKind, Direction, Setting
from cubebuild.ir.types import Element
from cubebuild.spec.code import Code
from cubebuild.support.diagnostics import Diagnostic, Span
from cubebuild.symbolic.formula import Formula

STRATEGY = "strategy"  # the name under which `--set` and a test choose one

Tolerance = float | Mapping[str, float] | None  # a mapping is by the name of the output's type


T = TypeVar("T")


def entry_for(name: str, entries: Mapping[str, T]) -> T | None:
    """An argument's entry in a test or in `ranges`. A field that has none takes that of the struct round it."""
    while name and name not in entries:
        name = name.rpartition(".")[0]
    return entries.get(name)


class Choice(NamedTuple):
    """The values of a name under `variants` or `tune`."""

    values: tuple[Setting, ...]
    spans: tuple[Span, ...]  # of each value
    is_constant: bool  # written as one value, not as a list


class Argument(NamedTuple):
    """A declaration under `args`, before a variant gives meaning to its names."""

    name: str
    direction: Direction
    type: Code
    shape: Code | None  # None if it has no axes. That of a scalar leaves out its lanes
    line: Code | None
    span: Span
    is_strided: bool = False
    default: Code | None = None  # of a scalar
    is_partial: bool = False
    is_zeroed: bool = False


class Launch(NamedTuple):
    cube_dim: tuple[Code, ...]
    extent: tuple[Code, ...]
    counts_units: bool  # whether `extent` is `units`, not `cubes`
    span: Span
    cluster_dim: tuple[Code, ...] = ()
    resident: Code | None = None
    trips: tuple[str, ...] = ()  # the names of the trips of the repeats round it


# An item of `params`: a tensor or a formula, the formulas of a struct with the place of their list, or a gap.
ListedParam = Code | tuple[tuple[Code | None, ...], Span] | None


class Source(NamedTuple):
    """An entry of `sources`, before a variant gives meaning to its names."""

    file: Path
    entry: Code | None
    params: tuple[ListedParam, ...]
    launch: Launch
    shared_bytes: tuple[Code, ...]
    defines: Mapping[str, Code | str | None]  # None for a name that has no value
    include: tuple[Path, ...]
    constants: Mapping[str, Code]
    span: Span
    params_span: Span


class Stage(NamedTuple):
    """One launch of a strategy."""

    name: str  # empty if it is the only one
    launch: Launch
    body: Code | None  # None if there are only files
    sources: Mapping[str, Source] = {}  # by target


class Named(NamedTuple):
    text: str
    span: Span


class Group(NamedTuple):
    """An entry of `launches` that has `repeat`."""

    order: "tuple[int | Group, ...]"  # a number is a stage, by its position
    repeat: Code
    trip: str
    swap: tuple[tuple[Named, Named], ...]
    start: tuple[tuple[Named, Named], ...]  # a tensor, and the input whose values it starts with


class IndexTensor(NamedTuple):
    """An input by whose elements `compute` indexes an axis of this extent."""

    name: str
    extent: Formula
    span: Span


class Derivation(NamedTuple):
    """What a strategy that comes from `compute` has in place of the spec's own names and functions."""

    scope: Mapping[str, str]  # each name that its bodies see, and the argument, size or tune value that it stands for
    functions: Code | None
    libraries: "tuple[LibrarySpec, ...]"
    implied: tuple[Code, ...]  # the requirements that follow from the shapes in `compute`
    stays_in_bounds: bool  # each index that depends on data is checked in the body itself
    indices: tuple[IndexTensor, ...]
    checks: tuple[Span, ...]  # of the indices that may stray. If there are any, the first temporary is the error word


class Strategy(NamedTuple):
    """One way to do a kernel's job. A spec's own `body` is a strategy with no name."""

    name: str
    stages: tuple[Stage, ...]
    span: Span
    doc: str = ""
    default_on: tuple[DeviceKind, ...] = DEVICE_KINDS
    when: tuple[Code, ...] = ()
    targets: Mapping[str, Span] | None = None
    tune: Mapping[str, Choice] = {}  # in addition to the spec's own, and likewise `require`
    require: tuple[Code, ...] = ()
    temporaries: tuple[Argument, ...] = ()
    default_with: tuple[Code, ...] = ()
    derivation: Derivation | None = None
    order: tuple[int | Group, ...] = ()  # empty if the stages run one after another

    @property
    def trip_names(self) -> set[str]:
        return {name for stage in self.stages for name in stage.launch.trips}

    def runs_on(self, target: str) -> bool:
        """Whether each launch has a body, or else a file for the target. The simulator has no files."""
        return all(stage.body or target in stage.sources for stage in self.stages)


class Variant(NamedTuple):
    """A strategy, with one value for each name under `variants` and `tune`."""

    settings: dict[str, Setting]
    strategy: Strategy
    symbol: str  # unique within the spec, and safe as a file name
    plain_symbol: str  # the same without the strategy's name, for a target's default file
    pins: dict[str, str]  # the values that tell it from the others, as `--set` takes them

    @property
    def label(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.pins.items())

    @property
    def chosen(self) -> dict[str, Setting]:
        """Its value for each of the spec's `choices` that it has."""
        return ({STRATEGY: self.strategy.name} if self.strategy.name else {}) | self.settings


class Literal(NamedTuple):
    value: Any  # a number, or nested lists of numbers
    loc: Loc
    route: tuple[str | None, ...] = ()  # of a field in a list of structs: the keys from `loc` on, and None for an index


class File(NamedTuple):
    path: Path
    span: Span


Data = Literal | File | Code


class InputRange(NamedTuple):
    """An entry of `ranges`. Both ends belong to it, so an infinite one admits that infinity."""

    low: Code
    high: Code
    admits_nan: bool
    span: Span


class Test(NamedTuple):
    name: str
    span: Span
    variants: dict[str, tuple[Setting, ...]]
    sizes: dict[str, tuple[int, ...]]
    inputs: dict[str, Data]  # by argument, or by field as in `p.mass`
    expect: dict[str, Data]
    atol: Tolerance  # the test's own: None leaves it to the kernel's
    rtol: Tolerance
    loc: Loc
    expects_nothing: bool = False  # it looks only for faults


class Reference(NamedTuple):
    """A Python function that gives the outputs."""

    path: Path
    function: str
    span: Span

    def absence(self) -> Diagnostic | None:
        if os.path.isfile(self.path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            return None
        return Diagnostic(f"there is no file `{self.path}`", self.span, "its path is relative to this spec")


class LibrarySpec(NamedTuple):
    path: Path
    name: str
    doc: str
    functions: Code | None  # a table of element types has none, and a library of structs may not
    libraries: tuple["LibrarySpec", ...]
    elements: tuple[Element, ...] = ()  # the types that it adds, or that those which it uses do


class KernelSpec(NamedTuple):
    path: Path
    name: str
    span: Span
    doc: str
    variants: dict[str, Choice]
    tune: dict[str, Choice]
    arguments: tuple[Argument, ...]
    sizes: tuple[str, ...]  # in order of first appearance
    require: tuple[Code, ...]
    libraries: tuple[LibrarySpec, ...]
    functions: Code | None
    compute: Code | None
    strategies: tuple[Strategy, ...]  # the most preferred first; none if there is only `compute`
    checked: bool
    index_type: Element
    fast_math: bool
    targets: tuple[str, ...] | None
    atol: Tolerance
    rtol: Tolerance
    tests: tuple[Test, ...]
    elements: Mapping[str, Element]  # the type names in scope
    document: Document
    ranges: Mapping[str, InputRange | Code] = {}  # by input; code makes valid data
    derived: Mapping[str, tuple[Strategy, ...]] = {}  # by `key_of`; `strategies` then has one of each name
    ensure: tuple[Code, ...] = ()
    reference: Reference | None = None

    def is_always_expected(self, output: str) -> bool:
        """Whether the tests need nothing else to say what it should hold."""
        return bool(self.tests) and all(entry_for(output, test.expect) or test.expects_nothing for test in self.tests)

    @property
    def own_files(self) -> list[Path]:
        """Those that `sources` names."""
        stages = (stage for strategy in self.strategies for stage in strategy.stages)
        return [source.file for stage in stages for source in stage.sources.values()]

    def key_of(self, settings: Mapping[str, Setting]) -> str:
        return repr([settings[name] for name in self.variants])

    def strategies_for(self, settings: Mapping[str, Setting]) -> tuple[Strategy, ...]:
        """Before fusion has derived the strategies of a spec with no body, this gives a placeholder."""
        if self.derived:
            return self.derived.get(self.key_of(settings), ())
        return self.strategies or (Strategy("", (), self.span),)

    @property
    def choices(self) -> dict[str, Choice]:
        """All that `--set` or a test can name. A tune name of several strategies has the values of them all."""
        named = [strategy for strategy in self.strategies if strategy.name]
        names = Choice(tuple(each.name for each in named), tuple(each.span for each in named), is_constant=False)
        choices = ({STRATEGY: names} if named else {}) | self.variants | self.tune
        for name, choice in (entry for strategy in named for entry in strategy.tune.items()):
            both = (choices.get(name, choice), choice)
            spans = {value: span for each in both for value, span in zip(each.values, each.spans, strict=True)}
            choices[name] = Choice(tuple(spans), tuple(spans.values()), is_constant=False)
        return choices
