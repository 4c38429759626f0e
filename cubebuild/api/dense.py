"""A short way for the usual call from PyTorch: ordinary tensors on the host, contiguous and aligned.

DLPack takes ten times as long as such a call. Anything unusual is left to it, and so is nearly every error.
"""

import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from cubebuild.api import pytorch
from cubebuild.api.arguments import Shaped, overlapping
from cubebuild.api.dlpack import Borrowed
from cubebuild.api.indices import check_index
from cubebuild.api.plans import Plan
from cubebuild.runtime.memory import Array
from cubebuild.strides import ALIGNMENT


class Dense(Shaped):
    """It does not keep the memory alive. `Tensor.numpy` would, and would forbid ever resizing its storage."""

    def __init__(self, dtype: np.dtype[Any], shape: tuple[int, ...], address: int, nbytes: int) -> None:
        self.dtype, self.shape, self.address, self.nbytes = dtype, shape, address, nbytes

    def view(self) -> Array:
        return Borrowed(None, None, self.address, self.dtype, self.shape, None, False).on_host()


def as_dense(given: Mapping[str, Any], tensors: Sequence[str], outputs: Collection[str]) -> dict[str, Any] | None:
    """The arguments with a `Dense` for each tensor, unless there is any doubt that `borrow_tensor` would take one."""
    arguments = dict(given)
    try:
        torch = sys.modules["torch"]
        if torch.autograd.forward_ad._current_level >= 0:  # the public way is to ask of each tensor
            return None
        for name in tensors:
            if name not in given:
                continue
            tensor = given[name]
            dtype = pytorch.FAMILIAR[type(tensor), tensor.dtype]
            if not (tensor.is_cpu and tensor.is_contiguous()) or tensor.is_neg() or tensor.is_conj():
                return None
            if tensor.requires_grad and torch.is_grad_enabled():
                return None
            if name in outputs and tensor.is_inference() and not torch.is_inference_mode_enabled():
                return None
            address, offset, nbytes = tensor.data_ptr(), tensor.storage_offset() * dtype.itemsize, tensor.nbytes
            if address % ALIGNMENT or address <= offset or offset + nbytes > tensor.untyped_storage().nbytes():
                return None
            arguments[name] = Dense(dtype, tuple(tensor.shape), address, nbytes)
    except (AttributeError, KeyError, RuntimeError, TypeError):
        return None
    return arguments


def run_on_dense(plan: Plan, given: Mapping[str, Any], arguments: dict[str, Any]) -> Any:
    """`arguments` is what `as_dense` made of those given. None if an output came out unusual, and nothing has run."""
    form = plan.form
    for output, other in form.must_not_overlap:
        a, b = arguments[output], arguments[other]
        if a.address - b.nbytes < b.address < a.address + a.nbytes and a.nbytes and b.nbytes:
            raise overlapping(output, other)
    for index in form.indices:
        check_index(index, arguments[index.name].view(), plan.values(arguments))
    call, tensors, results = plan.bound(arguments), [], []
    for (name, dtype, _, is_output, _), shape in zip(form.tensors, plan.shapes, strict=True):
        if name in given:
            tensor, dense = given[name], arguments[name]
        else:
            model = next(given[each.name] for each in form.tensors if each.name in given)
            tensor = pytorch.new_tensor(name, model, shape, dtype)
            if (type(tensor), tensor.dtype) not in pytorch.FAMILIAR or not tensor.is_cpu:
                return None
            dense = Dense(dtype, shape, tensor.data_ptr(), tensor.nbytes)
            if dense.address % ALIGNMENT or not dense.address:
                return None
        tensors.append(dense)
        if is_output:
            results.append(tensor)
    for name in form.given_outputs:
        pytorch.mark_written(given[name])
    call(_Views(tensors), [each.address for each in tensors])
    return results[0] if len(results) == 1 else tuple(results)


class _Views(Sequence[Array]):
    """Made on demand, since `cpu` wants only the addresses."""

    def __init__(self, tensors: Sequence[Dense]) -> None:
        self._tensors = tensors

    def __len__(self) -> int:
        return len(self._tensors)

    def __getitem__(self, position: Any) -> Any:
        return self._tensors[position].view()
