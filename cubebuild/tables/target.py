"""The shape of targets/NAME/target.yaml, and how a spelling is looked up in it."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from cubebuild.document import Model, VersionedModel
from cubebuild.tables.hardware import Hardware
from cubebuild.tables.matrices import MatrixInstruction

# One text for every type, or one for each selector: `f32`, `signed`, `float line`, `any scalar`. Null means none.
Spelling = str | dict[str, str | None] | None

SyntaxKey = Literal[
    "let", "var", "var_unset", "array", "shared", "table", "function", "parameter", "if", "while", "forever", "for",
    "info", "atomic_type", "atomic_read", "atomic_write", "sync_cube", "sync_cube_global", "sync_plane",
    "print", "large_array", "aligned_shared", "cluster", "prefetch", "unroll", "unroll_by", "line",
    "dynamic_pool", "dynamic_shared", "resident", "struct", "aligned_struct", "member", "array_member",
    "tensor_atomic",
]  # fmt: skip


class TypeRow(Model):
    name: str = Field(description="The scalar type.")
    line: str = Field(default="", description="A line of `{n}` lanes.")
    literal: str = Field(default="{0}", description="A constant.")
    lowest: str = Field(default="", description="The lowest integer, which most languages cannot write as a literal.")
    inf: str = Field(default="", description="Its infinity.")
    nan: str = Field(default="", description="Its NaN.")
    format: str = Field(default="", description="How `print` shows it.")
    feature: str = Field(default="", description="What a device needs to have this type.")
    is_standard: bool = Field(
        default=True, description="If not, only some runtimes have it, and using it is a warning."
    )
    shared_size: int | None = Field(default=None, description="Its bytes in shared memory, if not those in a tensor.")
    stored_only: bool = Field(default=False, description="It exists in memory only, and is computed in its carrier.")
    load: str = Field(default="", description="Reads `{n}` lanes from item `{item}` of `{pointer}`, widening them.")
    store: str = Field(default="", description="Narrows `{0}` and writes it there.")
    load_unaligned: str = Field(default="", description="In place of `load`, for a line at any `{address}`.")
    store_unaligned: str = Field(default="", description="The same for `store`.")
    pointer: str = Field(
        default="", description="If a struct cannot hold one: the address `{0}` of an integer of its size, as of one."
    )
    paired: dict[str, str] = Field(default={}, description="Operations on its lines that need no carrier.")


class Instructions(Model):
    """For a float that is for storage only. Each is a function's statements, from `{0}` to `{type}`: lines of two."""

    decode: str = Field(description="From codes, each low in a u32, to f32.")
    saturate: str = Field(description="From f32 to codes, as `saturate` has it.")


class Registers(Model):
    """A line that may not fit a register is an array of parts. The shell defines `f32x8_line` and `f32x8_part`."""

    least_bytes: int | None = Field(
        default=None, description="Of the smallest register. Without it, no line is parted."
    )
    each_part: str = Field(default="", description="Takes `{counter}` through the parts of a line of `{0}` lanes.")
    each_lane: str = Field(default="", description="Takes it through the lanes of one such part.")
    part: str = Field(default="", description="Part `{1}` of the line `{0}`.")
    lane: str = Field(default="", description="Lane `{1}` of the line `{0}`.")
    known_lane: str = Field(default="", description="The same, where `{1}` is a constant.")
    load: str = Field(default="", description="Reads part `{part}` of the line that starts at `{address}`.")
    store: str = Field(default="", description="Writes it likewise.")
    stream: str = Field(default="", description="Writes it past the caches.")
    join: str = Field(default="", description="The line `{0}` as one vector, for native text.")
    split: str = Field(default="", description="Such a vector as a line.")


class Lines(Model):
    widest: int = Field(default=1, description="Wider lines are split. With 1, the target has no vectors.")
    operators: bool = Field(default=True, description="Operators spelt for scalars work on lines.")
    functions: bool = Field(default=True, description="So do functions and templates.")
    broadcasts: list[str] = Field(default=[], description="The operations in which a scalar can stand for a line.")
    overloads: bool = Field(default=False, description="Missing operators are defined as C++ overloads.")
    masks: bool = Field(default=False, description="A line of bool is a line of integers that are 0 or -1.")
    bitcast_bytes: int = Field(
        default=0, description="Up to this size, `bitcasts` can change a line's lanes, or make it one word."
    )
    compared_bytes: int | None = Field(default=None, description="Larger lines call the shell's `lt_f32x8` and so on.")
    registers: Registers = Field(default_factory=Registers, description="Where only the compiler knows their size.")
    lanes: list[str] = Field(default=[], description="What selects each lane, if not `[lane]`.")
    wide_lanes: list[str] = Field(default=[], description="The same, for lines with more lanes than that list.")
    indexed: bool = Field(default=True, description="`line[i]` works for a run-time `i`.")
    splat: str = Field(default="{type}({0})", description="A line from one scalar.")
    build: str = Field(default="{type}({lanes})", description="A line from its lanes.")
    shuffle: str = Field(default="", description="One from the numbered `{lanes}` of `{0}` and then `{1}`.")
    load: str = Field(default="", description="Reads `{n}` scalars at any alignment; by default, lane by lane.")
    store: str = Field(default="", description="Writes them likewise.")
    stream: str = Field(default="", description="Writes them past the caches, for `store(..., stream=True)`.")
    runs_in_tensors_only: bool = Field(default=False, description="`load` and `store` rely on a tensor's alignment.")
    aligned_to_size: bool = Field(default=False, description="A pointer to a line needs the line's size as alignment.")
    aligned_to_element: bool = Field(default=False, description="An array of lines may start at any element.")


class Abilities(Model):
    safe_reads: bool = Field(default=False, description="A read outside a tensor cannot reach other memory.")
    hoists_checks: bool = Field(default=False, description="An inner loop gets a version with no bounds checks.")
    eager_conditionals: bool = Field(default=False, description="The spelling of `if` evaluates both arms.")
    narrow_offsets: bool = Field(default=False, description="An array is indexed by 32 bits at most.")
    shift_count: str = Field(default="", description="The type that a shift count must have.")
    entry_name: str = Field(default="", description="The name that every entry point must have.")
    global_arguments: bool = Field(default=False, description="Tensors are declared at file level.")
    indirect_dispatch: bool = Field(default=False, description="Its API can take a grid from a buffer.")
    planes: bool = Field(default=False, description="Without planes, `PLANE_DIM` is 1.")
    narrowest_plane: int = Field(default=1, description="The smallest `PLANE_DIM` of any device.")
    widest_plane: int = Field(default=128, description="The largest `PLANE_DIM` of any device.")
    uniform_barriers: bool = Field(
        default=False, description="The compiler must see that every unit reaches a barrier."
    )
    checks_constants: bool = Field(default=False, description="It refuses a faulty constant even where it never runs.")
    drops_casts: bool = Field(default=False, description="A driver may drop a cast to f16 that another undoes.")
    unit_loops: bool = Field(default=False, description="One thread runs a whole cube, with its units as loops.")
    trapping_division: bool = Field(default=False, description="A faulty integer division would end the process.")
    wide_atomics: bool = Field(default=False, description="Its spellings of atomics serve i64 and u64 too.")
    longest_chain: int | None = Field(
        default=None, description="A loop with a longer chain of dependent operations on lines is cut into stages."
    )
    stack_bytes: int | None = Field(default=None, description="Arrays beyond this much are each a `large_array`.")


class Limits(Model):
    """What every device of the target offers. Passing one is a warning; only a real device's limit refuses."""

    units: int | None = Field(default=None, description="Units in a cube.")
    cube_dim: list[int] | None = Field(
        default=None, min_length=3, max_length=3, description="Units along each axis of a cube."
    )
    shared_bytes: int | None = Field(default=None, description="Shared memory for a cube.")
    static_shared_bytes: int | None = Field(
        default=None, description="Beyond this, each shared array is a `dynamic_shared` part of one `dynamic_pool`."
    )
    shared_granule: int = Field(default=1, ge=1, description="Each shared array counts as a multiple of these bytes.")
    buffers: int | None = Field(default=None, description="Buffers bound to one launch.")
    private_bytes: int | None = Field(default=None, description="The arrays and variables of one function.")
    table_items: int | None = Field(default=None, description="Items in one table.")
    cubes: list[int] | None = Field(default=None, min_length=3, max_length=3, description="Larger grids are folded.")


class Sections(Model):
    """What a target states, and each of its architectures may state again."""

    abilities: Abilities = Field(
        default_factory=Abilities, description="What the language and its devices can do, and what they demand."
    )
    limits: Limits = Field(default_factory=Limits, description="What every device offers.")
    hardware: Hardware = Field(default_factory=Hardware, description="The figures from which `profile` counts.")
    lines: Lines = Field(default_factory=Lines, description="How lines map to the language's vectors.")
    types: dict[str, TypeRow | None] = Field(
        default={}, description="By element type. Those left out are emulated, where they can be."
    )
    syntax: dict[SyntaxKey, str | None] = Field(default={}, description="The forms of declarations and statements.")
    builtins: dict[str, str | None] = Field(default={}, description="The spellings of `UNIT_POS_X` and the like.")
    operations: dict[str, Spelling] = Field(
        default={}, description="Spellings. One left out comes from the portable library."
    )
    fast_operations: dict[str, Spelling] = Field(default={}, description="Tried first under `fast_math`.")
    casts: dict[str, str | None] = Field(default={}, description="By `FROM to TO`; a float must fit the integer.")
    saturating_casts: dict[str, str | None] = Field(
        default={}, description="By `FROM to TO`: casts that clamp to the integer's range."
    )
    bitcasts: dict[str, str | None] = Field(default={}, description="By `FROM to TO`: casts that keep the bits.")
    matrices: dict[str, MatrixInstruction] = Field(default={}, description="By the type of A and B.")
    codes: dict[str, Instructions] = Field(default={}, description="Conversions that replace the portable ones.")
    unpack: dict[str, str] = Field(
        default={}, description="By 16-bit float: a function's statements, from a word `{0}` to its two values in f32."
    )
    reserved: str = Field(default="", description="Words, or regular expressions, that no name can be.")
    library: str = Field(default="", description="Further ones that no function or other file-level name can be.")


class Architecture(Sections):
    """Merges into its target's table as an extending target would."""

    extends: str = Field(default="", description="Another architecture of this target, which this one starts from.")


class TargetFile(Sections, VersionedModel):
    target: str = Field(description="The name, which is also the folder's.")
    doc: str = Field(default="", description="Free text.")
    extends: str = Field(default="", description="A target whose tables and templates this one starts from.")
    extension: str = Field(default="", description="That of its files, with the dot.")
    runner: str | None = Field(default=None, description="The API that runs its files. Without one, it only generates.")
    device: Literal["cpu", "gpu"] = Field(default="gpu", description="The kind whose strategies `gen` writes for it.")
    prelude: str | None = Field(
        default=None, description="A template that defines what its spellings use. It comes first among `functions`."
    )
    binary: Literal["spirv"] | None = Field(default=None, description="What `gen` can also compile its files to.")
    own_types: dict[str, str] = Field(
        default={}, description="How users' own files spell each element type that `types` leaves out."
    )
    architectures: dict[str, Architecture] = Field(default={}, description="What `--arch` chooses from.")


SHELL = "kernel.j2"  # the template that puts the parts of a file together


class Target:
    """Equal only to itself, so that it is a cheap key for what is worked out once for each target."""

    def __init__(self, table: TargetFile, folders: tuple[Path, ...], architecture: str = "") -> None:
        self.table = table  # with all that it inherits, and what its architecture states
        self.architecture = architecture  # empty for sources that suit every device
        self.folders = folders  # its own, then those of the targets it extends

    @property
    def name(self) -> str:
        return self.table.target

    @property
    def extension(self) -> str:
        return self.table.extension

    @property
    def runner(self) -> str | None:
        return self.table.runner
