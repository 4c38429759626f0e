"""Which of a kernel's files each host function chooses among, and in what order."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from cubebuild.codegen.artifact import Artifact
from cubebuild.ir.program import DeviceKind, Parameter, Program, Setting
from cubebuild.project.outputs import Launcher
from cubebuild.selection.devices import VECTOR_LANES, line_rank
from cubebuild.selection.line_widths import is_line_width
from cubebuild.spec.model import KernelSpec
from cubebuild.symbolic.formula import Formula
from cubebuild.tables.hardware import Hardware


class GeneratedFile(NamedTuple):
    program: Program
    artifact: Artifact
    is_tuned: bool = False
    binaries: tuple[bytes, ...] = ()  # of each launch, if `gen` was asked to compile them
    views: tuple[Parameter, ...] = ()  # the `strided` tensors, with the shapes that `program` has flattened away

    @property
    def entry_names(self) -> list[str]:
        """Distinct among all of a kernel's files, even where every entry point is `main`."""
        names = [entry.name for entry in self.artifact.entries]
        return [*map(self.program.entry_name, self.program.kernels)] if "main" in names else names

    @property
    def requirements(self) -> tuple[Formula, ...]:
        return tuple(each.condition for each in self.program.signature.requirements)


class HostBranch(NamedTuple):
    """One `if` of a host function: a file, and when it is launched."""

    file: GeneratedFile
    conditions: tuple[Formula, ...]  # beyond the function's requirements
    device: DeviceKind | None = None  # the only kind on which it is taken
    vector_lanes: int | None = None  # likewise, the only width of registers


class HostFunction(NamedTuple):
    """All the variants that differ only in the width of their lines."""

    settings: dict[str, Setting]  # those that tell it from the kernel's other functions
    requirements: tuple[Formula, ...]  # those that all its files have
    choices: tuple[HostBranch, ...]  # the first whose conditions hold is taken


def functions_of(
    spec: KernelSpec, files: Sequence[GeneratedFile], launcher: Launcher, hardware: Hardware
) -> list[HostFunction]:
    programs = [file.program for file in files]
    varying = [name for name, choice in spec.variants.items() if not choice.is_constant]
    widths = [name for name in varying if is_line_width(name, programs)]
    groups = _grouped(files, [name for name in varying if name not in widths])
    if any(len({_declarations(file.program) for file in group}) > 1 for _, group in groups):
        widths, groups = [], _grouped(files, varying)  # a shape depends on the width, so the caller must know it
    return [_function(settings, group, widths, launcher, hardware) for settings, group in groups]


def _grouped(
    files: Sequence[GeneratedFile], names: Sequence[str]
) -> list[tuple[dict[str, Setting], list[GeneratedFile]]]:
    groups: dict[str, tuple[dict[str, Setting], list[GeneratedFile]]] = {}
    for file in files:
        settings = {name: value for name, value in file.program.settings if name in names}
        groups.setdefault(repr(settings), (settings, []))[1].append(file)  # by text, since True equals 1
    return list(groups.values())


def _declarations(program: Program) -> object:
    return tuple((parameter.type.element, parameter.shape) for parameter in program.signature.parameters)


def _function(
    settings: dict[str, Setting],
    files: Sequence[GeneratedFile],
    widths: Sequence[str],
    host: Launcher,
    hardware: Hardware,
) -> HostFunction:
    common = tuple(each for each in files[0].requirements if all(each in file.requirements for file in files))
    choices = (
        choice._replace(conditions=tuple(dict.fromkeys(each for each in choice.conditions if each not in common)))
        for choice in _best_lines_first(files, widths, host, hardware)
    )
    return HostFunction(settings, common, tuple(choices))


def _best_lines_first(
    files: Sequence[GeneratedFile], widths: Sequence[str], host: Launcher, hardware: Hardware
) -> Iterator[HostBranch]:
    """One list serves every kind of device. A width that a GPU would try later than a CPU is in it once for each."""
    groups = [group for _, group in _grouped(files, widths)]
    orders = {
        kind: sorted(groups, key=lambda group: line_rank(group[0].program, widths, kind, hardware))
        for kind in host.devices
    }
    first, left = orders[host.devices[0]], orders[host.devices[-1]].copy()
    for group in first:
        if group is left[0]:
            yield from _attempts(left.pop(0), host)
        else:
            yield from (each._replace(device="cpu") for each in _attempts(group, host) if each.device != "gpu")
    yield from (each for group in left for each in _attempts(group, host) if each.device != "cpu")


def _attempts(files: Sequence[GeneratedFile], launcher: Launcher) -> Iterator[HostBranch]:
    """As `load` does: a tuned file, or the first that suits the device and the sizes, or the first that fits them."""
    yield from (
        HostBranch(file, (*file.requirements, *file.program.preference.when)) for file in files if file.is_tuned
    )
    ordered = list(_native_first([file for file in files if not file.is_tuned], launcher.vector_lanes))
    for file, lanes in ordered:
        if kinds := [kind for kind in launcher.devices if kind in file.program.preference.devices]:
            device = kinds[0] if len(kinds) < len(launcher.devices) else None
            yield HostBranch(file, (*file.requirements, *file.program.preference.when), device, lanes)
    yield from (HostBranch(file, file.requirements, None, lanes) for file, lanes in ordered)


def _native_first(files: Sequence[GeneratedFile], widths: Sequence[int]) -> Iterator[tuple[GeneratedFile, int | None]]:
    """For each strategy: the files made for each width of vector registers, with that width, then all as fallbacks."""
    for _, group in groupby(files, key=lambda file: file.program.strategy):
        own = [(file, dict(file.program.settings).get(VECTOR_LANES)) for file in group]
        is_first_alone = all(lanes != own[0][1] for _, lanes in own[1:])  # then it is the first fallback, untested
        yield from ((file, width) for file, lanes in own[is_first_alone:] for width in widths if width == lanes)
        yield from ((file, None) for file, _ in own)
