"""Matches the arguments of a backward spec with those of the forward one, by their names."""

from collections.abc import Iterator, Mapping

from cubebuild.api.description import sizes_to_give
from cubebuild.ir.program import Parameter, Signature
from cubebuild.ir.types import Element
from cubebuild.spec.reading.problems import Problems
from cubebuild.support.diagnostics import error
from cubebuild.support.phrases import did_you_mean, listed
from cubebuild.torch.declaration import Declaration

_PREFIXES = ("grad_", "d")


class Gradients:
    """Each mapping is from a name in the backward spec to one in the forward spec."""

    def __init__(self, forward: Declaration, backward: Declaration) -> None:
        self.forward, self.backward = forward, backward
        self.saved: list[str] = []  # tensors, scalars and sizes, by the name that both specs have
        self.taken: dict[str, str] = {}  # the gradients of outputs
        self.given: dict[str, str] = {}  # the gradients of inputs
        problems = Problems()
        for parameter in backward.parameters.values():
            with problems.collect():
                self._match(parameter)
        problems.raise_any()
        self._check_whole()
        self._check_types()

    def _match(self, parameter: Parameter) -> None:
        name, forward, kernel = parameter.name, self.forward, self.forward.spec.name
        if name in forward.parameters or name in forward.spec.sizes:
            if parameter.is_output:
                help = f"declare it `in`; its gradient is `grad_{name}`"
                raise error(f"`{name}` belongs to `{kernel}`, and cannot be written here", parameter.span, help)
            self._check_rank(parameter, name)
            self.saved.append(name)
            return
        stems = (name.removeprefix(prefix) for prefix in _PREFIXES)
        if (primal := next((forward.parameters[each] for each in stems if each in forward.parameters), None)) is None:
            if parameter.default is not None:
                return
            known = [*forward.parameters, *(f"grad_{each}" for each in forward.parameters if self._varies(each))]
            help = did_you_mean(name, known) or f"a backward spec can have {listed(known)}"
            raise error(f"`{name}` is neither an argument of `{kernel}` nor the gradient of one", parameter.span, help)
        if not self._varies(primal.name):
            raise error(f"`{primal.name}` is no tensor of floats, so it has no gradient", parameter.span)
        self._check_rank(parameter, primal.name)
        allowed = {"in": ("out", "inout"), "out": ("in",), "inout": ("inout", "in")}[primal.direction]
        if parameter.direction not in allowed:
            message = f"`{name}` must be `{allowed[0]}`, since `{primal.name}` is an `{primal.direction}` of `{kernel}`"
            raise error(message, parameter.span)
        if primal.name in (*self.taken.values(), *self.given.values()):
            raise error(f"`{name}` is a second gradient of `{primal.name}`", parameter.span)
        if primal.is_output:
            self.taken[name] = primal.name
        if parameter.is_output:
            self.given[name] = primal.name

    def _varies(self, name: str) -> bool:
        return any(each.is_tensor and _varies(each.type.element) for each in self.forward.in_every_variant(name))

    def _check_rank(self, parameter: Parameter, name: str) -> None:
        ours, theirs = _kind(parameter), _kind(self.forward.parameters.get(name))
        if ours != theirs:
            message = f"`{parameter.name}` is {ours}, and `{name}` of `{self.forward.spec.name}` is {theirs}"
            raise error(message, parameter.span)

    def _check_whole(self) -> None:
        spec, forward = self.backward.spec, self.forward
        for found, verb, among in ((self.taken, "takes", forward.outputs), (self.given, "gives", forward.inputs)):
            if not found:
                names = listed(f"grad_{name}" for name in among if self._varies(name))
                help = f"it can have {names}" if names else f"`{forward.spec.name}` has none"
                raise error(f"this backward spec {verb} no gradient", spec.span, help)
        for signature in self.backward.signatures:
            as_inputs = (each._replace(direction="in") if each.is_tensor else each for each in signature.parameters)
            for size in sizes_to_give(signature._replace(parameters=tuple(as_inputs))):
                if size not in forward.spec.sizes:
                    raise error(f"no shape gives the size `{size}`, and `{forward.spec.name}` has none", spec.span)
                self.saved += [size] * (size not in self.saved)

    def _check_types(self) -> None:
        """Some variants must go together. A backward spec may well serve fewer types than the forward one."""
        pairs = ((ours, theirs) for ours in self.backward.signatures for theirs in self.forward.signatures)
        if clashes := min((list(self._clashes(*pair)) for pair in pairs), key=len):
            ours, theirs = clashes[0]
            message = f"`{ours.name}` is {ours.type.element}, and `{theirs.name}` of `{self.forward.spec.name}` is "
            raise error(message + str(theirs.type.element), ours.span)

    def _clashes(self, backward: Signature, forward: Signature) -> Iterator[tuple[Parameter, Parameter]]:
        primals: Mapping[str, str] = self.taken | self.given
        by_name = {each.name: each for each in forward.tensors}
        for ours in backward.tensors:
            if (theirs := by_name[primals.get(ours.name, ours.name)]).type.element != ours.type.element:
                yield ours, theirs


def _varies(element: Element) -> bool:
    return element.is_float or element.is_complex


def _kind(parameter: Parameter | None) -> str:
    if not (parameter and (parameter.is_tensor or parameter.shape)):
        return "a scalar"
    return f"a {'tensor' if parameter.is_tensor else 'scalar'} of rank {len(parameter.shape)}"
