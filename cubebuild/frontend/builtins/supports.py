"""`supports(...)`. Its answer is a compile-time value, so the body is lowered again for the other answer."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from cubebuild.frontend.state import Compilation
from cubebuild.frontend.values import Value
from cubebuild.ir.alternatives import depending_on
from cubebuild.ir.nodes import Block
from cubebuild.ir.types import Type
from cubebuild.support.diagnostics import SpecError
from cubebuild.support.phrases import did_you_mean

if TYPE_CHECKING:
    from cubebuild.frontend.builtins.intrinsics import Site

MOST_QUESTIONS = 5  # on one path: each doubles the work
_PLAIN = ("planes", "wide_planes", "async_copies", "tensor_maps", "clusters", "fence")


def supports(site: "Site", /, feature: Value, operand: Value = None) -> bool:
    site.cx.require_kernel()
    match feature, operand:
        case Type(element, None), None:
            question = f"type {element}"
        case "mma", Type(element, None):
            question = f"mma {element}"
        case "planes", int():
            question = f"planes {operand:d}"
        case str(), None if feature in _PLAIN:
            question = feature
        case _:
            calls = ["T", '"mma", T', '"planes", 32', *(f'"{each}"' for each in _PLAIN)]
            forms = ", ".join(f"`supports({each})`" for each in calls)
            guess = did_you_mean(feature, _PLAIN) if isinstance(feature, str) and operand is None else ""
            raise site.error("`supports` does not know this feature", guess or f"it takes these forms: {forms}")
    answers = site.cx.compilation.answers
    if len({*answers, question} - {"wide_planes"}) > MOST_QUESTIONS:  # the library `reduce` asks that one
        raise site.error(f"a body can ask about at most {MOST_QUESTIONS} features")
    return answers.setdefault(question, False)


def for_every_answer(compilation: Compilation, lower: Callable[[], Block], given: dict[str, bool]) -> Block:
    """A depth-first search: answers "no" to all that is not `given`, then backtracks to try "yes" for each question."""
    answers = compilation.answers = dict(given)
    try:
        body = lower()
    except SpecError as failure:
        if not answers:
            raise
        setting = "; ".join(f"{question}: {'yes' if answer else 'no'}" for question, answer in answers.items())
        raise SpecError(*(each.noting(f"where `supports` answers {setting}") for each in failure.diagnostics)) from None
    asked = list(answers.items())
    for position in reversed(range(len(given), len(asked))):
        question = asked[position][0]
        other = for_every_answer(compilation, lower, dict(asked[:position]) | {question: True})
        body = depending_on(question, other, body)
    return body
