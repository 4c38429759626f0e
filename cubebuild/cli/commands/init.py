"""`cubebuild init`."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from cubebuild.build.origin import own_origin
from cubebuild.build.scaffold import git_attributes, starter_files
from cubebuild.cli.output import echo
from cubebuild.support.files import change_to, write_atomically


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where. It need not exist, or be empty.")] = Path(),
) -> None:
    """Start a project: a config, an example, schemas for editors and a workflow."""
    origin = own_origin()
    write_missing(starter_files(folder, origin))
    _add_attributes(folder / ".gitattributes", git_attributes(folder))
    if origin is None:
        echo("\nThis install does not say where cubebuild's repository is. For the workflow to run, set the Actions")
        echo("variables CUBEBUILD_REPOSITORY and CUBEBUILD_REF to its OWNER/NAME and a commit.")
    elif not origin.is_exact:
        echo(f"\nThe workflow uses {origin.repository} at {origin.revision[:12]}, without your clone's own changes.")
    steps = [] if folder.resolve() == Path.cwd() else [f"cd {shlex.quote(str(folder))}"]
    echo("\nNext: " + " && ".join([*steps, "cubebuild verify", "cubebuild gen"]))


def _add_attributes(path: Path, lines: Mapping[str, str]) -> None:
    """A file that is there only grows, and not by a pattern that it has already."""
    if path.is_symlink() or not path.is_file():
        write_missing({path: "".join(f"{line}\n" for line in lines.values()).encode()})
        return
    text = path.read_text(encoding="utf-8", errors="replace")
    if missing := [f"{line}\n" for pattern, line in lines.items() if pattern not in text]:
        with path.open("ab") as file:
            file.write("".join(["\n" * (text[-1:] not in "\n"), *missing]).encode())
    echo(f"added to {path}" if missing else f"kept {path}")


def write_missing(files: Mapping[Path, bytes]) -> None:
    for path, content in files.items():
        if not os.path.lexists(path):
            write_atomically(path, content)
            echo(f"wrote {path}")
        elif path.is_file() and not change_to(path, content):
            echo(f"kept {path}")
        else:
            echo(f"kept {path}, which differs from cubebuild's")
