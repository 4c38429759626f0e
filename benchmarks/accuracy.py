"""Each elementary function's worst error in ulp on every target that runs here, as a Markdown table.

The reference is NumPy in the next wider type. tests/targets/test_maths.py holds the same measurements to their limits.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import cubebuild
from cubebuild.runtime import open_device
from cubebuild.runtime.errors import DeviceLimit, Unavailable
from cubebuild.support.diagnostics import UnsupportedError
from cubebuild.tables.registry import Targets

Array = NDArray[Any]

POINTS = 1 << 17
TYPES: dict[str, type[np.floating[Any]]] = {"f32": np.float32, "f64": np.float64}
PORTABLE = "portable"  # OpenCL with none of its own elementary functions but sqrt


class Function(NamedTuple):
    reference: Callable[..., Array]
    low: float  # the range that is sampled densely
    high: float
    operands: int = 1


def _erf(x: Array) -> Array:
    """NumPy has none, and Python's is no wider than f64. No term of this series cancels another."""
    bounded = np.clip(x.astype(np.longdouble), -7, 7)  # beyond which erf is within 1e-22 of its limit
    term, total, factor = bounded, bounded, 2 * bounded**2
    for odd in range(3, 300, 2):
        term = term * factor / odd
        total = total + term
    root_of_pi = np.sqrt(np.arccos(np.longdouble(-1)))
    return np.asarray(2 / root_of_pi * np.exp(-(bounded**2)) * total, x.dtype)


FUNCTIONS = {
    "sqrt": Function(np.sqrt, 0, 4),
    "rsqrt": Function(lambda x: 1 / np.sqrt(x), 0, 4),
    "cbrt": Function(np.cbrt, -8, 8),
    "exp": Function(np.exp, -110, 90),
    "exp2": Function(np.exp2, -155, 130),
    "expm1": Function(np.expm1, -2, 2),
    "log": Function(np.log, 0, 3),
    "log2": Function(np.log2, 0, 3),
    "log10": Function(np.log10, 0, 3),
    "log1p": Function(np.log1p, -1, 2),
    "pow": Function(np.power, 0.5, 2, operands=2),
    "sinh": Function(np.sinh, -4, 4),
    "cosh": Function(np.cosh, -90, 90),
    "tanh": Function(np.tanh, -4, 4),
    "asinh": Function(np.arcsinh, -2, 2),
    "acosh": Function(np.arccosh, 1, 3),
    "atanh": Function(np.arctanh, -1, 1),
    "erf": Function(_erf, -6, 6),
    "sin": Function(np.sin, -5000, 5000),
    "cos": Function(np.cos, -5000, 5000),
    "tan": Function(np.tan, -5000, 5000),
    "asin": Function(np.arcsin, -1, 1),
    "acos": Function(np.arccos, -1, 1),
    "atan": Function(np.arctan, -3, 3),
    "atan2": Function(np.arctan2, -3, 3, operands=2),
    "hypot": Function(np.hypot, -3, 3, operands=2),
}

SPEC = f"""\
kernel: maths
variants: {{T: [f32, f64], L: [1, 2, 4, 8, 16]}}
args:
  x: in T[{len(FUNCTIONS)}, n] line=L
  y: in T[{len(FUNCTIONS)}, n] line=L
  z: out T[{len(FUNCTIONS)}, n] line=L
launch: {{cube_dim: 64, units: n // L}}
body: |
  i = ABSOLUTE_POS
  if i < z.shape[1]:
""" + "".join(
    f"      z[{row}, i] = {name}({', '.join(f'{tensor}[{row}, i]' for tensor in 'xy'[: function.operands])})\n"
    for row, (name, function) in enumerate(FUNCTIONS.items())
)

Samples = dict[str, tuple[Array, Array]]  # each function's x and y, all of one length and type


def load(folder: Path, target: str, element: str, lanes: int) -> Callable[[Samples], dict[str, Array]]:
    """Every function at once, from one kernel whose spec is written into the folder."""
    (folder / "maths.yaml").write_text(SPEC, encoding="utf-8")
    (folder / "targets" / PORTABLE).mkdir(parents=True, exist_ok=True)
    unspelt = ", ".join(f"{name}: null" for name in FUNCTIONS if name != "sqrt")
    table = f"target: {PORTABLE}\nextends: opencl\noperations: {{{unspelt}}}\n"
    (folder / "targets" / PORTABLE / "target.yaml").write_text(table, encoding="utf-8")
    kernel = cubebuild.load(folder / "maths.yaml", target, variants={"T": element, "L": lanes})

    def run(samples: Samples) -> dict[str, Array]:
        x, y = (np.stack([samples[name][operand] for name in FUNCTIONS]) for operand in (0, 1))
        return dict(zip(FUNCTIONS, kernel(x=x, y=y), strict=True))

    return run


def dense_samples(element: str, count: int) -> Samples:
    """A quarter each: the function's own range, moderate numbers of every size, any normal number, and hard cases."""
    dtype, random, quarter = TYPES[element], np.random.default_rng(0), count // 4
    info = np.finfo(dtype)

    def between_powers(low: float, high: float) -> Array:
        return np.asarray(random.choice([-1, 1], quarter) * np.exp2(random.uniform(low, high, quarter)))

    def operand(function: Function, hard: Array) -> Array:
        own = random.uniform(function.low, function.high, quarter)
        return np.concatenate([own, between_powers(-12, 10), between_powers(info.minexp, info.maxexp - 1e-3), hard])

    samples = {}
    for name, function in FUNCTIONS.items():
        if name in ("sin", "cos", "tan"):
            hard = np.round(between_powers(0, 24)) * (np.pi / 2)
        else:
            hard = 1 + between_powers(-info.nmant, 0)
        x, y = operand(function, hard).astype(dtype), operand(function, between_powers(-3, 3)).astype(dtype)
        if name == "pow":  # exponents that spread the results over the whole range, and whole ones for negative bases
            results = random.uniform(info.minexp, info.maxexp, count)
            y = (results / np.log2(np.where(np.isin(abs(x), (0, 1)), 2, abs(x)))).astype(dtype)
            y = np.where(x < 0, np.round(y), y)
        samples[name] = x, y
    return samples


def exact(name: str, x: Array, y: Array) -> Array:
    wider = np.float64 if x.dtype == np.float32 else np.longdouble
    with np.errstate(all="ignore"):
        return FUNCTIONS[name].reference(*(each.astype(wider) for each in (x, y)[: FUNCTIONS[name].operands]))


def errors_in_ulp(got: Array, want: Array, may_flush: bool = True) -> Array:
    """Infinite where just one of the two is NaN or infinite. A device may flush a subnormal result to zero."""
    info = np.finfo(got.dtype)
    with np.errstate(all="ignore"):
        rounded = want.astype(got.dtype)
        errors = abs(got - want) / np.spacing(np.minimum(abs(rounded), np.nextafter(info.max, 0)))
    flushed = may_flush & (got == 0) & (abs(want) < info.smallest_normal)
    same = np.isnan(got) & np.isnan(want) | np.isinf(got) & (got == rounded)
    return np.where(same | flushed, 0, np.where(np.isfinite(errors), errors, np.inf))


def worst_errors(target: str, element: str, samples: Samples, wanted: dict[str, Array]) -> list[float]:
    """Of scalars and of lines, for which a driver may have different code."""
    with tempfile.TemporaryDirectory() as folder:
        runs = [load(Path(folder), target, element, lanes)(samples) for lanes in (1, 4)]
    return [max(float(errors_in_ulp(run[name], wanted[name]).max()) for run in runs) for name in FUNCTIONS]


def heading(target: str) -> str:
    """Prints what the column was measured on, too."""
    if target == PORTABLE:
        return target
    device = open_device(Targets().get(target)).info
    print(f"- `{target}`: {device.name} ({device.driver})", file=sys.stderr)
    return target if device.evidence == "device" else f"{target} ({device.evidence})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=[*Targets().names(), PORTABLE])
    targets = parser.parse_args().targets
    os.environ.setdefault("CUBEBUILD_EMULATE", "1")  # such a column is headed as emulated
    if np.finfo(np.longdouble).nmant <= np.finfo(np.float64).nmant:
        sys.exit("NumPy's longdouble is no wider than f64 on this machine, so it cannot be the reference")
    errors: dict[str, dict[str, list[float]]] = {}
    for element in TYPES:
        samples = dense_samples(element, POINTS)
        wanted = {name: exact(name, *samples[name]) for name in FUNCTIONS}
        for target in targets:
            try:
                measured = worst_errors(target, element, samples, wanted)
            except (Unavailable, DeviceLimit, UnsupportedError) as reason:
                print(f"left out {target} {element}: {reason}", file=sys.stderr)
            else:
                errors.setdefault(target, {})[element] = measured
    headings = [heading(target) for target in errors]
    print(f"| f32 / f64 | {' | '.join(headings)} |")
    print(f"|---|{'--:|' * len(errors)}")
    for row, name in enumerate(FUNCTIONS):
        cells = (
            " / ".join(f"{column[element][row]:.1f}" if element in column else "-" for element in TYPES)
            for column in errors.values()
        )
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
