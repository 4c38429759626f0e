"""A grid that is too large, and a stray index, as callers learn of them. test_fusion_indexing.py has more gathers."""

import ctypes
import json

import numpy as np
import pytest
from commands import cubebuild, write_spec
from deriving import spec_of
from test_launchers import Status, c_library
from tiers import sampled
from toolchains import needs

from cubebuild import CubebuildError, load, record
from cubebuild.fusion.plan.planner import plan
from cubebuild.runtime.base import Blocking
from cubebuild.runtime.errors import LaunchError
from cubebuild.runtime.queues import Call, HostQueue, Window, Work
from cubebuild.spec.reading.loader import load_file
from cubebuild.spec.variants import expand

TOO_LARGE = "a grid that reads a tensor is too large to launch"


def counting_units(folder, units, element="i32", **keys):
    spec = {"kernel": "case", "args": {"count": f"in {element}[2]", "ran": "out i32[1] zeroed"}, **keys}
    spec |= {"launch": {"cube_dim": 1, "units": units}, "body": "atomic_max(ran[0], i32(ABSOLUTE_POS) + 1)"}
    return write_spec(folder, json.dumps(spec))


@sampled("target")
@pytest.mark.parametrize("target", ["sim", *(pytest.param(t, marks=needs(t)) for t in ("cpu", "opencl", "vulkan"))])
def test_a_grid_past_the_limit_is_an_error(tmp_path, target):
    kernel = load(counting_units(tmp_path, ["count[0]", "count[1]"]), target)
    on_device = record(lambda: kernel(count)) if target != "sim" else lambda: kernel(count)
    for wanted in ([2**31 - 1, 1], [2**16, 2**16]):
        with pytest.raises(CubebuildError, match=TOO_LARGE):
            kernel(np.int32(wanted))
        assert kernel(np.int32([3, 2])) == 6
    assert kernel(np.int32([2**31 - 1, 0])) == 0
    count = kernel.device.array(np.int32([2**16, 2**16]))
    with pytest.raises(CubebuildError, match=TOO_LARGE):
        on_device().numpy()
    count[...] = 2
    assert on_device().numpy() == 4


@pytest.mark.parametrize(
    ("units", "element", "count", "wanted"),
    [
        ("count[0]", "u32", [2**32 - 1, 0], None),
        ("count[0]", "i64", [2**32 + 5, 0], None),
        ("min(count[0], 7)", "i64", [2**32 + 5, 0], 7),
        ("2 * min(count[0], 7)", "u32", [2**32 - 1, 0], 14),
        ("count[0] - count[1]", "i64", [2**32 + 5, 2**32], None),
        ("ceil_div(count[0], 2**30)", "i64", [2**32, 0], None),
        ("count[0] * count[1] + 1", "i32", [2**16, 2**16], None),
        ("count[0] * count[1] + 1", "i32", [2, 3], 7),
        ("count[0] + count[1]", "i32", [2**30, 2**30], None),
        ("count[0] << count[1]", "i32", [4, 30], None),
        ("count[0] * count[0] if count[1] > 0 else 3", "i32", [2**16, 0], 3),
        ("count[0] * count[0] if count[1] > 0 else 3", "i32", [2**16, 1], None),
        ("5 if count[1] > 0 and 9 // count[1] * count[0] > 0 else 3", "i32", [2**30, 0], 3),
    ],
)
def test_a_count_is_exact_or_an_error(tmp_path, units, element, count, wanted):
    kernel = load(counting_units(tmp_path, units, element), "sim")
    count = np.array(count, f"{element[0]}{int(element[1:]) // 8}")
    if wanted is None:
        with pytest.raises(CubebuildError, match=TOO_LARGE):
            kernel(count)
    else:
        assert kernel(count) == wanted


def test_a_grid_that_may_be_refused_is_no_fault_to_prove(tmp_path):
    pytest.importorskip("z3")
    done = cubebuild("prove", counting_units(tmp_path, "count[0]"), "-j", 1)
    assert done.status == 0, done.err


def launcher(folder, spec, target, *flags):
    done = cubebuild("gen", spec, "-t", target, "--host", "c", "-o", folder / "out", "-j", 1)
    assert done.status == 0, done.err
    library = c_library(folder / "out" / target, *flags)
    for name in ("case", "case_with_workspace"):
        getattr(library, f"{target}_{name}").restype = Status
    return library


def at(array):
    return ctypes.c_void_p(array.ctypes.data)


@needs("cc")
def test_the_cpu_launcher_reports_a_grid(tmp_path):
    library, ran = launcher(tmp_path, counting_units(tmp_path, "count[0]"), "cpu", "*.c"), np.int32([9])
    count = np.int32([2**31 - 1, 0])
    assert library.cpu_case(None, at(count), at(ran)).message.decode() == f"case: {TOO_LARGE}"
    count[0] = 5
    assert (library.cpu_case(None, at(count), at(ran)).code, ran[0]) == (0, 5)


GATHER = {"x": "in i32[n]", "i": "in i32[n]", "y": "out i32[n]"}, "y = x[i]"


@needs("cc")
def test_the_cpu_launcher_reports_a_stray_index(tmp_path):
    library, workspace = launcher(tmp_path, spec_of(tmp_path, *GATHER), "cpu", "*.c"), np.full(256, 0xAA, np.uint8)
    x, i, y = np.int32([5, 6]), np.int32([1, 2]), np.int32([0, 0])
    arguments = at(x), at(i), at(y), ctypes.c_int64(2)
    assert library.cpu_case(None, *arguments).message == b"case: an index is out of bounds"
    i[1] = -2
    assert library.cpu_case_with_workspace(None, at(workspace), ctypes.c_size_t(256), *arguments).code == 0
    assert y.tolist() == [6, 5]


@pytest.mark.parametrize(
    ("index", "has_word"),
    [("i % n", False), ("clamp(i, 0, n - 1)", False), ("clamp(i, 0, n)", True), ("i % (n + 1)", True)],
)
def test_an_index_that_cannot_stray_costs_no_word(tmp_path, index, has_word):
    spec = load_file(spec_of(tmp_path, GATHER[0], f"y = x[{index}]"))
    assert bool(plan(spec, expand(spec)[0]).checks) == has_word
    if not has_word:
        x, i = np.int32([5, 6, 7]), np.int32([-(2**31), 4, 2**31 - 1])
        wanted = x[eval(index, {"i": i, "n": 3, "clamp": np.clip})]
        np.testing.assert_array_equal(load(spec.path, "sim")(x, i), wanted)


def test_a_flag_is_read_and_cleared_though_another_call_failed():
    class Deferring(HostQueue):
        is_on_host = False

    def fail():
        raise LaunchError("no room")

    queue, strayed, other = Deferring(), Call("strayed", "a.py", 1), Call("other", "a.py", 2)
    word, output = queue.memory(queue.flag(strayed, LaunchError, "stray")).window, queue.allocate(4)
    queue.submit([Blocking(lambda: word.put(0, 1))], Work([strayed], (), [output]))
    with pytest.raises(LaunchError):
        queue.submit([Blocking(fail)], Work([other], (), ()))
    with pytest.raises(LaunchError, match="stray"):
        queue.read(Window(output, 0, 4), np.empty(4, np.uint8))
    assert not word.any()


class OnOpenCL:
    def __init__(self, folder, spec):
        import pyopencl as cl

        from cubebuild.runtime import discover

        self.cl, self.queue = cl, discover("opencl")[0].queue
        self.library = launcher(folder, spec, "opencl", "*.host.c", "-lOpenCL")
        self.first = (ctypes.c_void_p * 16)(), ctypes.c_void_p(self.queue.int_ptr)

    def call(self, name, arrays, *sizes):
        buffers = [self.cl.Buffer(self.queue.context, self.cl.mem_flags.COPY_HOST_PTR, hostbuf=each) for each in arrays]
        handles = (ctypes.c_void_p(each.int_ptr) for each in buffers)
        status = getattr(self.library, name)(*self.first, *handles, *map(ctypes.c_int64, sizes))
        for array, buffer in zip(arrays, buffers, strict=True):
            self.cl.enqueue_copy(self.queue, array, buffer)
        return status


@needs("cc", "opencl", "opencl-headers")
def test_a_launcher_that_reads_a_grid_back_reports_it(tmp_path):
    host = OnOpenCL(tmp_path, counting_units(tmp_path, "count[0]"))
    assert host.call("opencl_case", [np.int32([2**31 - 1, 0]), np.int32([9])]).message.decode() == f"case: {TOO_LARGE}"


@needs("cc", "opencl", "opencl-headers")
def test_a_launcher_that_does_not_wait_leaves_the_word_first_in_the_workspace(tmp_path):
    host = OnOpenCL(tmp_path, spec_of(tmp_path, *GATHER))
    for index, is_stray in ((1, False), (2, True)):
        workspace, y = np.zeros(1024, np.uint32), np.int32([9, 9])
        assert not host.call(
            "opencl_case_with_workspace", [workspace, np.int32([5, 6]), np.int32([0, index]), y], 2
        ).code
        assert (bool(workspace[0]), y.tolist()) == (is_stray, [5, 0 if is_stray else 6])
