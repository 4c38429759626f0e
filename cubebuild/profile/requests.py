"""What one request costs. A request is one access by the active lanes of one plane.

Each function takes a row of byte addresses for each request, with `IDLE` for a lane that takes no part. An access has
a power of two of bytes, at most 16, and is aligned to that. Each returns the cost and the ideal, summed over the rows.

    32 lanes read f32 at     sectors, ideal     passes over the banks, ideal
    0, 4, 8, ...             4, 4               1, 1
    0, 8, 16, ...            8, 4               2, 1
    0, 0, 0, ...             1, 1               1, 1
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array
from cubebuild.tables.hardware import Hardware

IDLE = -1
_BANK_BYTES = 4


class Cost(NamedTuple):
    actual: int
    ideal: int


def sectors(addresses: Array, size: int, hardware: Hardware) -> Cost:
    """The ideal is as few sectors as could hold the bytes that the lanes ask for."""
    ordered = np.sort(addresses, axis=1)
    wanted = _is_first(ordered).sum(axis=1) * size
    moved = np.count_nonzero(_is_first(ordered // hardware.sector_bytes))
    return Cost(int(moved), int((-(-wanted // hardware.sector_bytes)).sum()))


def passes(addresses: Array, size: int, hardware: Hardware, is_read: bool) -> Cost:
    """Lanes are served in groups that could just fill the banks. A bank gives one word a pass, to all who ask."""
    slot_bytes = max(size, _BANK_BYTES)
    slots = hardware.banks * _BANK_BYTES // slot_bytes
    if is_read and size == hardware.widest_access and hardware.wide_reads:
        addresses = addresses[:, _serving_order(tuple(hardware.wide_reads), hardware.plane_dim)]
    groups = np.sort(addresses.reshape(-1, min(slots, hardware.plane_dim)) // slot_bytes, axis=1)
    rows, columns = np.nonzero(_is_first(groups))
    queues = np.bincount(rows * slots + groups[rows, columns] % slots, minlength=len(groups) * slots)
    longest = queues.reshape(-1, slots).max(axis=1)
    return Cost(int(longest.sum()), int(np.count_nonzero(longest)))


def turns(addresses: Array) -> Cost:
    """Atomics on one address take turns, so a request lasts as long as its longest queue."""
    ordered, lanes = np.sort(addresses, axis=1), np.arange(addresses.shape[1])
    heads = np.maximum.accumulate(np.where(_is_first(ordered), lanes, 0), axis=1)
    return Cost(int(np.where(ordered == IDLE, 0, lanes - heads + 1).max(axis=1).sum()), len(addresses))


def _is_first(ordered: Array) -> Array:
    """Marks one of each value in each sorted row. `IDLE` stays itself under a floor division, and is never marked."""
    return np.asarray(np.diff(ordered, axis=1, prepend=IDLE) != 0)


@cache
def _serving_order(firsts: tuple[int, ...], plane_dim: int) -> list[int]:
    """Each further group is that of lane 0, with the same bits flipped in every lane."""
    together = [first + lane for first in firsts for lane in range(4)]
    return list(dict.fromkeys(lane ^ other for lane in range(plane_dim) for other in together))
