"""Trying out a runner's devices in a process of their own, since a broken driver can crash or hang on being loaded."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from cubebuild.runtime import discover, dropped
from cubebuild.runtime.base import Device, DeviceInfo
from cubebuild.runtime.errors import Unavailable
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.worker import Worker, WorkerLost

_TIMEOUT = 120  # seconds


class DeviceReport(NamedTuple):
    info: DeviceInfo
    warnings: list[str]


class RunnerReport(NamedTuple):
    findings: list[DeviceReport]
    problem: str = ""  # why there are none, or none but stand-ins for a GPU
    remedy: str = ""
    dropped: Sequence[str] = ()  # each device that is left out beside the findings, and why


def inspect_runner(runner: str) -> RunnerReport:
    with closing(Worker(runner)) as worker:
        try:
            return worker.call(_TIMEOUT, _inspect_here)
        except WorkerLost as problem:
            cause, *stderr = str(problem).splitlines()
            return RunnerReport([], ": ".join([f"its runtime {cause}", *stderr[-1:]]))
        except CubebuildError as problem:
            return RunnerReport([], str(problem))


def _inspect_here(runner: str) -> RunnerReport:
    try:
        devices = discover(runner)
    except Unavailable as problem:
        return RunnerReport([], problem.reason, problem.remedy)
    findings, absence = [*map(_examine, devices)], devices[0].why_no_gpu
    found = RunnerReport(findings, dropped=[*map(str, dropped(runner))])
    return found._replace(problem=absence.reason, remedy=absence.remedy) if absence else found


def _examine(device: Device) -> DeviceReport:
    try:
        return DeviceReport(device.info._replace(plane_dim=device.plane_dim()), device.warnings())
    except CubebuildError as problem:
        return DeviceReport(device.info, [str(problem)])
