"""Finds and runs other people's compilers."""

import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from cubebuild.runtime.errors import CompileError
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.support.disk_space import lack_of_room


def run_compiler(command: Sequence[str], folder: Path | None = None, if_silent: str = "") -> str:
    """Its standard output. Raises CompileError with its messages, or with `if_silent` if it fails without any."""
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
    except OSError as problem:
        raise (CompileError(str(problem)) if problem.filename == command[0] else _refused(problem)) from problem
    if done.returncode != 0:
        silence = ": ".join(filter(None, (f"exit status {done.returncode}", if_silent)))
        raise CompileError((done.stdout + done.stderr).strip() or silence)
    return done.stdout


@contextmanager
def scratch_folder(files: Mapping[str, str] = {}) -> Iterator[Path]:
    """A temporary folder that holds these texts, by their names."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                Path(folder, name).write_bytes(text.encode())
            yield Path(folder)
    except OSError as problem:
        raise _refused(problem) from problem


def _refused(problem: OSError) -> CubebuildError:
    """The system has no room or no process to spare. A CompileError would be taken for a verdict on the source."""
    return CubebuildError(f"cannot run a compiler: {lack_of_room(problem) or problem}")
