"""The order of one file's launches, as statements in a host's language."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cubebuild.codegen.artifact import Artifact, InfoField
from cubebuild.codegen.names import Namer
from cubebuild.codegen.text import Text, operate
from cubebuild.ir.order import Repeat, Step, Swap, every_step, swaps
from cubebuild.ir.program import Program
from cubebuild.launchers.checks import Checks
from cubebuild.launchers.formulas import HostScope
from cubebuild.launchers.language import HostValue
from cubebuild.symbolic.formula import Formula

Statement = dict[str, Any]  # its `kind` is launch, swap, if or for; the last two have `steps`


class Steps:
    """All that can be refused is checked before the first launch, in loops of its own if it depends on a trip."""

    def __init__(self, program: Program, artifact: Artifact, names: Namer, checks: Checks) -> None:
        """Declares its locals in `names`, and adds to `checks` those that depend on no trip."""
        self.program, self.artifact, self.names = program, artifact, names
        self.given = {each.name: names["argument", each.name] for each in program.signature.buffers}
        swapped = dict.fromkeys(name for swap in swaps(program.order) for name in swap)
        # The buffers themselves keep their names, so that a temporary is still released as what it is.
        self.current = {name: names.declare(("current", program.symbol, name), f"{name}_now") for name in swapped}
        self.counters: dict[str | int, str] = {}  # by the name of a trip, or else by its repeat's identity
        self.scopes: dict[int, HostScope] = {}  # inside each repeat, by its identity
        self.texts: list[str] = []  # all the expressions in its statements
        self.trial_loops = self._check(program.steps, (), checks)
        self.launches: dict[int, Statement] = {}
        self.statements = list(self._statements(program.steps, checks.scope, (), {}))

    def _counter(self, repeat: Repeat) -> str:
        key = repeat.trip or id(repeat)
        if key not in self.counters:
            self.counters[key] = self.names.declare(("trip", self.program.symbol, key), repeat.trip or "trip")
        return self.counters[key]

    def _innermost(self, formulas: Sequence[Formula], trips: Sequence[str]) -> bool:
        """Whether the last of these trips is the innermost that they read, or else whether they read none."""
        read = self.artifact.layout.trips.intersection(name for formula in formulas for name in formula.names)
        return read.issubset(trips) and (not trips or trips[-1] in read)

    def _check(self, steps: Sequence[Step], trips: Sequence[str], checks: Checks) -> list[Statement]:
        signature = self.program.signature
        for step in every_step(steps):
            if isinstance(step, Repeat) and self._innermost([step.trips], trips) and not step.trips.is_a_condition:
                checks.repeat(step, signature)
            elif isinstance(step, int):
                kernel = self.program.kernels[step]
                if not kernel.grid.indirect and self._innermost(kernel.grid.cubes, trips):
                    checks.grid(kernel, signature)
        loops = []
        for repeat in _outermost_named(steps):
            trip = HostValue(Text(self._counter(repeat)), int, (0, signature.largest_size - 1))
            inner = Checks(checks.scope.declaring(repeat.trip, trip))
            inside = self._check(repeat.steps, (*trips, repeat.trip), inner)
            self.scopes[id(repeat)] = inner.scope
            self.texts += [each.failed for each in inner.tests]
            if inner.tests or inside:
                loops.append(self._loop(repeat, checks.scope) | {"checks": inner.tests, "steps": inside})
        return loops

    def _loop(self, repeat: Repeat, scope: HostScope) -> Statement:
        counter = self._counter(repeat)
        return {
            "kind": "for",
            "counter": counter,
            "test": operate("<", [Text(counter), scope.value(repeat.trips).text]).code,
        }

    def _statements(
        self, steps: Sequence[Step], scope: HostScope, trips: Sequence[str], lent: Mapping[str, str]
    ) -> Iterator[Statement]:
        for step in steps:
            if isinstance(step, int):
                yield self._launch(step, scope, {**self.given, **self.current, **lent})
            elif isinstance(step, Swap):
                yield {"kind": "swap", "first": self.current[step.first], "second": self.current[step.second]}
            elif step.trips.is_a_condition:
                self.texts.append(condition := scope.condition(step.trips.tree).code)
                inside = list(self._statements(step.steps, scope, trips, lent))
                yield {"kind": "if", "condition": condition, "steps": inside}
            else:
                loop, inner = self._loop(step, scope), self.scopes.get(id(step), scope)
                at_first = {y: f"{loop['counter']} ? {self.current[y]} : {self.given[x]}" for y, x in step.start}
                named = (*trips, step.trip) if step.trip else trips
                fields = self.fields_set(named) if step.trip else []
                loop["fields"] = [(field, inner.value(field.value).text.code) for field in fields]
                self.texts += [loop["test"], *(value for _, value in loop["fields"])]
                yield loop | {"steps": list(self._statements(step.steps, inner, named, {**lent, **at_first}))}

    def fields_set(self, trips: Sequence[str]) -> list[InfoField]:
        """Those of the info struct that get their values at the start of the last of these trips, or of the call."""
        return [field for field in self.artifact.layout.info if self._innermost([field.value], trips)]

    def _launch(self, position: int, scope: HostScope, bound: Mapping[str, str]) -> Statement:
        entry, buffers = self.artifact.entries[position], [*map(bound.__getitem__, self.given)]
        cubes = [scope.value(count).text.code for count in entry.cubes] if entry.indirect is None else []
        maps: list[dict[str, Any]] = [
            each._asdict() | {"tensor": buffers[each.slot], "shape": [scope.value(n).text.code for n in each.shape]}
            for each in entry.maps
        ]
        indirect = None if entry.indirect is None else buffers[entry.indirect]
        self.texts += [*cubes, *(buffers[slot] for slot in entry.slots), indirect or ""]
        self.texts += [text for each in maps for text in (each["tensor"], *each["shape"])]
        launch = self.launches[position] = {"kind": "launch", "entry": entry, "cubes": cubes, "maps": maps}
        launch |= {"bound": [buffers[slot] for slot in entry.slots], "indirect": indirect}
        return launch


def _outermost_named(steps: Sequence[Step]) -> Iterator[Repeat]:
    for step in steps:
        if isinstance(step, Repeat):
            yield from [step] if step.trip else _outermost_named(step.steps)
