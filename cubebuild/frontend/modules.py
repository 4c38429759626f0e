"""The functions, classes and constants that a spec or a library defines."""

import ast
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache

from cubebuild.frontend import special_methods
from cubebuild.frontend.binders import count_binders
from cubebuild.frontend.builtins import natives
from cubebuild.spec.code import Code
from cubebuild.spec.model import LibrarySpec
from cubebuild.spec.reading.loader import load_library, public_libraries
from cubebuild.support.diagnostics import Diagnostic, SpecError

Definition = ast.FunctionDef | ast.ClassDef | ast.Assign


class SourceModule:
    def __init__(self, code: Code | None, libraries: tuple[LibrarySpec, ...], *, in_spec: bool = False) -> None:
        self.code = code
        self.in_spec = in_spec  # whether the kernel's variants, sizes and arguments are in scope
        self.imports = [library_module(library) for library in libraries]
        self.definitions = members(code.statements(), code) if code else {}

    def find(self, name: str) -> "tuple[Definition, SourceModule] | None":
        """Its own definitions hide those of the libraries, and a later library hides an earlier one."""
        if name in self.definitions:
            return self.definitions[name], self
        return next((found for module in reversed(self.imports) if (found := module.find(name))), None)

    def names(self) -> set[str]:
        return set(self.definitions).union(*(module.names() for module in self.imports))

    @cached_property
    def foreign_field_writes(self) -> frozenset[str]:
        """The fields that code here writes other than through `self`."""
        own = (node for definition in self.definitions.values() for node in ast.walk(definition))
        counts = sum((count_binders(node.body) for node in own if isinstance(node, ast.FunctionDef)), Counter())
        return foreign_fields(counts).union(*(module.foreign_field_writes for module in self.imports))


def foreign_fields(counts: Counter[str]) -> frozenset[str]:
    return frozenset(name.removeprefix("?.") for name in counts if name.startswith("?."))


def library_module(library: LibrarySpec) -> SourceModule:
    return _module(library.functions, library.libraries)


_module = lru_cache(256)(SourceModule)  # bounded, since an editor reads a library anew at each edit


def shipped_library_with(name: str) -> str | None:
    return next((each for each in public_libraries() if name in library_module(load_library(each)).definitions), None)


def members(body: list[ast.stmt], code: Code) -> dict[str, Definition]:
    """The definitions of a module or a class, by name."""
    found: dict[str, Definition] = {}
    problems = []
    for node in body:
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
                if name in found:
                    twice = Diagnostic(f"`{name}` is defined twice", code.span_of(node))
                    problems.append(twice.noting("first defined here", code.span_of(found[name])))
                found[name] = node
                problems += _check_definition(node, code)
            case ast.Expr(ast.Constant(str())) | ast.Pass() | ast.AnnAssign(value=None):
                pass
            case _:
                message = "only `def`, `class` and constants can stand here"
                problems.append(Diagnostic(message, code.span_of(node), "the kernel's own statements go in `body`"))
    if problems:
        raise SpecError(*problems)
    return found


def is_strict(decorator: ast.expr) -> bool:
    return isinstance(decorator, ast.Name) and decorator.id == "strict"


def _check_definition(node: Definition, code: Code) -> list[Diagnostic]:
    extras: list[tuple[ast.AST | None, str]] = []
    if isinstance(node, ast.FunctionDef):
        natives.texts_of(node, code)
        others = (each for each in node.decorator_list if not (natives.is_native(each) or is_strict(each)))
        extras += [(decorator, "decorators other than `native` and `strict` are") for decorator in others]
        extras.append((node.args.kwarg, "`**` parameters are"))
    if isinstance(node, ast.ClassDef):
        extras += [(decorator, "decorators are") for decorator in node.decorator_list]
        extras += [(base, "inheritance is") for base in (*node.bases, *node.keywords)]
    problems = [Diagnostic(f"{what} not supported", code.span_of(extra)) for extra, what in extras if extra]
    if isinstance(node, ast.ClassDef):
        problems += _check_special_methods(members(node.body, code), code)
    if isinstance(node, ast.FunctionDef):
        first: dict[str, ast.arg] = {}
        for parameter in ast.iter_child_nodes(node.args):
            if isinstance(parameter, ast.arg) and first.setdefault(parameter.arg, parameter) is not parameter:
                problems.append(Diagnostic(f"the parameter `{parameter.arg}` is named twice", code.span_of(parameter)))
    return problems


def _check_special_methods(found: dict[str, Definition], code: Code) -> Iterator[Diagnostic]:
    for name, node in found.items():
        if name in special_methods.SUPPORTED and not isinstance(node, ast.FunctionDef):
            yield Diagnostic(f"`{name}` must be a method", code.span_of(node), "write it with `def`")
        elif special_methods.is_special(name) and name not in special_methods.SUPPORTED:
            help = "`/` calls `__truediv__`" if name == "__div__" else "give it an ordinary name, and call it by that"
            yield Diagnostic(f"the special method `{name}` is not supported", code.span_of(node), help)
