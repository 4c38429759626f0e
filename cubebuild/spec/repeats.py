"""The repeats of one variant: their counts as formulas, and the tensors that they swap."""

import ast
from collections.abc import Iterable, Iterator, Sequence

from cubebuild.ir.order import Repeat, Step, Swap
from cubebuild.ir.program import Parameter, Signature
from cubebuild.spec.declarations import Declarations
from cubebuild.spec.model import Group, KernelSpec, Named, Variant
from cubebuild.spec.specialise import Specialiser, to_formula
from cubebuild.support.diagnostics import Diagnostic, SpecError, error
from cubebuild.support.phrases import did_you_mean
from cubebuild.symbolic.formula import Formula


def steps_of(spec: KernelSpec, variant: Variant, signature: Signature) -> tuple[Step, ...]:
    """As the spec has them: a number is a stage, and any `start` is still to be copied or lent."""
    strategy = variant.strategy
    return _Reader(spec, variant, signature).steps(strategy.order or range(len(strategy.stages)), ())


def parity(steps: Iterable[Step], name: str) -> Formula | None:
    """The condition that these steps swap this tensor an odd number of times. None if they never do."""
    if not (terms := list(_times_swapped(steps, name))):
        return None
    products = [" * ".join(term) or "1" for term in terms]
    is_simple = len(terms) == len(terms[0]) == 1
    condition = Formula(
        ast.unparse(ast.parse(f"{products[0]} == 1" if is_simple else f"({' + '.join(products)}) % 2 == 1"))
    )
    return None if condition.constant is False else condition


def _times_swapped(steps: Iterable[Step], name: str) -> Iterator[list[str]]:
    """Modulo 2, as a sum of products."""
    for step in steps:
        if isinstance(step, Swap) and name in step:
            yield []
        elif isinstance(step, Repeat):
            inside, count = _times_swapped(step.steps, name), step.trips.constant
            if count is None:
                yield from ([f"(max({step.trips}, 0) % 2)", *term] for term in inside)
            elif max(count, 0) % 2:
                yield from inside


class _Reader:
    def __init__(self, spec: KernelSpec, variant: Variant, signature: Signature) -> None:
        self.spec, self.variant, self.signature = spec, variant, signature
        self.tensors = {each.name: each for each in signature.buffers}
        self.partners: dict[str, Named] = {}

    def steps(self, order: Iterable[int | Group], outer: Sequence[Repeat]) -> tuple[Step, ...]:
        return tuple(each if isinstance(each, int) else self.repeat(each, outer) for each in order)

    def repeat(self, group: Group, outer: Sequence[Repeat]) -> Repeat:
        trips = tuple(each.trip for each in outer if each.trip)
        declarations = Declarations(self.spec, self.variant.strategy, self.variant.settings, trips=trips)
        specialiser = Specialiser(group.repeat, declarations.scope(), declarations.shapes_of(declarations.arguments))
        count = to_formula(specialiser.integer(group.repeat.expression(), "`repeat`"))
        starts = tuple(self.start(*pair) for pair in group.start)
        repeat = Repeat(count, (), group.trip, starts, group.repeat.span)
        nest = (*outer, repeat)
        steps = self.steps(group.order, nest)
        return repeat._replace(steps=(*steps, *(self.swap(*pair, nest) for pair in group.swap)))

    def swap(self, first: Named, second: Named, nest: Sequence[Repeat]) -> Swap:
        if first.text == second.text:
            raise error(f"`{first.text}` cannot be swapped with itself", second.span)
        for own, other in ((first, second), (second, first)):
            tensor = self.tensor(own, "swapped")
            if not tensor.is_output:
                help = f"swap two others, and let one begin with its values: `start: {{{other.text}: {own.text}}}`"
                raise error(
                    f"`{own.text}` is `in`, so it cannot be swapped: a later trip would write to it", own.span, help
                )
            if tensor.is_partial:
                help = "what it leaves unwritten would come from the other; declare it `inout` or `zeroed`"
                raise error("a `partial` tensor cannot be swapped", own.span, help)
            if (earlier := self.partners.setdefault(own.text, other)).text != other.text:
                problem = Diagnostic(f"`{own.text}` can be swapped with only one other tensor", other.span)
                raise SpecError(problem.noting(f"it is swapped with `{earlier.text}` here", earlier.span))
        self.match(first, second, "swapped tensors")
        if any(each.name in (first.text, second.text) for each in self.signature.tensors):
            self.check_parity_is_known(first, nest)
        return Swap(first.text, second.text)

    def check_parity_is_known(self, swapped: Named, nest: Sequence[Repeat]) -> None:
        """The buffers are dealt out before the first launch, so that the result ends in the caller's."""
        trips = {each.trip for each in nest}
        for repeat in nest:
            if used := sorted(repeat.trips.names & trips):
                message = f"this `repeat` depends on `{used[0]}`, so only temporaries can be swapped inside it"
                raise SpecError(Diagnostic(message, repeat.span).noting("an argument is swapped here", swapped.span))

    def start(self, name: Named, source: Named) -> tuple[str, str]:
        tensor = self.tensor(name, "given a `start`")
        if tensor.is_input or tensor.is_zeroed:
            declared = "zeroed" if tensor.is_zeroed else tensor.direction
            help = "`start` is for an `out` tensor or a temporary"
            raise error(f"`{name.text}` is `{declared}`, so it has its first values already", name.span, help)
        if self.tensor(source, "a `start`").direction != "in":
            raise error(f"`start` takes an `in` tensor, and `{source.text}` is not one", source.span)
        self.match(name, source, "a tensor and its `start`")
        return name.text, source.text

    def tensor(self, code: Named, use: str) -> Parameter:
        if (tensor := self.tensors.get(code.text)) is None:
            raise error(f"`{code.text}` is not a tensor", code.span, did_you_mean(code.text, self.tensors))
        if tensor.placement:
            raise error(f"a `strided` tensor cannot be {use}", code.span)
        return tensor

    def match(self, first: Named, second: Named, what: str) -> None:
        a, b = (_declared(self.tensors[code.text]) for code in (first, second))
        if a != b:
            message = f"{what} must be declared alike, but `{first.text}` is {a} and `{second.text}` is {b}"
            raise error(message, second.span)


def _declared(tensor: Parameter) -> str:
    line = f" line={tensor.type.line}" if tensor.type.line else ""
    return f"`{tensor.type.element}[{', '.join(map(str, tensor.shape))}]{line}`"
