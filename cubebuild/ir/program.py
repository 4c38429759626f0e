"""One variant of a spec: what the caller sees, and the launches that do the work."""

from typing import Any, Literal, NamedTuple

from cubebuild.ir.nodes import Block
from cubebuild.ir.order import Step, repeats, trip_names
from cubebuild.ir.scalars import as_in_python, assembled, scalars_in, scalars_of_leaf
from cubebuild.ir.sources import OwnSource
from cubebuild.ir.types import Element, Leaf, Type
from cubebuild.ir.variables import Role, Variable, named
from cubebuild.support.diagnostics import NOWHERE, Diagnostic, Span
from cubebuild.symbolic.formula import Formula, Number

Setting = Element | Number | str  # the value of a variant or tune name; a str is a word
Direction = Literal["scalar", "in", "out", "inout"]
DeviceKind = Literal["cpu", "gpu"]
Chore = Literal["", "zero", "copy", "exchange", "grid"]
Triple = tuple[int, int, int]  # along x, y and z

DEVICE_KINDS: tuple[DeviceKind, ...] = ("cpu", "gpu")
MOST_CUBES = 2**31 - 1  # in one launch, whatever the index type
INDIRECT_FOLD: Triple = (65535, 65535, 65535)  # the cubes that every API takes in an indirect dispatch

_INDEX_MARGIN = 1 << 24
_ROLES = {"scalar": Role.SCALAR, "in": Role.INPUT, "out": Role.OUTPUT, "inout": Role.OUTPUT}


class Parameter(NamedTuple):
    name: str
    direction: Direction
    type: Type  # a line for a tensor with `line=`, and for a scalar that is declared as one
    shape: tuple[Formula, ...] = ()  # in elements, whatever the line size. A scalar's is constant
    span: Span = NOWHERE
    # For a `strided` tensor, the scalars that place it in its buffer: the length, the offset and each axis's stride.
    placement: tuple[str, ...] = ()
    default: Number | tuple[Number, ...] | None = None  # for a scalar that a call leaves out: each of its `scalars`
    is_partial: bool = False  # an `out` tensor that may be left partly unwritten
    is_zeroed: bool = False  # an `out` tensor that a chore fills with zeros at the start of each call
    leaf: Leaf | None = None  # if it is one of the `fields` of another

    @property
    def is_tensor(self) -> bool:
        return self.direction != "scalar"

    @property
    def is_input(self) -> bool:
        """Whether the caller supplies its value."""
        return self.direction != "out"

    @property
    def is_output(self) -> bool:
        return self.direction in ("out", "inout")

    @property
    def variable(self) -> Variable:
        return named(_ROLES[self.direction], self.name, self.type)

    @property
    def owner(self) -> str:
        """Its name, or that of the struct of which it is a field."""
        return self.name.partition(".")[0]

    @property
    def fields(self) -> "tuple[Parameter, ...]":
        """A struct as one argument for each leaf, such as `p.mass`, whose axes follow the struct's. Else itself."""
        if not self.type.element.is_struct:
            return (self,)
        fields, defaults = [], self.defaults
        for leaf in self.type.element.leaves:
            shape = (*self.shape, *(Formula(str(length)) for length in leaf.shape))
            field = self._replace(name=f"{self.name}.{leaf.name}", type=Type(leaf.element), shape=shape, leaf=leaf)
            default = tuple(defaults[name] for name in field.scalars) if defaults else None
            fields.append(field._replace(placement=(), default=default[0] if default and field.is_number else default))
        return tuple(fields)

    @property
    def is_number(self) -> bool:
        """Whether it is a scalar of one number."""
        return not (self.is_tensor or self.shape or self.type.element.part or self.type.element.is_struct)

    @property
    def lengths(self) -> tuple[int, ...]:
        """The shape of a scalar."""
        return tuple(int(dimension.text) for dimension in self.shape)

    @property
    def scalar_type(self) -> str:
        """As a spec declares it."""
        outer = self.lengths[:-1] if self.type.line else self.lengths
        return f"{self.type}{list(outer) if outer else ''}"

    @property
    def scalars(self) -> dict[str, Element]:
        """The numbers that a host gives for it, by name. A tensor has none."""
        if self.is_tensor:
            return {}
        if self.leaf:
            return scalars_of_leaf(self.owner, self.leaf)
        return scalars_in(self.name, self.type.element, self.lengths)

    @property
    def defaults(self) -> dict[str, Number]:
        if self.default is None:
            return {}
        return dict(zip(self.scalars, self.default if isinstance(self.default, tuple) else [self.default], strict=True))

    @property
    def default_value(self) -> Any:
        """As a call from Python would give it."""
        if self.default is None:
            return None
        return assembled(self.name, self.type.element, self.lengths, self.defaults, as_in_python)


class Requirement(NamedTuple):
    condition: Formula
    span: Span = NOWHERE


class ErrorWord(NamedTuple):
    """What the first temporary, one u32, is for. Launches only ever write it, and only if a check fails.

    A host that wants to know clears it before the call. If it then holds k, the check at `places[k - 1]` has failed.
    """

    complaint: str
    places: tuple[Span, ...]

    @property
    def messages(self) -> tuple[str, ...]:
        return tuple(f"{self.complaint} ({place})" for place in self.places)


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...]
    sizes: tuple[str, ...]  # run-time sizes, in order of first appearance; in a body, SCALAR variables
    requirements: tuple[Requirement, ...]  # the spec's own, then those that its declarations imply
    index_type: Element
    temporaries: tuple[Parameter, ...] = ()  # `out` tensors that only the launches see
    error_word: ErrorWord | None = None

    @property
    def largest_size(self) -> int:
        """Of a size, and of a tensor in elements. The margin lets a position or a counter step past the end."""
        return int(self.index_type.max) + 1 - _INDEX_MARGIN

    @property
    def tensors(self) -> tuple[Parameter, ...]:
        return tuple(parameter for parameter in self.parameters if parameter.is_tensor)

    @property
    def buffers(self) -> tuple[Parameter, ...]:
        return *self.tensors, *self.temporaries

    @property
    def scalars(self) -> dict[str, Element]:
        """The numbers of all its scalar arguments."""
        return {name: element for each in self.parameters for name, element in each.scalars.items()}

    def by_field(self) -> "Signature":
        """As `compute`, tests and tolerances have it, in which each struct has given way to its `fields`."""
        return self._replace(parameters=tuple(field for each in self.parameters for field in each.fields))

    def flattened(self) -> "Signature":
        """As generated code has it, in which a `strided` tensor is one axis of memory followed by its placement."""
        parameters = []
        for each in self.parameters:
            flat = each._replace(shape=(Formula(each.placement[0]),), placement=()) if each.placement else each
            parameters += [
                flat,
                *(Parameter(name, "scalar", Type(self.index_type), (), each.span) for name in each.placement),
            ]
        return self._replace(parameters=tuple(parameters))


class Indirect(NamedTuple):
    """Of a grid that reads tensors. The launch just before it works it out, into two temporaries of three i32."""

    extents: tuple[Formula, Formula, Formula]  # with subscripts, so no host can evaluate them
    counts_units: bool
    cubes: str  # the temporary with the cubes along each axis
    dispatch: str  # the one with a grid within INDIRECT_FOLD that has at least as many
    error_word: str  # the one that is set if there are too many. Then `cubes` starts with -1, and nothing runs


class Grid(NamedTuple):
    cube_dim: tuple[int, int, int]
    cubes: tuple[Formula, Formula, Formula]
    span: Span = NOWHERE
    cluster_dim: tuple[int, int, int] = (1, 1, 1)  # `cubes` is a whole number of clusters on each axis
    resident: int | None = None  # the cubes that a multiprocessor should hold at once
    plane_dim: int | None = None  # set by a pass, where every device that may run the kernel has the same
    trips: tuple[tuple[str, Formula], ...] = ()  # each trip number in scope and its count, from the outermost
    indirect: Indirect | None = None  # then an axis of `cubes` is a constant, or just the name of its builtin

    @property
    def units(self) -> int:
        """How many units a cube has."""
        x, y, z = self.cube_dim
        return x * y * z


class FileLaunch(NamedTuple):
    """How a launch is done on one target: by a kernel in the user's own file."""

    target: str
    grid: Grid
    source: OwnSource


class Kernel(NamedTuple):
    """One launch. Shared arrays, tables and functions are found where the body uses them."""

    name: str  # tells it from the program's other launches; empty if there are none
    grid: Grid
    body: Block
    allocations: tuple[tuple[int, Span], ...] = ()  # each shared array's id, and the `shared(...)` that makes it
    sources: tuple[FileLaunch, ...] = ()  # each takes the place of the body on its target
    has_body: bool = True
    asserted: Block | None = None  # the body with its run-time assertions, if it has any
    chore: Chore = ""  # what it does, if the spec only implies it

    @property
    def grids(self) -> tuple[Grid, ...]:
        """On all targets."""
        return self.grid, *(each.grid for each in self.sources)


class Preference(NamedTuple):
    """Where a strategy runs, and where it is a default. It has no bearing on what the strategy computes."""

    devices: tuple[DeviceKind, ...] = DEVICE_KINDS  # those on which it is a default
    when: tuple[Formula, ...] = ()  # for the sizes that meet these
    is_general: bool = True  # it requires nothing beyond what the spec does
    targets: tuple[str, ...] | None = None  # the only ones that it runs on
    features: tuple[str, ...] = ()  # it is a default only where `supports` affirms these


class Program(NamedTuple):
    name: str  # the spec's `kernel`
    symbol: str  # names this variant's files
    settings: tuple[tuple[str, Setting], ...]  # variants, then tune values
    signature: Signature
    kernels: tuple[Kernel, ...]  # each once
    doc: str = ""
    checked: bool = True
    fast_math: bool = False
    span: Span = NOWHERE
    strategy: str = ""  # empty where the spec has only its `body`
    preference: Preference = Preference()
    line_variants: tuple[str, ...] | None = None  # variants under `line=`; None if the author chose its lines
    optimise: bool = True  # if not, every bounds check stays too
    warnings: tuple[Diagnostic, ...] = ()  # the front end's
    order: tuple[Step, ...] = ()  # empty if the kernels run one after another

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.order or tuple(range(len(self.kernels)))

    @property
    def deciding_names(self) -> frozenset[str]:
        """The names that its requirements, preferences, shapes, grids and repeats depend on."""
        formulas = [requirement.condition for requirement in self.signature.requirements]
        formulas += [dimension for tensor in self.signature.buffers for dimension in tensor.shape]
        grids = (grid for kernel in self.kernels for grid in kernel.grids if not grid.indirect)
        formulas += [count for grid in grids for count in grid.cubes]
        formulas += [repeat.trips for repeat in repeats(self.order)]
        names = frozenset[str]().union(*(formula.names for formula in (*formulas, *self.preference.when)))
        return names.difference(trip_names(self.order))

    def runs_on(self, target: str) -> bool:
        """Whether each launch has a body, or else a file for the target. The simulator has no files."""
        return all(each.has_body or any(own.target == target for own in each.sources) for each in self.kernels)

    def has_files_for(self, target: str) -> bool:
        return any(own.target == target for kernel in self.kernels for own in kernel.sources)

    def on(self, target: str) -> "Program":
        """With only this target's files, each of which brings its grid and drops the body."""

        def narrowed(kernel: Kernel) -> Kernel:
            own = next((own for own in kernel.sources if own.target == target), None)
            return Kernel(kernel.name, own.grid, (), (), (own,), False) if own else kernel._replace(sources=())

        has_files = any(kernel.sources for kernel in self.kernels)
        return self._replace(kernels=tuple(map(narrowed, self.kernels))) if has_files else self

    def flattened(self) -> "Program":
        notes = [_stride_note(tensor) for tensor in self.signature.tensors if tensor.placement]
        doc = "\n\n".join(filter(None, (self.doc, *notes)))
        return self._replace(signature=self.signature.flattened(), doc=doc) if notes else self

    def with_assertions(self) -> "Program":
        """As the simulator runs it. No pass can take this."""
        if all(kernel.asserted is None for kernel in self.kernels):
            return self
        kernels = (each._replace(body=each.asserted or each.body, asserted=None) for each in self.kernels)
        return self._replace(kernels=tuple(kernels))

    def entry_name(self, kernel: Kernel) -> str:
        return f"{self.symbol}_{kernel.name}" if kernel.name else self.symbol


def _stride_note(tensor: Parameter) -> str:
    _, offset, *strides = tensor.placement
    steps = " + ".join(f"i{axis} * {stride}" for axis, stride in enumerate(strides))
    return (
        f"{tensor.name} holds a view of [{', '.join(map(str, tensor.shape))}], with an element at {offset} + {steps}."
    )
