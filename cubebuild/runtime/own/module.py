"""A module whose launches, or some of them, are kernels in the user's own files."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from cubebuild.codegen.artifact import Artifact, Entry
from cubebuild.ir.order import Repeat
from cubebuild.ir.program import Triple
from cubebuild.ir.sources import OwnSource, StructParam, TensorParam, tensors_in
from cubebuild.runtime.base import Device, Module
from cubebuild.runtime.errors import CompileError, NoSuchEntry
from cubebuild.runtime.memory import Memory, aligned_bytes
from cubebuild.runtime.own import params
from cubebuild.runtime.own.interface import Actual, AddressingKernel, BoundTensor, Formal, OwnKernel
from cubebuild.runtime.own.texts import check_encoding
from cubebuild.support.diagnostics import Diagnostic, SpecError
from cubebuild.symbolic.formula import Formula, Number

_FRESH_ALIGNMENT = 256  # what a kernel may assume of a buffer of its own, as a uniform binding does
_TURN = "__turn__"  # which of its entries the generated part is to launch


def module_for(device: Device, artifact: Artifact) -> Module:
    """As `Device.compile`, for any artifact. Raises SpecError too, if `params` do not meet a kernel."""
    if not artifact.own_sources:
        return device.compile(artifact)
    kernels, entries, bound, order = {}, list[Entry](), list(artifact.entries), list[Repeat]()
    for turn, entry in enumerate(artifact.entries):
        if entry.own:
            kernels[turn] = _compiled(device, entry.own)
            bound[turn] = entry._replace(own=params.checked(entry.own, kernels[turn].interface, entry.cube_dim))
        else:  # it waits for its turn, so that a runner need know nothing of launches that are not its own
            order.append(Repeat(Formula(f"{_TURN} == {turn}"), (len(entries),)))
            entries.append(entry)
    generated = device.compile(artifact._replace(entries=tuple(entries), order=tuple(order))) if entries else None
    module = OwnModule(device, artifact._replace(entries=tuple(bound)), _Parts(kernels, generated))
    if device.info.evidence != "compiled":
        device.check_cubes(artifact)
    return module


def _compiled(device: Device, source: OwnSource) -> OwnKernel:
    check_encoding(source.file.path)
    refusals = []
    for entry in (source.entry, *source.other_entries):
        try:
            return device.compile_own(source._replace(entry=entry))
        except (CompileError, SpecError) as refusal:
            refusals.append(refusal)
    if isinstance(refusals[0], NoSuchEntry):
        raise SpecError(Diagnostic(str(refusals[0]), source.span))
    raise refusals[0]


class _Parts(NamedTuple):
    kernels: Mapping[int, OwnKernel]  # by their place among the entries
    generated: Module | None


class OwnModule(Module):
    def __init__(self, device: Device, artifact: Artifact, parts: _Parts) -> None:
        super().__init__(device, artifact)
        self.kernels, self._generated = parts
        self._slots = {buffer.argument: slot for slot, buffer in enumerate(artifact.layout.buffers)}

    @cached_property
    def plane_dim(self) -> int | None:
        return next((each.plane_dim for each in self.kernels.values() if each.plane_dim), None) or super().plane_dim

    def alignment(self, slot: int) -> int:
        return _FRESH_ALIGNMENT

    def at_each_plane_dim(self) -> Sequence[Module]:
        """At the widths that all of its launches have."""
        kernels = {turn: {e.plane_dim: e for e in each.at_each_plane_dim()} for turn, each in self.kernels.items()}
        generated = {each.plane_dim: each for each in self._generated.at_each_plane_dim()} if self._generated else {}
        first, *others = [list(each) for each in kernels.values()] + [list(generated)] * bool(generated)
        parts = (
            _Parts({turn: each[width] for turn, each in kernels.items()}, generated.get(width))
            for width in first
            if all(width in each for each in others)
        )
        return [OwnModule(self.device, self.artifact, each) for each in parts] or [self]

    def launch(self, memories: Sequence[Memory], values: Mapping[str, Number]) -> float:
        seconds = 0.0
        for turn, entry, cubes, bound, known in self.commands(memories, values, lambda each: each):
            assert cubes is not None
            if entry.own:
                seconds += self._launch_own(self.kernels[turn], entry, cubes, bound, known)
            elif self._generated:
                seconds += self._generated.launch(bound, {**known, _TURN: turn})
        return seconds

    def _launch_own(
        self, kernel: OwnKernel, entry: Entry, cubes: Triple, memories: Sequence[Memory], values: Mapping[str, Number]
    ) -> float:
        own = entry.own
        assert own is not None
        given = (own.params[formal.position] for formal in kernel.interface.formals if formal.is_used)
        inside = tensors_in(each for each in given if isinstance(each, StructParam))
        pointed_to = {each.name: self._bound(each, memories) for each in inside}
        if pointed_to:
            assert isinstance(kernel, AddressingKernel), "`params` refuses a tensor for a field that is no pointer"
            values = {**values, **{name: kernel.address_of(each) for name, each in pointed_to.items()}}
        try:
            actuals = [self._actual(own, formal, memories, values) for formal in kernel.interface.formals]
        except SpecError as problem:
            raise params.refusal(kernel.interface, *problem.diagnostics) from None
        shared = [int(each.evaluate(values)) for each in own.shared_bytes]
        if min(shared, default=0) < 0:
            raise SpecError(Diagnostic(f"`shared_bytes` is negative: {min(shared)}", own.span))
        cube_dim = params.cube_dim_for(own, entry.cube_dim, values)
        return kernel.launch([*actuals, *pointed_to.values()], cubes, cube_dim, shared)

    def _bound(self, tensor: TensorParam, memories: Sequence[Memory]) -> BoundTensor:
        return BoundTensor(tensor.name, memories[self._slots[tensor.name]], tensor.is_output)

    def _actual(
        self, source: OwnSource, formal: Formal, memories: Sequence[Memory], values: Mapping[str, Number]
    ) -> Actual:
        if not formal.is_used or (param := source.params[formal.position]) is None:
            return None
        if isinstance(param, TensorParam):
            return self._bound(param, memories)
        content = params.packed(param, formal, values)
        if formal.kind != "buffer":
            return content
        storage = aligned_bytes(len(content))
        storage.data[:] = content
        return BoundTensor(formal.name, self.device.upload(storage, 0, len(content)), False)
