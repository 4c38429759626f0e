"""What a kernel in a user's file asks of its host, in terms common to all languages, and how a device launches it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from cubebuild.ir.program import Triple
from cubebuild.ir.types import Element
from cubebuild.support.diagnostics import NOWHERE, Span

if TYPE_CHECKING:
    from cubebuild.runtime.memory import Memory


class ScalarField(NamedTuple):
    """One scalar of a value that the host passes, once nested structs, vectors and arrays are flattened."""

    name: str  # such as `strides[2]` or `size.x`; empty if the value is the scalar itself
    element: Element  # a bool that fills a word, as GLSL's does, is a u32
    offset: int
    pointer: "Formal | None" = None  # if it is one: what it would be as a parameter of its own


class Formal(NamedTuple):
    """A parameter or a binding. Those that the API fills in, such as positions, or sizes in shared memory, are not."""

    name: str
    position: int  # in `params`
    spelling: str  # its type, as the language writes it
    # A "buffer" takes a tensor and a "value" takes formulas. "either" is memory of a fixed layout, which takes both.
    kind: Literal["buffer", "value", "either"]
    element: Element | None = None  # of a buffer's items, where that is known and is one type
    writable: bool = False
    fields: tuple[ScalarField, ...] = ()  # in the order of their declaration, at the offsets that the language gives
    size: int = 0  # of the value in bytes, with its padding
    lanes: int = 1  # of a buffer's items, if they are vectors, matrices or arrays of `element`
    stride: int = 0  # if set, it is an array of any length: `fields` are one item, and this many bytes part the items
    is_used: bool = True  # one that the entry never touches may be given anything, and its actual is None


class Interface(NamedTuple):
    entry: str
    signature: str  # to show to the user
    formals: tuple[Formal, ...]
    span: Span = NOWHERE  # in the user's file
    cube_dim: Triple | None = None  # where the text fixes it
    dynamic_arrays: int | None = None  # how many shared arrays the host must size, where that is known
    template_parameters: tuple[str, ...] = ()  # of a template that is listed with no instance, as they are declared


class BoundTensor(NamedTuple):
    name: str  # in the spec, for messages
    memory: "Memory"
    writable: bool = True  # an input is not


# For one formal: a tensor, the bytes of a value, or None for a null pointer.
Actual: TypeAlias = BoundTensor | bytes | None


class OwnKernel(ABC):
    """One entry point of a user's file, compiled by a device."""

    interface: Interface
    plane_dim: int | None = None  # where it is known
    driver: str = ""  # what stands behind it, if that is not what its device says

    def at_each_plane_dim(self) -> Sequence["OwnKernel"]:
        """An emulator may stand for devices of several widths, all of which a test should try."""
        return [self]

    @abstractmethod
    def launch(self, actuals: Sequence[Actual], cubes: Triple, cube_dim: Triple, shared_bytes: Sequence[int]) -> float:
        """Takes an actual for each of the interface's formals, then each tensor that a struct points to, and waits.

        Returns the seconds that it took.
        """


class AddressingKernel(OwnKernel):
    """One in a language whose structs may point to tensors."""

    @abstractmethod
    def address_of(self, tensor: BoundTensor) -> int:
        """As the kernel sees it."""
