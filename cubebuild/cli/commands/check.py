"""`cubebuild check`."""

from cubebuild.cli.options import Paths, Settings, read_pins, spec_paths
from cubebuild.cli.output import echo, warn
from cubebuild.project.compile import compile_project, problems_in_files
from cubebuild.support.diagnostics import SpecError
from cubebuild.support.phrases import counted


def check(paths: Paths = None, settings: Settings = None) -> None:
    """Validate specs and their tests' data, and type-check every variant."""
    project = compile_project(spec_paths(paths), read_pins(settings), every_tune_value=True)
    found = (problems_in_files(spec, [built.variant for built in variants]) for spec, variants in project.kernels)
    if problems := [problem for each in found for problem in each]:
        raise SpecError(*problems)
    for warning in dict.fromkeys(each for kernel in project.kernels for each in kernel.warnings):
        warn(warning)
    variants = sum(len(kernel.variants) for kernel in project.kernels)
    contents = f"{counted(len(project.kernels), 'kernel')}, {counted(variants, 'variant')}"
    echo(f"No errors in {counted(len(project.files), 'file')} ({contents}).")
