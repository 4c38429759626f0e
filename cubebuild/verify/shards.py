"""Divides the kernels among independent runs, each of which computes the same division."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cubebuild.project.compile import CompiledKernel
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.verify.suite import nothing_to_verify


class Shard(NamedTuple):
    number: int  # from 1
    total: int


def read_shard(text: str) -> Shard:
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise CubebuildError(f"--shard takes I/N with I from 1 to N, such as 2/4, not `{text}`")
    return Shard(int(found[1]), int(found[2]))


def share_of(
    kernels: Sequence[CompiledKernel], shard: Shard, targets: Sequence[str], keyword: str
) -> list[CompiledKernel]:
    """Whole kernels, because only all of its variants together show that a test applies to none."""
    weights = {}
    for index, kernel in enumerate(kernels):
        names = (kernel.spec.name, *(test.name for test in kernel.spec.tests))
        if any(map(kernel.is_for, targets)) and any(keyword.casefold() in name.casefold() for name in names):
            weights[index] = len(kernel.variants) * max(1, len(kernel.spec.tests))
    if not weights:
        raise nothing_to_verify(keyword)
    return divided(kernels, weights, shard)


def divided(kernels: Sequence[CompiledKernel], weights: Mapping[int, int], shard: Shard) -> list[CompiledKernel]:
    """Of those whose positions have weights. The heaviest kernel goes to the lightest shard."""
    loads, own = [0] * min(shard.total, len(weights)), []
    for index in sorted(weights, key=lambda index: (-weights[index], kernels[index].spec.name)):
        lightest = loads.index(min(loads))
        loads[lightest] += weights[index]
        if lightest == shard.number - 1:
            own.append(index)
    return [kernels[index] for index in sorted(own)]
