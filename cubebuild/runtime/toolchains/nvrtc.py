"""CUDA source to machine code, by NVRTC. It needs no driver."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from cuda.bindings import nvrtc
from cuda.pathfinder import find_nvidia_header_directory

from cubebuild.runtime.errors import CompileError, Unavailable
from cubebuild.support.cache import cached

_INSTALL = "pip install 'cubebuild[cuda]'"
_FOR_OWN_FILES = ("-default-device", "--device-int128", "-w")
_OPTIONS = ("--no-cache",)  # to use a cache of its own, NVRTC would start the driver


@cache
def version() -> str:
    try:
        major, minor = _checked(nvrtc.nvrtcVersion())
    except RuntimeError as problem:  # the bindings load the library at the first call
        raise Unavailable("NVRTC is not installed", _INSTALL) from problem
    return f"NVRTC {major}.{minor}"


@cache
def include_folders() -> tuple[Path, ...]:
    """Where cuda_fp16.h and its kin are, with the libcu++ headers that they include."""
    folders = [find_nvidia_header_directory(package) for package in ("cudart", "cccl")]
    if None in folders:
        raise Unavailable("CUDA's headers are not installed", _INSTALL)
    return tuple(Path(folder) for folder in folders)


@cache
def architectures() -> tuple[str, ...]:
    """Those that it can compile for, oldest first."""
    (numbers,) = _checked(nvrtc.nvrtcGetSupportedArchs())
    return tuple(f"sm_{number}" for number in sorted(numbers))


def compile_cubin(source: str, architecture: str) -> bytes:
    options = _options(architecture)
    return cached(version(), options, source, lambda: _build(source, options)[0])


def check_quickly(source: str, architecture: str) -> None:
    """Raises CompileError. It does without the optimiser, which can take minutes over fragments in their portable form.

    Only a full compilation refuses a source: older releases lack the option, and inline assembly may need folding.
    """
    options = [*_options(architecture), "--Ofast-compile=max"]
    try:
        cached(version(), options, source, lambda: _build(source, options)[0])
    except CompileError:
        compile_cubin(source, architecture)


def compile_named(source: str, names: Sequence[str], architecture: str, standard: str) -> tuple[bytes, list[str]]:
    """A user's device code, and the symbol of each name in it. Naming a template's instance makes it."""
    options = [*_options(architecture, standard), *_FOR_OWN_FILES]

    def build() -> bytes:
        cubin, _, symbols = _build(source, options, [f"&{name}".encode() for name in names])
        return b" ".join(symbols) + b"\n" + cubin

    symbols, _, cubin = cached(version(), [*options, *names], source, build).partition(b"\n")
    return cubin, symbols.decode().split()


def resource_log(source: str, architecture: str, entry: str = "", standard: str = "c++17") -> str:
    """What ptxas says of each entry point's registers and memory. A user's text comes with its entry's name."""
    options = [*_options(architecture, standard), *_FOR_OWN_FILES * bool(entry), "--ptxas-options=-v"]
    names = [f"&{entry}".encode()] * bool(entry)
    log = cached(version(), [*options, entry], source, lambda: _build(source, options, names)[1])
    return log.decode(errors="replace")


def _options(architecture: str, standard: str = "c++17") -> list[str]:
    folders = (f"-I{path}" for path in include_folders())
    return [f"--gpu-architecture={architecture}", f"--std={standard}", *_OPTIONS, *folders]


def _build(source: str, options: list[str], names: Sequence[bytes] = ()) -> tuple[bytes, bytes, list[bytes]]:
    """The machine code, the log, and the symbol of each name."""
    (program,) = _checked(nvrtc.nvrtcCreateProgram(source.encode(errors="surrogateescape"), b"kernel.cu", 0, [], []))
    try:
        for name in names:
            _checked(nvrtc.nvrtcAddNameExpression(program, name))
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        log = _fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise CompileError(log.decode(errors="replace").strip("\0\n") or status.name)
        symbols = [_checked(nvrtc.nvrtcGetLoweredName(program, name))[0] for name in names]
        return _fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN), log, symbols
    finally:
        _checked(nvrtc.nvrtcDestroyProgram(program))


def _fetch(program: Any, get_size: Any, get_bytes: Any) -> bytes:
    (size,) = _checked(get_size(program))
    content = bytearray(size)
    _checked(get_bytes(program, content))
    return bytes(content)


def _checked(result: tuple[Any, ...]) -> list[Any]:
    status, *values = result
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise CompileError(f"NVRTC failed: {status.name}")
    return values
