"""Recorded steps, and the traced choices that they rest on."""

import copy
import pickle

import device_kernels
import numpy as np
import pytest
from device_kernels import numbers, refused
from numpy.testing import assert_array_equal

import cubebuild
from cubebuild import CubebuildError

load, target = device_kernels.load, device_kernels.target


def test_a_replay_chooses_and_refuses_as_the_calls_would(load, target):
    which, axpy = load("which", target), load("axpy", target)
    x, runs = which.device.array(numbers(32)), []

    def calls(n):
        runs.append(n)
        return axpy(0.5, which(which(x[:n])), x[32 - n :])

    step = cubebuild.record(calls)
    lengths = [3, 6, 7, 8, 2, 0, 32, 10, 1, 4]
    results = [step(n=n) for n in lengths]
    for n, result in zip(lengths, results, strict=True):
        extra = 400 if n > 4 and n % 2 == 0 else 200
        assert_array_equal(result.numpy(), (numbers(n) + extra) / 2 + numbers(32)[32 - n :])
    with refused("`n != 13` .* is not met for n = 13"):
        step(n=13)
    runs.clear()
    for n in (*lengths, 5, 9, 14, 18):
        step(n=n)
    assert not runs


def test_a_step_appends_to_a_cache(load, target):
    axpy = load("axpy", target)
    cache, row = axpy.device.zeros((6, 3), np.float32), axpy.device.empty(3, np.float32)

    @cubebuild.record
    def step(position, scale):
        cache[position] = axpy(scale, row, axpy.device.zeros(3, np.float32))
        seen = cache[: position + 1].reshape(-1)
        return {"twice": axpy(1.0, seen, seen), "last": cache[position], "next": position + 1}

    expected = np.zeros((6, 3), np.float32)
    for position in range(6):
        row[...] = [position, 1, 2]
        result = step(position, scale=position - 1.5)
        expected[position] = (position - 1.5) * np.float32([position, 1, 2])
        assert_array_equal(result["twice"].numpy(), 2 * expected[: position + 1].ravel())
        assert_array_equal(result["last"].numpy(), expected[position])
        assert result["next"] == position + 1
    with refused("the index 6 is out of bounds"):
        step(6, scale=1.0)
    with refused("`a` is of type f32, which cannot hold"):
        step(2, scale=1e300)


@pytest.mark.parametrize(
    ("function", "says"),
    [
        (lambda axpy, x, n: n > 2 and axpy(1.0, x, x), "cannot decide a branch"),
        (lambda axpy, x, n: min(n, 2), "cannot decide a branch"),
        (lambda axpy, x, n: list(range(n)), "cannot count a loop"),
        (lambda axpy, x, n: numbers(8)[:n], "index a list or a NumPy array"),
        (lambda axpy, x, n: axpy(float(n), x, x), "cannot be given to `float`"),
        (lambda axpy, x, n: np.array([n]), "NumPy"),
        (lambda axpy, x, n: numbers(8) == n, "NumPy"),
        (lambda axpy, x, n: axpy(1.0, x, x).numpy(), "cannot read a tensor"),
        (lambda axpy, x, n: x.__setitem__(..., numbers(8)), "cannot write data from the host"),
        (lambda axpy, x, n: x.device.array([1]), "cannot send data"),
        (lambda axpy, x, n: axpy(n, x, 2 * numbers(8)), "`y` is a NumPy array"),
        (lambda axpy, x, n: axpy(n, x, x, numbers(8)), "`z` is a NumPy array"),
    ],
)
def test_what_a_replay_could_not_repeat_is_refused(load, function, says):
    axpy = load("axpy")
    x = axpy.device.array(numbers(8))
    with refused(says):
        cubebuild.record(lambda n: function(axpy, x, n))(3)


def test_a_tensor_does_not_leak_from_its_recording(load):
    axpy, kept = load("axpy"), []
    x = axpy.device.array(numbers(8))
    cubebuild.record(lambda n: kept.extend([axpy(1.0, x, x), x[:n]]))(3)
    for leaked in kept:
        with refused("used outside it"):
            leaked.numpy()
        with refused("used outside it"):
            axpy(1.0, leaked, leaked)


class Model:
    def __init__(self, kernel, size):
        self.kernel, self.x, self.y = kernel, kernel.device.array(numbers(size)), kernel.device.zeros(size, np.float32)

    @cubebuild.record
    def step(self, a):
        self.kernel(a, self.x, self.x, self.y)


class Doubled(Model):
    @cubebuild.record
    def step(self, a):
        super().step(2 * a)


def test_each_object_has_steps_of_its_own(load):
    first = Model(load("axpy"), 5)
    first.step(1.0)
    first.device = first.kernel.device
    shallow = copy.copy(first)
    shallow.y = shallow.y.copy()
    for model in (shallow, copy.deepcopy(first), first, Model(first.kernel, 9), Doubled(first.kernel, 3)):
        for a in (1.0, 2):
            np.from_dlpack(model.x)[...] += 1
            model.step(a)
            assert_array_equal(model.y.numpy(), (a * (1 + isinstance(model, Doubled)) + 1) * model.x.numpy())


@cubebuild.record
def successor(n):
    return n + 1


class Counter:
    @cubebuild.record
    def step(self, n):
        return n + self.by


def test_a_step_and_its_object_can_be_pickled():
    counter = Counter()
    counter.by = 2
    assert (successor(1), counter.step(1)) == (2, 3)
    function, twin, method = pickle.loads(pickle.dumps((successor, counter, counter.step)))
    twin.by = 5
    assert (function(3), twin.step(3), method(3), counter.step(3)) == (4, 8, 8, 5)


def test_text_that_is_made_of_a_number_is_not_replayed_for_another(load):
    axpy = load("axpy")
    rows = {f"row {n}": axpy.device.array([n], np.float32) for n in range(3)}
    for key in ("row {}".format, lambda n: "row " + str(n), lambda n: f"row {n!r}"):
        step = cubebuild.record(lambda n, key=key: axpy(1.0, rows[key(n)], rows["row 1"]))
        assert [step(n).numpy()[0] for n in (0, 1, 2, 0)] == [1, 2, 3, 1]


def test_values_and_slices_are_taken_as_numpy_takes_them(load):
    device, wide = load("axpy").device, [2**63 + 1, 1]
    tensor = device.array(wide, np.uint64)
    assert tensor.numpy().tolist() == wide
    tensor[...] = [[wide[::-1]]]
    assert tensor.numpy().tolist() == wide[::-1]
    tensor[:1] = tensor[None, 1:]
    assert tensor.numpy().tolist() == [wide[0]] * 2
    assert device.array([1.5, True], np.int8).numpy().tolist() == [1, 1]
    for key in (np.s_[:: 10**30], np.s_[3 :: -(2**62)], np.s_[9 :: 2**62]):
        assert device.array(numbers(5))[key].numpy().tolist() == numbers(5).tolist()[key]


def test_a_long_step_on_cpu_keeps_its_launches_in_order(load):
    axpy, host = load("axpy"), numbers(50_000) % 7
    x = axpy.device.array(host)

    @cubebuild.record
    def step(n):
        total = x[:n]
        for _ in range(40):
            total = axpy(1.0, total[::-1], x[:n])
        return total

    for n in [50_000, 3, 20_001, 700] * 5:
        assert_array_equal(step(n).numpy(), 21 * host[:n] + 20 * host[:n][::-1])


def test_a_new_size_is_not_planned_anew(load, monkeypatch):
    from cubebuild.api.selection import Selector

    which = load("which")
    for n in (20, 21, 22, 23):
        which(numbers(n))
    with monkeypatch.context() as patched:
        patched.delattr(Selector, "choose")
        for n in range(24, 60):
            assert_array_equal(which(numbers(n)), numbers(n) + (100 if n % 2 else 200))
    assert_array_equal(which(numbers(4)), numbers(4) + 100)
    with refused("n != 13"):
        which(numbers(13))


def test_a_traced_choice_among_a_shipped_kernels_strategies_is_the_plain_one():
    from cubebuild.api.arguments import Shaped

    kernel, random = cubebuild.load("attention", "sim"), np.random.default_rng(0)

    def choice(choose, arguments):
        try:
            form, values, shapes = choose(arguments)
        except CubebuildError as refusal:
            return str(refusal)
        return form.candidate, values, shapes

    for _ in range(150):
        heads, queries, keys, width = map(int, random.choice([0, 1, 3, 4, 5, 64, 256, 257, 1 << 20], 4))
        q, k = (Shaped(np.dtype("f2"), (1, *shape, width)) for shape in ((heads, queries), (1, keys)))
        arguments = {"q": q, "k": k, "v": k, "causal": True, "scale": 1.0}
        assert choice(kernel._choose_as_before, arguments) == choice(kernel._choose, arguments)
