"""What `inspect.signature` and `help` say of a loaded kernel."""

import inspect
from collections.abc import Mapping, Sequence

from cubebuild.ir.program import Setting, Signature
from cubebuild.spec.model import Argument, KernelSpec
from cubebuild.spec.reading.values import spelling
from cubebuild.support.phrases import listed
from cubebuild.symbolic.linear import sole_unknown

_Parameter = inspect.Parameter


def python_signature(spec: KernelSpec, signature: Signature) -> inspect.Signature:
    """Each argument with its declaration, then by name each size that no input's shape gives."""
    parameters = []
    for argument, each in zip(spec.arguments, signature.parameters, strict=True):
        default = _Parameter.empty if each.is_input and each.default is None else each.default_value
        declared = _declaration(argument)
        parameters.append(_Parameter(each.name, _Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=declared))
    for size in sizes_to_give(signature):
        parameters.append(_Parameter(size, _Parameter.KEYWORD_ONLY, default=None, annotation="size"))
    # Unlike a `def`, a spec may put an argument that is needed after one that is not.
    return inspect.Signature(parameters, __validate_parameters__=False)


def sizes_to_give(signature: Signature) -> list[str]:
    known = dict.fromkeys(signature.scalars, 0)
    dimensions = [dimension for tensor in signature.tensors if tensor.is_input for dimension in tensor.shape]
    while found := [size for each in dimensions if (size := sole_unknown(each, known)) is not None]:
        known |= dict.fromkeys(found, 0)
    return [size for size in signature.sizes if size not in known]


def description(spec: KernelSpec, signature: inspect.Signature, settings: Sequence[Mapping[str, Setting]]) -> str:
    values = {name: list(dict.fromkeys(spelling(each[name]) for each in settings)) for name in spec.variants}
    variants = "\n".join(f"{name} is {'one of ' * (len(each) > 1)}{listed(each)}." for name, each in values.items())
    return "\n\n".join(filter(None, (f"{spec.name}{signature}", spec.doc.strip(), variants)))


def _declaration(argument: Argument) -> str:
    if argument.direction == "scalar":
        item = f"line({argument.type.text}, {argument.line.text})" if argument.line else argument.type.text
        return f"{item}[{argument.shape.text}]" if argument.shape else item
    return f"{argument.direction} {argument.type.text}[{argument.shape.text if argument.shape else ''}]"
