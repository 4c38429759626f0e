"""Writes the values of a launch as statements, at one position or along one line."""

import ast
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from cubebuild.fusion.emit.body import Body, alias, aliased
from cubebuild.fusion.emit.fields import element_of
from cubebuild.fusion.emit.syntax import Piece, call, quote
from cubebuild.fusion.plan.model import PlanLaunch, PlanStore, PlanValue
from cubebuild.fusion.sizes import AXIS, NAME, ONE, VALUE, Atom, Size, axis, total
from cubebuild.ir.printer import SYMBOLS
from cubebuild.ir.scalars import is_field
from cubebuild.tables import OPERATIONS

REPORT = "report_unless"  # of the `lanes` library

_LARGEST_EXPRESSION = 12  # values; a larger one gets a variable
_TEMPLATES = {op: f"{{}} {symbol} {{}}" for op, symbol in SYMBOLS.items()}
_TEMPLATES |= {"neg": "-{}", "bit_not": "~{}", "not": "~{}", "real": "{}.real", "imag": "{}.imag"}
_TEMPLATES |= {"half": "f32({})[{}]", "pivot": "{}"}
_CHEAP_POWERS = {0.5: "sqrt({})", -0.5: "rsqrt({})", -1: "1 / {}", -2: "1 / {} ** 2"}
_NOUNS = {"add": "total", "sub": "difference", "mul": "product", "div": "quotient", "pow": "power", "where": "chosen"}
_NOUNS |= {"position_along": "position", "is_within": "is_within", "overlay": "element"}
_NOUNS |= {"constant": "constant", "number": "number"}
_COUNTERS = "ijklpqrs"


class LineAxis(NamedTuple):
    axis: int
    width: Piece


class Edge(NamedTuple):
    """For a line that is held back at the ends of a span, so that it overlaps its neighbour."""

    shift: ast.expr  # where it would have started, less where it does
    streams: ast.expr | None  # whether to write it past the caches
    streamed: Sequence[PlanStore] = ()


class ValueEmitter:
    def __init__(self, body: Body, launch: PlanLaunch) -> None:
        self.body, self.launch = body, launch
        self.lanes: LineAxis | None = None
        self.positions: dict[int, ast.expr] = {}  # along each axis, of the first lane
        self.known: dict[int, ast.expr] = {}  # the values that are at hand
        self.edge: Edge | None = None
        self._row_starts: dict[Size, ast.expr] = {}

    def at(self, positions: Mapping[int, ast.expr], lanes: LineAxis | None = None) -> "ValueEmitter":
        """One for a nested block, whose variables this one will not see."""
        inner = ValueEmitter(self.body, self.launch)
        inner.edge = self.edge
        inner.positions, inner.known = {**self.positions, **positions}, dict(self.known)
        inner.lanes, inner._row_starts = lanes or self.lanes, self._row_starts
        return inner

    def name_row_starts(self) -> None:
        """Gives a variable to the part of each offset that the inner axes leave alone."""
        inner = set(self.launch.inner_axes)
        conditional = {self.launch.values[number].index for number in self.launch.conditional}
        for tensor, offset in (each for each in self.launch.accesses() if each[1] not in conditional):
            if is_field(tensor):  # whose offset is taken apart
                continue
            start = total(
                each for each in offset.summands if not each.numbers(AXIS) & inner and not each.numbers(VALUE)
            )
            if start != offset and start.numbers(AXIS) and not start.atom and start not in self._row_starts:
                name = f"{tensor}_row_start" if self._row_starts else "row_start"
                self._row_starts[start] = self.body.let(name, self.size(start))

    def past_a_line(self, width: int) -> ast.expr | None:
        """How far past the start of a line the row starts, in the first tensor that is read along it, if it may."""
        along = self.launch.inner_axes[-1]
        loads = (each.index for each in self.launch.values if each.op == "load" and each.index)
        offset = next((each for each in loads if each.stride(along) == ONE and not each.numbers(VALUE)), None)
        if offset is None or self.launch.inner > 1:
            return None
        start = offset - axis(along)
        return quote("{} % {}", self.size(start), width) if any(f % width for f in start.terms.values()) else None

    def unflatten(self, number: Piece, axes: Sequence[int]) -> None:
        """Takes the positions along these axes from one number that runs over them all, the last fastest."""
        for along in reversed(axes[1:]):
            self.positions[along] = self.body.let(counter(along), quote("{} % {}", number, self.extent(along)))
            number = quote("{} // {}", number, self.extent(along))
        for along in axes[:1]:
            self.positions[along] = self.body.named(counter(along), number)

    def extent(self, along: int) -> ast.expr:
        return self.size(self.launch.extents[along])

    def size(self, size: Size, on_lanes: bool = False) -> ast.expr:
        def spell(leaf: Atom) -> ast.expr:
            if leaf.form == NAME:
                return self.body.as_index(leaf.name)
            if leaf.form == VALUE:
                return self.known[leaf.number]
            if on_lanes and self.lanes and leaf.number == self.lanes.axis:
                return call("positions_from", self.positions[leaf.number], self.lanes.width)
            return self.positions[leaf.number]

        for start, variable in self._row_starts.items():
            if start.terms.items() < size.terms.items():
                return quote("{} + {}", variable, (size - start).tree(spell))
        return size.tree(spell)

    def type(self, element: str) -> Piece:
        return call("line", element, self.lanes.width) if self.lanes else element

    def hoist(self, roots: Collection[int], varying: Iterable[int]) -> None:
        """Works out, ahead of loops along these axes, all that stays the same in them."""
        launch, axes = self.launch, set(varying)
        needed = launch.needed_by(roots, self.known, certainly=True)
        varies = {number for number in needed if axes & launch.axes_of[number]}
        read = {*roots, *(k for number in varies for k in launch.values[number].inputs)}
        self.evaluate([k for k in needed if k in read and k not in varies], keep=True)

    def evaluate(self, roots: Sequence[int], keep: bool = False) -> list[ast.expr]:
        """Gives a variable to each value that has a name, is read twice or indexes, and with `keep` to the roots."""
        trees = dict(self.known)
        for number, is_kept in self._steps(roots, keep).items():
            value = self.launch.values[number]
            if value.op == "overlay":
                trees[number] = self._overlay(number, *(trees[k] for k in value.certain_inputs))
            elif value.op == "reported":
                trees[number] = self._reported(number, *(trees[k] for k in value.operands))
            else:
                trees[number] = self._tree(number, value, [trees[k] for k in value.operands])
            if is_kept and number not in self.known:
                trees[number] = self.known[number] = self.body.let(self.name(number), trees[number], value.place)
        return [trees[root] for root in roots]

    def _steps(self, roots: Sequence[int], keep: bool = False) -> dict[int, bool]:
        """The values to work out here, in order, and whether each gets a variable."""
        values, needed = self.launch.values, self.launch.needed_by(roots, self.known)
        uses = Counter([*roots, *(roots if keep else ()), *(k for number in needed for k in values[number].operands)])
        indexing = {k for number in needed for k in values[number].inputs[len(values[number].operands) :]}
        kept, weights = dict[int, bool](), dict[int, int]()
        for number in needed:
            value = values[number]
            weight = 1 + sum(weights.get(k, 1) for k in value.operands)
            is_wanted = bool(value.name) or uses[number] > 1 or weight > _LARGEST_EXPRESSION or value.op == "reported"
            kept[number] = number in indexing or (is_wanted and value.op not in ("constant", "scalar"))
            weights[number] = 1 if kept[number] else weight
        return {number: kept[number] for number in self.launch.needed_by(roots, self.known, certainly=True)}

    def _overlay(self, number: int, under: ast.expr, *tests: ast.expr) -> ast.expr:
        """One expression, unless the piece needs statements."""
        value, inner = self.launch.values[number], self.at({})
        test, piece = ast.BoolOp(ast.And(), list(tests)) if tests[1:] else tests[0], value.operands[1]

        def alike(operand: int, tree: ast.expr) -> ast.expr:
            return self.splat(operand, tree) if self._is_line(number) else tree

        under = alike(value.operands[0], under)
        if not any(is_kept or self.launch.values[k].op == "overlay" for k, is_kept in self._steps([piece]).items()):
            return ast.IfExp(test, alike(piece, *inner.evaluate([piece])), under)
        variable = self.known[number] = self.body.let(self.name(number), under, value.place)
        with self.body.under("if {}", test):
            self.body.emit("{} = {}", variable, alike(piece, *inner.evaluate([piece])), at=value.place)
        return variable

    def _reported(self, number: int, condition: ast.expr, is_sound: ast.expr) -> ast.expr:
        value = self.launch.values[number]
        tests = [quote("{} > 0", self.size(each)) for each in dict.fromkeys(self.launch.guards.get(number, ()))]
        is_sound = call("all", is_sound) if self._is_line(value.operands[1]) else is_sound
        if tests:  # the pivot of an empty row has no index
            is_sound = ast.IfExp(ast.BoolOp(ast.Or(), tests) if tests[1:] else tests[0], is_sound, ast.Constant(True))
        self.body.emit("{}", call(REPORT, is_sound, alias(self.body.error_word), int(value.detail)), at=value.place)
        condition = self.splat(value.operands[0], condition) if self._is_line(number) else condition
        self.known[number] = self.body.named("condition", condition)
        return self.known[number]

    def splat(self, number: int, tree: ast.expr) -> ast.expr:
        """As a line, if this block works on lines."""
        return (
            call(self.type(self.launch.values[number].type), tree) if self.lanes and not self._is_line(number) else tree
        )

    def store(self, stores: Sequence[PlanStore]) -> None:
        self.evaluate([number for each in stores for number in each.inputs[1:]], keep=True)
        # One of several may overwrite what another reads, so all are computed first.
        for store, tree in zip(stores, self.evaluate([each.value for each in stores], len(stores) > 1), strict=True):
            pieces = _flat(store.tensor), self.size(store.offset), self.splat(store.value, tree)
            if store.update and store.update not in OPERATIONS:
                self.body.emit("{3}({0}, {1}, {2})", *pieces, store.update, at=store.place)
            elif store.update or self.lanes is None:
                template, place = "{2}({0}, {1})" if store.update else "{0} = {1}", (store.tensor, store.offset)
                self.body.emit(template, self._element(*place), pieces[2], store.update, at=store.place)
            elif self.edge and self.edge.streams and store in self.edge.streamed:
                edge = self.edge.shift, self.edge.streams
                self.body.emit("store_line({}, {}, {}, {}, {})", *pieces, *edge, at=store.place)
            elif (stride := store.offset.stride(self.lanes.axis)) == ONE:
                self.body.emit("store({}, {}, {})", *pieces, at=store.place)
            else:
                assert stride is not None
                self.body.emit("store_every({0}, {1}, {3}, {2})", *pieces, self.size(stride), at=store.place)

    def dense_loads(self, roots: Sequence[int], down: int) -> list[int]:
        """Those that are sure to be made for these roots, of whole lines that differ from one row to the next."""
        found = []
        for number in self.launch.needed_by(roots, self.known, certainly=True) if self.lanes else ():
            value = self.launch.values[number]
            if value.op != "load" or not value.index or value.index.numbers(VALUE) or number in self.launch.guards:
                continue
            if self.lanes and value.index.stride(self.lanes.axis) == ONE and down in value.index.numbers(AXIS):
                found.append(number)
        return found

    def prefetch(self, number: int) -> None:
        value = self.launch.values[number]
        assert value.index is not None
        self.body.emit("prefetch({}, {})", _flat(value.detail), self.size(value.index), at=value.place)

    def name(self, number: int) -> str:
        """The author's name for the value, or else one that says what it is."""
        value = self.launch.values[number]
        if value.name or value.op in ("reduce", "scan"):
            return value.name or value.detail
        if value.op == "cast":
            return self.name(value.operands[0])
        if value.op == "position":
            return "position" if self.launch.axes_of[number] else "length"
        return _NOUNS.get(value.op) or ("condition" if value.type == "bool" else f"{value.detail or value.op}_value")

    def _is_line(self, number: int) -> bool:
        return self.lanes is not None and self.lanes.axis in self.launch.axes_of[number]

    def _tree(self, number: int, value: PlanValue, operands: Sequence[ast.expr]) -> ast.expr:
        match value.op:
            case "constant":
                return call(value.type, value.number)
            case "scalar":
                return aliased(value.detail)
            case "argument" if value.index is not None:
                return self._element(value.detail, value.index)
            case "position" if value.index is not None:
                return call(value.type, self.size(value.index, on_lanes=True))
            case "load" if value.index is not None:
                return self._guarded(number, self._load(number, value.detail, value.index))
            case "is_not_negative" if value.index is not None:
                return self._at_least_zero(value.index)
            case "cast" | "join":
                return call(value.type, *operands)
            case "bitcast" | "saturate":
                return call(value.op, value.type, *operands)
            case "pow":
                return self._power(value, *operands)
        return operation(value.op, *operands)

    def _at_least_zero(self, margin: Size) -> ast.expr:
        """As people write it: `i < n` for `n - 1 - i`, and `i >= n` for `i - n`."""
        is_strict = margin.terms.get((), 0) < 0 and any(f < 0 for monomial, f in margin.terms.items() if monomial)
        more = total(each for each in (margin + is_strict).summands if min(each.terms.values()) > 0)
        less = more - margin - is_strict
        if less.numbers(AXIS):
            return quote("{} < {}" if is_strict else "{} <= {}", self.size(less), self.size(more))
        return quote("{} > {}" if is_strict else "{} >= {}", self.size(more), self.size(less))

    def _power(self, value: PlanValue, base: ast.expr, exponent: ast.expr) -> ast.expr:
        element, stated = self.body.spec.elements[value.type], self.launch.values[value.operands[1]]
        number = stated.number if stated.op == "constant" else math.nan
        if element.is_float and number in _CHEAP_POWERS:
            return quote(_CHEAP_POWERS[number], base)
        if math.isfinite(number) and not isinstance(number, bool) and not (element.is_int and number > element.bits):
            return quote("{} ** {}", base, number)
        return quote("whole_power({}, {})" if element.is_int else "{} ** {}", base, exponent)

    def _guarded(self, number: int, load: ast.expr) -> ast.expr:
        if not (lengths := self.launch.guards.get(number)):
            return load
        tests = [quote("{} > 0", self.size(each)) for each in dict.fromkeys(lengths)]
        element = self.launch.values[number].type
        zero = call(self.type(element) if self._is_line(number) else element, 0)
        return ast.IfExp(ast.BoolOp(ast.Or(), tests) if tests[1:] else tests[0], load, zero)

    def _element(self, name: str, offset: Size) -> ast.expr:
        if (argument := self.body.fields.get(name)) and (argument.leaf or not argument.is_tensor):
            return element_of(argument, offset, self.launch.extents, self.size)
        return quote("{}[{}]", _flat(name), self.size(offset))

    def _load(self, number: int, tensor: str, offset: Size) -> ast.expr:
        if self.lanes is None or not self._is_line(number):
            return self._element(tensor, offset)
        stride = offset.stride(self.lanes.axis)
        if stride is None or any(map(self._is_line, offset.numbers(VALUE))):
            return call("gather", _flat(tensor), self.size(offset, on_lanes=True))
        if stride == ONE:
            return call("load", _flat(tensor), self.size(offset), self.lanes.width)
        if stride.constant == -1:
            return call("load_backwards", _flat(tensor), self.size(offset), self.lanes.width)
        is_given = stride.atom is not None and stride.atom.name not in self.body.spec.sizes
        function = "load_fastest" if is_given else "load_every"
        return call(function, _flat(tensor), self.size(offset), self.size(stride), self.lanes.width)


def operation(op: str, *operands: Piece) -> ast.expr:
    return quote(_TEMPLATES[op], *operands) if op in _TEMPLATES else call(op, *operands)


def counter(along: int) -> str:
    return _COUNTERS[along % len(_COUNTERS)]


def line_size(body: Body, launch: PlanLaunch, on_cpu: bool) -> int | None:
    """A CPU takes its widest vectors, and a GPU 16 bytes of the widest type in memory."""
    elements = body.spec.elements
    if launch.lines_along is None or any(elements[value.type].part for value in launch.values):
        return None
    if not launch.takes_lines(launch.lines_along):
        return None
    moved = [value.type for value in launch.values if value.op == "load"]
    widest = max(elements[name].size for name in (*moved, *(launch.values[each.value].type for each in launch.stores)))
    count = 16 if on_cpu else min(16 // widest, 8)
    length = launch.extents[launch.lines_along].constant
    return next((each for each in (count, 8, 4) if each <= count and (length is None or each <= length)), None)


def _flat(tensor: str) -> ast.expr:
    return quote("{}.flat", alias(tensor))
