"""CUDA: on a GPU where there is one, and otherwise emulated, once NVRTC has accepted the text."""

import re

from cubebuild.codegen.artifact import Artifact
from cubebuild.ir.sources import OwnSource
from cubebuild.runtime.base import Device, LaunchLimits
from cubebuild.runtime.emulation.emulator import Checker, Dialect, Emulator, with_stand_ins
from cubebuild.runtime.emulation.inline_ptx import as_calls
from cubebuild.runtime.errors import Unavailable
from cubebuild.runtime.own.interface import OwnKernel
from cubebuild.tables.registry import Targets

_LIMITS = LaunchLimits(1024, (1024, 1024, 64), (2**31 - 1, 65535, 65535), 49152)
_MOST_DYNAMIC_BYTES = 227 << 10  # on any architecture
_DYNAMIC_POOL = re.compile(r"extern __shared__ __align__\(128\) unsigned char (\w+)\[\];")


def _for_the_host(source: str) -> str:
    return as_calls(_DYNAMIC_POOL.sub(r"auto *const \1 = (unsigned char *)__emu::dynamic_shared(0);", source))


def _most_dynamic_bytes(architecture: str) -> int:
    is_listed = architecture and architecture in (targets := Targets()).get("cuda").table.architectures
    return (is_listed and targets.get("cuda", architecture).table.limits.shared_bytes) or _MOST_DYNAMIC_BYTES


def _compile_own(device: Emulator, source: OwnSource) -> OwnKernel:
    from cubebuild.runtime.own.cuda import CUDA
    from cubebuild.runtime.own.cuda_family.emulated import compile_own

    return compile_own(CUDA, device, source)


DIALECT = Dialect(
    "cuda",
    "kernel.cu",
    (32,),
    _LIMITS,
    for_the_host=_for_the_host,
    compile_own=_compile_own,
    most_dynamic_bytes=_most_dynamic_bytes,
)


def discover() -> list[Device]:
    try:
        gpus, checker = _find_toolkit()
    except Unavailable as problem:
        return with_stand_ins(problem, DIALECT, problem)
    return with_stand_ins(gpus, DIALECT, checker)


def _find_toolkit() -> tuple[list[Device] | Unavailable, Checker]:
    try:
        from cubebuild.runtime.devices import cuda_driver
        from cubebuild.runtime.toolchains import nvrtc
    except ImportError as problem:
        raise Unavailable("NVRTC is not installed", "pip install 'cubebuild[cuda]'") from problem
    version, oldest, headers = nvrtc.version(), nvrtc.architectures()[0], nvrtc.include_folders()
    gpus, problems = cuda_driver.find_gpus()

    def check(artifact: Artifact) -> None:
        if artifact.architecture:
            nvrtc.compile_cubin(artifact.source, artifact.architecture)
        else:
            nvrtc.check_quickly(artifact.source, oldest)

    warnings = [str(problem) for problem in problems] if gpus else []
    return gpus or problems[0], Checker(oldest, version, check, headers, warnings)
