"""Puts a strategy's launches in order, with the chores that they imply.

A result must end in the caller's buffer. So a pair that will be swapped an odd number of times is swapped once before
the first launch, and nothing is copied after the last.
"""

import ast
from collections.abc import Callable, Container, Iterable, Iterator, Sequence

from cubebuild.frontend import chores
from cubebuild.ir import walk
from cubebuild.ir.effects import Effect, Prefetch
from cubebuild.ir.nodes import Access, Block, Load, Statement
from cubebuild.ir.order import Repeat, Step, Swap, every_step, repeats, starts, swaps
from cubebuild.ir.program import Kernel, Parameter, Signature
from cubebuild.ir.sources import tensors_in
from cubebuild.spec.repeats import parity
from cubebuild.support.names import unused_name
from cubebuild.symbolic.formula import Formula


def arranged(
    stages: Sequence[Kernel], steps: Sequence[Step], signature: Signature, lower: Callable[[chores.Draft], Kernel]
) -> tuple[tuple[Kernel, ...], tuple[Step, ...]]:
    """The kernels, and their order unless that is one after another."""
    arranger = _Arranger(stages, steps, signature, lower)
    order = (*arranger.dealing(), *arranger.zeroing(), *arranger.steps(steps))
    kernels = arranger.kernels
    if len(kernels) > 1 or repeats(order):
        kernels = [each._replace(name=each.name or unused_name("main", arranger.names)) for each in kernels]
    return tuple(kernels), order if repeats(order) or swaps(order) else ()


class _Arranger:
    def __init__(
        self,
        stages: Sequence[Kernel],
        steps: Sequence[Step],
        signature: Signature,
        lower: Callable[[chores.Draft], Kernel],
    ) -> None:
        self.stages, self.written_steps, self.signature, self.lower = stages, steps, signature, lower
        self.tensors = {each.name: each for each in signature.buffers}
        self.kernels: list[Kernel] = []
        self.names = {each.name for each in stages}
        self.partners = {a: b for swap in swaps(steps) for a, b in (swap, reversed(swap))}
        self.borrowers = {name for name, _ in starts(steps) if self.can_borrow(name)}

    def can_borrow(self, name: str) -> bool:
        """Whether the first trip can read the caller's input under this name, in place of a copy."""
        own = [repeat for repeat in repeats(self.written_steps) if name in dict(repeat.start)]
        return (
            all(_is_swapped_only_at_the_end(repeat, name) for repeat in own)
            and not any(name in _may_write(stage) for stage in self.stages)
            and self.is_only_filled(self.tensors[self.partners[name]], own)
        )

    def is_only_filled(self, partner: Parameter, by: Sequence[Repeat]) -> bool:
        """A copy would pass to this name after the first trip. Without one, nothing may count on its old values."""
        inside = {step for step in every_step(by) if isinstance(step, int)}
        outside = (stage for position, stage in enumerate(self.stages) if position not in inside)
        return (
            partner in self.signature.temporaries
            and not partner.is_zeroed
            and partner.name not in dict(starts(self.written_steps))
            and not any(partner.name in _may_read(stage) for stage in self.stages)
            and not any(partner.name in _may_write(stage) for stage in outside)
        )

    def add(self, kernel: Kernel) -> int:
        self.kernels.append(kernel)
        return len(self.kernels) - 1

    def chore(self, draft: chores.Draft) -> int:
        self.names.add(name := unused_name(draft.name, self.names))
        return self.add(self.lower(draft._replace(name=name)))

    def dealing(self) -> Iterator[Step]:
        for pair in dict.fromkeys(tuple(sorted(swap)) for swap in swaps(self.written_steps)):
            a, b = sorted(map(self.tensors.__getitem__, pair), key=lambda each: not each.is_input)
            is_seen = a in self.signature.tensors or b in self.signature.tensors
            if is_seen and (is_odd := parity(self.written_steps, a.name)):
                steps: list[Step] = [Swap(a.name, b.name)]
                if a.is_input:  # its first values must follow its name
                    moving = chores.copying(a, b, a.span)._replace(name=f"move_{a.name}")
                    steps.append(self.chore(chores.exchanging(a, b, a.span) if b.is_input else moving))
                yield from steps if is_odd.constant else [Repeat(is_odd, tuple(steps))]

    def zeroing(self) -> Iterator[Step]:
        return (self.chore(chores.zeroing(each)) for each in self.signature.buffers if each.is_zeroed)

    def steps(self, steps: Iterable[Step]) -> Iterator[Step]:
        for step in steps:
            if isinstance(step, int):
                if (stage := self.stages[step]).grid.indirect:
                    yield self.chore(chores.sizing(stage._replace(name=stage.name or "main"), self.signature))
                yield self.add(stage)
            elif isinstance(step, Swap):
                yield step
            else:
                yield from self.starting(step)
                lent = tuple(pair for pair in step.start if pair[0] in self.borrowers)
                yield step._replace(steps=tuple(self.steps(step.steps)), start=lent)

    def starting(self, repeat: Repeat) -> Iterator[Step]:
        no_trips = Formula(ast.unparse(ast.parse(f"({repeat.trips}) <= 0")))
        for name, source in repeat.start:
            if name not in self.borrowers:
                yield self.chore(chores.copying(self.tensors[name], self.tensors[source], repeat.span))
            elif no_trips.constant is not False:
                # By way of its partner: some APIs refuse an input where any launch of the file could write.
                swap = Swap(name, self.partners[name])
                copy = self.chore(chores.copying(self.tensors[swap.second], self.tensors[source], repeat.span))
                yield from (swap, copy, swap) if no_trips.constant else [Repeat(no_trips, (swap, copy, swap))]


def _is_swapped_only_at_the_end(repeat: Repeat, name: str) -> bool:
    found = [swap for swap in swaps(repeat.steps) if name in swap]
    return len(found) == 1 and any(step is found[0] for step in repeat.steps)


def _may_write(kernel: Kernel) -> Container[str]:
    """An atomic load counts, since its array must be declared writable. So does all that a user's own file is given."""
    return _tensors(place for each in _statements(kernel) for place in walk.places(each)) | _passed(kernel)


def _may_read(kernel: Kernel) -> Container[str]:
    loads = (each.access for body in _bodies(kernel) for each in walk.expressions(body) if isinstance(each, Load))
    effects = (place for each in _statements(kernel) if isinstance(each, Effect) for place in each.places)
    extents = kernel.grid.indirect.extents if kernel.grid.indirect else ()
    return _tensors((*loads, *effects)).union(_passed(kernel), *(each.names for each in extents))


def _bodies(kernel: Kernel) -> tuple[Block, ...]:
    whole = kernel.asserted or kernel.body
    return whole, *(function.body for function in walk.functions(whole))


def _statements(kernel: Kernel) -> Iterator[Statement]:
    return (each for body in _bodies(kernel) for each in walk.statements(body) if not isinstance(each, Prefetch))


def _tensors(places: Iterable[Access]) -> set[str]:
    return {place.array.name for place in places if place.array.has_length}


def _passed(kernel: Kernel) -> set[str]:
    return {each.name for own in kernel.sources for each in tensors_in(own.source.params)}
