"""Profiles as JSON, which is also what `--baseline` reads."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cubebuild.profile.counts import Site, Total
from cubebuild.profile.findings import Finding, findings
from cubebuild.profile.results import LaunchProfile, Profile
from cubebuild.spec.variants import plain_settings
from cubebuild.support.diagnostics import Span

FORMAT = 1
Record = dict[str, Any]


def as_json(profiles: Sequence[Profile]) -> bytes:
    return (json.dumps({"format": FORMAT, "results": [*map(record_of, profiles)]}, indent=2) + "\n").encode()


def record_of(profile: Profile) -> Record:
    settings = plain_settings(profile.variant)
    return {
        "kernel": profile.spec.name,
        "variant": {name: value for name, value in settings.items() if name in profile.spec.variants},
        "strategy": profile.variant.strategy.name or None,
        "tune": {name: value for name, value in settings.items() if name not in profile.spec.variants},
        "default": profile.is_default,
        "target": profile.target.name,
        "architecture": profile.target.architecture,
        "compiler": profile.compiler if all(each.resources for each in profile.launches) else None,
        "sizes": profile.sizes,
        "argument_bytes": profile.argument_bytes,
        "findings": [*map(_finding, findings(profile))],
        "launches": [_launch(each, profile) for each in profile.launches],
    }


def _finding(finding: Finding) -> Record:
    diagnostic, site = finding.diagnostic, finding.site
    return _place(diagnostic.span) | {
        "kind": finding.kind,
        "factor": _rounded(finding.factor),
        "launch": finding.launch or None,
        "array": site and site.array,
        "follows_data": bool(site and site.follows_data),
        "message": diagnostic.message,
        "help": diagnostic.help,
    }


def _launch(launch: LaunchProfile, profile: Profile) -> Record:
    counts, resources, occupancy = launch.counts, launch.resources, launch.occupancy
    return {
        "name": launch.name or None,
        "runs": launch.runs,
        "cubes": launch.cubes,
        "cube_dim": launch.grid.cube_dim,
        "sampled": counts.is_sample or bool(counts.cut_loops),
        "registers": resources and resources.registers,
        "local_bytes": resources and resources.local_bytes,
        "shared_bytes": resources and resources.shared_bytes,
        "occupancy": occupancy and _rounded(occupancy.share),
        "occupancy_limit": occupancy and occupancy.limit,
        "waves": _rounded(launch.waves),
        "barriers": _rounded(launch.barriers),
        "idle_lanes": _rounded(counts.all_lanes.factor),
        "tensors": {
            name: {
                "bytes": size,
                "bytes_read": counts.bytes_moved(name, written=False),
                "bytes_written": counts.bytes_moved(name, written=True),
            }
            for name, size in profile.tensor_bytes.items()
        },
        "accesses": [_access(site, total, launch) for site, total in counts.traffic.items()],
        "lanes": [_place(span) | {"factor": _rounded(total.factor)} for span, total in counts.lanes_by_line().items()],
    }


def _access(site: Site, total: Total, launch: LaunchProfile) -> Record:
    turns = launch.counts.turns.get(site)
    return _place(site.span) | {
        "array": site.array,
        "space": site.space,
        "use": site.use,
        "follows_data": site.follows_data,
        "requests": round(launch.counts.requests[site]),
        "cost": round(total.actual),
        "ideal": round(total.ideal),
        "factor": _rounded(total.factor),
        "turns": turns and round(turns.actual),
    }


def _place(span: Span) -> Record:
    return {"file": Path(span.path).as_posix(), "line": span.line, "column": span.column}


def _rounded(number: float) -> float:
    return round(number, 3)
