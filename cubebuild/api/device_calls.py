"""A call on device tensors, as launches. A view that a launch cannot be given is copied, on the device."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from cubebuild.api.arguments import ArgumentError, check_output, overlapping, plain_array
from cubebuild.api.foreign import is_foreign
from cubebuild.api.indices import check_index
from cubebuild.api.plans import Plan, TensorForm
from cubebuild.api.schedule import Launch, Part, Schedule, caller, is_recording, scheduling
from cubebuild.api.tensors import Device, Tensor
from cubebuild.api.views import View
from cubebuild.runtime.errors import LaunchError
from cubebuild.runtime.queues import Call
from cubebuild.strides import ALIGNMENT
from cubebuild.symbolic.tracing import TracingError, holds


def check_places(device: Device, tensors: Mapping[str, Any]) -> None:
    for name, value in tensors.items():
        if isinstance(value, Tensor):
            if value.device is not device:
                remedy = "`kernel.device.array(tensor)` copies it"
                raise ArgumentError(f"`{name}` is on {value.device.id}, and this kernel on {device.id}; {remedy}")
        elif is_foreign(value):
            where = "a recorded step" if is_recording() else "a call with device tensors"
            raise ArgumentError(f"`{name}` is another library's tensor, which {where} cannot take; use `device.array`")
        elif isinstance(value, np.ndarray) and is_recording():
            # Even where its memory could be shared: nothing tells what else the function does with an array.
            raise TracingError(
                f"`{name}` is a NumPy array, and a replay would not repeat what NumPy does with it; "
                "make a device tensor outside the step, with `kernel.device.array`"
            )


def call_on_device(kernel: str, device: Device, plan: Plan, arguments: Mapping[str, Any]) -> Any:
    with scheduling(device.queue) as schedule:
        outer = schedule.call
        schedule.call = outer or caller(kernel)
        call = _DeviceCall(schedule.call, device, plan, schedule)
        try:
            results = call.schedule(arguments)
        finally:
            schedule.call = outer
    for array, tensor in call.to_read_back:
        np.copyto(array, tensor.numpy())
    return results[0] if len(results) == 1 else tuple(results)


def call_by_address(device: Device, plan: Plan, arguments: Mapping[str, Any]) -> Any:
    """A short way for the usual call on `cpu`, which needs no schedule. None if it is unusual, and nothing has run."""
    form, addresses, ends, results = plan.form, list[int](), dict[str, tuple[int, int]](), list[Tensor]()
    for (name, dtype, _, is_output, _), shape in zip(form.tensors, plan.shapes, strict=True):
        size = math.prod(shape) * dtype.itemsize
        if (tensor := arguments.get(name)) is None:
            tensor = Tensor(device, device.queue.allocate(size), dtype, View.dense(shape))
        elif type(tensor) is not Tensor or not tensor.view.is_dense:
            return None
        base, offset = tensor.storage.address, tensor.view.offset * dtype.itemsize
        if base is None or (start := base + offset) % ALIGNMENT:
            return None
        addresses.append(start)
        ends[name] = start, start + size
        results += [tensor] * is_output
    if form.indices or any(ends[a][0] < ends[b][1] and ends[b][0] < ends[a][1] for a, b in form.must_not_overlap):
        return None
    plan.bound(arguments)((), addresses)
    return results[0] if len(results) == 1 else tuple(results)


class _DeviceCall:
    def __init__(self, call: Call, device: Device, plan: Plan, schedule: Schedule) -> None:
        self._call, self._device, self._plan, self._schedule = call, device, plan, schedule
        self.to_read_back: list[tuple[Any, Tensor]] = []

    def schedule(self, arguments: Mapping[str, Any]) -> list[Any]:
        plan, schedule = self._plan, self._schedule
        values = plan.values(arguments)
        tensors = {
            each.name: self._given(each.name, arguments[each.name], each.is_output)
            if each.name in arguments
            else self._fresh(shape, each.dtype)
            for each, shape in zip(plan.form.tensors, plan.shapes, strict=True)
        }
        for output, other in plan.form.must_not_overlap:
            a, b = arguments[output], arguments[other]
            are_arrays = isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
            if np.shares_memory(a, b) if are_arrays else tensors[output].overlaps(tensors[other]):
                raise overlapping(output, other)
        for index in () if schedule.trace else plan.form.indices:
            if isinstance(given := arguments[index.name], np.ndarray):
                check_index(index, given, values)
            elif self._device.queue.is_on_host:
                check_index(index, tensors[index.name].in_place(), values)
        written = [tensors[each.name].storage for each in plan.form.tensors if each.is_output]
        module, parts, staged = plan.form.candidate.executable, [], []
        for slot, each in enumerate(plan.form.tensors):
            tensor = tensors[each.name]
            alignment = max(module.alignment(slot), self._device.queue.alignment)
            schedule.check_has(tensor.storage)
            sharers = written.count(tensor.storage) - each.is_output
            is_entangled = self._device.queue.binds_a_buffer_one_way and sharers
            if is_entangled or (placed := self._placed(tensor, each, alignment)) is None:
                copy = self._fresh(tensor.shape, tensor.dtype)
                copy.assign(tensor)
                staged += [(tensor, copy)] * each.is_output
                placed = self._placed(copy, each, alignment)
                assert placed is not None
            parts.append(placed[0])
            values |= placed[1]
        for position, size in enumerate(module.temporary_sizes(values)):
            if position == 0 and (errors := plan.form.candidate.program.signature.error_word):
                parts.append(Part(*self._device.queue.flag(self._call, LaunchError, *errors.messages), "private"))
            else:
                parts.append(Part(schedule.temporary(position, size), 0, size, "private"))
        schedule.launches.append(Launch(self._call, module, parts, values))
        for tensor, copy in staged:
            tensor.assign(copy)
        return [arguments.get(each.name, tensors[each.name]) for each in plan.form.tensors if each.is_output]

    def _fresh(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Tensor:
        storage = self._schedule.allocate(math.prod(shape) * dtype.itemsize)
        return Tensor(self._device, storage, dtype, View.dense(shape))

    def _given(self, name: str, value: Any, is_output: bool) -> Tensor:
        if isinstance(value, Tensor):
            return value
        array = plain_array(name, value)
        if is_output:
            check_output(name, array.flags.writeable, array.itemsize, array.shape, array.strides)
        if (tensor := self._device.sharing(array)) is not None:
            return tensor
        tensor = self._device.array(array)
        self.to_read_back += [(array, tensor)] * is_output
        return tensor

    def _placed(self, tensor: Tensor, form: TensorForm, alignment: int) -> tuple[Part, dict[str, int]] | None:
        """The part of its storage to bind, and where a `strided` tensor lies in that."""
        view, item, direction, names = tensor.view, tensor.dtype.itemsize, form.direction, form.placement
        if view.is_empty:
            return Part(self._schedule.allocate(0), 0, 0, "private"), dict.fromkeys(names, 0)
        if names:
            low, high = view.span
            low -= low % (alignment // math.gcd(alignment, item))
            if holds(high - low <= self._plan.form.largest_size):
                strides = (stride * (extent > 1) for extent, stride in zip(view.shape, view.strides, strict=True))
                placement = dict(zip(names, (high - low, view.offset - low, *strides), strict=True))
                direction = "inout" if direction == "out" and not view.is_dense else direction
                return Part(tensor.storage, low * item, (high - low) * item, direction), placement
        if view.is_dense and holds(view.offset * item % alignment == 0):
            return Part(tensor.storage, view.offset * item, view.size * item, direction), {}
        return None
