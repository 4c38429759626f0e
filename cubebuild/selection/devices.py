"""What suits a device. Nothing here loads the compiler, so a `load` with a warm cache never does."""

from collections.abc import Mapping, Sequence
from typing import cast

from cubebuild.ir.program import DeviceKind, Program
from cubebuild.support.resources import TARGETS
from cubebuild.symbolic.formula import FormulaError, Number
from cubebuild.tables.hardware import Hardware
from cubebuild.tables.registry import Targets
from cubebuild.tables.target import SHELL, Target

VECTOR_LANES = "VECTOR_LANES"  # the tune value whose default is the device's own


def line_rank(program: Program, widths: Sequence[str], kind: DeviceKind, hardware: Hardware) -> tuple[int, ...]:
    """Of variants that differ in these widths of lines, a call takes the least that fits.

    That is the widest, but on a GPU those that pass its widest access come last, since their parts are not coalesced.
    """
    widest = max((each.type.lanes * each.type.element.bits for each in program.signature.tensors), default=0)
    excess = max(widest - 8 * hardware.widest_access, 0) if widths and kind == "gpu" else 0
    settings = dict(program.settings)
    return excess, *(-cast(int, settings[name]) for name in widths)


def suits(program: Program, kind: DeviceKind, values: Mapping[str, Number]) -> bool:
    """Whether it asks to be the default for these sizes. The first that does is; failing that, the first that fits."""
    try:
        return kind in program.preference.devices and all(each.evaluate(values) for each in program.preference.when)
    except FormulaError:  # such as `m // n > 4` for an empty tensor
        return False


def native_first(programs: Sequence[Program], vector_lanes: int | None) -> list[Program]:
    """Within each strategy, those whose lines fill the device's vector registers move to the front."""
    strategies = [program.strategy for program in programs]

    def rank(program: Program) -> tuple[int, bool]:
        lanes = dict(program.settings).get(VECTOR_LANES, vector_lanes)
        return strategies.index(program.strategy), lanes != vector_lanes

    return sorted(programs, key=rank)


def for_device(targets: Targets, name: str, architecture: str) -> Target:
    """The target for a device's own architecture, if it lists that and none has been chosen."""
    target = targets.get(name)
    is_own = not target.architecture and is_taken_unasked(target, architecture)
    return targets.get(name, architecture) if is_own else target


def is_taken_unasked(target: Target, architecture: str) -> bool:
    """Not if it adds a type with a feature, which a project's own shell may not know how to enable."""
    if (overlay := target.table.architectures.get(architecture)) is None:
        return False
    has_own_shell = any((each / SHELL).is_file() for each in target.folders if each.parent != TARGETS)
    return not (has_own_shell and any(row and row.feature for row in overlay.types.values()))
