"""What became of each property of each variant."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from cubebuild.prove.doubts import Property
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.support.diagnostics import Diagnostic, SpecError
from cubebuild.support.grouping import grouped
from cubebuild.support.phrases import counted

Verdict = Literal["proved", "refuted", "unknown"]

_WORDS: dict[Verdict, str] = {"refuted": "REFUTED", "unknown": "unknown", "proved": "proved"}  # the worst first


class Finding(NamedTuple):
    verdict: Verdict
    problems: tuple[Diagnostic, ...] = ()  # the fault, or a warning for each place in doubt
    advice: str = ""  # with a test that has the fault
    sizes: Mapping[str, int] | None = None  # at which it has

    @property
    def message(self) -> str:
        return "\n".join(filter(None, (str(SpecError(*self.problems)), self.advice)))


Findings = dict[Property, Finding]


class Proof(NamedTuple):
    """The attempt at one variant."""

    spec: KernelSpec
    variant: Variant
    findings: Findings
    seconds: float  # that it took when it was made
    is_cached: bool = False

    @property
    def verdict(self) -> Verdict:
        return next(word for word in _WORDS if any(each.verdict == word for each in self.findings.values()))

    @property
    def subject(self) -> str:
        return f"{self.spec.name} [{self.variant.label}]" if self.variant.label else self.spec.name


def tally(verdicts: Iterable[Proof | Finding]) -> dict[Verdict, str]:
    """Such as "3 proved", for each verdict that occurs."""
    counts = Counter(each.verdict for each in verdicts)
    return {verdict: f"{counts[verdict]} {word}" for verdict, word in _WORDS.items() if counts[verdict]}


def by_kernel(proofs: Iterable[Proof]) -> list[list[Proof]]:
    return list(grouped(proofs, lambda proof: proof.spec.path).values())


class Place(NamedTuple):
    """One line at which a property is not proved, as the first of the variants that share it has it."""

    proof: Proof
    claim: Property
    problem: Diagnostic
    advice: str

    @property
    def title(self) -> str:
        return f"{self.proof.subject}: {self.claim}"

    @property
    def message(self) -> str:
        return "\n".join(filter(None, (self.problem.render(), self.advice)))


def places(proofs: Iterable[Proof], verdict: Verdict) -> list[Place]:
    found = (
        Place(proof, property, problem, finding.advice)
        for proof in proofs
        for property, finding in proof.findings.items()
        for problem in finding.problems
        if finding.verdict == verdict
    )

    def line_of(place: Place) -> tuple[object, ...]:
        """A fault's message has numbers, which differ between variants. A doubt's may be that of several properties."""
        return place.proof.spec.path, place.problem.span, place.problem.message if verdict == "unknown" else place.claim

    merged = []
    for first, *others in grouped(found, line_of).values():
        more = len({each.proof.variant.symbol for each in others} - {first.proof.variant.symbol})
        note = f"likewise in {counted(more, 'more variant')}"
        merged.append(first._replace(problem=first.problem.noting(note)) if more else first)
    return merged


def beyond_proof(proofs: Iterable[Proof]) -> list[str]:
    """A line for each kernel of which some target runs the user's own file in place of the body."""
    lines = []
    for own in by_kernel(proofs):
        stages = [stage for proof in own for stage in proof.variant.strategy.stages if stage.body]
        if targets := dict.fromkeys(target for stage in stages for target in stage.sources):
            lines.append(f"not covered: the files of `{own[0].spec.name}` for {', '.join(targets)}")
    return lines
