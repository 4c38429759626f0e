"""Sorts things into groups, and combines one of each."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from typing import TypeVar

K = TypeVar("K")
T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Unlike `itertools.groupby`, it needs no sorting, and keeps the order of first appearance."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def named_product(options: Mapping[K, Iterable[T]]) -> Iterator[dict[K, T]]:
    """Each way to choose one value for every key. The last key varies fastest."""
    return (dict(zip(options, values, strict=True)) for values in product(*options.values()))
