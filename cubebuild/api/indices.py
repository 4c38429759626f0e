"""Refuses a gather's stray index before the launch, where that index is an array on the host."""

from collections.abc import Mapping

import numpy as np

from cubebuild.api.arguments import ArgumentError
from cubebuild.runtime.memory import Array
from cubebuild.spec.model import IndexTensor
from cubebuild.symbolic.formula import Number


def check_index(index: IndexTensor, array: Array, values: Mapping[str, Number]) -> None:
    extent = int(index.extent.evaluate(values))
    if array.size and not -extent <= int(array.min()) <= int(array.max()) < extent:
        where = tuple(map(int, np.argwhere((array >= extent) | (array < -extent))[0]))
        element = f"{index.name}{list(where) if where else ''}"
        raise ArgumentError(f"`{element}` is {array[where]}, out of bounds for an axis of {extent} ({index.span})")
