"""Vulkan GLSL to validated SPIR-V, by glslang and spirv-val."""

import hashlib
import shutil
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cubebuild.runtime.errors import CompileError, Unavailable
from cubebuild.runtime.toolchains import run_compiler, scratch_folder
from cubebuild.runtime.toolchains.remedies import install
from cubebuild.support.cache import cached

_OPTIONS = ("--target-env", "vulkan1.1")  # the first with subgroups


class Tools(NamedTuple):
    compiler: str
    validator: str
    versions: str


@cache
def find_tools() -> Tools:
    compiler, validator = shutil.which("glslangValidator") or shutil.which("glslang"), shutil.which("spirv-val")
    if compiler is None or validator is None:
        raise Unavailable("SPIR-V needs glslang and spirv-val", install("glslang and SPIRV-Tools"))
    return Tools(compiler, validator, _run(compiler, "--version") + _run(validator, "--version"))


def compile_spirv(source: str, launch: int = 0) -> bytes:
    """One launch of the file. Raises CompileError if either tool refuses, and Unavailable if one is missing."""
    tools, options = find_tools(), (*_OPTIONS, f"-DLAUNCH={launch}")

    def build() -> bytes:
        with scratch_folder({"kernel.comp": source}) as folder:
            _run(tools.compiler, "-V", *options, "-o", "kernel.spv", "kernel.comp", folder=folder)
            _run(tools.validator, *_OPTIONS, "kernel.spv", folder=folder)
            return (folder / "kernel.spv").read_bytes()

    return cached(tools.versions, options, source, build)


def compile_files(files: Mapping[str, str], defines: Iterable[tuple[str, str]], vulkan: str) -> bytes:
    """The first of them, which may include the others, as a compute shader for that version of Vulkan."""
    options = ["-S", "comp", "--target-env", f"vulkan{vulkan}", *(f"-D{name}={value}" for name, value in defines)]
    with scratch_folder(files) as folder:
        run_compiler([find_tools().compiler, "-V", *options, "-o", "kernel.spv", next(iter(files))], folder)
        return (folder / "kernel.spv").read_bytes()


def version_of(code: bytes) -> int:
    """The minor version of SPIR-V."""
    return int.from_bytes(code[5:6])


def vulkan_for(code: bytes) -> int:
    """The first minor version of Vulkan that takes it, from 1."""
    return {4: 2, 5: 2, 6: 3}.get(version_of(code), 1)


def validate(code: bytes) -> None:
    _convert("val", code, "--target-env", f"vulkan1.{vulkan_for(code)}", "--scalar-block-layout")


def specialise(code: bytes, values: Mapping[str, str]) -> bytes:
    """With these as the defaults of its specialisation constants, by their numbers."""
    pairs = " ".join(f"{number}:{value}" for number, value in values.items())
    return _convert("opt", code, "--skip-validation", "--set-spec-const-default-value", pairs) if values else code


def fold_constants(code: bytes) -> bytes:
    return _convert("opt", code, "--skip-validation", "--freeze-spec-const", "--fold-spec-const-op-composite")


def disassemble(code: bytes) -> str:
    return _convert("dis", code, "--raw-id", "--no-indent", "--no-header").decode(errors="replace")


def assemble(text: str, version: int) -> bytes:
    return _convert("as", text.encode(), "--target-env", f"spv1.{version}")


def _convert(tool: str, content: bytes, *options: str) -> bytes:
    """By one of the programs that come with spirv-val."""
    program = Path(find_tools().validator).with_name(Path(find_tools().validator).name.replace("val", tool))

    def build() -> bytes:
        with scratch_folder() as folder:
            (folder / "input").write_bytes(content)
            (folder / "output").touch()
            _run(str(program), *options, "input", *(("-o", "output") if tool != "val" else ()), folder=folder)
            return (folder / "output").read_bytes()

    return cached(find_tools().versions, (tool, *options), hashlib.sha256(content).hexdigest(), build)


def _run(*command: str, folder: Path | None = None) -> str:
    try:
        return run_compiler(command, folder)
    except CompileError as problem:
        raise CompileError(f"{Path(command[0]).name}: {problem}") from None
