"""Kernels in users' own Metal files."""

import hashlib
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from cubebuild.ir.sources import OwnSource, SourceFile
from cubebuild.runtime.errors import NotEmulated
from cubebuild.runtime.own.cxx.dwarf import DebugInfo
from cubebuild.runtime.own.interface import Interface, OwnKernel
from cubebuild.runtime.own.metal import clang
from cubebuild.runtime.own.metal.kernels import Kernel, chosen, listed
from cubebuild.runtime.own.metal.program import MetalFile, interface_of
from cubebuild.support.cache import cached

if TYPE_CHECKING:
    from cubebuild.runtime.emulation.emulator import Emulator

_read = lru_cache(maxsize=4)(MetalFile)  # a spec's variants are often instances in one text


@cache
def _own_digest() -> str:
    """Of the code that makes an excerpt."""
    modules = sorted(path for name in ("metal", "cxx") for path in Path(__file__).parents[1].glob(f"{name}/*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in modules)).hexdigest()


def emulated(device: "Emulator", source: OwnSource) -> OwnKernel:
    from cubebuild.runtime.emulation.own_kernel import EmulatedOwnKernel

    whole, path = clang.preprocessed(source.file), str(source.file.path)

    def excerpt() -> bytes:
        return _read(whole).excerpt(chosen(_read(whole).kernels, source.entry, path)).encode()

    # To read a file with thousands of instances takes longer than to compile one.
    file = MetalFile(cached(_own_digest(), [source.entry], whole, excerpt).decode())
    kernel = chosen(file.kernels, source.entry, path)
    library = clang.compiled(file.program(kernel, dict(source.constants)), device.options)
    return EmulatedOwnKernel(device, library, "own", interface_of(kernel, DebugInfo(library.image)))


def kernels_in(file: SourceFile) -> list[Interface]:
    text = _read(clang.preprocessed(file))
    kernels = list(listed(text.kernels))
    # Thousands of instances may share a few types.
    examples = {(each.definition, each.type): each for each in kernels if each.function and _is_emulated(each)}
    numbers = {key: number for number, key in enumerate(examples)}
    try:
        info = DebugInfo(clang.compiled(text.descriptions(list(examples.values()))).image) if examples else None
    except NotEmulated:
        numbers = {}

    def described(kernel: Kernel) -> Interface:
        try:
            number = numbers.get((kernel.definition, kernel.type))
            return interface_of(kernel) if number is None else interface_of(kernel, info, number)
        except NotEmulated:
            return Interface(
                kernel.name, kernel.signature, (), kernel.span, template_parameters=kernel.template_parameters
            )

    return list(map(described, kernels))


def _is_emulated(kernel: Kernel) -> bool:
    try:
        interface_of(kernel)
    except NotEmulated:
        return False
    return True
