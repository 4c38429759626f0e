"""Chooses the made-up tests of each variant, and adds them to a suite."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from random import Random
from typing import IO, NamedTuple

from cubebuild.ir.types import F64
from cubebuild.spec.compute.computation import Reduction, Structure
from cubebuild.spec.model import Test
from cubebuild.support.diagnostics import Diagnostic
from cubebuild.verify.oracle import NOT_RUN, Oracle
from cubebuild.verify.python.runner import PythonRunner
from cubebuild.verify.stress.data import (
    GENTLE,
    HARSH,
    HUDDLED,
    HUDDLED_DOUBLES,
    MILD,
    NOT_FINITE,
    TENTHS,
    USUAL,
    expression,
)
from cubebuild.verify.stress.probes import Discarded, Probe, Prober
from cubebuild.verify.stress.sizes import Sizes
from cubebuild.verify.suite import NOT_FINITE_TEST, StoredTrial, Subject, Suite, store_trial

_MOST_SIZE_CASES = 80  # for each variant, beyond the smallest and the largest of each size
_CASES_OF_A_KIND = 3


class StressCounts(NamedTuple):
    kept: Counter[str]  # by kernel
    discarded: Counter[str]  # by reason


def add_stress(suite: Suite, store: IO[bytes], seed: int, python: PythonRunner | None = None) -> StressCounts:
    counts = StressCounts(Counter(), Counter())
    for position, subject in enumerate(suite.subjects):
        spec, variant, program = subject.kernel.spec, subject.variant, subject.program
        oracle = Oracle(spec, variant, program.signature, python)
        if oracle.is_withheld:
            _warn(suite, subject, NOT_RUN, "")
            continue
        if not (oracle.covers_all or any(test.expects_nothing for test in spec.tests)):
            help = "made-up tests are held to `compute`, `ensure` or `reference`"
            _warn(suite, subject, "`compute` does not give all of its outputs", help)
            continue
        prober = Prober(program, oracle)
        campaign = _Campaign(prober, Random(f"{seed} {spec.name} {variant.label}"), store, counts.discarded)
        groups = {
            "stress: sizes": campaign.sizes(),
            "stress: values": [
                *campaign.values(MILD if prober.is_blind_to_rounding else HARSH),
                *campaign.long_sums(),
                *campaign.huddled(),
            ],
            NOT_FINITE_TEST: campaign.not_finite(),
        }
        for name, trials in groups.items():
            if trials:
                test = Test(name, spec.span, {}, {}, {}, {}, None, None, ("stress", name), not oracle.covers_all)
                subject.tests.append((test, trials))
                counts.kept[spec.name] += len(trials)
        suite.subjects[position] = subject._replace(prober=prober)
        if not any(groups.values()):
            help = "`ranges` can say which inputs are valid, and a test's `sizes` which sizes are"
            _warn(suite, subject, f"no made-up test was usable for {variant.label or 'it'}", help)
    return counts


def _warn(suite: Suite, subject: Subject, reason: str, help: str) -> None:
    spec = subject.kernel.spec
    warning = Diagnostic(f"`{spec.name}` is not stressed: {reason}", spec.span, help, severity="warning")
    if warning not in suite.warnings:
        suite.warnings.append(warning)


class _Campaign:
    def __init__(self, prober: Prober, random: Random, store: IO[bytes], discarded: Counter[str]) -> None:
        self.prober = prober
        self.space = prober.space
        self.random = random
        self.store = store
        self.discarded = discarded
        self.seen: set[str] = set()

    def sizes(self) -> list[StoredTrial]:
        """Each size at each of its edges in turn, with well-conditioned data. The smallest tests come first."""
        values = self.space.values
        ends = [{name: value} for name, each in values.items() for value in (*each[:2], *each[-1:])]
        inner = [{name: value} for name, each in values.items() for value in each[2:-1]]
        focuses = [*ends, *self.random.sample(inner, min(len(inner), _MOST_SIZE_CASES))] or [{}]
        shapes = (sizes for fixed in focuses if (sizes := self.space.around(fixed, self.random)) is not None)
        trials = []
        for sizes in sorted(shapes, key=self.space.cost):
            attempts = (self.attempt(sizes, dict.fromkeys(self.prober.parameters, kind)) for kind in GENTLE)
            trials += next(filter(None, attempts), [])
        return trials

    def values(self, kinds: Sequence[str]) -> list[StoredTrial]:
        """Each kind of data in all inputs at once, and in one alone."""
        names = [name for name, parameter in self.prober.parameters.items() if parameter.is_input]
        trials = []
        for kind in kinds:
            for turn, sizes in enumerate(self.shapes()):
                chosen = dict.fromkeys(names, kind)
                if turn and names:
                    chosen = dict.fromkeys(names, self.random.choice(GENTLE)) | {names[turn % len(names)]: kind}
                    self.random.shuffle(names)
                trials += self.attempt(sizes, chosen, needs_effect=True)
        return trials

    def long_sums(self) -> list[StoredTrial]:
        """Catches a sum that accumulates in a narrow float, whose error shows only after many terms."""
        parameters, terms = self.prober.parameters, self.prober.compute.terms() if self.prober.compute else ()
        outputs = (p.type.element.part or p.type.element for p in parameters.values() if p.is_output)
        sums = (isinstance(term, Reduction) or (isinstance(term, Structure) and term.op == "matmul") for term in terms)
        if not (any(element.is_float and element.bits < 32 for element in outputs) and any(sums)):
            return []
        shapes = filter(None, (self.space.with_one_long(name, self.random) for name in self.space.values))
        return [trial for sizes in shapes for trial in self.attempt(sizes, dict.fromkeys(parameters, TENTHS))]

    def huddled(self) -> list[StoredTrial]:
        """Catches a formula that cancels. No size is left to chance, since one element has no spread to lose."""
        if (sizes := self.space.modest(self.random)) is None:
            return []
        names = [name for name, parameter in self.prober.parameters.items() if parameter.is_input]
        tensors = [name for name in names if self.prober.parameters[name].is_tensor]
        if self.prober.is_blind_to_rounding:  # then nothing tells whether such integers would overflow
            tensors = [name for name in tensors if not self.prober.parameters[name].type.element.is_int]
        groups = [tensors, *([name] for name in tensors if tensors[1:])]
        kinds = HUDDLED_DOUBLES if self.prober.precision == F64 else HUDDLED
        choices = (dict.fromkeys(group, kind) for kind in kinds for group in groups)
        return [trial for each in choices for trial in self.attempt(sizes, each, needs_effect=True)]

    def not_finite(self) -> list[StoredTrial]:
        admitted = (self.admits_specials(sizes) for sizes in self.shapes())
        return self.values(NOT_FINITE) if any(admitted) else []

    def admits_specials(self, sizes: Sizes) -> bool:
        with suppress(Discarded):
            return any(domain.specials for domain in self.prober.domains(sizes).values())
        return False

    def shapes(self) -> Iterator[Sizes]:
        for _ in range(_CASES_OF_A_KIND):
            if (sizes := self.space.around({}, self.random)) is not None:
                yield sizes

    def attempt(self, sizes: Sizes, kinds: Mapping[str, str], needs_effect: bool = False) -> list[StoredTrial]:
        """The trial, unless it is discarded or has been made before."""
        try:
            domains = self.prober.domains(sizes).items()
            written = {name: expression(kinds.get(name, USUAL), domain, self.random) for name, domain in domains}
            probe = Probe(sizes, {name: text for name, text in written.items() if text is not None})
            if repr(probe) in self.seen or (needs_effect and not probe.inputs):
                return []
            self.seen.add(repr(probe))
            return [store_trial(self.prober.trial(probe), self.store, probe)]
        except Discarded as reason:
            self.discarded[str(reason)] += 1
            return []
