"""The keys of kernel and library files. An optional key with nothing after it is as if absent."""

from typing import Annotated, Any, Literal

from pydantic import Field

from cubebuild.document import Model, VersionedModel
from cubebuild.ir.program import DeviceKind

_Scalar = str | int | float | bool
_Choices = _Scalar | Annotated[list[_Scalar], Field(min_length=1)]
_Axes = str | int | Annotated[list[str | int], Field(min_length=1, max_length=3)]
_Size = Annotated[int, Field(ge=0)]
_Bound = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Tolerance = _Bound | dict[str, _Bound] | None
_Conditions = str | bool | list[str | bool] | None
_Targets = str | Annotated[list[str], Field(min_length=1)] | None

_TUNE = "Choices that change speed but not results. The first value is the default."
_REQUIRE = "Conditions over sizes, scalars, variants, tune values and `PLANE_DIM`."
_LAUNCH = "The grid that runs the body."
_BODY = "How one unit computes its share, in Python's syntax."
_LAUNCHES = "In place of `launch` and `body`: launches by name, in order. Each starts when the one before has finished."
_TEMPORARIES = "Tensors that pass results from one launch to the next, such as `f32[parts, n]`."
_SOURCES = "By target, a kernel in a file of your own, which serves that target in place of `body`."
_DOC = "Free text. It reaches generated code as a comment."
_FUNCTIONS = "`def` and `class` statements that a body can call."
_USE = "Libraries whose functions come into scope: a shipped one by name, or a path relative to this file."
_STRUCTS = "Structs by name, as the elements of tensors and arrays, and as scalar arguments."
_ATOL = "The absolute tolerance: a number, or a mapping from output type to number."
_RTOL = "The relative tolerance: a number, or a mapping from output type to number."
_DATA = "a number, nested lists, `{file: x.npy}` or an expression as in `compute`"


class StructKeys(Model):
    """A struct, which has C's layout on every target."""

    doc: _Scalar | None = Field(default=None, description=_DOC)
    align: int | None = Field(default=None, description="Its alignment in bytes, if that is more than its fields need.")
    fields: Annotated[dict[str, str], Field(min_length=1)] = Field(
        description="In order: a type `f32`, a line `line(f32, 3)`, an array `u8[16]`, or an earlier struct."
    )


class LaunchKeys(Model):
    """The grid. Each value is one expression, or a list of up to three with x first."""

    cube_dim: _Axes = Field(description="The units in a cube. A body needs it at compile time.")
    cubes: _Axes | None = Field(default=None, description="How many cubes to launch.")
    units: _Axes | None = Field(default=None, description="How many units to launch, rounded up to whole cubes.")
    cluster_dim: _Axes | None = Field(
        default=None, description="The cubes in a cluster, known at compile time. The grid is rounded up to whole ones."
    )
    resident: str | int | None = Field(
        default=None, description="How many cubes a multiprocessor should hold at once: a hint for CUDA's compiler."
    )


class SourceKeys(Model):
    """A kernel in a file of your own, which serves one target."""

    file: str = Field(description="Its path, from the spec's folder.")
    entry: str | None = Field(
        default=None, description="The kernel, such as `ops::rms<T, BLOCK>` or `rms_{T}`. By default, the spec's name."
    )
    params: list[Any] | dict[str, Any] = Field(
        description="In order, or by binding number: a tensor, a formula, a list of formulas for a struct, or null."
    )
    launch: LaunchKeys | None = Field(default=None, description="The grid, if not the one beside `sources`.")
    shared_bytes: str | int | list[str | int] | None = Field(
        default=None, description="A formula for each shared array whose size the host gives."
    )
    defines: dict[str, _Scalar | None] | list[str] | None = Field(
        default=None, description="Macros. A value may use variants and tune values."
    )
    include: str | list[str] | None = Field(default=None, description="Folders that hold the file's headers.")
    constants: dict[str, _Scalar] | None = Field(
        default=None, description="Function constants, overrides or specialisation constants, by name or number."
    )


_Sources = Annotated[dict[str, SourceKeys], Field(min_length=1)] | None


class StageKeys(Model):
    """One of a strategy's launches, or a group of them."""

    repeat: str | int | None = Field(default=None, description="How many times it runs: a formula, as in a grid.")
    trip: str | None = Field(default=None, description="A name for the number of each trip, from 0.")
    swap: list[Any] | None = Field(
        default=None, description="Two tensors whose names are exchanged after each trip, or a list of such pairs."
    )
    start: dict[str, str] | None = Field(
        default=None, description="For a tensor, the `in` tensor whose values it has when the first trip starts."
    )
    launch: LaunchKeys | None = Field(default=None, description=_LAUNCH)
    body: str | None = Field(default=None, description=_BODY)
    sources: _Sources = Field(default=None, description=_SOURCES)
    launches: "Annotated[dict[str, StageKeys], Field(min_length=1)] | None" = Field(default=None, description=_LAUNCHES)


_Launches = Annotated[dict[str, StageKeys], Field(min_length=1)] | None


class StrategyKeys(Model):
    """One way to do the kernel's job: a `launch` and a `body`, or several `launches`."""

    doc: _Scalar | None = Field(default=None, description=_DOC)
    default_on: DeviceKind | list[DeviceKind] | None = Field(
        default=None, description="The kinds of device on which it can be the default. Left out, that is both."
    )
    default_with: _Conditions = Field(
        default=None, description="Calls of `supports`. It is a default only on a target that affirms them all."
    )
    when: _Conditions = Field(default=None, description="It is the default only for sizes that meet these conditions.")
    targets: _Targets = Field(default=None, description="The only targets that this strategy is for.")
    tune: dict[str, _Choices] | None = Field(default=None, description=_TUNE)
    require: _Conditions = Field(default=None, description=_REQUIRE)
    temporaries: dict[str, str] | None = Field(default=None, description=_TEMPORARIES)
    launch: LaunchKeys | None = Field(default=None, description=_LAUNCH)
    body: str | None = Field(default=None, description=_BODY)
    sources: _Sources = Field(default=None, description=_SOURCES)
    launches: _Launches = Field(default=None, description=_LAUNCHES)


class CaseKeys(Model):
    """A test."""

    name: _Scalar | None = Field(default=None, description="Names the test in reports.")
    variants: dict[str, _Choices] | None = Field(default=None, description="Limits the test to these values.")
    sizes: dict[str, _Size | Annotated[list[_Size], Field(min_length=1)]] | None = Field(
        default=None, description="Values for the sizes that the inputs do not give. Every combination runs."
    )
    inputs: dict[str, Any] | None = Field(
        default=None, description=f"For each input, {_DATA}. One left out is seeded random data."
    )
    expect: dict[str, Any] | Literal["nothing"] | None = Field(
        default=None,
        description=f"For each output, {_DATA}. One left out comes from `compute`. `nothing` looks only for faults.",
    )
    atol: _Tolerance = Field(default=None, description=_ATOL)
    rtol: _Tolerance = Field(default=None, description=_RTOL)


class KernelKeys(VersionedModel):
    """A kernel: its arguments, what it computes, how it does so, and its tests."""

    kernel: str = Field(description="The kernel's name, an identifier.")
    doc: _Scalar | None = Field(default=None, description=_DOC)
    variants: dict[str, _Choices] | None = Field(
        default=None,
        description="Lists of types, numbers, booleans or words. Every combination is built; one value is a constant.",
    )
    tune: dict[str, _Choices] | None = Field(default=None, description=_TUNE)
    structs: dict[str, StructKeys] | None = Field(default=None, description=_STRUCTS)
    args: dict[str, str] = Field(
        description="In call order: a scalar `f32`, or a tensor `in T[m, n]`, `out T[n] line=L` or `inout T[n]`."
    )
    require: _Conditions = Field(default=None, description=_REQUIRE)
    launch: LaunchKeys | None = Field(default=None, description=_LAUNCH)
    use: str | list[str] | None = Field(default=None, description=_USE)
    functions: str | None = Field(default=None, description=_FUNCTIONS)
    ranges: dict[str, Any] | None = Field(
        default=None,
        description="An input's valid values: `[low, high]`, `[low, high, nan]`, or an expression that makes some.",
    )
    compute: str | None = Field(default=None, description="What the kernel computes: assignments over whole tensors.")
    ensure: str | Annotated[list[str], Field(min_length=1)] | None = Field(
        default=None, description="Conditions on the inputs and outputs, in the language of `compute`, with `old(x)`."
    )
    reference: str | None = Field(
        default=None, description="In place of `compute`: a Python function that returns the outputs, as FILE.py:NAME."
    )
    body: str | None = Field(default=None, description=_BODY)
    sources: _Sources = Field(default=None, description=_SOURCES)
    temporaries: dict[str, str] | None = Field(default=None, description=_TEMPORARIES)
    launches: _Launches = Field(default=None, description=_LAUNCHES)
    strategies: Annotated[dict[str, StrategyKeys], Field(min_length=1)] | None = Field(
        default=None, description="In place of `body`: several ways to do the job, by name, the most preferred first."
    )
    bounds: Literal["checked", "unchecked"] = Field(
        default="checked", description="Whether an index out of range is kept from reaching other memory."
    )
    index: Literal["i32", "i64"] = Field(default="i32", description="The type of sizes and positions.")
    fast_math: bool = Field(default=False, description="Permits reordering and approximate functions.")
    targets: _Targets = Field(default=None, description="The only targets that this kernel is for.")
    atol: _Tolerance = Field(default=None, description=_ATOL)
    rtol: _Tolerance = Field(default=None, description=_RTOL)
    tests: list[CaseKeys] | None = Field(default=None, description="What `verify` runs.")


class LibraryKeys(VersionedModel):
    """Functions and structs that kernels share."""

    library: str = Field(description="The library's name, an identifier.")
    doc: _Scalar | None = Field(default=None, description=_DOC)
    use: str | list[str] | None = Field(default=None, description=_USE)
    structs: dict[str, StructKeys] | None = Field(default=None, description=_STRUCTS)
    functions: str | None = Field(default=None, description=_FUNCTIONS)
