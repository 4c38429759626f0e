"""The cost model of CSE and LICM: which expressions are worth a name of their own, and what that name is."""

from collections.abc import Iterator
from itertools import chain

from cubebuild.ir import build, walk
from cubebuild.ir.effects import Effect
from cubebuild.ir.nodes import Access, Apply, Barrier, Block, Call, Comment, Declare, Expr, Load, Statement
from cubebuild.ir.rewrite import BodyRewriter
from cubebuild.ir.variables import Role, Variable
from cubebuild.passes.analysis.integers import is_scalar_int
from cubebuild.tables import DIVISIONS, OPERATIONS

WORTH_A_NAME = 3  # `ty * 16 + 1` reads better where it is used; `row * cols` and `exp(x)` do not

_WORDS = {
    "add": "plus",
    "sub": "minus",
    "mul": "times",
    **dict.fromkeys(("div", "floor_div", "ceil_div", "trunc_div"), "over"),
    **dict.fromkeys(("mod", "trunc_rem"), "mod"),
    **dict.fromkeys(("shl", "raw_shl"), "shl"),
    **dict.fromkeys(("shr", "raw_shr"), "shr"),
    **{f"bit_{word}": word for word in ("and", "or", "xor")},
}
_NOUNS = {"plus": "sum", "minus": "difference", "times": "product", "over": "quotient", "mod": "remainder"} | {
    **dict.fromkeys(("shl", "shr", "and", "or", "xor"), "bits"),
    **dict.fromkeys(("if", "where"), "chosen"),
}
_MOST_WORDS = 3
_VALUES = (Role.CONSTANT, Role.SCALAR, Role.BUILTIN, Role.IMMUTABLE, Role.MUTABLE, Role.INPUT, Role.TABLE)


def own_cost(expr: Apply | Load | Call) -> int:
    if not isinstance(expr, Apply):
        return WORTH_A_NAME
    if expr.op in DIVISIONS or (expr.op == "mul" and is_scalar_int(expr)):
        return WORTH_A_NAME if all(build.number(arg) is None for arg in expr.args) else 1
    row = OPERATIONS[expr.op]
    is_dear = row.cost == "dear" if row.cost else row.form == "reduction" or row.name == "public"
    return WORTH_A_NAME if is_dear else int(row.cost != "free")


def can_be_named(expr: Expr) -> bool:
    """Narrow values are left alone, as a variable would round or convert them where an expression need not."""
    element, is_a_wrapper = expr.type.element, walk.is_op(expr, "splat", "known_positive")
    return (element.is_int or element.is_float) and element.carrier is None and not is_a_wrapper


def is_worth_a_name(expr: Expr) -> bool:
    parts = (part for part in walk.subexpressions(expr) if not isinstance(part, Variable))
    return can_be_named(expr) and sum(map(own_cost, parts)) >= WORTH_A_NAME


def is_a_value(expr: Expr) -> bool:
    """Whether this node, leaving its operands aside, is not an array that the kernel can write."""
    return not isinstance(expr, Variable) or expr.kind.role in _VALUES


def is_a_fence(statement: Statement) -> bool:
    """Whether units synchronise here. To keep a value across it would cost a register, or on a CPU, an array."""
    return isinstance(statement, Barrier | Effect) and not walk.places(statement)


def has_a_fence(block: Block) -> bool:
    return any(map(is_a_fence, walk.statements(block)))


def commented(block: Block) -> set[Variable]:
    """The author's locals that are declared next to a comment, which may speak of them."""
    near = (block[max(at - 1, 0) : at + 2] for at, each in enumerate(block) if isinstance(each, Comment) and each.text)
    found = {each.variable for each in chain(*near) if isinstance(each, Declare) and not each.variable.kind.temporary}
    return found.union(*(commented(inner) for statement in block for inner in walk.blocks(statement)))


class Naming(BodyRewriter):
    """Names a temporary after what it holds, or failing that, after the array or the local that it is for."""

    def __init__(self, ids: Iterator[int], taken: dict[str, Expr]) -> None:
        super().__init__(ids)
        self._place: Access | None = None
        self._local: Variable | None = None
        self._taken = taken  # what each name that ends in `_start` stands for

    def statement(self, statement: Statement) -> None:
        self._local = statement.variable if isinstance(statement, Declare) else None
        super().statement(statement)

    def access(self, access: Access) -> Access:
        outer, self._place = self._place, access
        rewritten = super().access(access)
        self._place = outer
        return rewritten

    def name_for(self, expr: Expr) -> Variable:
        return self.temporary(self._name(expr), expr.type, Role.IMMUTABLE)

    def _name(self, expr: Expr) -> str:
        array = self._place.array.name if self._place and not isinstance(expr, Load) else ""
        if self._place and array and expr is self._place.subscripts[0].index:
            return "offset"
        product = expr.args[1] if isinstance(expr, Apply) and expr.op == "add" else expr
        if array and isinstance(product, Apply) and product.op == "mul":
            leaves = [each for each in walk.subexpressions(product.args[0]) if isinstance(each, Variable)]
            if product is expr and all(each.role is Role.SCALAR for each in leaves):
                return f"{array}_stride"
            axis = "row" if isinstance(product.args[1], Variable) else array
            name = next((each.name for each in leaves if each.role in (Role.IMMUTABLE, Role.MUTABLE)), axis) + "_start"
            return name if self._taken.setdefault(name, expr) == expr else f"{array}_{name.removeprefix(f'{array}_')}"
        words = next(words for depth in (3, 2, 1) if len(words := _words(expr, depth)) <= _MOST_WORDS)
        owner = array or (self._local.name if self._local else "")
        is_vague = any(word in _NOUNS.values() for word in words)
        return f"{owner}_base" if is_vague and owner and is_scalar_int(expr) else "_".join(words)


def _words(expr: Expr, depth: int) -> list[str]:
    """The expression as one would say it, down to a depth: `exp_x`, `n_over_k`, `bias_row`."""
    if isinstance(expr, Variable):
        number = expr.constant_value
        if number is None:
            return [expr.name.lower() if expr.role is Role.BUILTIN else expr.name]
        return [str(int(number)) if 0 <= number < 1e6 and number == int(number) else "constant"]
    if isinstance(expr, Load):
        if leaf := expr.access.array.kind.leaf:
            return [expr.access.array.name, leaf.path[-1].name][-depth:]
        index = expr.access.subscripts[0].index
        return [expr.access.array.name, *(_words(index, 1) if isinstance(index, Variable) else ["item"])][:depth]
    if isinstance(expr, Apply) and OPERATIONS[expr.op].cost == "free":
        return _words(expr.args[0], depth)
    op = expr.function.name if isinstance(expr, Call) else expr.op
    if depth == 1 or not expr.args:
        return [_NOUNS.get(_WORDS.get(op, op), op.removeprefix("lane_"))]
    operands = [_words(arg, depth - 1) for arg in expr.args]
    if op in _WORDS and len(operands) == 2:
        first, second = operands[::-1] if build.number(expr.args[0]) is not None and op in ("add", "mul") else operands
        return ["inverse", *second] if first == ["1"] and op == "div" else [*first, _WORDS[op], *second]
    return ["chosen"] if op in ("if", "where") else [op.removeprefix("lane_"), *operands[0]]
