"""Tells cubebuild's files from the other YAML files that an editor opens."""

import os
import re
from contextlib import suppress
from pathlib import Path

from cubebuild.document import Model
from cubebuild.project.config_file import ConfigKeys, read_config
from cubebuild.spec.reading.discovery import CONFIG, SUFFIXES
from cubebuild.spec.reading.keys import KernelKeys, LibraryKeys
from cubebuild.support.diagnostics import CubebuildError
from cubebuild.tables.rows import TABLE_MODELS
from cubebuild.tables.target import TargetFile

# The text may be no YAML yet, so this looks at its lines.
_TOP_LEVEL = re.compile(r"""^["']?(\w+)["']?[ \t]*:[ \t]*["']?([\w-]*)""", re.MULTILINE)
_TELLING = {"kernel": {"body", "compute", "launch", "launches", "strategies"}, "library": {"functions", "structs"}}


def model_of(path: Path, text: str) -> type[Model] | None:
    """None for a file that is not cubebuild's."""
    if path.name == CONFIG:
        return ConfigKeys
    if path.suffix.lower() not in SUFFIXES:
        return None
    keys, is_spec = dict(_TOP_LEVEL.findall(text)), _is_among_specs(path)
    for key, model in (("kernel", KernelKeys), ("library", LibraryKeys)):
        looks_so = keys.get(key) and (keys.keys() <= model.model_fields.keys() or keys.keys() & _TELLING[key])
        if looks_so or (is_spec and key in keys):
            return model
    if keys.get("table") in TABLE_MODELS and "rows" in keys:
        return TABLE_MODELS[keys["table"]]
    if is_spec and ("target" in keys or path.name == "target.yaml"):
        return TargetFile
    return KernelKeys if is_spec else None


def _is_among_specs(path: Path) -> bool:
    """Whether `check` would read it, by the nearest cubebuild.yaml."""
    for folder in path.parents:
        with suppress(CubebuildError, OSError):
            if (folder / CONFIG).is_file():
                routes = (Path(os.path.relpath(path, each)).parts for each in read_config(folder / CONFIG).specs)
                return any(not any(step.startswith(".") for step in route) for route in routes)
            if (folder / ".git").exists():
                break
    return False
