"""Finding ROCm's libraries."""

import ctypes
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from cubebuild.runtime.errors import Unavailable

RUNTIME = "amdhip64"

_INSTALL = "micromamba create -p DIR -c conda-forge hip-runtime-amd && export ROCM_PATH=DIR"
_MAPS = Path("/proc/self/maps")
_ROOT_VARIABLES = ("ROCM_PATH", "HIP_PATH", "CONDA_PREFIX")
# Where AMD's installer, Debian and Fedora put it.
_USUAL_FOLDERS = ("/opt/rocm/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64")


@cache
def load_library(name: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(find_library(name)))
    except OSError as problem:
        raise Unavailable(f"ROCm's {name} does not load: {problem}", _INSTALL) from problem


def release_of(name: str) -> str:
    """The version in a library's file name. hiprtcVersion cannot tell releases apart: it says 9.0 in them all.

    PyTorch's copies have no version in their names, so their sizes serve.
    """
    path = find_library(name).resolve()
    return path.name.partition(".so.")[2] or f"of {path.stat().st_size} bytes"


def loaded_runtimes() -> list[Path]:
    """Each copy of the HIP runtime that is in this process."""
    maps = os.fsdecode(_MAPS.read_bytes()) if _MAPS.exists() else ""
    return [*map(Path, dict.fromkeys(re.findall(rf" (/.*/lib{RUNTIME}[^/\s]*)$", maps, re.MULTILINE)))]


@cache
def find_library(name: str) -> Path:
    """PyTorch brings a ROCm of its own. A second runtime beside it would have a second default stream."""
    loaded = loaded_runtimes()[:1]
    if loaded and name == RUNTIME:
        return loaded[0]
    folders = [Path(os.environ[variable], "lib") for variable in _ROOT_VARIABLES if os.environ.get(variable)]
    for folder in (*(path.parent for path in loaded), *folders, *map(Path, _USUAL_FOLDERS)):
        with suppress(OSError):  # a folder that cannot be read has none
            for path in filter(Path.exists, sorted(folder.glob(f"lib{name}.so*"))):
                return path
    raise Unavailable(f"ROCm's {name} is not installed, or ROCM_PATH does not name it", _INSTALL)


def plane_dim_of(architecture: str) -> int:
    return 64 if architecture.startswith("gfx9") else 32
