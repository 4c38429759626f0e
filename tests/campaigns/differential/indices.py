"""Random kernels that index wildly, run with and without the optimiser. Every check that it drops must be needless.

A guarded read gives zero and no input is zero, so a read that escapes its guard changes the digest; a write that does
changes the margin round its row. The long mode is `python tests/campaigns/differential/indices.py 0 500`.
"""

import random
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2] / "support"))

from building import TARGETS, program_of

from cubebuild.codegen.generate import generate
from cubebuild.runtime import open_device
from cubebuild.runtime.memory import aligned_bytes

KERNELS_A_FILE, CUBE_DIM, MARGIN = 6, 4, 4096
ARGS = "{k: i32, x: 'in i32[n]', grid: 'in i32[m, n]', hops: 'in i32[m]', y: 'inout u32[8 * (m + 1), n]'}"
LAUNCH = f"{{cube_dim: {CUBE_DIM}, units: m + 1}}"


class Writer:
    """Every name stays within a few thousand, so that no arithmetic overflows."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.indent, self.count = ["digest = u32(0)", "mine = y[ABSOLUTE_POS]"], 0, 0
        self.names, self.mutable, self.in_loop = ["n", "m", "k", "ABSOLUTE_POS", "UNIT_POS", "CUBE_POS"], [], False
        self.lines += ["steps = table(i32, [3, -1, 0, 7, 2])", "own = array(i32, 5, fill=9)"]

    def pick(self, *options):
        return self.random.choice(options)

    def say(self, line):
        self.lines.append("    " * self.indent + line)

    def fresh(self):
        self.count += 1
        return f"v{self.count}"

    @contextmanager
    def under(self, header, *names, loop=False):
        self.say(header)
        outer = self.names, self.mutable, self.in_loop, self.indent
        self.names, self.mutable = [*self.names, *names], list(self.mutable)
        self.in_loop, self.indent = self.in_loop or loop, self.indent + 1
        yield
        self.names, self.mutable, self.in_loop, self.indent = outer

    def leaf(self):
        return self.pick(*self.names[-3:] * 3, *self.names, "n", "0", "1", "2", "4", "-1")

    def value(self, depth=1):
        if depth <= 0 or self.random.random() < 0.3:
            return self.leaf()
        a, b, small = f"i32({self.value(depth - 1)})", self.value(depth - 1), self.pick(2, 3, 4, 8)
        return self.pick(
            *(f"({a} {symbol} {b})" for symbol in "++--&|^"),
            *(f"({a} {symbol} {small})" for symbol in ("//", "%", "*", ">>", "&", "// -", "% -")),
            *(f"({a} {symbol} max({b}, 1))" for symbol in ("//", "%")),
            *(f"{name}({a}, {b})" for name in ("min", "min", "max")),
            f"({a} % 16 * n + {b})",
            f"({a} // {b} if {b} > 0 else {self.leaf()})" if b in self.names else f"ceil_div({a}, {small})",
            f"clamp({a}, 0, n - 1)",
            f"abs({a})",
            f"({a} if {self.condition(0)} else {b})",
            f"i32({self.pick('u8', 'i8')}({a}))",
            f"i32((u32({a}) - u32(i32({b}))) {self.pick('% 7', '>> 29', '& 7')})",
            f"hops[{a}]",
            f"steps[{a} % 5]",
        )

    def condition(self, depth=1):
        a = self.pick(*self.names[-3:], self.value(depth))
        simple = (
            f"i32({a}) {self.pick('<', '<', '<', '<=', '>', '>=', '==', '!=')} {self.pick('n', 'm', 0, self.leaf())}"
        )
        if depth <= 0:
            return simple
        joined = f"{simple} {self.pick('and', 'and', 'or')} {self.condition(0)}"
        return self.pick(simple, simple, joined, f"not ({joined})", f"0 <= {a} < n", f"u32(i32({a})) < u32(n)")

    def index(self):
        return f"i32({self.pick(*self.names[-2:], self.value(1), self.value(2))})"

    def access(self):
        i, j = self.index(), self.index()
        read = self.pick(
            *[f"x[{i}]"] * 3,
            *[f"grid[{i}, {j}]"] * 2,
            f"grid.flat[{i} % 16 * n + {j}]",
            f"grid[{i}][abs({j}):][{self.index()}]",
            f"sum(load(x, {i}, 2))",
            f"own[{i}]",
        )
        self.say(f"digest = digest * 31 + u32({read})")
        if self.pick(True, False, False):
            self.say(self.pick(f"mine[{j}] += digest", f"own[{j}] = {self.leaf()}"))

    def statement(self, depth):
        compound = [self.branch, self.branch, self.counted, self.counted, self.stepped] * (depth > 0)
        action = self.pick(self.access, self.declare, self.assign, self.jump, *compound)
        action(depth - 1) if action in compound else action()

    def block(self, depth):
        for _ in range(self.pick(1, 2, 2)):
            self.statement(depth)
        self.access()

    def declare(self):
        self.say(f"{(name := self.fresh())} = i32({self.value(1)}){self.pick('', ' % 50')}")
        self.names.append(name)
        self.mutable.append(name)

    def assign(self):
        if self.mutable:
            name = self.pick(*self.mutable)
            self.say(f"{name} {self.pick('+= 1', '+= 2', '-= 1', '//= 2', '= 0', f'= i32({self.value(1)}) % 20 - 3')}")

    def jump(self):
        if self.in_loop:
            with self.under(f"if {self.condition()}:"):
                self.assign()
                self.say(self.pick("break", "continue"))

    def branch(self, depth):
        with self.under(f"if {self.condition()}:"):
            self.block(depth)
        if self.pick(True, False):
            with self.under("else:"):
                self.block(depth)

    def counted(self, depth):
        stop = self.pick("n", "n", "m", "n - 1", "n + 1", "n // 2", f"min({self.value(1)}, 9)")
        start = self.pick(0, 0, 1, "UNIT_POS", f"max({self.value(1)}, -3)")
        bounds = self.pick(f"{start}, {stop}", f"{start}, {stop}, {self.pick(2, 4, 'm + 1')}", f"{stop}, {start}, -1")
        with self.under(f"for {(name := self.fresh())} in range({bounds}):", name, loop=True):
            self.block(depth)

    def stepped(self, depth):
        name = self.fresh()
        start, test, step = self.pick(
            ("UNIT_POS", "< n", "+= 2"), ("-1", "+ 1 < n", "+= 1"), ("n", "> 0", "-= 1"), ("n", "> 0", "//= 2")
        )
        self.say(f"{name} = {start}")
        self.names.append(name)
        with self.under(f"while {name} {test}:", loop=True):
            self.access()
            self.say(f"{name} {step}")
            self.block(depth)


def body_of(seed):
    writer = Writer(seed)
    for _ in range(KERNELS_A_FILE):
        with writer.under("if m >= 0:"):
            writer.declare()
            writer.block(3)
    return "\n".join([*writer.lines, "mine[0] += digest"])


def differences(seed, target="cpu"):
    """The sizes at which the two builds disagree."""
    program = program_of(body_of(seed), ARGS, LAUNCH)
    device, numbers = open_device(TARGETS.get(target)), np.random.default_rng(seed)
    modules = [device.compile(generate(program._replace(optimise=on), TARGETS.get(target))) for on in (True, False)]
    found = []
    for m, n, k in [(0, 1, 0), (1, 1, -1), (2, 0, 3), *numbers.integers((1, 1, -9), (9, 12, 12), (20, 3)).tolist()]:
        counts, values = (n, m * n, m, 8 * (m + 1) * n), {"m": m, "n": n, "k": k}
        data = [numbers.choice([-3, -1, 1, 2, 3, 5, 11], count + MARGIN // 2).astype(np.int32) for count in counts]
        optimised, plain = (_run(module, data, values) for module in modules)
        if not np.array_equal(optimised, plain):
            found.append(values)
    return found


def _run(module, data, values):
    storages = [aligned_bytes(array.nbytes) for array in data]
    for storage, array in zip(storages, data, strict=True):
        storage[:] = array.view(np.uint8)
    memories = [module.device.upload(storage, MARGIN, len(storage) - 2 * MARGIN) for storage in storages]
    module.launch(memories, values)
    memories[-1].read_back()
    return storages[-1]


if __name__ == "__main__":
    failures = 0
    for number in range(int(sys.argv[1]), int(sys.argv[2])):
        failures += bool(wrong := differences(number))
        print(f"file {number}: " + (f"differs for {wrong[0]}\n{body_of(number)}" if wrong else "agrees"), flush=True)
    sys.exit(bool(failures))
