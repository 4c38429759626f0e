"""`cubebuild doctor`."""

from concurrent.futures import ThreadPoolExecutor

from cubebuild.cli.options import spec_paths
from cubebuild.cli.output import echo
from cubebuild.lsp import installed
from cubebuild.project.compile import targets_for
from cubebuild.project.paths import SIMULATOR
from cubebuild.prove.solver import INSTALL, z3_version
from cubebuild.runtime.base import DeviceInfo
from cubebuild.runtime.devices.inspection import RunnerReport, inspect_runner
from cubebuild.runtime.errors import Unavailable
from cubebuild.support.cache import cache_folder

_VERDICTS = {
    "device": "runs on its own runtime (evidence: device)",
    "emulated": "runs on the host, not on its own hardware (evidence: emulated)",
    "compiled": "compiles, and has no device to run on (evidence: compiled)",
}
_NO_RUNNER = RunnerReport([], "it names no runner, so its sources can be generated but not run")


def doctor() -> None:
    """Show what can run here, on which devices, and how to install what is missing."""
    targets = targets_for(spec_paths(None))
    runner_of = {name: targets.get(name).runner for name in targets.names()}
    runners = list(dict.fromkeys(filter(None, runner_of.values())))
    with ThreadPoolExecutor() as pool:
        inspected = dict(zip(runners, pool.map(inspect_runner, runners), strict=True))
    reports = {SIMULATOR: ["runs anywhere (evidence: simulated)"]}
    reports |= {name: _report(inspected[runner] if runner else _NO_RUNNER) for name, runner in runner_of.items()}
    margin = max(map(len, reports)) + 2
    for name, (verdict, *details) in reports.items():
        echo("\n".join([name.ljust(margin) + verdict, *(" " * (margin + 2) + detail for detail in details)]))
    solver = z3_version()
    echo(f"\n`prove` uses z3 {solver}." if solver else f"\n`prove` needs z3. To install it: {INSTALL}")
    pygls = installed.pygls_version()
    echo(f"`lsp` uses pygls {pygls}." if pygls else installed.MISSING)
    echo(f"Each target uses its first device unless `--device` names another. The cache is {cache_folder()}.")


def _report(found: RunnerReport) -> list[str]:
    if not found.findings:
        return [f"cannot run here: {found.problem}", *([f"to install: {found.remedy}"] if found.remedy else [])]
    lines = [_VERDICTS[found.findings[0].info.evidence]]
    if found.problem:
        lines.append(f"no GPU: {Unavailable(found.problem, found.remedy)}")
    for info, warnings in found.findings:
        lines += [f"{info.id}  {_described(info)}", *(f"  warning: {warning}" for warning in warnings)]
    return [*lines, *found.dropped]


def _described(info: DeviceInfo) -> str:
    kind = ("GPU" if info.is_gpu else "CPU") if info.evidence == "device" else info.evidence
    planes = [] if info.plane_dim is None else [f"planes of {info.plane_dim}"]
    return f"{info.name} [{'; '.join([kind, info.driver, *planes])}]"
