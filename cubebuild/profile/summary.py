"""A profile's figures in words and rows, for the terminal and the HTML page."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cubebuild.profile.findings import shown
from cubebuild.profile.results import LaunchProfile, Profile
from cubebuild.support.diagnostics import Span
from cubebuild.support.phrases import counted

HEADINGS = ("line", "access", "requests", "cost", "ideal", "in", "factor", "active lanes")
_UNITS = {"tensor": "sectors", "shared": "passes"}


def facts(launch: LaunchProfile, profile: Profile) -> Iterator[tuple[str, str]]:
    counts, hardware, resources = launch.counts, launch.counts.hardware, launch.resources
    grid = f"{_axes(launch.cubes, 'cube')} of {_axes(launch.grid.cube_dim, 'unit')}"
    fill = f"{shown(launch.waves)} times" if launch.waves >= 1 else f"{launch.waves:.1%} of"
    yield "grid", f"{grid}, {fill} what the {hardware.device} holds at once"
    if launch.runs > 1:
        yield "runs", f"{launch.runs:,} times a call; these figures are of the first"
    if resources and (occupancy := launch.occupancy):
        memory = f"{resources.local_bytes:,} bytes of local memory, {resources.shared_bytes:,} of shared memory a cube"
        yield "resources", f"{counted(resources.registers, 'register')}, {memory} ({profile.compiler})"
        resident = f"{counted(occupancy.cubes, 'cube')} a processor"
        yield "occupancy", f"{occupancy.share:.0%}: {resident}, limited by {occupancy.limit}"
    else:
        yield "resources", f"unknown: {profile.compiler}"
    yield "barriers", f"{shown(launch.barriers)} a cube"
    read, written = (counts.bytes_moved(written=each) for each in (False, True))
    ratio = f", {(read + written) / profile.argument_bytes:,.2f} times the arguments" if profile.argument_bytes else ""
    yield "traffic", f"{read:,} bytes read and {written:,} written{ratio}"
    if counts.is_sample:
        yield "sampled", "these counts are scaled up from some of the cubes and trips"
    for span in counts.cut_loops:
        yield "too low", f"the `while` at line {span.line} was left before its end; smaller sizes give whole counts"


def rows(launch: LaunchProfile, profile: Profile) -> list[tuple[str, ...]]:
    """One for each access to memory. The cost and the ideal are those of one request."""
    counts, found = launch.counts, list[tuple[str, ...]]()

    def place(span: Span) -> str:
        return str(span.line) if span.path == profile.spec.span.path else f"{Path(span.path).name}:{span.line}"

    for site, total in sorted(counts.traffic.items(), key=lambda each: each[0].span[:3]):
        line, requests = " > ".join(place(each) for each in (site.span, site.origin) if each), counts.requests[site]
        cost = shown(total.actual / requests), shown(total.ideal / requests), _UNITS[site.space]
        active = shown(counts.active[site] / requests)
        found.append((line, f"{site.use} {site.array}", f"{requests:,.0f}", *cost, shown(total.factor), active))
    return found


def _axes(counts: Sequence[int], noun: str) -> str:
    used = counts[: max((axis + 1 for axis, count in enumerate(counts) if count != 1), default=1)]
    return counted(used[0], noun) if len(used) == 1 else f"{' x '.join(f'{each:,}' for each in used)} {noun}s"
