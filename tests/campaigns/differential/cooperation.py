"""Random fault-free statements in which units work together: barriers, shared arrays, atomics and planes.

No result depends on the order of units. A cell that several units update takes only operations that commute, and only
a unit's own cell gives a result that is used.
"""

from contextlib import contextmanager

from differential.expressions import FINITE, FLOATS, INTEGERS, TAME
from differential.records import Records

COMMUTING = (("add", "sub"), ("sub",), ("min",), ("max",), ("and",), ("or",), ("xor",))  # for each column of a tally
STEPS = 8  # small numbers for each cube, which steer what its units do together


class Cooperation(Records):
    """`statement` and what it calls never wait for another unit, so they may come anywhere."""

    def __init__(self, choices, palette):
        super().__init__(choices, palette)
        self.uniforms = []  # the names of i32 locals in which the whole cube agrees
        self.tallies = []  # each a row that units may update now, and its type
        self.board = None  # a shared array that any unit may read between any two statements
        self.repeats = False  # whether the whole cube is in a loop

    @contextmanager
    def having(self, **changes):
        before = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        yield
        vars(self).update(before)

    def name(self, prefix):
        return self.new(prefix).name

    def define(self, like, value):
        local = like._replace(name=self.name("v"))
        self.say(f"{local.name} = {value}")
        self.locals.append(local)
        self.mix(local)

    def mix(self, local):
        """Into `trace`, since a local of an inner block is gone before the results are written."""
        if word := self.word(local):
            self.say(f"trace = trace * 31 + {word}")

    def simple_statements(self):
        in_body = self.result is None
        records = [self.record] * bool(self.palette.structs)
        return [*super().simple_statements(), *[self.atomic, self.own_atomic, self.swap, self.note, *records] * in_body]

    def note(self):
        read = f"{self.board}[{self.small(self.palette.units)}]" if self.board else "u32(unit)"
        self.say(f"trace = trace * {self.pick(3, 5, 7)} + {read}")

    def guarded_stores(self):
        """As a tile's edge has them: at the kernel's very end, so that its ways out differ from unit to unit."""
        for _ in range(self.pick(1, 2, 3)):
            with self.under(f"if {self.value('bool', False, 1)} and {self.value('bool', False, 0)}:"):
                self.say(f"own[@, unit] ^= {self.value('i32', False, 1)}")
                if self.pick(True, False):
                    self.loop(1)

    # Atomics

    def operand(self, type):
        """Small enough that no signed sum overflows."""
        if type in FLOATS:
            return self.pick("{}", "-{}").format(self.value(type, False, 1, TAME))
        name = self.name("p")
        self.say(f"{name} = {self.value(type, False, 1)} % 1000")
        if self.pick(True, False):
            with self.under(f"if {name} > 500:"):
                self.say(f"{name} = {type}(7)")
        literal = self.pick(-1, -3, 2) if type.startswith("i") else 5
        return self.pick(f"-{name}", f"-{name}", f"~{name}", f"-({name} + 1)", f"{name} - 9", name, literal)

    def atomic(self):
        row, type = self.pick(*self.tallies)
        column = self.pick(0, 1, *range(4 if type in FLOATS else len(COMMUTING)))
        op, operand = self.pick(*COMMUTING[column]), self.operand(type)
        if type in FLOATS and op in ("min", "max"):  # on either side of the first value, and no zero of either sign
            operand = f"{operand} * 128 + 0.125"
        self.say(f"atomic_{op}({row}[{column}], {operand})")

    def own_atomic(self):
        op = self.pick("add", "sub", "sub", "min", "max", "xor", "exchange", "cas", "load")
        operands = {"load": [], "cas": [self.pick(0, -1, "atomic_load(own[@, unit])")]}.get(op, [])
        operands += [self.operand("i32")] if op != "load" else []
        call = f"atomic_{op}({', '.join(map(str, ['own[@, unit]', *operands]))})"
        self.define(self.new("v", "i32", False), call)

    def swap(self):
        """The atomics that do not commute, in every type, on the unit's own column of a tally."""
        type = self.pick(*self.palette.tallies)
        cell, value = f"tally_{type}[@, {len(COMMUTING)} + unit]", self.operand(type)
        if type in FLOATS:  # a zero need not keep its sign, which `atomic_cas` would see
            value = f"{value} + 0.125"
        op = self.pick("exchange", "cas", "cas", "load", "store")
        operands = {"load": [], "cas": [self.pick(682, f"atomic_load({cell})"), value]}.get(op, [value])
        call = f"atomic_{op}({', '.join(map(str, [cell, *operands]))})"
        self.say(call) if op == "store" else self.define(self.new("v", type, False)._replace(grade=FINITE), call)

    # The whole cube

    def hand_over(self, cubes):
        """Whichever cube comes last reads what all have written. A kernel can do it once."""
        is_last, cube, units = self.name("t"), self.name("i"), self.palette.units
        self.say(f"{is_last} = shared(bool, 1)")
        self.say("handed[@, unit] = trace")
        self.barrier()
        with self.under(f"if UNIT_POS == {self.pick(0, units - 1)}:"):
            self.say("fence()")
            self.say(f"{is_last}[0] = atomic_add(handed[@, {cubes * units}], 1) == {cubes - 1}")
            self.say("fence()")
        self.barrier()
        with self.under(f"if {is_last}[0]:"), self.under(f"for {cube} in range({cubes}):"):
            self.say(f"atomic_add(tally_u32[@, 0], handed[@, {cube} * {units} + (UNIT_POS + 1) % {units}])")

    def uniform(self):
        """An i32 from 0 to 3. A compiler can prove that most are uniform, but not those of `echoes`."""
        step = f"steps[CUBE_POS, {self.pick(*range(STEPS))}]"
        options = [step, step, "k", "(k - 1)", "i32(CUBE_POS)", *self.uniforms[-2:] * 2]
        options += [f"i32({self.board}[{self.pick(0, -1)}] % 4)"] if self.board else []
        options += ["echoes[CUBE_POS, UNIT_POS]"] * self.pick(0, 0, 1)
        return self.pick("{}", "{}", "{}", f"({{}} + {step}) % 4").format(self.pick(*options))

    def uniform_condition(self):
        simple = f"{self.uniform()} {self.pick('> 0', '> 0', '> 1', '!= 1', '< 2', '== 2')}"
        return self.pick(simple, simple, simple, f"{simple} {self.pick('and', 'or')} {self.uniform()} > 1")

    def cube_block(self, depth):
        with self.having(uniforms=self.uniforms):
            for _ in range(self.pick(1, 2, 2, 3)):
                self.cube_statement(depth)
        if self.pick(True, False):  # paths that part just before a join are what compilers for CPUs get wrong
            self.pick(self.branch, self.branch, self.match, self.loop)(1)

    def cube_statement(self, depth):
        simple = [self.exchange, self.exchange, self.barrier, self.tree, self.leave, *[self.publish] * bool(self.board)]
        nesting = [self.cube_branch, self.cube_branch, self.cube_loop, self.cube_loop, self.cube_match, self.histogram]
        compound = [self.statement] * 3 + nesting * (depth > 0) + [self.plane_statement] * 5 * self.palette.planes
        action = self.pick(*simple, *compound)
        action(max(depth, 1)) if action in compound else action()

    def barrier(self):
        self.say("sync_cube()")

    def done_reading(self):
        if self.repeats or self.pick(True, False):
            self.barrier()

    def exchange(self):
        tile, units = self.new("t"), self.palette.units
        second = self.pick("", "", ", 2")
        self.say(f"{tile.name} = shared({self.spelt(tile)}, {units}{second})")
        for column in (", 0", ", 1") if second else ("",):
            self.say(f"{tile.name}[UNIT_POS{column}] = {self.like(tile, 1)}")
        self.barrier()
        self.define(tile, f"{tile.name}.flat[{self.small(units * (2 if second else 1))}]")
        self.done_reading()

    def open_board(self):
        self.board = self.name("board")
        self.say(f"{self.board} = shared(u32, {self.palette.units})")
        self.say(f"{self.board}[UNIT_POS] = {self.value('u32', False, 1)}")
        self.barrier()

    def publish(self):
        self.barrier()
        with self.under(f"if {self.pick('True', 'UNIT_POS == 0', self.value('bool', False, 1))}:"):
            self.say(f"{self.board}[UNIT_POS] += trace")
        self.barrier()

    def tree(self):
        tile, stride, units = self.name("t"), self.name("stride"), self.palette.units
        self.say(f"{tile} = shared(u32, {units})")
        self.say(f"{tile}[UNIT_POS] = trace ^ {self.value('u32', False, 1)}")
        self.barrier()
        self.say(f"{stride} = i32({1 << (units - 1).bit_length() >> 1})")
        with self.under(f"while {stride} > 0:"):
            with self.under(f"if UNIT_POS < {stride} and UNIT_POS + {stride} < {units}:"):
                self.say(f"{tile}[UNIT_POS] += {tile}[UNIT_POS + {stride}]")
            self.barrier()
            self.say(f"{stride} //= 2")
        self.say(f"trace += {tile}[0]")
        self.done_reading()

    def histogram(self, depth):
        bins, cell = self.new("t", self.pick(*self.palette.tallies), False), self.name("i")
        self.say(f"{bins.name} = shared({bins.type}, {len(COMMUTING)})")
        with self.under(f"for {cell} in range(UNIT_POS, {len(COMMUTING)}, CUBE_DIM):"):
            self.say(f"{bins.name}[{cell}] = {bins.type}(341)")
        self.barrier()
        with self.having(tallies=[(bins.name, bins.type)]):
            self.atomic()
            self.statement(depth)
            self.atomic()
        self.barrier()
        self.define(bins, f"{bins.name}[unit % {len(COMMUTING)}]")
        self.done_reading()

    def leave(self):
        with self.under(f"if {self.uniform()} == 3:"):
            if self.pick(True, True, False):
                self.say("digest[@, unit] = trace")
            self.say(self.pick("break", "continue", "break", "continue", "return") if self.repeats else "return")

    def cube_branch(self, depth):
        with self.under(f"if {self.uniform_condition()}:"):
            self.cube_block(depth - 1)
        if self.pick(True, False, False):
            with self.under("else:"):
                self.cube_block(depth - 1)

    def cube_match(self, depth):
        with self.under(f"match {self.uniform()}:"):
            for pattern in ("1", "0 | 3", "_")[: self.pick(2, 3)]:
                with self.under(f"case {pattern}:"):
                    self.cube_statement(depth - 1)
                    self.note()

    def cube_loop(self, depth):
        counter, is_while = self.name("i"), self.pick(True, False, False)
        if is_while:
            self.say(f"{counter} = i32({self.uniform()})")
        header = f"for {counter} in range({self.pick(self.uniform(), self.uniform(), 2, 3)}):"
        with (
            self.under(f"while {counter} > 0:" if is_while else header),
            self.having(repeats=True, uniforms=[*self.uniforms, counter]),
        ):
            if is_while:
                self.say(f"{counter} -= 1")
            self.cube_block(depth - 1)
            if self.pick(True, False, False):  # after the last barrier, so that it skips none
                with self.under(f"if {self.value('bool', False, 1)}:"):
                    self.say("continue")
                self.note()

    # Planes

    def plane_statement(self, depth):
        simple = [self.combine, self.combine, self.shuffle, self.shuffle, self.vote, self.plane_exchange]
        action = self.pick(*simple, *[self.plane_branch] * 2 * (depth > 0))
        action() if action in simple else action(depth)

    def plane_branch(self, depth):
        header = self.pick(
            f"if PLANE_POS % 2 == {self.pick(0, 1)}:",
            f"if plane_any({self.value('bool', False, 1)}):",
            f"for {self.name('i')} in range(i32(PLANE_POS) % 3 + {self.uniform()} % 2):",
        )
        with self.under(header):
            self.plane_statement(depth - 1)
            self.statement(1)

    def present(self):
        return f"min(PLANE_DIM, {self.palette.units} - PLANE_POS * PLANE_DIM)"

    def combine(self):
        op = self.pick("sum", "sum", "inclusive_sum", "exclusive_sum", "prod", "min", "max")
        types = {"prod": ["u32", "u64"], "min": [*INTEGERS, "f32", "f16"], "max": [*INTEGERS, "f32", "bf16"]}
        local = self.new("v", self.pick(*types.get(op, ["u32", "i32", "u64", "f32"])))._replace(grade=FINITE)
        value = self.value(local.type, local.is_line, 1, TAME)
        self.define(local, f"plane_{op}({value}{' % 1000' if local.type == 'i32' else ''})")

    def shuffle(self):
        local, moved, distance = self.new("v"), self.name("moved"), self.pick(1, 2, 3)
        anyone = f"i32({self.small(128)}) % {self.present()}"
        op, operand, source = self.pick(
            ("broadcast", f"{self.uniform()} % {self.present()}", "0"),
            ("shuffle", anyone, "0"),
            ("shuffle_xor", distance, f"(UNIT_POS_PLANE ^ {distance})"),
            ("shuffle_up", distance, f"UNIT_POS_PLANE - {distance}"),
            ("shuffle_down", distance, f"UNIT_POS_PLANE + {distance}"),
        )
        self.say(f"{moved} = plane_{op}({self.like(local, 1)}, {operand})")
        self.define(local, f"{moved} if 0 <= {source} < {self.present()} else {self.like(local, 0)}")

    def vote(self):
        condition = self.value("bool", False, 1)
        word = self.pick(
            f"u32(plane_any({condition}))",
            f"u32(plane_all({condition}))",
            f"sum(plane_ballot({condition}))",
            "plane_sum(u32(plane_elect()))",  # which unit is elected is left open
        )
        self.define(self.new("v", "u32", False), word)

    def plane_exchange(self):
        tile = self.new("t", "u32", False)
        self.say(f"{tile.name} = shared(u32, {self.palette.units})")
        self.say(f"{tile.name}[UNIT_POS] = {self.like(tile, 1)}")
        self.say("sync_plane()")
        self.define(tile, f"{tile.name}[UNIT_POS - UNIT_POS_PLANE + (UNIT_POS_PLANE + 1) % {self.present()}]")
        self.say("sync_plane()")
