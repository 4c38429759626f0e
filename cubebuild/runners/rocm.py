"""Finding ROCm's libraries."""

import ctypes
import os
from functools import cache
from pathlib import Path

from cubebuild.runners.base import Unavailable

_INSTALL = "micromamba create -p DIR -c conda-forge hip-runtime-amd && export ROCM_PATH=DIR"
_ROOT_VARIABLES = ("ROCM_PATH", "HIP_PATH", "CONDA_PREFIX")
# Where AMD's installer, .ci/run, Debian and Fedora put it.
_USUAL_FOLDERS = ("/opt/rocm/lib", "/opt/cubebuild-toolchains/rocm/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64")


@cache
def load_library(name: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(find_library(name)))
    except OSError as problem:
        raise Unavailable(f"ROCm's {name} does not load: {problem}", _INSTALL) from problem


def release_of(name: str) -> str:
    """The version in a library's file name. hiprtcVersion cannot tell releases apart: it says 9.0 in them all."""
    return find_library(name).resolve().name.partition(".so.")[2]


def find_library(name: str) -> Path:
    folders = [Path(os.environ[variable], "lib") for variable in _ROOT_VARIABLES if os.environ.get(variable)]
    for folder in (*folders, *map(Path, _USUAL_FOLDERS)):
        for path in sorted(folder.glob(f"lib{name}.so*")):
            return path
    raise Unavailable(f"ROCm's {name} is not installed, or ROCM_PATH does not name it", _INSTALL)
