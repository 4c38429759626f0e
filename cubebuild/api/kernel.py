"""The function that `load` returns. All that can be is worked out once for each kind of call, and remembered."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any

import numpy as np

from cubebuild.api import pytorch
from cubebuild.api.arguments import ArgumentError, Shaped, check_names_and_kinds, scalars, with_names
from cubebuild.api.dense import as_dense, run_on_dense
from cubebuild.api.description import description, python_signature
from cubebuild.api.device_calls import call_by_address, call_on_device, check_places
from cubebuild.api.dlpack import Borrowed
from cubebuild.api.foreign import Loan, is_foreign
from cubebuild.api.plans import Form, Plan
from cubebuild.api.preparation import Preparation
from cubebuild.api.schedule import OPEN, Schedule
from cubebuild.api.selection import Selector
from cubebuild.api.tensors import Device, Tensor, device_for
from cubebuild.arrays import dtype_of
from cubebuild.runtime.forks import COMPILING
from cubebuild.spec.binding import shape_of
from cubebuild.support.grouping import grouped
from cubebuild.symbolic.formula import Number
from cubebuild.symbolic.tracing import Specialised, Trace, TracingError, identity_of

_MOST_PLANS = 128  # more would slow a size that always changes, by what they cost the collector and the caches
_TENSORS = (np.ndarray, Borrowed)
_ANY_TENSORS = (Shaped, *_TENSORS)
_NUMBERS = (int, float, bool)

_Choice = tuple[Form, dict[str, Number], list[tuple[int, ...]]]  # what makes a plan


class LoadedKernel:
    """Call it with the spec's arguments, by name or in order. An `out` tensor that is left out is allocated."""

    def __init__(self, preparation: Preparation, origin: tuple[object, ...] = ()) -> None:
        """`origin` has the arguments with which `load` makes it again."""
        self._selector, self._origin = Selector(preparation), origin
        spec, candidates = preparation.spec, self._selector.candidates
        self._signature = candidates[0].program.signature
        self.__name__, self.__signature__ = spec.name, python_signature(spec, self._signature)
        self.__doc__ = description(spec, self.__signature__, [each.settings for each in candidates])
        self._order = [parameter.name for parameter in self._signature.parameters]
        self._tensors = [tensor.name for tensor in self._signature.tensors]
        self._outputs = [tensor.name for tensor in self._signature.tensors if tensor.is_output]
        self._plain_scalars = set(candidates[0].scalars).difference(*(candidate.deciding for candidate in candidates))
        several = dict.fromkeys(p for each in candidates for p in each.scalars.values() if not p.is_number)
        self._forms = grouped(several, lambda each: each.name)  # of each scalar of several numbers, over the variants
        self._structs = [each for each in spec.elements.values() if each.is_struct]
        self._runner = preparation.engine.device
        self._plans: dict[Hashable, Plan] = {}
        self._planners: dict[Hashable, Specialised[_Choice] | None] = {}

    def __repr__(self) -> str:
        return f"<cubebuild kernel {self.__name__}({', '.join(self._order)})>"

    @cached_property
    def device(self) -> Device:
        """Makes the tensors that stay where this kernel runs."""
        return device_for(self._runner)

    @cached_property
    def dtypes(self) -> Mapping[str, np.dtype[Any]]:
        """NumPy's structured dtype for each struct of the spec and its libraries, by name."""
        return MappingProxyType({each.name: dtype_of(each) for each in self._structs})

    def __reduce__(self) -> tuple[object, ...]:
        from cubebuild.api import load_again

        return load_again, self._origin

    def __deepcopy__(self, memo: object) -> "LoadedKernel":
        """As for any function. A model that holds one is often copied."""
        return self

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        """Returns the output, or a tuple of the outputs in their declared order."""
        if pytorch.is_being_compiled():
            return pytorch.outside_the_graph(self.__call__)(*positional, **named)
        arguments: dict[str, Any] = with_names(self._order, positional, named) if positional else named
        if (schedule := OPEN.get()) is None and (plan := self._plan_for(arguments)) is not None:
            return plan.run(arguments)
        if schedule is not None or Tensor in map(type, arguments.values()):
            return self._call_on_device(arguments, schedule)
        dense = as_dense(arguments, self._tensors, self._outputs)
        plan = self._plan_for(dense, _ANY_TENSORS) if dense else None
        if dense and plan and (results := run_on_dense(plan, arguments, dense)) is not None:
            return results
        loan = Loan(arguments, self._tensors, self._outputs)
        plan = self._plan_for(loan.arguments)
        assert plan is not None
        return plan.run_on_loan(loan)

    def _call_on_device(self, arguments: Mapping[str, Any], schedule: Schedule | None) -> Any:
        device, trace = self.device, schedule and schedule.trace
        check_places(device, {name: arguments[name] for name in self._tensors if name in arguments})
        for name in (name for name in self._forms if trace and isinstance(arguments.get(name), np.ndarray | np.void)):
            raise TracingError(f"`{name}` is an array, and a replay would not see it change; pass a tuple of numbers")
        with trace.deciding() if trace else nullcontext():
            plan = (
                self._recorded_plan(arguments, schedule)
                if schedule and trace
                else self._plan_for(arguments, _ANY_TENSORS)
            )
            assert plan is not None
            is_direct = schedule is None and device.queue.takes_addresses
            if is_direct and (results := call_by_address(device, plan, arguments)) is not None:
                return results
            return call_on_device(self.__name__, device, plan, arguments)

    def _plan_for(self, arguments: Mapping[str, Any], tensors: tuple[Any, ...] = _TENSORS) -> Plan | None:
        """None if a tensor is on the device, or must first be borrowed from another library."""
        kinds: list[object] = []
        for name, value in arguments.items():
            if name in self._plain_scalars:
                kinds.append(name)
            elif name in self._forms:
                kinds.append((name, repr(self._numbers_in(name, value))))
            elif isinstance(value, tensors):
                kinds.append((name, value.dtype, value.shape))
            elif name in self._tensors and is_foreign(value):
                return None
            else:
                kinds.append((name, type(value), value))
        key = tuple(kinds)
        try:
            plan = self._plans.get(key)
        except TypeError:  # an unhashable argument, which planning refuses by name
            return Plan(*self._choose(arguments))
        if plan is None:
            plan = Plan(*self._choose_as_before(arguments))
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            self._plans[key] = plan
        return plan

    def _numbers_in(self, name: str, value: object) -> list[tuple[Number, ...] | None]:
        """Of a scalar of several numbers on which a choice depends: what each form of it takes, if it does."""
        found: list[tuple[Number, ...] | None] = []
        for each in self._forms[name]:
            try:
                found.append(tuple(scalars(name, value, each.type.element, each.lengths).values()))
            except ArgumentError:  # which planning reports
                found.append(None)
        return found

    def _choose_as_before(self, arguments: Mapping[str, Any]) -> _Choice:
        """From the second call of a kind, the choice is traced, so that further sizes need only pass its guards."""
        kinds, numbers = list[tuple[str, Any, int | None]](), list[Number]()
        for name, value in arguments.items():
            if name in self._plain_scalars:
                kinds.append((name, None, 0))
            elif isinstance(value, _ANY_TENSORS) and name in self._tensors:
                kinds.append((name, value.dtype, len(value.shape)))
                numbers += value.shape
            elif type(number := value.item() if isinstance(value, np.generic) else value) in _NUMBERS:
                kinds.append((name, None, None))
                numbers.append(number)
            else:
                return self._choose(arguments)
        if (planner := self._planners.get(key := tuple(kinds))) is None:
            if key not in self._planners:
                choice, self._planners[key] = self._choose(arguments), None
                return choice
            planner = self._planners[key] = Specialised(partial(self._choose_in_trace, key))
        return planner(numbers)

    def _choose_in_trace(self, kinds: Sequence[tuple[str, Any, int | None]], trace: Trace) -> _Choice:
        numbers, arguments = iter(trace.inputs), dict[str, object]()
        for name, dtype, rank in kinds:
            if rank is None:
                arguments[name] = next(numbers)
            else:  # no choice depends on a plain scalar
                arguments[name] = None if dtype is None else Shaped(dtype, tuple(next(numbers) for _ in range(rank)))
        with trace.deciding():
            return self._choose(arguments)

    def _recorded_plan(self, arguments: Mapping[str, Any], schedule: Schedule) -> Plan:
        kinds: list[object] = [self]
        for name, value in arguments.items():
            if name in self._forms and name not in self._plain_scalars:
                return Plan(*self._choose(arguments))
            if isinstance(value, _ANY_TENSORS):
                kinds.append((name, value.dtype, *map(identity_of, value.shape)))
            else:
                kinds.append(name if name in self._plain_scalars else (name, identity_of(value)))
        if (key := tuple(kinds)) not in schedule.plans:
            schedule.plans[key] = Plan(*self._choose(arguments))
        plan: Plan = schedule.plans[key]
        return plan

    def _choose(self, arguments: Mapping[str, Any]) -> _Choice:
        check_names_and_kinds(self.__name__, self._signature, arguments)
        with COMPILING:
            candidate, values = self._selector.choose(arguments)
            shapes = [shape_of(tensor, values) for tensor in candidate.program.signature.tensors]
            return Form(candidate, arguments.keys()), values, shapes
