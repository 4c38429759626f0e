"""What a spec says of its arguments, in PyTorch's terms: a schema, and the outputs for inputs of symbolic shapes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import torch

from cubebuild.api.arguments import ArgumentError
from cubebuild.api.description import sizes_to_give
from cubebuild.ir.program import Parameter, Signature
from cubebuild.ir.types import U64
from cubebuild.project.paths import Pins
from cubebuild.spec.binding import take_sizes
from cubebuild.spec.model import KernelSpec
from cubebuild.spec.signature import signature_of
from cubebuild.spec.variants import expand
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.phrases import listed
from cubebuild.symbolic.formula import FormulaError
from cubebuild.symbolic.linear import slope_and_intercept, sole_unknown


class Output(NamedTuple):
    shape: list[Any]  # of int or SymInt
    dtype: Any
    is_partial: bool = False

    def made_on(self, device: Any) -> Any:
        """An operator's result must follow from its arguments, even where the kernel writes nothing."""
        return (torch.zeros if self.is_partial else torch.empty)(self.shape, dtype=self.dtype, device=device)


class Declaration:
    def __init__(self, spec: KernelSpec, pins: Pins) -> None:
        self.spec = spec
        variants = expand(spec, {name: pins[name] for name in pins if name in spec.variants})
        signatures = list(dict.fromkeys(signature_of(spec, variant) for variant in variants))
        if not signatures:
            raise CubebuildError(f"no variant of `{spec.name}` has {dict(pins)}")
        self.signatures = [each for each in signatures if all(map(dtype_of, each.tensors))]
        if not self.signatures:
            tensor = next(each for each in signatures[0].tensors if dtype_of(each) is None)
            raise CubebuildError(f"PyTorch has no {tensor.type.element}, which `{tensor.name}` is ({tensor.span})")
        if struct := next((each for each in self.signatures[0].parameters if each.type.element.is_struct), None):
            raise CubebuildError(
                f"an operator takes no structs, and `{struct.name}` is one ({struct.span}); use `load`"
            )
        self.parameters = {each.name: each for each in self.signatures[0].parameters}
        self.sizes = list(dict.fromkeys(size for each in self.signatures for size in sizes_to_give(each)))
        self.inputs = [each.name for each in self.parameters.values() if each.is_input] + self.sizes
        self.outputs = [each.name for each in self.parameters.values() if each.is_output]
        self.changed = [name for name in self.outputs if name in self.inputs]
        self.made = [name for name in self.outputs if name not in self.inputs]

    def schema_type(self, name: str) -> str:
        if name not in self.parameters:
            return "SymInt"
        if self.parameters[name].is_tensor:
            return "Tensor"
        elements = {each.type.element for each in self.in_every_variant(name)}
        # A Scalar takes any number: a complex one, or a seed that an int64 cannot hold.
        kinds = {
            "bool" if e.is_bool else "float" if e.is_float else "SymInt" if e.is_int and e != U64 else "Scalar"
            for e in elements
        }
        return (kinds.pop() if len(kinds) == 1 else "Scalar") + "[]" * len(self.parameters[name].shape)

    def in_every_variant(self, name: str) -> Iterator[Parameter]:
        return (each for signature in self.signatures for each in signature.parameters if each.name == name)

    def bind(self, arguments: Mapping[str, Any]) -> tuple[dict[str, Any], list[Output]]:
        """The value of every size and scalar, and the `out` tensors. Requirements are left to the real call."""
        needed = (name for name in self.inputs if name not in self.parameters or self.parameters[name].default is None)
        if missing := [name for name in needed if name not in arguments]:
            raise ArgumentError(f"`{self.spec.name}` needs a value for {listed(missing)}")
        signatures = self._of_matching_types(arguments)
        forms = {tuple((t.shape, dtype_of(t)) for t in each.tensors): each for each in signatures}
        if len(forms) == 1:
            return _bound(signatures[0], arguments)
        fitting = list(_fitting(signatures, arguments)) or [_bound(signatures[0], arguments)]
        if any(outputs != fitting[0][1] for _, outputs in fitting):
            names = listed(name for name, choice in self.spec.variants.items() if len(choice.values) > 1)
            raise ArgumentError(f"several variants fit these arguments: with `variants=`, pin some of {names}")
        return fitting[0]

    def _of_matching_types(self, arguments: Mapping[str, Any]) -> list[Signature]:
        remaining = self.signatures
        for position, tensor in enumerate(remaining[0].tensors):
            if tensor.is_input:
                dtype, offered = arguments[tensor.name].dtype, [dtype_of(each.tensors[position]) for each in remaining]
                if dtype not in offered:
                    wanted = " or ".join(map(str, dict.fromkeys(offered)))
                    raise ArgumentError(f"`{tensor.name}` is {dtype} and must be {wanted}")
                remaining = [each for each, its in zip(remaining, offered, strict=True) if its == dtype]
        return remaining


def dtype_of(tensor: Parameter) -> Any:
    """None if PyTorch lacks it. It names its types as NumPy does."""
    found = getattr(torch, tensor.type.element.dtype, None)
    return found if isinstance(found, torch.dtype) else None


def _fitting(
    signatures: Sequence[Signature], arguments: Mapping[str, Any]
) -> Iterator[tuple[dict[str, Any], list[Output]]]:
    for signature in signatures:
        with suppress(ArgumentError, FormulaError):
            values, outputs = _bound(signature, arguments)
            conditions = (each.condition for each in signature.requirements if "PLANE_DIM" not in each.condition.names)
            if all(condition.evaluate(values) for condition in conditions):
                yield values, outputs


def _bound(signature: Signature, arguments: Mapping[str, Any]) -> tuple[dict[str, Any], list[Output]]:
    """As `resolve_sizes`, but it makes no `int` of a symbolic size, which would compile a graph for each length."""
    inputs = [(tensor, arguments[tensor.name].shape) for tensor in signature.tensors if tensor.is_input]
    values: dict[str, Any] = {
        each.name: each.default_value for each in signature.parameters if each.default is not None
    }
    values |= {name: value for name, value in arguments.items() if not isinstance(value, torch.Tensor)}
    for each in (each for each in signature.parameters if each.shape and not each.is_tensor):
        values |= _by_path(each.name, values[each.name])
    for tensor, shape in inputs:
        take_sizes(signature, tensor, shape, values)
    axes = [axis for tensor, shape in inputs for axis in zip(tensor.shape, shape, strict=False)]
    for _ in signature.sizes:
        for dimension, extent in axes:
            if (size := sole_unknown(dimension, values)) is not None:
                slope, intercept = slope_and_intercept(dimension, size, values)
                values |= {size: (extent - intercept) // slope} if slope else {}
    for tensor, shape in inputs:
        if len(shape) != len(tensor.shape) or list(shape) != _shape(tensor, values):
            declared = ", ".join(map(str, tensor.shape))
            raise ArgumentError(f"`{tensor.name}` has the shape {list(shape)}, which does not fit [{declared}]")
    made = (tensor for tensor in signature.tensors if not tensor.is_input)
    return values, [Output(_shape(tensor, values), dtype_of(tensor), tensor.is_partial) for tensor in made]


def _by_path(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, tuple | list):
        return {name: value}
    return {key: each for at, item in enumerate(value) for key, each in _by_path(f"{name}[{at}]", item).items()}


def _shape(tensor: Parameter, values: Mapping[str, Any]) -> list[Any]:
    return [dimension.evaluate(values) for dimension in tensor.shape]
