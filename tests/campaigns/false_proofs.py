"""Holds the engine of `prove` against the simulator, on random bodies of integers, loops, exits and barriers.

    python tests/campaigns/false_proofs.py FIRST_SEED END_SEED

A random fault is mostly too blunt to test a prover. So a body has no fault but at one probe, and the probe is fitted to
what the simulator saw there: it asserts that a value is not one that it took, or has only the units that saw that value
meet or write. The simulator must then fault, and the engine must doubt the same property.
"""

import random
import sys
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from building import program_of

from cubebuild.prove.doubts import Property
from cubebuild.prove.engine import examine
from cubebuild.simulator.faults import Fault, FaultKind
from cubebuild.simulator.launch import simulate

PARTS = {
    "args": "{k: i32, at: 'in i32[n]', y: 'inout i32[4]'}",
    "launch": "{cube_dim: 4, cubes: 2}",
    "more": "require: [1 <= n <= 6, -4 <= k <= 4, PLANE_DIM == 2]",
}
PROPERTIES = {
    FaultKind.RACE: Property.RACES,
    FaultKind.DIVERGENCE: Property.BARRIERS,
    FaultKind.ASSERTION: Property.ASSERTIONS,
}
FORMS = (
    *("({} + {})", "({} - {})", "({} + {})", "({} * 3)", "({} // 2)", "({} % 3)", "({} // -3)", "({} % n)", "(-{})"),
    *("({} * k)", "min({}, {})", "max({}, {})", "({} & {})", "({} ^ {})", "({} >> 1)", "(({} & 7) << ({} & 3))"),
    *(
        "i32(u8({}) + u8(200))",
        "i32(u32({}) >> 30)",
        "i32(i8({} * 50))",
        "ceil_div({}, n)",
    ),
)
IN_A_KERNEL = ("at[{} % n]", "f(i32({}), i32({}), n, k)")
PROBE = "PROBE"


class Writer:
    def __init__(self, choices, varying, is_function=False):
        self.choices, self.varying, self.is_function, self.counters = choices, varying, is_function, 0

    def value(self, names, depth=2):
        choose = self.choices
        if depth == 0 or choose.random() < 0.35:
            if choose.random() < self.varying:
                return choose.choice(["UNIT_POS", "UNIT_POS", "PLANE_POS", "CUBE_POS"])
            return choose.choice([*names, *names, "n", "k", str(choose.randint(0, 4))])
        form = choose.choice(FORMS if self.is_function else FORMS + IN_A_KERNEL)
        return form.format(*(self.value(names, depth - 1) for _ in range(form.count("{}"))))

    def condition(self, names):
        operator = self.choices.choice(["<", ">", "<=", "==", "!="])
        other = "UNIT_POS" if self.choices.random() < 2 * self.varying else self.value(names, 1)
        return f"{self.choices.choice(names)} {operator} {other}"

    def block(self, names, depth, exits):
        return [line for _ in range(self.choices.randint(1, 3)) for line in self.statement(names, depth, exits)]

    def statement(self, names, depth, exits):
        def inner(names=names, exits=exits):
            return [f"  {line}" for line in self.block(names, depth - 1, exits)]

        choose, variable = self.choices, self.choices.choice("ab")
        kinds = ["set", "add", "add", "exit", *["if", "else", "for", "for", "while"] * (depth > 0)]
        kind = choose.choice(kinds + ["touch", "touch", "meet"] * (not self.is_function))
        self.counters += 1
        counter, in_loop = f"j{self.counters}", [*exits, "break", "break", "continue"]
        probe = [] if self.is_function else [f"{PROBE} {self.value(names, 1)}"]
        match kind:
            case "set" | "add":
                return [f"{variable} {'=' if kind == 'set' else '+='} {self.value(names, 1 + (kind == 'set'))}", *probe]
            case "exit":
                return [f"if {self.condition(names)}:", f"  {choose.choice(exits)}", *probe]
            case "if" | "else":
                return [f"if {self.condition(names)}:", *inner(), *(["else:", *inner()] * (kind == "else")), *probe]
            case "for":
                step = choose.choice(["1", "1", "2", "-1", "-2", "n", "(k | 1)"])
                head = f"for {counter} in range({self.value(names, 1)}, {self.value(names, 1)}, {step}):"
                return [head, *inner([*names, counter], in_loop), *probe]
            case "while":
                head = [f"{counter} = 0", f"while {counter} < 5 and {self.condition(names)}:", f"  {counter} += 1"]
                return [*head, *inner([*names, counter], in_loop), *probe]
            case "touch":
                return [f"TOUCH {self.value(names, 1)}"]
        return [f"MEET {choose.choice(['sync_cube()', 'sync_cube()', 'sync_plane()'])}"]


def filled(lines, **fillings):
    """Each mark gives way to its filling, which gets the mark's place and text. One with no filling does nothing."""

    def line_of(place, line):
        mark, _, text = line.strip().partition(" ")
        if mark not in (PROBE, "TOUCH", "MEET"):
            return line
        return line[: line.index(mark)] + (fillings.get(mark, lambda *_: None)(place, text) or "pass")

    return "\n".join(line_of(*each) for each in enumerate(lines))


def outcomes(seed, seconds=2):
    """For each probe that made the simulator fault: its property, whether the engine doubts that, and the body."""
    choices = random.Random(seed)
    varying = choices.choice([0.03, 0.1, 0.2])
    callee = Writer(choices, 0, True).block(["a", "b"], 2, ["return a", "return b + 1"])
    functions = "\n  ".join(["def f(a, b, n, k):", *callee, "return a - b"])
    writer = Writer(choices, varying)
    lines = ["s = shared(i32, 4)", f"a, b = i32({writer.value(['n'], 0)}), i32({writer.value(['k'], 0)})"]
    exits = [choices.choice(["return", "pass", "pass"])]  # after a `return`, most barriers are in doubt anyway
    if seed % 2:  # one loop alone, so that nothing else casts doubt on which units agree
        lines[1:] = ["a, b = i32(n), i32(k)", "for j in range(n):"]
        lines += [f"  {line}" for _ in range(2) for line in writer.block(["a", "b", "j"], 1, [*exits, "break"])]
    else:
        lines += [line for _ in range(2) for line in writer.block(["a", "b"], 2, exits)]
    lines.append(f"{PROBE} {choices.choice('ab')}")

    def built(**fillings):
        body = filled(lines, **fillings)
        return program_of(body, functions=functions, **PARTS), f"{functions}\n{body}"

    def run(program, printed=None):
        for n, k in calls:
            tensors = {"at": np.array(data[:n], np.int32), "y": np.zeros(4, np.int32)}
            try:
                simulate(program, tensors, {"n": n, "k": k}, plane_dim=2, on_print=printed or print, step_limit=500)
            except Fault as fault:
                return fault.kind
        return None

    calls = [(choices.randint(1, 6), choices.randint(-4, 4)) for _ in range(4)]
    data, seen = [choices.randint(-3, 6) for _ in range(6)], []
    if run(built(PROBE=lambda place, text: f"print({place}, {text})")[0], seen.append) or not seen:
        return
    counts = Counter(tuple(map(int, each.split()[-2:])) for each in seen)
    last = [each for each in sorted(counts) if each[0] == len(lines) - 1]
    places = last if last and choices.random() < 0.5 else sorted(counts)
    at, value = min(choices.sample(places, min(3, len(places))), key=counts.get)
    written = choices.choice([place for place, line in enumerate(lines) if "TOUCH" in line] or [0])
    for fillings in (
        {PROBE: lambda place, text: place == at and f"assert i32({text}) + k != {value} + k"},
        {PROBE: lambda place, text: place == at and f"if i32({text}) + k == {value} + k: sync_cube()"},
        {PROBE: lambda place, text: place == at and f"if i32({text}) + k == {value} + k: y[UNIT_POS] = 0"},
        {
            "MEET": lambda _, text: text,
            "TOUCH": lambda place, text: "s[UNIT_POS] = 0" if place == written else f"s[(UNIT_POS + {text}) % 4] = 1",
        },
    ):
        program, text = built(**fillings)
        if property := PROPERTIES.get(run(program)):
            yield property, bool(examine(program, {}, seconds, only=property, witnesses=False)), text


if __name__ == "__main__":
    tally = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        for property, is_doubted, text in outcomes(seed):
            tally[f"{property}: {'doubted' if is_doubted else 'FALSELY PROVED'}"] += 1
            if not is_doubted:
                print(f"seed {seed}: {property} is proved of\n{text}\n", flush=True)
    print(*sorted(f"{name} {count}" for name, count in tally.items()), sep="\n")
    sys.exit(any("FALSELY" in name for name in tally))
