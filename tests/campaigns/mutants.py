"""Plants one bug at a time in the shipped kernels, and requires that `prove` proves none free of a fault that it has.

    python tests/campaigns/mutants.py [--count 500] [--seed 1] [--proved-only] [SPEC...]

A mutant counts if the simulator finds a race, a stray index, a divergent barrier or a division by zero in it, on the
smaller of its spec's tests. The engine must then doubt that property, or this exits with 1. A doubt shows little where
the kernel itself is not proved, so `--proved-only` leaves those out, at the cost of proving each.
"""

import argparse
import itertools
import math
import random
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from cubebuild.frontend import build_program
from cubebuild.ir import build
from cubebuild.ir.nodes import Apply, Barrier, If, Jump, Range, Return
from cubebuild.ir.rewrite import Rewriter
from cubebuild.ir.tiles import EVERY
from cubebuild.passes.analysis.integers import is_scalar_int
from cubebuild.project.compile import load_spec
from cubebuild.prove.doubts import Property
from cubebuild.prove.engine import examine
from cubebuild.prove.ranges import ranges_of
from cubebuild.prove.replay.replayer import PROPERTIES
from cubebuild.reference.cases import Case
from cubebuild.simulator import Fault, simulate
from cubebuild.simulator.features import distinct_runs
from cubebuild.spec.binding import UnmetRequirement, resolve_sizes
from cubebuild.spec.test_data import selects
from cubebuild.spec.variants import expand
from cubebuild.support.diagnostics import SpecError
from cubebuild.tables import DIVISIONS
from cubebuild.verify.oracle import Oracle

KERNELS = Path(__file__).parents[2] / "specs/kernels"
SOUGHT = (Property.RACES, Property.BOUNDS, Property.BARRIERS, Property.DIVISION)

_LARGEST_TEST = 40_000  # the product of its sizes
_TESTS, _TRIES, _KEPT = 2, 12, 4  # for each variant: the tests that are run, the mutants tried, and the most that count
_STEPS = 2_000
_OTHER_SIDE = {"lt": "le", "le": "lt", "gt": "ge", "ge": "gt"}


class _Mutator(Rewriter):
    """Lists each bug that could be planted, and plants the one whose number is `chosen`.

    It changes only what a body can say: the extents and strides of a view are the front end's own.
    """

    def __init__(self, chosen=None):
        super().__init__(iter(()))
        self.chosen, self.bugs = chosen, []

    def program(self, program):
        return program._replace(kernels=tuple(each._replace(body=self.block(each.body)) for each in program.kernels))

    def plants(self, kind, span):
        self.bugs.append((kind, span))
        return len(self.bugs) - 1 == self.chosen

    def statement(self, statement):
        plants = partial(self.plants, span=statement.span)
        match statement:
            case Barrier() if plants("dropped barrier"):
                return
            case If(Apply(), then, ()) if plants("dropped guard"):
                self.emit(*(() if then and isinstance(then[-1], Return | Jump) else then))
                return
            case If(Apply() as condition, then, ()) if plants("early return"):
                self.emit(If(build.negate(condition), (Return(),), (), statement.span), *then)
                return
            case Range() if plants("off by one"):
                statement = replace(statement, stop=build.apply("add", statement.stop, 1))
            case Range() if build.number(statement.step) not in (1, -1) and plants("wrong stride"):
                statement = replace(statement, step=build.apply("sub", statement.step, 1))
        super().statement(statement)

    def apply(self, expr):
        op, args, plants = expr.op, expr.args, partial(self.plants, span=expr.span)
        if op in ("if", "and") and plants("dropped guard"):
            return args[1]
        if all(map(is_scalar_int, args)):
            if op in ("min", "max", "clamp") and plants("dropped guard"):
                return args[0]
            if op in _OTHER_SIDE and plants("off by one"):
                return replace(expr, op=_OTHER_SIDE[op])
            if (op == "mul" and plants("wrong stride")) or (op in DIVISIONS and plants("off by one")):
                return replace(expr, args=(args[0], build.apply("sub", args[1], 1)))
        return super().apply(expr)

    def access(self, access):
        def changed(subscript):
            index = subscript.index
            if index != EVERY and self.plants("off by one", access.span):
                return replace(subscript, index=build.apply("add" if self.chosen % 2 else "sub", index, 1))
            return replace(subscript, index=self.expr(index))

        return replace(access, subscripts=tuple(map(changed, access.subscripts)))


class Outcome(NamedTuple):
    subject: str
    bug: str
    line: int
    property: Property
    verdict: str  # in capitals if it is wrong


def _small_cases(spec, variant, program):
    """The largest of the small ones, which reach the most code. A test's own data need not be within `ranges`."""
    oracle, found = Oracle(spec, variant, program.signature), []
    for test in (each for each in spec.tests if selects(each, variant) and not each.inputs.keys() & spec.ranges.keys()):
        for sizes in itertools.product(*test.sizes.values()):
            if (cost := math.prod(sizes)) <= _LARGEST_TEST:
                one = {name: (size,) for name, size in zip(test.sizes, sizes, strict=True)}
                found.append((cost, test._replace(sizes=one, expect={}, expects_nothing=True)))
    for _, test in sorted(found, key=lambda each: -each[0]):
        with suppress(SpecError):
            yield from (case for case in oracle.cases(test) if isinstance(case, Case))


def _widths(program, case):
    for width in (32, 64, 8, 1):
        with suppress(UnmetRequirement):
            resolve_sizes(program.signature, {}, {**case.values, "PLANE_DIM": width})
            yield width


def _first_fault(program, cases):
    for case in cases:
        for width, features in distinct_runs(program, itertools.islice(_widths(program, case), 1)):
            tensors = {each.name: case.contents(each).copy() for each in program.signature.tensors}
            try:
                simulate(program, tensors, case.values, plane_dim=width, features=features, step_limit=_STEPS)
            except Fault as fault:
                return fault
    return None


def _outcomes_for(spec, variant, choices, seconds, proved_only):
    program = build_program(spec, variant).with_assertions()
    cases = [*itertools.islice(_small_cases(spec, variant, program), _TESTS)]
    if not cases or _first_fault(program, cases):  # at this step limit
        return
    ranges = ranges_of(spec, variant, program.signature)
    doubts = partial(examine, ranges=ranges, seconds=seconds, witnesses=False)
    is_proved = cache(lambda property: not doubts(program, only=property))
    (survey := _Mutator()).program(program)
    # Each kind of bug is as likely as any other, however few places there are for it.
    places = Counter(kind for kind, _ in survey.bugs)
    order = sorted(enumerate(survey.bugs), key=lambda each: choices.expovariate(1 / places[each[1][0]]))
    for number, (bug, span) in order[:_TRIES]:
        try:
            mutant = _Mutator(number).program(program)
        except SpecError:  # as with a constant that no longer fits
            continue
        property = (fault := _first_fault(mutant, cases)) and PROPERTIES.get(fault.kind)
        if property in SOUGHT and (not proved_only or is_proved(property)):
            found = doubts(mutant, only=property)
            verdict = "PROVED" if not found else "doubted, for lack of time" if found[0].timed_out else "doubted"
            yield Outcome(f"{spec.name} [{variant.label}]", bug, span.line, property, verdict)


def outcomes(paths, seed, seconds=1.0, proved_only=False):
    """Goes round the kernels, with another of each one's variants every time, until none is left."""
    choices = random.Random(seed)

    def each_variant(path):
        spec = load_spec(path)
        variants = [each for each in expand(spec, {}, True) if each.strategy.runs_on("sim")]
        for variant in choices.sample(variants, len(variants)):
            yield itertools.islice(_outcomes_for(spec, variant, choices, seconds, proved_only), _KEPT)

    kernels = [each_variant(path) for path in choices.sample(paths, len(paths))]
    while kernels:
        if (own := next(kernel := kernels.pop(0), None)) is not None:
            yield from own
            kernels.append(kernel)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("specs", nargs="*", type=Path, default=sorted(KERNELS.rglob("*.yaml")))
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--timeout", type=float, default=1.0, help="seconds for each query")
    parser.add_argument("--proved-only", action="store_true")
    options, found = parser.parse_args(), []
    everything = outcomes(options.specs, options.seed, options.timeout, options.proved_only)
    for each in itertools.islice(everything, options.count):
        print(f"{each.subject}: {each.bug} at line {each.line}: {each.property} {each.verdict}", flush=True)
        found.append(each)
    for field in ("bug", "property", "verdict"):
        print(", ".join(f"{count} {name}" for name, count in Counter(getattr(each, field) for each in found).items()))
    variants = len({each.subject for each in found})
    print(f"{len(found)} faulty mutants of {variants} variants, in {time.process_time():.0f} s of processor time")
    return len(found) < options.count or any(each.verdict.isupper() for each in found)


if __name__ == "__main__":
    sys.exit(main())
