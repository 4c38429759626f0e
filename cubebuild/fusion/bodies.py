"""A variant's derived strategies as YAML, in the words that an author would have to write."""

import ast
import copy
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from cubebuild.fusion.emit.body import Body
from cubebuild.fusion.emit.values import REPORT
from cubebuild.fusion.plan.planner import FreshNames, declared_names
from cubebuild.ir.types import Element
from cubebuild.spec.code import Code
from cubebuild.spec.model import Group, KernelSpec, Strategy, Variant
from cubebuild.spec.reading.values import item_locs
from cubebuild.support.diagnostics import error

_PUBLIC = {"is_within": "is_on_axis"}  # for each internal operation, the same in a library


def bodies_as_yaml(spec: KernelSpec, variant: Variant) -> str:
    """The keys take the place of any that the spec has."""
    for each in spec.arguments:
        if (each.line and each.direction != "scalar") or each.is_strided:
            message = f"a derived body indexes a tensor with `{'line=' if each.line else 'strided'}` as yours cannot"
            raise error(message, each.span, "take it out, print the bodies, and adapt them")
    strategies, document, classes = spec.strategies_for(variant.settings), spec.document, dict[str, str]()
    derivation = strategies[0].derivation
    assert derivation is not None
    settings = {name: variant.settings[name] for name, choice in spec.variants.items() if choice.values[1:]}
    pins = [f"{name} == {value if isinstance(value, Element) else repr(value)}" for name, value in settings.items()]
    printed = {each.name: _strategy(spec, each, classes) for each in strategies}
    keys = {
        "use": [
            *(document.node(*at).text for at in item_locs(document, "use")),
            *(each.name for each in derivation.libraries),
        ],
        "require": [*pins, *_texts((*spec.require, *derivation.implied))],
        "functions": LiteralScalarString("\n".join(f"class {name}:\n{text}" for name, text in classes.items())),
        "strategies": printed,
    }
    yaml, text = YAML(), io.StringIO()
    yaml.default_flow_style, yaml.width = None, 1000
    yaml.dump(_present(keys), text)
    return text.getvalue()


def _strategy(spec: KernelSpec, strategy: Strategy, classes: dict[str, str]) -> dict[str, object]:
    """Adds to `classes`, which has the text of each by its name, those that no earlier strategy has."""
    derivation = strategy.derivation
    assert derivation is not None
    bodies = [each for each in (derivation.functions, *(s.body for s in strategy.stages)) if isinstance(each, Body)]
    used = {n.id for body in bodies for s in body.statements() for n in ast.walk(s) if isinstance(n, ast.Name)}
    used -= {*derivation.scope, *(identifier for body in bodies for identifier in body.variables)}
    if hidden := next((name for name in declared_names(spec) if name in used), None):
        raise error(f"`{hidden}` would hide the built-in that a derived body uses", spec.span, "rename it")
    taken = [*declared_names(spec), *strategy.tune, *strategy.trip_names, *used, *spec.elements]
    free = FreshNames(taken)
    temporaries = {each.name: free.fresh(each.name) for each in strategy.temporaries}
    names = _PUBLIC | {identifier: temporaries.get(name, name) for identifier, name in derivation.scope.items()}

    def source(body: Code, statements: Sequence[ast.stmt]) -> str:
        assert isinstance(body, Body)
        free = FreshNames([*taken, *names.values()])
        spelt = {identifier: free.fresh(wanted) for identifier, wanted in body.variables.items()} | names
        text = ast.unparse(ast.Module(list(_commented(statements, body)), []))
        return re.sub(r"\w+", lambda word: spelt.get(word[0], word[0]), re.sub(r" +\n", "\n", text)).lstrip() + "\n"

    for node in derivation.functions.statements() if derivation.functions else ():
        assert isinstance(node, ast.ClassDef)
        text = source(bodies[0], [node]).partition("\n\n")[2]
        same = (name for name, other in classes.items() if other == text)
        name = next(same, None) or FreshNames([*taken, *classes]).fresh(bodies[0].variables[node.name])
        names[node.name], classes[name] = name, text
    titles = FreshNames(stage.name for stage in strategy.stages)

    def entry(step: int | Group) -> tuple[str, dict[str, object]]:
        if isinstance(step, Group):
            swap = [[temporaries.get(each.text, each.text) for each in pair] for pair in step.swap]
            repeat = {"repeat": _texts([step.repeat])[0], "trip": step.trip, "swap": swap}
            return titles.fresh("passes"), repeat | {"launches": dict(map(entry, step.order))}
        stage = strategy.stages[step]
        assert stage.body is not None
        return stage.name, {
            "launch": {"cube_dim": _texts(stage.launch.cube_dim), "cubes": _texts(stage.launch.extent)},
            "body": LiteralScalarString(source(stage.body, stage.body.statements())),
        }

    launches = dict(map(entry, strategy.order or range(len(strategy.stages))))
    keys = {
        "doc": strategy.doc.partition("\n")[0],
        "default_with": _texts(strategy.default_with),
        "when": _texts(strategy.when),
        "targets": list(strategy.targets or ()),
        "require": _texts(strategy.require),
        "tune": {name: list(choice.values) for name, choice in strategy.tune.items()},
        "temporaries": {
            temporaries[t.name]: f"{t.type.text}[{t.shape and t.shape.text}]{' zeroed' * t.is_zeroed}"
            for t in strategy.temporaries[bool(derivation.checks) :]
        },
    }
    return _present(keys) | {"default_on": list(strategy.default_on)} | launches.get("", {"launches": launches})


def _commented(statements: Sequence[ast.stmt], body: Body) -> Iterator[ast.stmt]:
    """`ast.unparse` knows no comments, but it prints a name as it stands."""
    for statement in map(copy.copy, statements):
        match statement:
            case ast.Expr(ast.Call(ast.Name(name))) if name == REPORT:  # a written body has no error word
                continue
        if comment := body.comments.get(statement.lineno - 1):
            yield from (ast.Expr(ast.Name(line)) for line in ("", f"# {comment[0]}"))
        for field in {"body", "orelse"}.intersection(statement._fields):
            setattr(statement, field, list(_commented(getattr(statement, field), body)))
        yield statement


def _texts(codes: Iterable[Code]) -> list[str | int]:
    return [int(code.text) if code.text.isdecimal() else ast.unparse(code.expression()) for code in codes]


def _present(keys: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in keys.items() if value}
