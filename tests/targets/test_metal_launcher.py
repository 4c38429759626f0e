"""The Metal launcher against a mock of Metal. This checks its calls and what it releases; no kernel is run."""

import ctypes

import pytest
from commands import cubebuild
from test_launchers import HERE, STRICT, call_c, call_for, run
from toolchains import ROOT, require


class Tensor(ctypes.Structure):
    _fields_ = [("buffer", ctypes.c_void_p), ("offset", ctypes.c_size_t)]


class Kernels(ctypes.Structure):
    _fields_ = [("device", ctypes.c_void_p), ("objects", ctypes.c_void_p * 64), ("log", ctypes.c_char * 1024)]


def clang(*words, **options):
    runtime = run("cc", "-print-file-name=include").strip()  # where GCC keeps objc/runtime.h
    return run("clang-19", "-I", HERE, "-idirafter", runtime, *words, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    require("cc", "clang", "objc")
    folder = tmp_path_factory.mktemp("metal")
    specs = (
        HERE / "probe.yaml",
        ROOT / "examples/specs",
        *(ROOT / f"tests/specs/launches/{name}.yaml" for name in ("advance", "counted")),
    )
    done = cubebuild("gen", *specs, "-t", "metal", "--host", "c", "-o", folder, "-j", 1)
    assert done.status == 0, done.err
    run("cc", "-std=c11", "-c", "-fPIC", *STRICT, *(folder / "metal").glob("*.c"), cwd=folder)
    clang("-fobjc-runtime=gcc", "-c", "-fPIC", "-Werror", "metal/cubebuild-runtime.m", HERE / "metal.m", cwd=folder)
    run("cc", "-shared", "-o", "mock.so", *folder.glob("*.o"), "-lobjc", "-lm", cwd=folder)
    return folder


class Mock:
    def __init__(self, library):
        self.library, self.kernels = library, Kernels()
        library.mock_object.restype = ctypes.c_void_p
        self.device, self.commands, self.buffer = (
            ctypes.c_void_p(library.mock_object(name, ctypes.c_size_t(4096))) for name in (b"gpu", b"commands", b"all")
        )
        library.cubebuild_metal_init(ctypes.byref(self.kernels), self.device)

    def number(self, name):
        return ctypes.c_int.in_dll(self.library, name)

    def calls(self, changes, offsets=(0, 1024, 2048), workspace=None):
        self.library.clear_log()
        first = [ctypes.byref(self.kernels), self.commands]
        first += [] if workspace is None else [Tensor(self.buffer, workspace)]
        call, tensors = call_for(changes)[0], [Tensor(self.buffer, offset) for offset in offsets]
        refusal = call_c(self.library, "metal", first, call, tensors, "" if workspace is None else "_with_workspace")
        lines = (ctypes.c_char * 4096).in_dll(self.library, "log_text").value.decode().splitlines()
        return [line.replace("probe_", "").replace("_no_NEGATED", "").replace("_staged", "") for line in lines] + [
            refusal
        ] * bool(refusal)


@pytest.fixture
def mock(folder):
    """Every test ends by showing that nothing is left alive."""
    mock = Mock(ctypes.CDLL(folder / "mock.so"))
    before = mock.number("live_objects").value
    yield mock
    for name, value in {"refuses_sources": 0, "retains_references": 1, "most_threads": 1024}.items():
        mock.number(name).value = value
    mock.library.cubebuild_metal_release(ctypes.byref(mock.kernels))
    assert mock.number("live_objects").value == before


def staged(temporary, width=4, x=0):
    return [
        f"L{width}_keep 0:all+{x} 1:{temporary} 2:32 bytes ending in 20, {-(-20 // width // 4)},3,1 of 4,2,1",
        f"L{width}_pick 0:all+1024 1:{temporary} 2:32 bytes ending in 20, 3,1,1 of 1,1,1",
        f"L{width}_report 0:all+2048 1:32 bytes ending in 20, 1,1,1 of 1,1,1",
        "end",
    ]


def test_a_file_is_compiled_once_and_its_launches_share_an_encoder(mock, folder):
    # The probe asks for PLANE_DIM, so the file that it passes over is compiled too.
    assert mock.calls({"rows": 5, "cols": 20}) == ["compile", "compile", "allocate 400", *staged("new+0")]
    source = (ctypes.c_char * (1 << 16)).in_dll(mock.library, "last_source").value
    assert source in [path.read_bytes() for path in folder.glob("metal/probe_L4_no_NEGATED*.metal")]
    assert mock.calls({"rows": 5, "cols": 20}) == ["allocate 400", *staged("new+0")]


def test_a_workspace_takes_the_place_of_a_temporary(mock):
    mock.number("retains_references").value = 0
    assert "pass a workspace" in mock.calls({"rows": 5, "cols": 20})[-1]
    assert mock.calls({"rows": 5, "cols": 20}, workspace=3072)[-4:] == staged("all+3072")
    for offset, words in ((3600, "too small"), (3076, "not a multiple of 16"), (1040, "the workspace overlaps y")):
        [refusal] = mock.calls({"rows": 5, "cols": 20}, workspace=offset)
        assert words in refusal


def test_an_offset_chooses_the_width_of_the_lines(mock):
    assert mock.calls({"rows": 5, "cols": 20}, (4, 1024, 2048))[-4:] == staged("new+0", width=1, x=4)
    assert "not a multiple of 4" in mock.calls({}, (2, 1024, 2048))[-1]
    assert "too small for y" in mock.calls({}, (0, 4080, 2048))[-1]


def test_an_empty_tensor_is_bound_to_a_buffer_of_its_own(mock):
    assert "L4_pick 0:new+0 1:new+0" in mock.calls({"rows": 3, "cols": 0}, (4096, 4096, 0))[-3]


def test_a_failure_encodes_nothing(mock):
    mock.number("refuses_sources").value = 1
    assert mock.calls({})[-2:] == ["allocate 160", "Metal could not build the kernel: see the `log` of the kernels"]
    assert mock.kernels.log == b"the mock refused"
    mock.number("refuses_sources").value, mock.number("most_threads").value = 0, 4
    assert mock.calls({})[-2:] == ["allocate 160", "the kernel's cubes are too large for this device"]


def test_the_runtime_and_the_example_compile_under_arc_and_the_example_links(folder):
    example = ROOT / "examples/cmake/on_metal.m"
    arc = ["-fobjc-arc", "-fobjc-runtime=macosx-11", "-fsyntax-only", "-Wall", "-Wextra", "-Wconversion", "-Werror"]
    clang(*arc, "-I", folder, folder / "metal/cubebuild-runtime.m", example)
    clang("-fobjc-runtime=gcc", "-I", folder, "-o", folder / "example", example, *folder.glob("*.o"), "-lobjc", "-lm")
    assert run(folder / "example") == "0 0 0 0\n"  # every call was accepted, and the mock ran none


def test_repeats_and_indirect_grids(mock):
    x, y, z, workspace = (Tensor(mock.buffer, offset) for offset in (0, 512, 1024, 2048))

    def log(kernel, *arguments):
        mock.library.clear_log()
        function = getattr(mock.library, f"metal_{kernel}_with_workspace")
        function(ctypes.byref(mock.kernels), mock.commands, workspace, *arguments)
        return (ctypes.c_char * 4096).in_dll(mock.library, "log_text").value.decode().splitlines()

    assert log("advance", 2, x, y, ctypes.c_int64(70))[-3:-1] == [
        "advance_step 0:all+0 1:all+2048 2:16 bytes ending in 0, 3,1,1 of 32,1,1",
        "advance_step 0:all+2048 1:all+512 2:16 bytes ending in 1, 3,1,1 of 32,1,1",
    ]
    assert log("counted", x, y, z)[-2] == "counted_plane 0:all+1024 1:all+2560, the grid at 2816 of 4,1,1"
