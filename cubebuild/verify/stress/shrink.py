"""Makes a failing test as small and as plain as it can be while it still fails."""

import math
import textwrap
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from itertools import chain, product
from typing import NamedTuple

from cubebuild.arrays import convert, numbers
from cubebuild.spec.binding import shape_of
from cubebuild.support.diagnostics import Diagnostic
from cubebuild.verify.literals import written_out
from cubebuild.verify.stress.probes import Discarded, Probe, Prober
from cubebuild.verify.tolerance import MOST_ERROR
from cubebuild.verify.trial import Trial

_MOST_ATTEMPTS = 250
_MOST_NUMBERS_WRITTEN_OUT = 24  # of one input
_SMALL_SIZES = 8  # up to here, every size is tried
_CANCELS = (
    "For these values `compute` cancels: they settle the result, but its steps lose it to rounding. "
    "Subtract before you multiply, as `var(x)` does in place of `mean(x * x) - mean(x) ** 2`."
)


class Failure(NamedTuple):
    probe: Probe
    trial: Trial
    problems: list[Diagnostic]


async def shrink(failure: Failure, prober: Prober, run: Callable[[Trial], Awaitable[list[Diagnostic]]]) -> Failure:
    """Each step is a test that ran, failed, and would have passed with any sound kernel."""
    tried = {repr(failure.probe)}

    async def first_to_fail(candidates: Iterator[Probe]) -> Failure | None:
        for probe in candidates:
            if len(tried) > _MOST_ATTEMPTS:
                break
            if repr(probe) not in tried:
                tried.add(repr(probe))
                with suppress(Discarded):
                    if problems := await run(trial := prober.trial(probe)):
                        return Failure(probe, trial, problems)
        return None

    while simpler := await first_to_fail(_smaller(failure.probe, prober)):
        failure = simpler
    if failure.probe.inputs:  # then its values matter, and are worth seeing
        while simpler := await first_to_fail(chain(_cropped(failure, prober), _plainer(failure, prober))):
            failure = simpler
    return failure


def advice(probe: Probe, prober: Prober) -> str:
    """The test, indented as the spec's own are."""
    document = prober.spec.document
    first = document.span("tests")
    margin = first.column - 1 if first.text.lstrip().startswith("-") else 2
    atol = prober.stated_atols.get(repr(probe))
    stated = (f"\n  atol: {atol:.2e}" if atol else "") + f"\n  rtol: {MOST_ERROR}" * (repr(probe) in prober.loosened)
    item = textwrap.indent(prober.text(probe) + stated, " " * margin)
    text = f"To keep this case, add it to `tests`:\n\n{item}"
    if atol:
        text += f"\n\n{_CANCELS}"
    if unstated := [name for name in probe.inputs if name not in prober.ranges]:
        text += f"\n\nIf the kernel is not meant for such values, say so: `ranges: {{{unstated[0]}: [LOW, HIGH]}}`."
    return text


def _smaller(probe: Probe, prober: Prober) -> Iterator[Probe]:
    for name in probe.inputs:
        yield probe._replace(inputs={other: data for other, data in probe.inputs.items() if other != name})
    for name, size in sorted(probe.sizes.items(), key=lambda item: -item[1]):
        equals = [other for other in probe.sizes if probe.sizes[other] == size]
        steps = (size - (size >> shift) for shift in range(1, size.bit_length()))
        for value in sorted({*range(_SMALL_SIZES + 1), *prober.space.values[name], *steps}):
            for names in ([name], equals) if value < size else ():
                if prober.space.allows(sizes := probe.sizes | dict.fromkeys(names, value)):
                    yield probe._replace(sizes=sizes)


def _cropped(failure: Failure, prober: Prober) -> Iterator[Probe]:
    """Cuts an end off small inputs. Drawing them afresh at a smaller size would lose the values that matter."""
    probe, inputs = failure.probe, failure.trial.case.inputs
    if any(array.size > _MOST_NUMBERS_WRITTEN_OUT for array in inputs.values()):
        return
    for name, size in probe.sizes.items():
        smaller = (probe.sizes | {name: value} for value in range(1, min(size, _MOST_NUMBERS_WRITTEN_OUT)))
        for sizes, keeps_start in product(filter(prober.space.allows, smaller), (True, False)):
            cropped = {}
            for tensor in (prober.parameters[key] for key in inputs):
                array = inputs[tensor.name]
                lengths = zip(shape_of(tensor, sizes), array.shape, strict=True)
                if cuts := tuple(slice(new) if keeps_start else slice(old - new, old) for new, old in lengths):
                    cropped[tensor.name] = written_out(array[cuts], tensor.type.element)
            yield Probe(sizes, {**probe.inputs, **cropped})


def _plainer(failure: Failure, prober: Prober) -> Iterator[Probe]:
    """Writes out each small input, and then simplifies its numbers one by one."""
    probe, case = failure.probe, failure.trial.case
    for name, domain in prober.domains(probe.sizes).items():
        element = prober.parameters[name].type.element
        array = numbers(case.given(prober.parameters[name]), element)
        if not 0 < array.size <= _MOST_NUMBERS_WRITTEN_OUT:
            continue
        options = [array]
        for position, number in enumerate(array.ravel().tolist()):
            ladder = [0, 1, *([round(number)] if isinstance(number, float) and math.isfinite(number) else [])]
            for plain in ladder[: ladder.index(number)] if number in ladder else ladder:
                if domain.holds(plain):
                    options.append(array.copy())
                    options[-1].flat[position] = plain
        for option in options:
            yield probe._replace(inputs={**probe.inputs, name: written_out(convert(option, element), element)})
