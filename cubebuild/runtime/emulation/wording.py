"""What stopped an emulated launch, in the words that the simulator uses."""

from collections.abc import Sequence
from typing import NamedTuple

from cubebuild.runtime.emulation.entry_point import EntryPoint
from cubebuild.runtime.emulation.structs import VERBS, Launch, Party, Problem
from cubebuild.runtime.errors import KernelFault, NotEmulated
from cubebuild.support.diagnostics import Diagnostic, Note
from cubebuild.support.phrases import position_in

_NULL_REACH = 1 << 32  # nothing is mapped this low in a 64-bit process, but for the program itself


class Spellings(NamedTuple):
    """What a dialect calls the cures."""

    cube_barrier: str = "`__syncthreads()`"
    plane_barrier: str = "`__syncwarp()`"
    fence: str = "`__threadfence()`"


class Wording:
    def __init__(self, launch: Launch, names: Sequence[str], point: EntryPoint, spellings: Spellings) -> None:
        """`names` are those of the launch's regions."""
        self._launch, self._report, self._names = launch, launch.report, names
        self._point, self._spellings = point, spellings

    def error(self) -> KernelFault | NotEmulated:
        report, why = self._report, self._report.why.decode(errors="replace")
        span, *calls = self._point.places(report.one)
        if report.problem == Problem.NOT_EMULATED:
            return NotEmulated(f"{span}: {why}" + " is not emulated" * ("emulated" not in why))
        message, help, other = self._describe(why)
        notes = [Note("in this call", call) for call in calls]
        if other:
            theirs, *their_calls = self._point.places(report.other)
            notes += [
                Note(other, theirs),
                *(Note("in this call", each) for each in their_calls if their_calls != calls),
            ]
        return KernelFault(Diagnostic(message, span, help, tuple(notes)))

    def _describe(self, why: str) -> tuple[str, str, str]:
        """The message, the help, and a note at the other unit's place."""
        report = self._report
        one, other = self._name(report.one), self._name(report.other)
        does = f"{one} {VERBS[report.one.use]}"
        match report.problem:
            case Problem.RACE:
                did = f"{other} {VERBS[report.other.use]} it"
                return f"data race on {self._bytes()}: {does} it and {did}", self._cure(), f"{did} here"
            case Problem.STRAY:
                is_dynamic = report.region >= 0 and "dynamic shared" in self._names[report.region]
                return f"{does} {self._stray()}", "`shared_bytes` gives its size" * is_dynamic, ""
            case Problem.READ_ONLY:
                help = "a kernel may write only `out` and `inout` tensors, and temporaries"
                return f"{does} {self._bytes()}, which is read-only", help, ""
            case Problem.MISALIGNED:
                place = f"byte {report.offset:,} of {self._names[report.region]}"
                return f"misaligned access: {does} {place} as a type that needs a multiple of {report.size}", "", ""
            case Problem.UNWRITTEN:
                barrier = self._spellings.cube_barrier
                help = f"shared memory starts unwritten; if another unit writes it, put {barrier} after that write"
                return f"{does} {self._bytes()}, which is unwritten", help, ""
            case Problem.DIVERGENT:
                help = "the whole cube must reach it together"
                help += ", but for units that have left by `return`" * self._launch.returning_arrives
                return f"only some units of a cube reach this barrier: {one} does, and {other} does not", help, ""
            case Problem.DEADLOCK:
                message = f"deadlock: {one} waits here for {other}, which waits elsewhere"
                return message, "units that wait for each other must do so at the same call", f"{other} waits here"
            case Problem.STUCK:
                return f"deadlock: {one} waits here for something that no unit does", "", ""
        return f"{why}, in {one}", "", ""

    def _name(self, party: Party) -> str:
        launch = self._launch
        return f"unit {position_in(party.unit, launch.cube_dim)} of cube {position_in(party.cube, launch.cube_count)}"

    def _bytes(self) -> str:
        first, size = self._report.offset, self._report.size
        which = f"bytes {first:,} to {first + size - 1:,}" if size > 1 else f"byte {first:,}"
        return f"{which} of {self._names[self._report.region]}"

    def _stray(self) -> str:
        report, regions = self._report, self._launch.regions
        start = regions[report.region].begin if report.region >= 0 else 0
        if abs(start + report.offset) < _NULL_REACH:
            return "through a null pointer"
        if report.region < 0:
            return "memory that is in no tensor and no shared array"
        return f"out of bounds: {self._bytes()}, which has {regions[report.region].size:,}"

    def _cure(self) -> str:
        one, other, spelt, launch = self._report.one, self._report.other, self._spellings, self._launch
        if one.cube != other.cube:
            return (
                "nothing orders one cube after another: give each its own elements, use atomics alone, or signal "
                f"with {spelt.fence} and then an atomic"
            )
        if one.use == other.use and one.calls[:] == other.calls[:]:
            return "the values differ: let only one unit write it, or use an atomic"
        if one.unit // launch.plane_dim != other.unit // launch.plane_dim:
            return f"{spelt.cube_barrier} between the two would order them"
        cure = f"{spelt.cube_barrier} between the two would order them, or within one plane {spelt.plane_barrier}"
        is_old_style = one.is_volatile and other.is_volatile and not launch.is_in_lockstep
        return cure + "; `volatile` does not, since a warp has not run in lockstep since Volta" * is_old_style
