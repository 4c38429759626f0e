"""From the engine's doubts to verdicts. A property with no doubt is proved, and only a replay can refute one."""

from collections.abc import Sequence

from cubebuild.ir.program import Program
from cubebuild.prove.doubts import Doubt, Property
from cubebuild.prove.replay import Counterexample, Miss, Replayer
from cubebuild.prove.results import Finding, Findings
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.support.diagnostics import Diagnostic, Span

_MOST_REPLAYS = 16  # for one property

_MORE_TIME = "`--timeout SECONDS` allows more"
_LEMMA = "if it cannot happen, say why: under `require` or `ranges`, or with an `assert` that can be proved"


def judge(spec: KernelSpec, variant: Variant, program: Program, doubts: Sequence[Doubt]) -> Findings:
    replayer = Replayer(spec, variant, program, {each.span for each in doubts if each.property is Property.OVERFLOW})
    refuted: dict[Property, Counterexample] = {}
    outcomes: dict[str, Counterexample | Miss] = {}  # by witness
    misses: dict[int, str] = {}  # by doubt
    for property in Property:
        tries = [
            (rank, number, witness)
            for number, doubt in enumerate(doubts)
            for rank, witness in enumerate(doubt.witnesses)
            if doubt.property is property
        ]
        for _, number, witness in sorted(tries, key=lambda each: each[:2])[:_MOST_REPLAYS]:
            if property in refuted:
                break
            if repr(witness) not in outcomes:
                outcomes[repr(witness)] = replayer.replay(witness, refuted)
            if isinstance(outcome := outcomes[repr(witness)], Counterexample):
                refuted.setdefault(outcome.property, outcome)
                outcome = Miss(f"its replay first meets the fault at {outcome.problem.span}")
            misses.setdefault(number, outcome.why)
    findings = unreplayed(variant, doubts, [misses.get(number, "") for number in range(len(doubts))])
    return findings | {key: Finding("refuted", (one.problem,), one.advice, one.sizes) for key, one in refuted.items()}


def unreplayed(variant: Variant, doubts: Sequence[Doubt], reasons: Sequence[str]) -> Findings:
    """With what is known of the replay of each doubt."""
    problems: dict[Property, list[Diagnostic]] = {property: [] for property in Property}
    for doubt, reason in zip(doubts, reasons, strict=True):
        problem = _warning(variant, doubt.reason, doubt.span, _MORE_TIME if doubt.timed_out else _LEMMA)
        problem = problem.noting("the other access is here", doubt.other) if doubt.other else problem
        problems[doubt.property].append(problem.noting(reason) if reason else problem)
    return {key: Finding("unknown" if own else "proved", tuple(dict.fromkeys(own))) for key, own in problems.items()}


def all_unknown(variant: Variant, reason: str, span: Span) -> Findings:
    headline, _, details = reason.strip().partition("\n")
    problem = _warning(variant, headline, span, "")
    return dict.fromkeys(Property, Finding("unknown", (problem.noting(details) if details else problem,)))


def _warning(variant: Variant, reason: str, span: Span, help: str) -> Diagnostic:
    problem = Diagnostic(f"unknown: {reason}", span, help, severity="warning")
    return problem.noting(f"with {variant.label}") if variant.label else problem
