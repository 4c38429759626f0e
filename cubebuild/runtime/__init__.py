"""Runs generated sources. Each API has a module with a `discover` function, imported only when it is asked for."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import NamedTuple

from cubebuild.runtime.base import Device, DeviceInfo
from cubebuild.runtime.errors import Unavailable
from cubebuild.support.disk_space import lack_of_room
from cubebuild.support.phrases import did_you_mean
from cubebuild.tables.target import Target

# Each runner, and the command that installs the Python packages which it imports.
RUNNERS = {
    "opencl": "pip install pyopencl",
    "wgsl": "pip install 'cubebuild[wgpu]'",
    "vulkan": "pip install 'cubebuild[vulkan]'",
    "cuda": "pip install 'cubebuild[cuda]'",
    "hip": "",
    "metal": "",
    "cpu": "",
}


class Dropped(NamedTuple):
    """A device or a runtime that is installed and cannot be used. A runner lists these after its devices."""

    name: str
    reason: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.name} is left out: {self.reason}"


def list_devices(target: Target) -> list[DeviceInfo]:
    """The devices that take this target's sources, best first. Raises Unavailable if there are none."""
    best, *others = _devices_of(target)
    working = [_tried_out(best).info]
    for device in others:
        with suppress(Unavailable):  # `open_device` and `doctor` say why
            working.append(_tried_out(device).info)
    return working


def open_device(target: Target, choice: str | None = None) -> Device:
    """The best device, or the best one that has `choice` as its id or as part of its name or driver."""
    found = _devices_of(target)
    if choice is None:
        return _tried_out(found[0])
    by_id = [device for device in found if device.info.id == choice]
    by_name = [device for device in found if choice.lower() in f"{device.info.name} {device.info.driver}".lower()]
    if not by_id and not by_name:
        known = ", ".join(f"{device.info.id} ({device.info.name})" for device in found)
        left_out = "".join(f"; {each}" for each in dropped(target.runner or ""))
        raise Unavailable(f"`{target.name}` has no device `{choice}`; it has {known}{left_out}")
    return _tried_out((by_id or by_name)[0])


def discover(runner: str) -> tuple[Device, ...]:
    """One runner's devices, best first and never none. They last as long as the process."""
    if found := tuple(each for each in _listing(runner) if not isinstance(each, Dropped)):
        return found
    problem = Unavailable("; ".join(map(str, dropped(runner))), dropped(runner)[0].remedy)
    lack = lack_of_room(problem)  # a driver that cannot write its files seems broken
    raise Unavailable(f"the `{runner}` runner has no device that works, since {lack}") if lack else problem


def dropped(runner: str) -> list[Dropped]:
    return [each for each in _listing(runner) if isinstance(each, Dropped)]


@cache
def _listing(runner: str) -> tuple[Device | Dropped, ...]:
    if runner not in RUNNERS:
        raise Unavailable(f"there is no runner `{runner}`; {did_you_mean(runner, RUNNERS) or 'see `cubebuild doctor`'}")
    try:
        module = import_module(f"{__name__}.devices.{runner}")
    except ImportError as problem:
        raise Unavailable(f"the `{runner}` runner cannot start: {problem}", RUNNERS[runner]) from problem
    return tuple(module.discover())


def _tried_out(device: Device) -> Device:
    device.try_out()
    return device


def _devices_of(target: Target) -> tuple[Device, ...]:
    if target.runner is None:
        raise Unavailable(f"`{target.name}` names no runner, so its sources can be generated but not run")
    return discover(target.runner)
