"""What is settled about a call once its variant is chosen, and how it runs on memory that the caller holds."""

import operator
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cubebuild.api.arguments import ArgumentError, check_output, converter, overlapping, plain_array
from cubebuild.api.foreign import Loan
from cubebuild.api.indices import check_index
from cubebuild.api.memory import address_of, aligned_empty
from cubebuild.api.schedule import caller
from cubebuild.api.selection import Candidate
from cubebuild.api.tensors import device_for
from cubebuild.runtime.base import HostCall
from cubebuild.runtime.devices.gpu_driver import DriverModule
from cubebuild.runtime.devices.gpu_queue import STREAM_KEEPERS, DriverQueue
from cubebuild.runtime.memory import Array
from cubebuild.strides import ALIGNMENT, storage_of
from cubebuild.symbolic.formula import Number


class TensorForm(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    direction: str
    is_output: bool
    placement: tuple[str, ...]  # empty if it must be dense


class Form:
    """One variant, for calls that give the same names."""

    def __init__(self, candidate: Candidate, given: Collection[str]) -> None:
        self.candidate = candidate
        tensors = candidate.program.signature.tensors
        self.given_outputs = [tensor.name for tensor in tensors if tensor.is_output and tensor.name in given]
        self.must_not_overlap = [
            (output, tensor.name)
            for position, output in enumerate(self.given_outputs)
            for tensor in tensors
            if tensor.name in given and tensor.name not in self.given_outputs[: position + 1]
        ]
        # A user's own file is always given dense tensors.
        self.has_files = any(kernel.sources for kernel in candidate.program.kernels)
        self.strided = {each.name: each.placement for each in tensors if each.placement and not self.has_files}
        self.tensors = [
            TensorForm(t.name, candidate.dtypes[t.name], t.direction, t.is_output, self.strided.get(t.name, ()))
            for t in tensors
        ]
        self.scalars = [(name, converter(of), candidate.defaults.get(name)) for name, of in candidate.scalars.items()]
        self.has_only_numbers = all(each.is_number for each in candidate.scalars.values())
        self.largest_size = candidate.program.signature.largest_size
        self.indices = candidate.indices


class Plan:
    """A form with its sizes, for calls that also give the same shapes."""

    def __init__(self, form: Form, sizes: Mapping[str, Number], shapes: Sequence[tuple[int, ...]]) -> None:
        self.form, self._sizes, self.shapes = form, sizes, shapes
        self._tensors = [(t.name, shape, t.dtype, t.is_output) for t, shape in zip(form.tensors, shapes, strict=True)]
        self._last: tuple[list[object], HostCall] | None = None

    def run(self, arguments: Mapping[str, Any], loan: Loan | None = None) -> Any:
        if self.form.given_outputs:
            self._check_outputs(arguments)
        for index in self.form.indices:
            check_index(index, plain_array(index.name, arguments[index.name]), self.values(arguments))
        storages, placements = self._placed(arguments) if self.form.strided else ({}, {})
        call = (
            self.form.candidate.executable.bind(self.values(arguments) | placements)
            if placements
            else self.bound(arguments)
        )
        arrays: list[Array] = []
        addresses: list[int] = []
        results: list[Array] = []
        staged: list[tuple[Array, Array]] = []
        for name, shape, dtype, is_output in self._tensors:
            array = theirs = arguments[name] if name in arguments else aligned_empty(shape, dtype)
            if type(array) is not np.ndarray:
                array = plain_array(name, array)
            if storages:
                array = storages.get(name, array)
            address = address_of(array)
            if address % ALIGNMENT or not array.flags.c_contiguous:
                original, array = array, aligned_empty(shape, dtype)
                np.copyto(array, original)
                address = address_of(array)
                if is_output:
                    staged.append((original, array))
            arrays.append(array)
            addresses.append(address)
            if is_output:
                results.append(theirs)
        if loan is not None:
            loan.mark_written()
        call(arrays, addresses)
        for original, array in staged:
            np.copyto(original, array)
        return results[0] if len(results) == 1 else tuple(results)

    def run_on_loan(self, loan: Loan) -> Any:
        for name, shape, dtype, _ in self._tensors:
            if name not in loan.given:
                loan.allocate(name, shape, dtype)
        outputs = [name for name, *_, is_output in self._tensors if is_output]
        if loan.gpu is None:
            self.run(loan.arguments, loan)
        else:
            module = self.form.candidate.executable
            if self.form.has_files:
                raise ArgumentError(f"the tensors are on {loan.gpu}, and a kernel in your own file takes the host's")
            if not (isinstance(module, DriverModule) and module.device.info.id == loan.gpu):
                remedy = f'load it with target="{loan.gpu.partition(":")[0]}", device="{loan.gpu}"'
                raise ArgumentError(f"the tensors are on {loan.gpu}, and this kernel runs elsewhere; {remedy}")
            addresses, placements = loan.addresses([name for name, *_ in self._tensors], self.form.strided)
            values = self.values(loan.arguments) | self._checked(placements)
            loan.mark_written()
            if loan.library in STREAM_KEEPERS:
                queue = device_for(module.device).queue
                assert isinstance(queue, DriverQueue)
                queue.launch_for(loan.library, caller(self.form.candidate.program.name), module, addresses, values)
            else:
                module.launch_in_place(addresses, values)
        return loan.given[outputs[0]] if len(outputs) == 1 else tuple(loan.given[name] for name in outputs)

    def _placed(self, arguments: Mapping[str, Any]) -> tuple[dict[str, Array], dict[str, Number]]:
        """The memory that each `strided` view spans. One that is left out here is copied, as any other would be."""
        storages, placements = {}, dict[str, Number]()
        for name in self.form.strided.keys() & arguments.keys():
            view = np.asarray(arguments[name])
            # A device with memory of its own writes back the gaps too.
            is_entangled = any(
                np.may_share_memory(arguments[a], arguments[b]) for a, b in self.form.must_not_overlap if name in (a, b)
            )
            if (
                view.size
                and not is_entangled
                and (found := storage_of(view))
                and len(found[0]) <= self.form.largest_size
            ):
                storages[name] = found[0]
                placements |= zip(self.form.strided[name], found[1], strict=True)
        return storages, placements

    def _checked(self, placements: dict[str, int]) -> dict[str, int]:
        for name, value in placements.items():
            if value > self.form.largest_size:
                raise ArgumentError(f"`{name}` is {value}, which is more than the index type allows")
        return placements

    def _check_outputs(self, arguments: Mapping[str, Array]) -> None:
        for name in self.form.given_outputs:
            array = arguments[name]
            if not array.flags.carray:  # contiguous, aligned and writable, as nearly all are
                check_output(name, array.flags.writeable, array.itemsize, array.shape, array.strides)
        for output, other in self.form.must_not_overlap:
            if np.shares_memory(arguments[output], arguments[other]):
                raise overlapping(output, other)

    def bound(self, arguments: Mapping[str, object]) -> HostCall:
        """Scalars are compared by identity, because 0.0 equals -0.0 and 1 equals True."""
        if not self.form.has_only_numbers:  # the very same list or array may hold other values now
            return self.form.candidate.executable.bind(self.values(arguments))
        given, last = list(map(arguments.get, self.form.candidate.scalars)), self._last
        if last is None or not all(map(operator.is_, given, last[0])):
            last = self._last = given, self.form.candidate.executable.bind(self.values(arguments))
        return last[1]

    def values(self, arguments: Mapping[str, object]) -> dict[str, Number]:
        values = dict(self._sizes)
        for name, convert, default in self.form.scalars:
            values |= convert(arguments.get(name, default))
        return values
