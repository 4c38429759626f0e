"""Random fault-free kernels."""

import random
from typing import NamedTuple

from differential.cooperation import Cooperation
from differential.expressions import COLUMNS

CUBES = 2


class Kernel(NamedTuple):
    """It writes row `slot` of each output. `@` in its text stands for that number, so that several can share a file."""

    functions: str
    body: str


def kernel_of(seed, palette, plain=False):
    writer = (_Plain if plain else Cooperation)(random.Random(seed).randbytes(1 << 14), palette)
    writer.tallies = [(f"tally_{type}[@]", type) for type in palette.tallies]
    with writer.collecting() as functions:
        for _ in range(0 if plain else writer.pick(0, 1, 1, 2)):
            writer.function()
    with writer.collecting() as body:
        writer.say("unit = ABSOLUTE_POS")
        writer.say("trace = u32(unit)")
        for _ in range(writer.pick(2, 3)):
            writer.declare()
        if writer.pick(True, False):
            writer.open_board()
        if not plain:
            writer.record()
            writer.statement(2)
        for _ in range(writer.pick(2, 3)):
            writer.cube_statement(2)
        if palette.fences:
            writer.hand_over(CUBES)
        if writer.pick(True, False, False, False):
            with writer.under(f"if {writer.value('bool', False, 1)}:"):
                writer.say("digest[@, unit] = trace")
                writer.say("return")
        writer.results()
        if writer.pick(True, False):
            writer.guarded_stores()
    return Kernel("\n".join(functions), "\n".join(body))


class _Plain(Cooperation):
    """Control flow round the simplest of expressions. It compiles faster, and leaves an optimiser more to rearrange."""

    def new(self, prefix, type=None, is_line=None):
        return super().new(prefix, type or "u32", False)

    def value(self, type, is_line, depth, grade=None):
        names = ["trace", *(each.name for each in self.locals if each.type == "u32")]
        a, b = self.pick(*names), self.pick(*names, f"x0[unit, {self.pick(*range(COLUMNS))}]")
        if type == "bool":
            units = self.palette.units
            return self.pick(
                f"{b} % 3 == 0", f"{b} % 2 == 0", f"{a} < {b}", f"UNIT_POS < {units // 2}", "UNIT_POS == 0"
            )
        word = self.pick(f"({b})", f"({a} + {b})", f"({a} // 3 + 1)", f"({a} * 5 ^ {b})")
        return word if type == "u32" else f"{type}({word} % 100)"

    def loop(self, depth):
        """A compiler for CPUs may run a loop with uniform bounds as if it had barriers."""
        if self.pick(True, False):
            super().loop(depth)
            return
        with self.under(f"for {self.name('i')} in range({self.uniform()} * {self.pick(1, 5)}):", loop=True):
            self.block(depth)
            self.note()

    def results(self):
        self.say(f"digest[@, unit] = {self.digest()}")
