"""What an expression of `compute` can stand for while it is read. Only terms outlast the reading."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import Signature

from cubebuild.ir.program import Setting
from cubebuild.ir.types import Element
from cubebuild.spec.compute.computation import Term

MAX_ITEMS = 1000


@dataclass(frozen=True, eq=False)
class Group:
    """A tuple or a list. It is no Python tuple, because each term is one."""

    items: "tuple[Evaluated, ...]"

    def __bool__(self) -> bool:
        return bool(self.items)


@dataclass(frozen=True, eq=False)
class Function:
    definition: ast.FunctionDef
    signature: Signature  # its defaults are evaluated
    enclosing: "dict[str, Evaluated]"


@dataclass(frozen=True, eq=False)
class Record:
    """A tensor of structs, as a tensor for each leaf. That of an output lacks the leaves which have no value yet."""

    struct: Element
    leaves: Mapping[str, Term]
    is_aligned: bool = True  # each leaf has the record's shape and then its own. If not, they only broadcast to that


Evaluated = Setting | Term | Group | Function | Record | None


def items_of(meaning: Evaluated) -> tuple[Evaluated, ...]:
    """For an argument that is one value or several."""
    return meaning.items if isinstance(meaning, Group) else (meaning,)


def described(meaning: Evaluated) -> str:
    match meaning:
        case Group():
            return "a tuple"
        case Record():
            return f"a `{meaning.struct}`"
        case Function():
            return f"the function `{meaning.definition.name}`"
        case Element() | str():
            return f"the {'word' if isinstance(meaning, str) else 'type'} `{meaning}`"
    return "a value that is known only at run time" if isinstance(meaning, tuple) else f"`{meaning}`"
