"""`cubebuild adopt`."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from cubebuild.build.adoption.draft import draft, spec_name
from cubebuild.cli.output import echo
from cubebuild.ir.sources import OwnSource, SourceFile
from cubebuild.project.compile import targets_for
from cubebuild.project.config import find_config
from cubebuild.project.paths import chosen_targets
from cubebuild.runtime import open_device
from cubebuild.runtime.own.interface import Interface
from cubebuild.runtime.own.texts import check_encoding
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.files import writing
from cubebuild.support.phrases import counted, did_you_mean
from cubebuild.tables.registry import Targets
from cubebuild.tables.target import Target

_OTHER_SUFFIXES = {".cuh": "cuda", ".glsl": "vulkan", ".spv": "vulkan", ".ocl": "opencl"}
# For a header or a `.cpp`, in order.
_TELLTALES = {
    "hip": rb"hip/hip_",
    "cuda": rb"__global__",
    "metal": rb"metal_stdlib|\[\[\s*(buffer|kernel|thread_)",
    "opencl": rb"__kernel|get_(global|local)_id",
}


def adopt(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CUDA, HIP, Metal, WGSL, GLSL or OpenCL C.")],
    kernel: Annotated[
        str | None, typer.Argument(metavar="KERNEL", help="Which, if the file has several. An instance will do.")
    ] = None,
    target: Annotated[
        str | None, typer.Option("-t", "--target", metavar="TARGET", help="If the file's name does not tell.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="The default is among the project's specs.")
    ] = None,
    defines: Annotated[
        list[str] | None, typer.Option("-D", "--define", metavar="NAME=VALUE", help="A macro. Repeatable.")
    ] = None,
    include: Annotated[
        list[Path] | None, typer.Option("-I", "--include", metavar="DIR", help="A folder of headers. Repeatable.")
    ] = None,
) -> None:
    """List the kernels in a file of your own, and write a first spec for one."""
    if not file.is_file():
        raise CubebuildError(f"there is no file `{file}`")
    if absent := next((folder for folder in include or () if not folder.is_dir()), None):
        raise CubebuildError(f"-I: there is no folder `{absent}`")
    check_encoding(file)
    config = find_config()
    chosen = _target_of(file, target, targets_for([path for path in config.specs if path.exists()]))
    source = SourceFile(file, tuple(map(_macro, defines or ())), tuple(include or ()))
    kernels = _kernels_in(source, chosen)
    if kernel is None:
        echo("\n".join([f"{file} has {counted(len(kernels), 'kernel')}:", *map(_described, kernels)]))
        if len(kernels) > 1:
            echo(
                f"\nTo write a spec, name one after the file, as in: adopt {shlex.join([str(file), kernels[0].entry])}"
            )
            return
    wanted = _named(kernel, kernels) if kernel else kernels[0]
    folder = next((path for path in config.specs if not path.is_file()), config.specs[0].parent)
    path = output or folder
    path = path / f"{spec_name(wanted, file)}.yaml" if not output or path.is_dir() else path
    if os.path.lexists(path):
        raise CubebuildError(f"`{path}` exists, and is left as it is; name another file with -o")
    text = draft(wanted, source, chosen.name, path.parent, partial(_instance, source, chosen))
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as spec:
            spec.write(text.encode(errors="replace"))
    command = shlex.join(["cubebuild", "verify", str(path)])
    echo(f"wrote {path}\n\nNext: correct its guesses, write `compute`, and run: {command}")


def _target_of(file: Path, named: str | None, targets: Targets) -> Target:
    if named:
        return targets.get(chosen_targets([named], targets.names())[0])
    suffix, content = file.suffix.lower(), file.read_bytes()
    names = [name for name in targets.names() if targets.get(name).extension == suffix != ".c"]
    names += [name for name in [_OTHER_SUFFIXES.get(suffix)] if name]
    names += [name for name, telltale in _TELLTALES.items() if re.search(telltale, content)]
    if not names:
        raise CubebuildError(f"cannot tell which language `{file}` is in; name its target with -t")
    return targets.get(names[0])


def _macro(option: str) -> tuple[str, str]:
    name, equals, value = option.partition("=")
    if not (name.isascii() and name.isidentifier()):
        raise CubebuildError(f"-D takes NAME or NAME=VALUE, not `{option}`")
    return name, value if equals else "1"


def _kernels_in(file: SourceFile, target: Target) -> list[Interface]:
    if not (target.runner and find_spec(language := f"cubebuild.runtime.own.{target.runner}")):
        raise CubebuildError(f"`{target.name}` runs only generated sources")
    kernels: list[Interface] = import_module(language).kernels_in(file)
    if not kernels:
        raise CubebuildError(f"`{file.path}` has no kernel for {target.name}; does it need a macro, from -D?")
    return kernels


def _instance(file: SourceFile, target: Target, entry: str) -> Interface | None:
    """A guess at a template's arguments may well not compile. The spec is then written from the template."""
    with suppress(CubebuildError):
        return open_device(target).compile_own(OwnSource(file, entry)).interface
    return None


def _described(kernel: Interface) -> str:
    return f"  {kernel.entry}\n      {' '.join(kernel.signature.split())}"


def _named(wanted: str, kernels: Sequence[Interface]) -> Interface:
    """A name may leave out its namespace, and may give a template's arguments."""
    name, bracket, arguments = wanted.partition("<")
    found = [each for each in kernels if each.entry == wanted]
    found = found or [each for each in kernels if f"::{each.entry}".partition("<")[0].endswith(f"::{name.strip()}")]
    if not found:
        hint = did_you_mean(wanted, (each.entry for each in kernels)) or "leave the name out to list them"
        raise CubebuildError(f"the file has no kernel `{wanted}`; {hint}")
    if bracket:
        return found[0]._replace(entry=f"{found[0].entry.partition('<')[0]}<{arguments}", template_parameters=())
    return found[0]
