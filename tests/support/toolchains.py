"""Gates for tests that need a toolchain.

A test whose toolchain is missing is skipped, unless CUBEBUILD_REQUIRED_TOOLCHAINS names that toolchain: then it fails.
"""

import os
import shutil
import sysconfig
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Toolchains that are one program on PATH. A runner's name is a toolchain too, as are dawn, cuobjdump and torch.
PROGRAMS = {
    "cc": "cc",
    "clang": "clang-19",
    "gcc-11": "gcc-11",
    "g++-11": "g++-11",
    "llvm-objdump": "llvm-objdump-19",
    "glslang": "glslangValidator",
    "oclgrind": "oclgrind",
    "actionlint": "actionlint",
    "make": "make",
    "bindgen": "bindgen",
    "chromium": "chromium",
    "cmake": "cmake",
    "nvcc": "nvcc",
    "arm-gcc": "aarch64-linux-gnu-gcc",
    "qemu": "qemu-aarch64",
}

# Those that are a folder, which a variable names.
FOLDERS = {
    "hip-headers": ("CUBEBUILD_HIP_HEADERS", "a folder with include/hip"),
    "intel-opencl": ("CUBEBUILD_INTEL_OPENCL", "a folder with vendors/intel.icd, for Intel's OpenCL runtime"),
    "pocl-5": ("CUBEBUILD_POCL_5", "a conda environment with pocl-cpu 5.0"),
    "swiftshader": ("CUBEBUILD_SWIFTSHADER", "the folder of Chromium's vk_swiftshader_icd.json"),
    "typescript": ("CUBEBUILD_TYPESCRIPT", "a node_modules with `typescript`"),
}

# Those that are a system package, known by a file of it under /usr.
PACKAGES = {
    "opencl-headers": ("ocl-icd-opencl-dev", "include/CL/cl.h"),
    "objc": ("gobjc", "lib/gcc/*/*/include/objc/runtime.h"),
    "vulkan-headers": ("libvulkan-dev", "include/vulkan/vulkan_core.h"),
    "system-mesa": ("mesa-vulkan-drivers", "share/vulkan/icd.d/lvp_icd*.json"),
    "vulkan-validation": ("vulkan-validationlayers", "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json"),
}


def needs(*toolchains):
    """A mark for a test, a parameter or a module: `@needs("opencl")`. Inside a test or fixture, call `require`."""
    return pytest.mark.needs(*toolchains)


def require(*toolchains):
    required = os.environ.get("CUBEBUILD_REQUIRED_TOOLCHAINS", "").split()
    for toolchain in toolchains:
        if reason := why_missing(toolchain):
            if toolchain in required:
                pytest.fail(f"{toolchain} is required on this machine, but {reason}", pytrace=False)
            pytest.skip(f"needs {toolchain}: {reason}")


@contextmanager
def without_toolchains():
    """Fails a test that asks for a toolchain or a device. The processes that it starts find no compiler or driver."""

    def refuse(toolchain):
        if toolchain != "sim":
            pytest.fail(f"a quick test cannot use {toolchain}: move it to tests/targets or tests/system", pytrace=False)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"{__name__}.why_missing", refuse)
        patch.setattr("cubebuild.runtime._listing", refuse)
        for variable in ("PATH", "CC", "CXX", "OCL_ICD_VENDORS", "VK_ICD_FILENAMES", "ROCM_PATH"):
            patch.setenv(variable, os.devnull)
        yield


@cache
def why_missing(toolchain):
    """Why a toolchain cannot be used here, or nothing if it can. The simulator always can."""
    from cubebuild.runtime import RUNNERS, discover, list_devices
    from cubebuild.runtime.errors import Unavailable
    from cubebuild.tables.registry import Targets

    if toolchain == "sim":
        return ""
    if toolchain == "dawn":
        found = "CUBEBUILD_DAWN" in os.environ and dawn_folder().is_dir() and shutil.which("node")
        return "" if found else "it takes node, and CUBEBUILD_DAWN naming the folder of npm's `webgpu` package"
    if toolchain == "torch":
        return "" if find_spec("torch") else "it comes with `pip install torch`"
    if toolchain == "cuobjdump":
        return "" if cuobjdump().exists() else "it comes with the `dev` extra, on Linux"
    if toolchain in PACKAGES:
        return "" if file_of(toolchain) else f"it takes the package {PACKAGES[toolchain][0]}"
    if toolchain in FOLDERS:
        variable, content = FOLDERS[toolchain]
        return "" if variable in os.environ else f"{variable} must name {content}"
    if toolchain not in RUNNERS:
        return "" if shutil.which(PROGRAMS[toolchain]) else f"{PROGRAMS[toolchain]} is not on PATH"
    try:
        best = list_devices(Targets().get(toolchain))[0] if toolchain == "opencl" else discover(toolchain)
    except Unavailable as problem:
        return str(problem)
    if toolchain != "opencl" and best[0].info.evidence == "compiled":
        return "; ".join(best[0].warnings())  # nothing can run the code
    if toolchain in ("cuda", "hip") and not any(each.info.evidence == "compiled" for each in best):
        return "the vendor's compiler is not installed; `cubebuild doctor` says how to get it"
    if toolchain == "opencl" and "Language 3.0" in best.driver and b" avx512f" in Path("/proc/cpuinfo").read_bytes():
        return "PoCL 3.0, which the `pocl` extra brings, hangs on wide lines with AVX-512; install pocl-opencl-icd"
    return ""


def file_of(package):
    return next(Path("/usr").glob(PACKAGES[package][1]), None)


def driver_environment(toolchain):
    """The variables that make a new process take this driver in place of the usual one."""
    require(toolchain)
    if toolchain == "system-mesa":
        return {"VK_ICD_FILENAMES": str(file_of(toolchain))}
    folder = os.environ[FOLDERS[toolchain][0]]
    return {
        "intel-opencl": {"OCL_ICD_VENDORS": f"{folder}/vendors"},
        "pocl-5": {"OCL_ICD_VENDORS": f"{folder}/etc/OpenCL/vendors", "PATH": f"{os.environ['PATH']}:{folder}/bin"},
        "swiftshader": {"VK_ICD_FILENAMES": f"{folder}/vk_swiftshader_icd.json"},
    }[toolchain]


def dawn_folder():
    return Path(os.environ["CUBEBUILD_DAWN"])


def cuobjdump():
    return Path(sysconfig.get_path("platlib"), "nvidia/cu13/bin/cuobjdump")
