"""`cubebuild.load`: a spec as a Python function over NumPy arrays and DLPack tensors."""

import os
from collections.abc import Mapping
from pathlib import Path

from cubebuild.api.engines import engine_for
from cubebuild.api.kernel import LoadedKernel
from cubebuild.api.preparation import Preparation
from cubebuild.runtime.forks import COMPILING
from cubebuild.spec.model import KernelSpec
from cubebuild.spec.reading.discovery import refuse_kernel_source
from cubebuild.spec.reading.loader import load_file
from cubebuild.spec.reading.values import spelling
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.phrases import did_you_mean, listed
from cubebuild.support.resources import SPECS


def load(
    spec: str | os.PathLike[str],
    target: str = "opencl",
    *,
    variants: Mapping[str, object] | None = None,
    device: str | None = None,
) -> LoadedKernel:
    """Reads a spec, and returns a function that runs it on NumPy arrays or DLPack tensors, from any thread.

    `spec` is a path, or the name of a shipped kernel. `target` is one that can run here, or "sim" for the simulator.
    `variants` pins `strategy`, or names under `variants` or `tune`, to a value, or to a list of them.
    `device` is an id from `cubebuild doctor`, or part of a device's name; the default is the best one.
    An emulator is used only if `device` names it, as in "cuda:emulate", or CUBEBUILD_EMULATE=1 allows it.
    Calls use what `cubebuild tune` has locked for that device and their sizes.
    A variant is compiled at its first call, unless any process has done that before.

    Every error, here and in the calls, is a `cubebuild.CubebuildError`.
    """
    check_kinds(spec, target, variants, device)
    with COMPILING:
        return load_spec_as_read(read_kernel(spec), target, variants or {}, device)


def load_spec_as_read(
    spec: KernelSpec, target: str, variants: Mapping[str, object], device: str | None
) -> LoadedKernel:
    pins = pins_of(variants)
    # A shipped kernel goes by its name, which another machine knows too.
    place = spec.path.stem if spec.path.is_relative_to(SPECS / "kernels") else spec.path.absolute()
    with COMPILING:
        preparation = Preparation(spec, engine_for(spec, target, device), pins, dict(variants))
        return LoadedKernel(preparation, (place, target, pins, device))


def load_again(spec: str | Path, target: str, variants: Mapping[str, object], device: str | None) -> LoadedKernel:
    """What a pickle of a loaded kernel calls. Pickles hold this name."""
    return load(spec, target, variants=variants, device=device)


def read_kernel(spec: str | os.PathLike[str]) -> KernelSpec:
    """As it is written: deriving strategies from `compute` is left for when the cache lacks them."""
    path = _locate(spec)
    if path.suffix == ".json":
        from cubebuild.fusion.saved import load_plans

        return load_plans(path)
    refuse_kernel_source(path)
    kernel = load_file(path)
    if not isinstance(kernel, KernelSpec):
        raise CubebuildError(f"{path} holds no kernel")
    # Its own files are read at the first call, perhaps from another folder.
    return read_kernel(path.absolute()) if kernel.own_files and not path.is_absolute() else kernel


def check_kinds(spec: object, target: object, variants: object, device: object) -> None:
    for name, value, kind, wanted in (
        ("spec", spec, str | os.PathLike, "a path or a shipped kernel's name"),
        ("target", target, str, "a target's name"),
        ("variants", variants, Mapping | None, "a mapping such as {'L': 4}"),
        ("device", device, str | None, "text such as 'opencl:0'"),
    ):
        if not isinstance(value, kind):
            raise CubebuildError(f"`{name}` must be {wanted}, not {type(value).__name__}")


def _locate(spec: str | os.PathLike[str]) -> Path:
    shipped = {path.stem: path for path in (SPECS / "kernels").rglob("*.yaml")}
    if isinstance(spec, str) and spec in shipped:
        return shipped[spec]
    # Path.is_file would raise for a name that is too long.
    if isinstance(spec, str) and spec.isidentifier() and not os.path.isfile(spec):  # noqa: PTH113
        hint = did_you_mean(spec, shipped) or f"those are {listed(sorted(shipped))}"
        raise CubebuildError(f"`{spec}` is neither a file nor a shipped kernel; {hint}")
    try:
        path = Path(os.fsdecode(spec))
        path.absolute()  # as finding its libraries and targets will
    except TypeError as problem:
        raise CubebuildError(f"`spec` is not a path: {problem}") from None
    except FileNotFoundError:
        raise CubebuildError(f"`{path}` is relative, and the working folder has been deleted") from None
    return path


def pins_of(variants: Mapping[str, object]) -> dict[str, list[str]]:
    """In the form that `--set` gives them."""
    pins = {}
    for name, wanted in variants.items():
        if not isinstance(name, str):
            raise CubebuildError(f"the keys of `variants` must be names, not {type(name).__name__}")
        values = wanted if isinstance(wanted, list | tuple) else [wanted]
        try:
            pins[name] = [spelling(value) if isinstance(value, bool) else str(value) for value in values]
        except ValueError:  # Python will not write out an integer of thousands of digits
            raise CubebuildError(f"`variants` gives `{name}` a number that is too large") from None
    return pins
