"""The order of a program's launches, and which buffer each name stands for at each of them.

The simulator and every runner follow `turns`. A launcher prints the same steps, and the manifest stores them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from cubebuild.support.diagnostics import NOWHERE, Span
from cubebuild.symbolic.formula import Formula, Number


class Swap(NamedTuple):
    """Two names exchange their buffers. No data moves."""

    first: str
    second: str


class Repeat(NamedTuple):
    trips: Formula  # none are made if it is negative; a condition counts as 0 or 1
    steps: "tuple[Step, ...]"
    trip: str = ""  # the scalar that numbers them from 0, if any
    start: tuple[tuple[str, str], ...] = ()  # in trip 0, the first name, which no launch writes, is the second's buffer
    span: Span = NOWHERE


Step: TypeAlias = int | Swap | Repeat  # a number is a launch, by its position


class Turn(NamedTuple):
    """One run of one launch."""

    launch: int
    slots: tuple[int, ...]  # for each name, the position of the buffer that it stands for
    trips: Mapping[str, int]  # of the repeats round it


def turns(steps: Sequence[Step], names: Sequence[str], values: Mapping[str, Number]) -> Iterator[Turn]:
    """One at a time, as there may be millions. Each of `names` starts as the buffer at its own position."""
    position = {name: slot for slot, name in enumerate(names)}
    slots = list(range(len(names)))

    def follow(steps: Sequence[Step], trips: Mapping[str, int], lent: Mapping[int, int]) -> Iterator[Turn]:
        for step in steps:
            if isinstance(step, int):
                bound = (lent.get(name, slot) for name, slot in enumerate(slots)) if lent else slots
                yield Turn(step, tuple(bound), trips)
            elif isinstance(step, Swap):
                a, b = position[step.first], position[step.second]
                slots[a], slots[b] = slots[b], slots[a]
            else:
                at_first = {**lent, **{position[name]: position[source] for name, source in step.start}}
                for trip in range(int(step.trips.evaluate({**values, **trips}))):
                    inner = {**trips, step.trip: trip} if step.trip else trips
                    yield from follow(step.steps, inner, lent if trip else at_first)

    return follow(steps, {}, {})


def every_step(steps: Iterable[Step]) -> Iterator[Step]:
    """Each once, a repeat before those inside it."""
    for step in steps:
        yield step
        if isinstance(step, Repeat):
            yield from every_step(step.steps)


def repeats(steps: Iterable[Step]) -> list[Repeat]:
    return [step for step in every_step(steps) if isinstance(step, Repeat)]


def swaps(steps: Iterable[Step]) -> list[Swap]:
    return [step for step in every_step(steps) if isinstance(step, Swap)]


def starts(steps: Iterable[Step]) -> list[tuple[str, str]]:
    return [pair for repeat in repeats(steps) for pair in repeat.start]


def trip_names(steps: Iterable[Step]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(repeat.trip for repeat in repeats(steps) if repeat.trip))


def with_only(steps: Iterable[Step], kept: Sequence[int]) -> tuple[Step, ...]:
    """For a program that has only these launches, which get their positions among themselves."""
    return tuple(
        kept.index(step)
        if isinstance(step, int)
        else step._replace(steps=with_only(step.steps, kept))
        if isinstance(step, Repeat)
        else step
        for step in steps
        if not isinstance(step, int) or step in kept
    )


def described(steps: Iterable[Step], launches: Sequence[str]) -> list[str]:
    """As indented lines, given one for each launch."""
    lines = []
    for step in steps:
        if isinstance(step, int):
            lines.append(launches[step])
        elif isinstance(step, Swap):
            lines.append(f"swap {step.first} and {step.second}")
        else:
            times = f"for {step.trip} in range({step.trips})" if step.trip else f"repeat {step.trips} times"
            head = f"if {step.trips}" if step.trips.is_a_condition else times
            lent = " and ".join(f"{source} as {name}" for name, source in step.start)
            lines.append(f"{head}, the first time with {lent}:" if lent else f"{head}:")
            lines += [f"  {line}" for line in described(step.steps, launches)]
    return lines
