"""Calls at which a question's answer may be yes, with the smallest sizes that the solver finds."""

import time
from collections.abc import Iterator, Sequence

import z3

from cubebuild.ir.variables import Variable
from cubebuild.prove.doubts import Unit, Witness
from cubebuild.prove.engine.reasoner import Question, Reasoner
from cubebuild.prove.engine.solver import Answer, Session
from cubebuild.prove.engine.terms import Term, atom
from cubebuild.symbolic.formula import Number
from cubebuild.symbolic.polynomial import Poly

_LIMITS = (2, 8, 64, 1 << 10, 1 << 14, 1 << 20, 1 << 31, 1 << 64)
_SHARES = 8  # of the time limit, so that one hard attempt leaves time for the others


def witnesses(reasoner: Reasoner, question: Question) -> tuple[Witness, ...]:
    """The smallest, then the one from which that was found. A size is zero only if nothing else will do."""
    return tuple(_Search(reasoner, question).found())


class _Search:
    def __init__(self, reasoner: Reasoner, question: Question) -> None:
        launch = reasoner.launch
        self._launch, self._terms, self._query = launch, launch.terms, reasoner.exact(question)
        places = [launch.builtin(f"{name}_POS_{axis}") for name in ("CUBE", "UNIT") for axis in "XYZ"]
        self._places = [[*map(rename, places)] if rename else places for _, rename in question.units]
        for each in (*launch.values.values(), *(place for unit in self._places for place in unit)):
            self._query.spell(each)
        self._session, self._seconds = Session(self._query.multiplied()), reasoner.seconds
        self._deadline = time.monotonic() + reasoner.seconds
        self._numbers = {name: self._z3(value) for name, value in launch.values.items() if isinstance(value, Poly)}

    def found(self) -> Iterator[Witness]:
        sizes = [self._numbers[name] for name in self._launch.signature.sizes]
        for more in ([each >= 1 for each in sizes], []):
            limits = ([z3.And(each <= limit, each >= -limit) for each in self._numbers.values()] for limit in _LIMITS)
            if model := next(filter(None, (self._model([*more, *each]) for each in limits)), None):
                yield self._witness(self._least(model, more))
                yield self._witness(model)
                return

    def _model(self, conditions: Sequence[z3.BoolRef]) -> z3.ModelRef | None:
        deadline = min(self._deadline, time.monotonic() + self._seconds / _SHARES)
        return self._session.solver.model() if self._session.check(deadline, *conditions) is Answer.POSSIBLE else None

    def _least(self, model: z3.ModelRef, settled: Sequence[z3.BoolRef]) -> z3.ModelRef:
        """Bisects each size and scalar in turn, and lets none grow."""
        for size in (z3.Abs(each) for each in self._numbers.values()):
            low = 0
            while low < (high := model.eval(size, True).as_long()):
                middle = min((low + high) // 2, 2 * low + 1) if low < 4 else (low + high) // 2
                limits = (z3.Abs(each) <= model.eval(z3.Abs(each), True) for each in self._numbers.values())
                if smaller := self._model([*settled, *limits, size <= middle]):
                    model = smaller
                else:
                    low = middle + 1
        return model

    def _witness(self, model: z3.ModelRef) -> Witness:
        def value(term: Term) -> int:
            found = model.eval(self._z3(term), True)
            return int(found.as_long()) if isinstance(term, Poly) else z3.is_true(found)

        data: dict[str, dict[int, Number]] = {}
        for number in self._query.nodes:
            node = self._terms.nodes[number]
            if node.op == "read" and isinstance(array := node.args[0], Variable) and array.has_length:
                data.setdefault(array.label, {})[value(node.args[1])] = value(atom(number))
        places = ([*map(value, each)] for each in self._places)
        units = tuple(Unit((x, y, z), (u, v, w)) for x, y, z, u, v, w in places)
        implied = {name for tensor in self._launch.signature.tensors for name in tensor.placement}
        implied |= {name for name, _ in self._launch.grid.trips}
        values = {name: value(term) for name, term in self._launch.values.items() if name not in implied}
        return Witness(values, self._launch.plane_dim, units, data)

    def _z3(self, term: Term) -> z3.ExprRef:
        names = self._query.nodes
        if not isinstance(term, Poly):
            return z3.Bool(names[term])
        total = z3.IntVal(0)
        for monomial, factor in term.terms.items():
            total += z3.Product(z3.IntVal(factor), *(z3.Int(names[each]) for each in monomial))
        return total
