"""The front end's state while it walks a body."""

import ast
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from enum import Enum, auto
from functools import cached_property
from itertools import count

from cubebuild.frontend.modules import SourceModule
from cubebuild.frontend.values import Value
from cubebuild.ir import walk
from cubebuild.ir.emitter import Emitter
from cubebuild.ir.nodes import Apply, Call, Expr, Function, Load, Return
from cubebuild.ir.types import Element, Type
from cubebuild.ir.variables import Role, Variable
from cubebuild.spec.code import Code
from cubebuild.support.diagnostics import Diagnostic, InlinedSpan, Span, SpecError, error

MAX_STATEMENTS = 100_000
MAX_NESTING = 64  # of run-time branches and loops: passes add a few, and Mesa's CPU driver goes wrong beyond 80
MOST_EXITS = 16  # that driver counts each `return` or `continue` as a level of nesting, so any more become a flag
_DEEPEST_EXPRESSION = 32  # every pass recurses into an expression, and so does a target's parser

Key = tuple[Hashable, ...]  # a place in the source, along one call path
Sighting = tuple[Code, ast.expr, Value]  # a name, an attribute or an element, and a value that it has had


class FactsChanged(Exception):
    """A new binding-time fact invalidates the code emitted so far, so lowering starts its next iteration."""


class NeedsInlining(Exception):
    """The function being lowered cannot be an IR function: it uses the kernel's state, or returns a static value."""


class AlreadyReported(Exception):
    """The value at hand comes from a statement with an error."""


class TooLarge(Exception):
    """The code, once unrolled and inlined, has passed a limit. Carries the SpecError."""


class Unknown(Enum):
    """Why a name has no value at some point."""

    MAYBE_UNASSIGNED = auto()
    DIFFERS_BY_PATH = auto()
    IN_ERROR = auto()


class BindingFacts:
    """Where lowering's assumption that everything is static has failed. The facts only grow, so iteration ends."""

    def __init__(self) -> None:
        self.varying: set[Key] = set()  # names, and parts of their values, that need a merge variable
        self.inherited: set[Key] = set()  # names that start with the value of the outer name they hide
        self.types: dict[Key, Type] = {}  # results that are a literal on one path and typed on another
        self.choices: dict[Key, tuple[Variable, ...]] = {}  # the arrays that a view may refer to
        self.arrays: dict[Key, Variable] = {}  # so that an allocation is the same variable in every iteration


class Namespace:
    """The names of one call of a function, or the fields of one object."""

    def __init__(self, key: Key, binders: Counter[str], prefix: str = "") -> None:
        self.key = key
        self.prefix = prefix  # of an object: what the names of its fields' variables start with
        self.aliases: dict[str, str] = {}  # locals of `__init__` that take the names of the fields they fill
        self.bound = {name for name in binders if name.isidentifier()}
        self.rebound = {name for name, times in binders.items() if times > 1}
        self.lane_written = {name.removesuffix("[]") for name in binders if name.endswith("[]")}
        self.part_written = {name.removesuffix("{}") for name in binders if name.endswith("{}")}
        self.merged: dict[str, Value] = {}  # each name's merge variable, if it needs one
        self.is_object = False
        self.settled: dict[str, Value | Unknown] | None = None  # an object's fields, once `__init__` is over

    def variable_name(self, name: str) -> str:
        return self.aliases.get(name, self.prefix + name)


Flow = dict[tuple[Namespace, str], Value | Unknown]  # the environment at one point of the program


class Loop:
    def __init__(self, unrolled: bool, copies: int = 1) -> None:
        self.unrolled = unrolled
        self.copies = copies  # how many times its body is emitted
        self.jumps: dict[str, list[Flow]] = {"break": [], "continue": []}
        self.exits = {"break": Return(), "continue": Return()}  # placeholders for `remove_exits`, matched by identity


class Frame:
    """One call of a function, or the body."""

    def __init__(self, code: Code, module: SourceModule, scope: Namespace, caller: "Frame | None" = None) -> None:
        self.code = code
        self.module = module
        self.scope = scope
        self.caller = caller
        self.function: ast.FunctionDef | None = None
        self.call_site: Span | None = None
        self.inlined = False
        self.loops: list[Loop] = []
        self.branches = 0  # how many run-time branches and loops enclose the present statement
        self.returns: list[Flow] = []
        self.result: Value | Unknown = None
        self.result_name = ""  # of the variable or field that receives the result, if any
        self.results = Namespace((*scope.key, "return"), Counter())  # holds the result where paths differ
        self.exit = Return()
        self.owner = ""  # the name of the outermost object whose method led here
        self.origin = ""  # that, or else the nearest `result_name`: it tells this call's locals from another's

    def chain(self) -> "Iterator[Frame]":
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.caller

    @property
    def is_unconditional(self) -> bool:
        """Whether every unit that enters the function reaches the present statement."""
        jumped = any(flows for loop in self.loops for flows in loop.jumps.values())
        return not (self.branches or self.returns or jumped)


class Compilation:
    """What the body of one variant and all its functions share."""

    def __init__(self, elements: Mapping[str, Element], index: Element, internal: bool = False) -> None:
        self.elements = elements
        self.index = index
        self.internal = internal  # specs/lib/portable, which may use internal operations, and effects in a function
        self.is_derived = False  # a body derived from `compute` may use internal operations too
        self.settings: dict[str, Value] = {}
        self.arguments: dict[str, Value] = {}
        self.by_value: dict[Variable, Sequence[Expr]] = {}  # the elements of each array among the scalar arguments
        self.cube_dims: dict[str, int] = {}
        self.allocations: dict[int, Span] = {}  # of shared arrays, by id
        self.foreign_field_writes: frozenset[str] = frozenset()
        self.has_collectives = False  # whether the body has made a fragment, a barrier or a tensor map
        self.answers: dict[str, bool] = {}  # what `supports` says in this lowering
        self.functions: dict[Hashable, Function | None] = {}  # None: it has to be inlined
        self.warnings: dict[Span, Diagnostic] = {}
        self.takes_assertions = not internal  # on run-time values
        self.assertions: set[Span] = set()  # the `assert` statements that have turned out to be such
        self.left_out: frozenset[Span] = frozenset()  # those, in the lowering that is for generated code
        self.sightings: list[Sighting] | None = None  # kept only for an editor

    @cached_property
    def speculative(self) -> "Compilation":
        """For specialisations that no call asked for, whose warnings are not the author's concern."""
        other = copy(self)
        other.functions, other.warnings, other.speculative = {}, {}, other
        other.takes_assertions, other.sightings = False, None
        return other


class Lowering(Emitter):
    """One iteration over the body, or over a function that is not inlined."""

    def __init__(self, compilation: Compilation, facts: BindingFacts, frame: Frame) -> None:
        super().__init__(count())
        self.compilation = compilation
        self.facts = facts
        self.frame = frame
        self.in_kernel = frame.function is None
        self.flow: Flow | None = {}  # None where control cannot reach
        self.literal_results: set[Key] = set()
        self.allocations: Counter[Key] = Counter()
        self.problems: dict[Span | None, Diagnostic] = {}  # one for each place, however often it is lowered
        self.nesting = 0  # run-time branches and loops round the present statement, through all frames
        self.commented: set[tuple[Hashable, int]] = set()  # the source lines whose comments have been emitted
        self._sightings: list[Sighting] = []
        self._statements = 0
        self._origins: dict[str, str] = {}  # of the variables that are visible here, by name

    @property
    def live(self) -> Flow:
        assert self.flow is not None
        return self.flow

    def local(self, name: str, type: Type, role: Role = Role.MUTABLE) -> Variable:
        return super().local(self.qualified(name), type, role)

    def next_id(self) -> int:
        """Without using it up, which would change the hash of the program."""
        self.ids = count(upcoming := next(self.ids))
        return upcoming

    def qualified(self, name: str) -> str:
        """`keys_depth` for the `depth` of `keys.fetch()`, if another call's `depth` is visible here."""
        origin = self.frame.origin
        clashes = self._origins.setdefault(name, origin) != origin
        return f"{origin}_{name}" if name and origin and clashes and not name.startswith(origin) else name

    def span(self, node: ast.AST) -> Span:
        frame = self.frame
        span = frame.code.span_of(node)
        if frame.function and frame.call_site:
            span = InlinedSpan._make(span)
            span.function, span.call = frame.function.name, frame.call_site
        return span

    def error(self, message: str, node: ast.AST, help: str = "") -> SpecError:
        return error(message, self.span(node), help)

    def sighted(self, node: ast.expr, value: Value) -> Value:
        if self.compilation.sightings is not None:
            self._sightings.append((self.frame.code, node, value))
        return value

    def keep_sightings(self) -> None:
        """Once this iteration has turned out to be the last. An earlier one takes variables for constants."""
        if self.compilation.sightings is not None:
            self.compilation.sightings += self._sightings

    def require_kernel(self) -> None:
        if not self.in_kernel and not self.compilation.internal:
            raise NeedsInlining

    def count_statement(self, node: ast.AST) -> None:
        self._statements += 1
        if self._statements > MAX_STATEMENTS:
            raise self.too_large(node)
        self.check_nesting(node)

    def check_nesting(self, node: ast.AST) -> None:
        if self.nesting > MAX_NESTING:
            message = f"run-time conditions and loops nest deeper here than the limit of {MAX_NESTING} levels"
            raise TooLarge(self.error(message, node, "for many cases, use `match`, `elif` or a `table`"))

    def shallow(self, value: Value, span: Span) -> Value:
        """The same value, with a name of its own if it is a deep expression."""
        if isinstance(value, Apply | Load | Call) and walk.is_deeper_than(value, _DEEPEST_EXPRESSION):
            return self.let("part", value, span)
        return value

    def warn(self, message: str, span: Span, help: str) -> None:
        self.compilation.warnings.setdefault(span, Diagnostic(message, Span._make(span), help, severity="warning"))

    def too_large(self, node: ast.AST) -> TooLarge:
        message = f"unrolled and inlined, this has more than the limit of {MAX_STATEMENTS:,} statements"
        return TooLarge(self.error(message, node, "use `range` in place of a long `unroll`"))

    def report(self, failure: SpecError) -> None:
        for problem in failure.diagnostics:
            for frame in self.frame.chain():
                if frame.function and frame.call_site:
                    problem = problem.noting(f"`{frame.function.name}` is called here", frame.call_site)
            self.problems.setdefault(problem.span, problem)

    @contextmanager
    def entering(self, frame: Frame) -> Iterator[None]:
        outer, self.frame = self.frame, frame
        try:
            yield
        finally:
            self.frame = outer

    @contextmanager
    def at_run_time(self) -> Iterator[None]:
        """Marks code that only some units, or some iterations, run."""
        self.frame.branches += 1
        self.nesting += 1
        visible = dict(self._origins)
        try:
            yield
        finally:
            self.frame.branches -= 1
            self.nesting -= 1
            self._origins = visible
