"""Tensors that stay on a device, on every target that `load` takes."""

import gc
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import device_kernels
import ml_dtypes
import numpy as np
import pytest
from device_kernels import TARGETS, numbers, refused
from numpy.testing import assert_array_equal
from tiers import sampled, slow
from toolchains import driver_environment, needs

import cubebuild
from cubebuild import CubebuildError

load, target = device_kernels.load, device_kernels.target


@pytest.mark.parametrize("target", [*TARGETS, "cuda"])
def test_outputs_stay_where_an_input_is(load, target):
    axpy, host = load("axpy", target), numbers(20)
    x = axpy.device.array(host)
    assert load("double", target).device is axpy.device
    z = axpy(3.0, axpy(2.0, x, x), host)
    assert (z.device, z.shape, z.dtype) == (axpy.device, (20,), np.float32)
    assert_array_equal(z.numpy(), 10 * host)
    given = np.zeros(20, np.float32)
    assert axpy(1.0, x, x, given) is given
    assert_array_equal(given, 2 * host)
    assert axpy(1.0, x[:0], x[:0]).numpy().shape == (0,)
    step = cubebuild.record(lambda n: axpy(n / 2, x[:n], x[:n]))
    for n in (4, 6):
        assert_array_equal(step(n).numpy(), (n / 2 + 1) * host[:n])


@pytest.mark.parametrize("target", ["cpu", "sim"])
def test_arrays_with_no_axes_mix_with_device_tensors(load, target):
    scaled_first = load("scaled_first", target)
    x = scaled_first.device.array([3, 0, 0, 0], np.float32)
    for at in range(4):
        host = numbers(8)
        scaled_first(x, host[at, ...], host[4 + at, ...])
        assert host[4 + at] == 3 * at


OWN_FILE = (
    "kernel void twice(global const float *x, global float *y) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }"
)
OWN_SPEC = """
kernel: twice
args: {x: "in f32[n]", y: "out f32[n]"}
launch: {cube_dim: 1, cubes: n}
sources: {opencl: {file: twice.cl, params: [x, y]}}
"""


def test_a_kernel_in_a_users_file_takes_its_turn_among_queued_ones(load, tmp_path):
    axpy = load("axpy", "opencl")
    (tmp_path / "twice.cl").write_text(OWN_FILE)
    (tmp_path / "twice.yaml").write_text(OWN_SPEC)
    twice, x = cubebuild.load(tmp_path / "twice.yaml", "opencl"), axpy.device.array(numbers(9))
    step = cubebuild.record(lambda n: axpy(1.0, twice(axpy(2.0, x, x)[1 : n + 1]), x[:n]))
    for n in (3, 8):
        assert_array_equal(step(n).numpy(), 7 * numbers(n) + 6)


KEYS = [1, -1, np.s_[:, 2], np.s_[1:, ::2, -3:], np.s_[..., ::-2], np.s_[2, 1, 3], np.s_[None, 1, 9:1:-1], np.s_[5:]]


@pytest.mark.parametrize("dtype", [np.uint8, ml_dtypes.bfloat16, np.float64])
def test_views_are_read_written_and_copied_as_numpys_are(load, target, dtype):
    device, host = load("axpy", target).device, numbers(3, 5, 7, dtype=dtype)
    tensor = device.array(host)
    for at, key in enumerate(KEYS):
        assert_array_equal(tensor[key].numpy(), host[key])
        assert_array_equal(np.asarray(tensor[key].copy()), host[key])
        tensor[key] = host[key] = at + numbers(*host[key].shape, dtype=dtype)[...] if host[key].shape else 9
        assert_array_equal(tensor.numpy(), host)
    tensor[1:], host[1:] = tensor[:-1], host[:-1].copy()
    assert_array_equal(tensor.T.numpy(), host.T)
    assert_array_equal(tensor[::2].reshape(2, 7, -1).numpy(), host[::2].reshape(2, 7, -1))
    assert_array_equal(device.zeros((2, 3), dtype).numpy(), np.zeros((2, 3), dtype))


def test_a_view_of_many_axes_is_copied(load):
    host = numbers(2, 3, 2, 3, 2, 2, 70)
    assert_array_equal(load("axpy").device.array(host).T.copy().numpy(), host.T)


def test_every_slice_is_pythons(load):
    tensor, bounds = load("axpy").device.array(host := numbers(5)), [None, *range(-7, 8)]
    for key in (slice(a, b, step) for a in bounds for b in bounds for step in (None, 2, -1, -3)):
        assert tensor[key].numpy().tolist() == host[key].tolist(), key


def test_a_view_at_any_offset_or_stride_gives_the_right_values(load, target):
    axpy, double, host = load("axpy", target), load("double", target), numbers(200)
    x = axpy.device.array(host)
    for a, b, c in (np.s_[1:11, 3:13, 21:31], np.s_[:10, 64:74, 128:138], np.s_[:40:2, 90:70:-1, 1:40:2]):
        axpy(2.0, x[a], x[b], x[c])
        host[c] = 2 * host[a] + host[b]
    double(x.reshape(20, 10)[3::4, 1:8].T)
    host.reshape(20, 10)[3::4, 1:8] *= 2
    assert_array_equal(x.numpy(), host)


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        (lambda axpy, x: axpy(1.0, x[:4], x[:4], x[3:7]), "`z` is an output and overlaps `x`"),
        (lambda axpy, x: axpy(1.0, x[:6:2], x[5:], x[4::-2]), "`z` is an output and overlaps `x`"),
        (lambda axpy, x: axpy(1.0, x, x[1:]), r"`y` has the shape \[7\]"),
        (lambda axpy, x: axpy(x, x, x), "`a` must be a number"),
        (lambda axpy, x: x[8], "the index 8 is out of bounds for an axis of 8"),
        (lambda axpy, x: x[[1, 2]], "must be a whole number, not list"),
        (lambda axpy, x: x.reshape(3, -1), "cannot have the shape"),
        (lambda axpy, x: x.reshape(2, 4).T.reshape(8), "without a copy"),
        (lambda axpy, x: x.__setitem__(..., [1, 2]), r"\[2\] does not fit into the shape \[8\]"),
        (lambda axpy, x: x.device.zeros(2, np.int8).__setitem__(0, 300), "cannot hold"),
        (lambda axpy, x: x.device.array([300], np.int8), "cannot hold"),
        (lambda axpy, x: x.__setitem__(0, 1j), "cannot hold a complex number"),
        (lambda axpy, x: x.transpose(0.0), "an axis must be a whole number"),
        (lambda axpy, x: cubebuild.record(lambda: (yield)), "has made all its calls when it returns"),
        (lambda axpy, x: x.device.array(["text"]), "no kernel takes"),
        (lambda axpy, x: x.device.empty(-1, np.float32), "cannot have the shape"),
        (lambda axpy, x: x.device.empty((1 << 30, 1 << 30), np.float32), "no room"),
        (lambda axpy, x: x.device.empty((0, 10**30), np.float32), "cannot have the shape"),
        (lambda axpy, x: x.device.array(None, np.float32), "not an array of numbers"),
        (lambda axpy, x: pickle.dumps(x.device), "cannot be pickled"),
    ],
)
def test_misuse_is_refused(load, wrong, says):
    axpy = load("axpy")
    with refused(says):
        wrong(axpy, axpy.device.array(numbers(8)))


def test_a_tensor_from_another_device_is_refused(load):
    here, there = load("axpy"), load("axpy", "sim")
    x, theirs = here.device.array(numbers(4)), there.device.array(numbers(4))
    with refused("`y` is on sim, and this kernel on cpu:0"):
        here(1.0, x, theirs)
    with refused("runs on one device"):
        cubebuild.record(lambda: (here(1.0, x, x), there(1.0, theirs, theirs)))()
    assert_array_equal(here(1.0, x, here.device.array(theirs)).numpy(), 2 * numbers(4))


@sampled()
def test_a_tensor_may_be_freed_while_work_on_it_is_queued(load, target):
    axpy, size = load("axpy", target), 64 if target == "sim" else 1 << 16
    total = axpy.device.zeros(size, np.float32)
    for value in range(12):
        total = axpy(1.0, axpy.device.array(np.full(size, value, np.float32)), total)
    del axpy
    gc.collect()
    assert_array_equal(total.numpy(), 66)


def test_two_threads_share_a_device_and_a_step(load, target):
    axpy = load("axpy", target)
    ones = axpy.device.array(np.ones(64, np.float32))
    step = cubebuild.record(lambda a, n: axpy(a, axpy(1.0, ones[:n], ones[:n]), ones[:n]))

    def work(a):
        total = axpy.device.zeros(8 * a, np.float32)
        for _ in range(15):
            total = axpy(1.0, step(float(a), 8 * a), total)
        return total.numpy().tolist()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, range(1, 5))) == [[15 * (2 * a + 1)] * 8 * a for a in range(1, 5)]


@pytest.mark.parametrize("target", ["cpu", "opencl", "wgsl", "vulkan"])
@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_stray_index_is_an_error_of_its_call(load, target, is_recorded):
    take = load("take", target)
    table, at = take.device.array(np.int32([5, 6, 7])), take.device.array(np.int32([2, -3]))

    def twice():
        return take(take(table, at), order if is_recorded or target != "cpu" else np.int32([1, 0]))

    order, run = take.device.array(np.int32([1, 0])), cubebuild.record(twice) if is_recorded else twice
    assert run().numpy().tolist() == [5, 7]
    at[1] = 3
    is_late = is_recorded or target != "cpu"
    with refused(r"`take` \(.*test_device_tensors.py:\d+\): an index is out of b" if is_late else r"`at\[1\]` is 3"):
        run().numpy()
    at[1] = 1
    take.device.synchronize()
    assert run().numpy().tolist() == [6, 7]


@pytest.mark.parametrize("target", ["wgsl", "vulkan"])
def test_a_loop_that_the_driver_cuts_short_spoils_what_depends_on_it(load, target):
    count = load("count", target)
    x, other, right = count.device.zeros(1, np.uint32), count.device.zeros(1, np.uint32), np.zeros(1, np.uint32)
    count(100_000, x)
    twin = x.copy()
    count(3, other)
    assert other.numpy() == load("count")(3, right.copy())
    try:
        count(100_000, right)
    except CubebuildError:
        for spoilt in (x, twin, x):
            with refused(r"`count` \(.*\): the kernel loops for too long"):
                spoilt.numpy()
        with refused("loops for too long"):
            count(1, x)
        x[...] = 0
        assert count(3, x).numpy() == other.numpy()
    else:
        assert x.numpy() == twin.numpy() == right


@slow
@needs("system-mesa")
def test_that_holds_on_the_driver_which_does_cut_loops_short():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "spoils_what_depends"]
    done = subprocess.run(command, env=os.environ | driver_environment("system-mesa"), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("dtype", [np.float32, np.bool_, np.complex128, ml_dtypes.bfloat16])
def test_a_tensor_in_host_memory_is_shared_through_dlpack(load, dtype):
    from cubebuild.api.dlpack import borrow

    tensor = load("axpy").device.array(host := numbers(4, 6, dtype=dtype))
    shared = borrow("x", tensor[1:, ::2]).on_host()
    tensor[1] = host[1] = 1
    del tensor
    assert shared.dtype == dtype
    assert_array_equal(shared, host[1:, ::2])
