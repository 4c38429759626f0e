"""`cubebuild.load` on other libraries' tensors, and from several threads."""

import json
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from commands import ADD, write_spec
from numpy.testing import assert_array_equal
from test_vendor_runners import MOCKS, under_mock
from tiers import sampled
from toolchains import needs, require

import cubebuild
from cubebuild import CubebuildError
from cubebuild.api.dlpack import borrow

X = np.arange(8, dtype=np.float32)


class Theirs:
    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class Older(Theirs):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class OnMetal(Theirs):
    def __dlpack_device__(self):
        return 8, 0


@pytest.fixture(scope="module")
def add(tmp_path_factory):
    return cubebuild.load(write_spec(tmp_path_factory.mktemp("spec"), ADD), "sim")


@pytest.mark.parametrize("kind", [Theirs, Older])
@pytest.mark.parametrize("array", [X, X[::-2], X.reshape(2, 4).T[1:], X[3:4].reshape(()), X > 3, X.astype("complex64")])
def test_a_tensor_is_seen_where_it_lies(kind, array):
    view = borrow("x", kind(array)).on_host()
    assert_array_equal(view, array, strict=True)
    assert (view.ctypes.data, view.strides) == (array.ctypes.data, array.strides)


def test_its_memory_lasts_as_long_as_the_view():
    owner = weakref.ref(array := X.copy())
    view = borrow("x", Theirs(array)).on_host()
    del array
    assert owner() is not None
    del view
    assert owner() is None


def test_outputs_are_written_in_place_or_made(add):
    z = Theirs(np.zeros(16, np.float32)[::2])
    assert add(Theirs(X), X, z) is z
    assert_array_equal(z.array, 2 * X)
    assert_array_equal(add(Theirs(X), Older(X[::-1])), np.full(8, 7))
    assert add(Theirs(X[:0]), X[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"z": Theirs(np.broadcast_to(X.copy(), 8))}, "read-only"),
        ({"z": Theirs(X)}, "overlaps `x`"),
        ({"y": Theirs(X.astype(float))}, "`y` is float64"),
        ({"y": Theirs(X.astype(">f4"))}, "`y` cannot be read through DLPack"),
        ({"y": OnMetal(X)}, "cannot reach"),
    ],
)
def test_refusals(add, changes, words):
    with pytest.raises(CubebuildError, match=words):
        add(**{"x": Theirs(X), "y": X} | changes)


@needs("cpu")
def test_pytorch():
    require("torch")
    import torch

    saxpy = cubebuild.load("saxpy", "cpu", variants={"T": "bf16", "L": 4})
    x = torch.arange(8, dtype=torch.bfloat16)
    assert torch.equal(saxpy(2.0, x, x), 3 * x)
    for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu", "float16", "uint16"):
        tensor = torch.tensor([1, 2, 4]).to(getattr(torch, name))
        view = borrow("x", tensor).on_host()
        assert (view.dtype.name, view.ctypes.data, view.astype(float).tolist()) == (name, tensor.data_ptr(), [1, 2, 4])
    with pytest.raises(CubebuildError, match="detach"):
        saxpy(2.0, x.clone().requires_grad_(), x)


@needs("cuda", "cc")
def test_tensors_on_a_gpu_are_never_copied(tmp_path):
    """Against a mock driver: no GPU code is run."""
    done = under_mock("cuda", tmp_path, MOCKS / "borrow.py")
    assert done.returncode == 0, done.stderr
    calls, report = done.stderr.split(), json.loads(done.stdout)
    assert calls.count("launch") == 2 and not {"allocate", "copy_in", "copy_out"} & set(calls)
    assert (report["made"], report["given"], report["streams"]) == (list(100 + 2 * X), list(8 + 3 * X), [1])
    assert "contiguous" in report["strided"] and "aligned" in report["misaligned"]
    assert "overlaps itself" in report["broadcast"]
    assert report["current"] == [0, 1]
    assert "overlaps `x`" in report["overlapping"]
    assert report["mixed"] == "`x` is on the host, and another tensor on cuda:0"
    assert 'device="cuda:1"' in report["another GPU"]


@sampled()
@pytest.mark.parametrize(
    "target", [pytest.param(name, marks=needs(name)) for name in ("cpu", "opencl", "wgsl", "vulkan")]
)
def test_threads_may_load_and_share_kernels_with_temporaries(target):
    def load(_):
        return cubebuild.load("prefix_sum", target, variants={"T": "i32", "strategy": "chunks"})

    def call(number):
        x = np.full(1000 * (number % 7), number, np.int32)
        assert_array_equal(kernels[number % 2](x), np.cumsum(x))

    with ThreadPoolExecutor(4) as pool:
        kernels = list(pool.map(load, range(2)))
        list(pool.map(call, range(60)))
