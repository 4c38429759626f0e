"""The one place that lays out a kernel's arguments, for its source, its runners and the manifest."""

import ast
from collections.abc import Iterable, Mapping

from cubebuild.codegen.artifact import Buffer, InfoField, Layout
from cubebuild.codegen.names import Namer
from cubebuild.ir.program import Parameter, Signature
from cubebuild.ir.types import U32, Type, carrier_of
from cubebuild.ir.variables import Role, Variable, named
from cubebuild.support.integers import round_up
from cubebuild.symbolic.formula import Formula


def info_variables(signature: Signature, counts: Mapping[Variable, Formula]) -> dict[Variable, Formula]:
    """Scalars, sizes, then what the host works out; 64-bit ones first, so that no language pads between them."""
    scalars = [named(Role.SCALAR, name, Type(element)) for name, element in signature.scalars.items()]
    sizes = [named(Role.SCALAR, size, Type(signature.index_type)) for size in signature.sizes]
    values = {variable: Formula(variable.name) for variable in (*scalars, *sizes)} | dict(counts)
    return dict(sorted(values.items(), key=lambda entry: -max(entry[0].type.size, 4)))


def lay_out(
    signature: Signature,
    tensors: Iterable[Variable],
    counts: Mapping[Variable, Formula],
    names: Namer,
    file_level: bool,
) -> Layout:
    """Also names the fields and the buffers. Launches may see one buffer as `tensors` of several types."""
    fields, offset = [], 0
    with names.scope():
        for variable, value in info_variables(signature, counts).items():
            element = U32 if variable.element.is_bool else carrier_of(variable.element)
            name = names.declare(variable, variable.name)
            names.alias(variable.with_type(Type(element)), name)
            fields.append(InfoField(name, element, offset, value))
            offset += element.size
    alignment = fields[0].element.size if fields else 1
    spelt: dict[str, str] = {}
    for view in dict.fromkeys(tensors):
        if file_level or view.name not in spelt:
            spelt.setdefault(view.name, names.declare(view, view.name, file_level=file_level))
        else:
            names.alias(view, spelt[view.name])
    buffers = [
        Buffer(tensor.name, spelt.get(tensor.name, tensor.name), tensor.is_output) for tensor in signature.tensors
    ]
    buffers += [
        Buffer(tensor.name, spelt.get(tensor.name, tensor.name), True, _bytes_of(tensor))
        for tensor in signature.temporaries
    ]
    return Layout(tuple(buffers), tuple(fields), round_up(offset, alignment))


def _bytes_of(tensor: Parameter) -> Formula:
    factors = (f"({dimension})" for dimension in tensor.shape)
    return Formula(ast.unparse(ast.parse(" * ".join([*factors, str(tensor.type.element.size)]))))
