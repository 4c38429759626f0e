"""The tensors and scalars that a profile runs on. Inputs are made in full only if they decide an address."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array, convert, dtype_of, field_of
from cubebuild.bench.workload import workload
from cubebuild.ir.program import Parameter
from cubebuild.project.compile import Built
from cubebuild.spec.binding import shape_of
from cubebuild.spec.model import InputRange, KernelSpec
from cubebuild.strides import dense_placement
from cubebuild.symbolic.formula import Number

_STAND_IN = 65_521  # elements; a prime, so that no stride keeps meeting the same few


class Data(NamedTuple):
    values: dict[str, Number]  # sizes, scalars and placements
    arrays: dict[str, Array]  # of each argument and temporary, flat


def data_for(spec: KernelSpec, chosen: Built, sizes: Mapping[str, Number], in_full: bool) -> Data:
    signature = chosen.program.signature
    in_full |= not all(isinstance(each, InputRange) for each in spec.ranges.values())  # an expression may read any
    kept = tuple(each for each in signature.parameters if not each.is_tensor or (in_full and each.is_input))
    program = chosen.program._replace(signature=signature._replace(parameters=kept, temporaries=()))
    case = workload(spec, chosen._replace(program=program), sizes)
    data = Data(dict(case.values), {})
    for tensor in signature.buffers:
        shape = shape_of(tensor, case.values)
        data.values.update(zip(tensor.placement, dense_placement(shape), strict=False))
        if tensor.fields[0].name in case.inputs and 0 not in shape:
            data.arrays[tensor.name] = case.given(tensor).ravel()
        else:
            data.arrays[tensor.name] = _stand_in(tensor, max(math.prod(shape), 1) if in_full else _STAND_IN)
    return data


def _stand_in(tensor: Parameter, count: int) -> Array:
    element = tensor.type.element
    if element.is_struct:
        structs = np.zeros(count, dtype_of(element))
        for each in tensor.fields:
            field = field_of(structs, each.leaf)
            field[...] = _stand_in(each, field.size).reshape(field.shape)
        return structs
    if not tensor.is_input or element.part:
        return np.zeros(count, dtype_of(element))
    low, high = (max(element.min, -1), 1) if element.is_float else (0, 2 if element.is_bool else min(element.max, 100))
    drawn = np.random.default_rng(0).uniform(low, high, count)
    return convert(drawn if element.is_float else np.floor(drawn), element)
