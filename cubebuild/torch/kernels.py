"""An operator's kernel for each of PyTorch's devices."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import torch

from cubebuild.api import load_spec_as_read
from cubebuild.api.arguments import ArgumentError
from cubebuild.api.kernel import LoadedKernel
from cubebuild.project.paths import Pins
from cubebuild.runtime.errors import Unavailable
from cubebuild.spec.model import KernelSpec
from cubebuild.strides import ALIGNMENT


class Kernels:
    def __init__(self, spec: KernelSpec, pins: Pins, target: str | None, device: str | None) -> None:
        if target is None and device is not None:
            raise ArgumentError("`device` needs a `target`; with neither, a call runs where its tensors are")
        self._spec, self._pins = spec, pins
        self._outputs = {each.name for each in spec.arguments if each.direction in ("out", "inout")}
        self._chosen = None if target is None else load_spec_as_read(spec, target, pins, device)
        self._by_place: dict[Any, LoadedKernel] = {}
        if target is None and _is_for_the_cpu(spec, pins):
            with suppress(Unavailable):  # errors in the spec come now, but one who has a GPU needs no C compiler
                self._on(torch.device("cpu"))

    def run(self, arguments: Mapping[str, Any]) -> Any:
        """An operator takes tensors of any layout, and on a GPU a loaded kernel does not."""
        tensors = {name: value for name, value in arguments.items() if isinstance(value, torch.Tensor)}
        passed = {name: _as_passed(tensor) for name, tensor in tensors.items()}
        kernel = self._chosen or self._on(next(iter(tensors.values())).device)
        results = kernel(**{**arguments, **passed})
        for name in self._outputs & tensors.keys():
            if passed[name].data_ptr() != tensors[name].data_ptr():
                tensors[name].detach().copy_(passed[name])
        return results

    def _on(self, place: Any) -> LoadedKernel:
        if place not in self._by_place:
            if place.type not in ("cpu", "cuda"):
                raise ArgumentError(f"the tensors are on {place}, which cubebuild cannot reach")
            target = "cpu" if place.type == "cpu" else "hip" if torch.version.hip else "cuda"
            device = None if place.type == "cpu" else f"{target}:{place.index}"
            self._by_place[place] = load_spec_as_read(self._spec, target, self._pins, device)
        return self._by_place[place]


def _as_passed(tensor: Any) -> Any:
    tensor = tensor.detach() if tensor.requires_grad else tensor
    if tensor.is_cpu or (tensor.is_contiguous() and tensor.data_ptr() % ALIGNMENT == 0):
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)


def _is_for_the_cpu(spec: KernelSpec, pins: Pins) -> bool:
    if "strategy" in pins or "cpu" not in (spec.targets or ["cpu"]):
        return False
    served = (each.runs_on("cpu") and "cpu" in (each.targets or ["cpu"]) for each in spec.strategies)
    return not spec.strategies or any(served)
