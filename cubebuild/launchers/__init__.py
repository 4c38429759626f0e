"""Launchers: code in a host's language that calls one kernel's generated files, and needs nothing of cubebuild."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cubebuild.codegen import text
from cubebuild.codegen.names import words_in
from cubebuild.codegen.shell import render
from cubebuild.launchers.c import C
from cubebuild.launchers.choices import GeneratedFile, functions_of
from cubebuild.launchers.js import JavaScript
from cubebuild.launchers.outline import Outliner
from cubebuild.project.outputs import LAUNCHERS
from cubebuild.spec.model import KernelSpec
from cubebuild.support.resources import TARGETS
from cubebuild.tables.target import Target

__all__ = ["GeneratedFile", "launcher_files"]


def launcher_files(spec: KernelSpec, target: Target, files: Sequence[GeneratedFile]) -> dict[str, str]:
    """By name, within the target's folder. The files come in the order in which `load` has them, tuned first."""
    kind = LAUNCHERS[str(target.runner)]
    language = C(target) if kind.host == "c" else JavaScript(target)
    launcher = Outliner(spec, language).launcher(functions_of(spec, files, kind, target.table.hardware))
    parts = {
        "launcher": launcher,
        "language": language,
        "api": target.runner,
        "words_in": words_in,
        "comment": text.comment,
        "verbatim": partial(_verbatim, target),
    }
    templates = _with_c_templates(target) if kind.host == "c" else target
    texts = {suffix: render(templates, f"launcher{suffix}.j2", **parts) for suffix in kind.suffixes}
    own = {spec.name + suffix: each if ".sources." in suffix else _wrapped(each) for suffix, each in texts.items()}
    return own | {name: render(templates, f"{name}.j2", **parts) for name in kind.common}


def _verbatim(target: Target, name: str) -> str:
    """A file that is no template, since a runner or a test reads it as it stands."""
    paths = [folder / Path(name).name for folder in target.folders]  # a project's template may ask for any name
    return next(filter(Path.exists, paths), paths[0]).read_text(encoding="utf-8")


def _with_c_templates(target: Target) -> Target:
    """A launcher in C shares them, whatever the language of its kernels."""
    return Target(target.table, tuple(dict.fromkeys([*target.folders, TARGETS / "_c"])), target.architecture)


def _wrapped(source: str) -> str:
    lines = ([line] if line.lstrip().startswith(("*", "#")) else text.wrapped(line) for line in source.split("\n"))
    return "\n".join(piece for pieces in lines for piece in pieces)
