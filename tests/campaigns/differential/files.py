"""A numbered file of random kernels: its types, its spec and its arguments.

Starting a compiler costs more than compiling a small kernel, so several kernels share a file, each as one launch.
"""

import random
import textwrap

import numpy as np

from cubebuild.arrays import convert, dtype_of
from cubebuild.ir.types import ELEMENTS
from differential.cooperation import COMMUTING, STEPS
from differential.expressions import COLUMNS, FLOATS, INTEGERS, Palette
from differential.kernels import CUBES, kernel_of
from differential.records import declarations, structs_of

KERNELS_A_FILE = 8
_CUBE_DIMS = ((6,), (12,), (3, 2), (40,), (8,), (2,), (72,), (1, 5), (1,), (32,), (2, 2, 2))
_FINITE = [0.1, -0.5, 1.5, 2.5, -2.5, 255.5, -128.7, 1025.5, 2051, 257, 65504, -32768.5, 0.0004882, 6e-8, 1.00048828125]
_WILD = [
    np.nan,
    np.inf,
    -np.inf,
    2.0**31,
    -(2.0**31),
    2.0**32,
    2.0**63,
    2.0**64,
    -1e30,
    65520,
    1 + 2**-11 + 2**-40,
    -0.9,
]


def palette_of(number, plain=False):
    cube_dim, planes = _CUBE_DIMS[number % len(_CUBE_DIMS)], number % 3 == 0
    if plain:
        return Palette(("u32",), (None,), 1, False, cube_dim, planes)
    choices, doubles = random.Random(number), number % 4 == 3
    types = (
        choices.choice(INTEGERS),
        choices.choice(FLOATS[: 4 + doubles]),
        choices.choice([*INTEGERS, "bool", "bool"]),
    )
    line = (4, 1, 8, 2, 16)[number % 5]
    types = tuple(dict.fromkeys(types))
    lanes = tuple(choices.choice([line, line, None]) for _ in types)
    return Palette(types, lanes, line, doubles, cube_dim, planes, number % 6 == 4, structs_of(choices, types))


def kernels_of(number, plain=False):
    return [kernel_of(f"{number}.{slot}", palette_of(number, plain), plain) for slot in range(KERNELS_A_FILE)]


def _outputs(palette, slots):
    """The name, type, shape and lanes of each. All are `inout`, since a kernel may return before it writes one."""
    units = palette.units * CUBES
    for number, (type, lanes) in enumerate(zip(palette.types, palette.lanes, strict=True)):
        yield f"y{number}", type, [slots, units, palette.line], lanes
    yield from ((f"tally_{type}", type, [slots, len(COMMUTING) + units], None) for type in palette.tallies)
    if palette.fences:
        yield "handed", "u32", [slots, units + 1], None
    if palette.structs:
        yield "records", "Outer", [slots, units], None
    yield "own", "i32", [slots, units], None
    yield "digest", "u32", [slots, units], None
    yield "widths", "i32", [slots], None


def spec_text(palette, batch):
    def tensor(name, direction, type, shape, lanes):
        return f"  {name}: {direction} {type}{shape}" + (f" line={lanes}" if lanes else "")

    def block(key, code, depth):
        return textwrap.indent(f"{key}: |\n{textwrap.indent(code, '  ')}", "  " * depth)

    lines = ["kernel: random", "structs:", *declarations(palette), "args:", "  k: i32"]
    lines += [f"  steps: in i32[{CUBES}, {STEPS}]", f"  echoes: in i32[{CUBES}, {palette.units}]"]
    for number, (type, lanes) in enumerate(zip(palette.types, palette.lanes, strict=True)):
        shape = [palette.units * CUBES, COLUMNS * palette.line]
        lines += [f"  s{number}: {type}", tensor(f"x{number}", "in", type, shape, lanes)]
    lines += [tensor(name, "inout", *rest) for name, *rest in _outputs(palette, len(batch))]
    functions = [kernel.functions.replace("@", str(slot)) for slot, kernel in enumerate(batch) if kernel.functions]
    lines += [block("functions", "\n".join(["pass", *functions]), 0), "strategies:", "  only:", "    launches:"]
    for slot, kernel in enumerate(batch):
        body = "if ABSOLUTE_POS == 0:\n    widths[@] = i32(PLANE_DIM)\n" * palette.planes + kernel.body
        lines += [f"      part{slot}:", f"        launch: {{cube_dim: {list(palette.cube_dim)}, cubes: {CUBES}}}"]
        lines.append(block("body", body.replace("@", str(slot)), 4))
    return "\n".join(lines) + "\n"


def arguments_of(palette, slots, seed, elements):
    """New arrays at each call, as a kernel changes some."""
    numbers, units = np.random.default_rng(seed), palette.units * CUBES
    shape = (units, COLUMNS, palette.line)
    found = {
        "k": int(numbers.integers(1, 4)),
        "steps": numbers.integers(0, 4, (CUBES, STEPS), np.int32),
        "echoes": numbers.integers(0, 4, (CUBES, 1), np.int32).repeat(palette.units, axis=1),
    }
    for name, type, sides, _ in _outputs(palette, slots):
        found[name] = np.zeros(sides, dtype_of(elements[type]))
        found[name][...] = 682 if name.startswith("tally") else 0
    for position, type in enumerate(palette.types):
        element = ELEMENTS[type]
        if element.is_float:
            values = numbers.integers(-31, 32, shape) / 4
            values[:, 2] = numbers.choice(_FINITE, values[:, 2].shape)
            values[:, 3] = numbers.choice(_WILD, values[:, 3].shape)
            values = convert(values, element)
        else:
            values = numbers.integers(element.min, element.max, shape, dtype_of(element), endpoint=True)
            edges = np.array([0, 1, element.min, element.max, element.max - 1, element.max // 2 + 1], dtype_of(element))
            values[:, 0] = numbers.choice(edges, values[:, 0].shape)
            values[:, 1] = numbers.integers(-9 * element.is_signed, 10, values[:, 1].shape)
        found |= {f"x{position}": values.reshape(units, -1), f"s{position}": values[-1, 1, 0].item()}
    return found
