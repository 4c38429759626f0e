"""Digests of all that a variant's diagnostics depend on. Positions are left out, so moving code changes none."""

import ast
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from cubebuild.frontend.modules import SourceModule
from cubebuild.lsp.places import digest, first_line
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.support.diagnostics import SpecError

_NOT_IN_A_PROGRAM = ("doc", "tests", "ensure", "atol", "rtol")


class Fingerprint(NamedTuple):
    data: bytes  # for the signature, `compute` and the tests
    program: bytes  # for the bodies


class Fingerprints:
    def __init__(self, spec: KernelSpec, shipped_libraries: bytes) -> None:
        self._spec = spec
        self._keys = {key: self._written(key) for key in spec.document.data if key not in ("strategies", "functions")}
        self._shared = digest(str(spec.path), dict(spec.elements), [each.name for each in spec.strategies])
        self._shipped = shipped_libraries if spec.derived else b""
        self._modules: list[SourceModule] | None
        try:
            self._modules = list(_with_imports(SourceModule(spec.functions, spec.libraries)))
        except SpecError:
            self._modules = None
        self._reached: dict[str, bytes] = {}  # by strategy

    def of(self, variant: Variant) -> Fingerprint | None:
        """None if no result may be reused: a definition is faulty, or the variant depends on the user's own files."""
        strategy, spec = variant.strategy, self._spec
        if self._modules is None or any(stage.sources for stage in strategy.stages):
            return None
        has_entry = strategy.name in (spec.document.data.get("strategies") or ())
        own = self._written("strategies", strategy.name) if has_entry else ""
        left_out = _NOT_IN_A_PROGRAM if strategy.derivation else (*_NOT_IN_A_PROGRAM, "compute")
        program = {key: text for key, text in self._keys.items() if key not in left_out}
        if strategy.name not in self._reached:
            codes = [*(stage.body for stage in strategy.stages), *strategy.default_with]
            words = (word for code in codes if code for word in re.findall(r"\w+", code.text))
            self._reached[strategy.name] = _definitions(self._modules, words)
        common = self._shared, strategy.name, variant.settings, own
        return Fingerprint(
            digest("data", common, self._keys),
            digest("program", common, program, self._reached[strategy.name], self._shipped),
        )

    def _written(self, *loc: str) -> str:
        """The text tells `>` from `|`, and the value has what the aliases stand for."""
        document = self._spec.document
        node = document.node(*loc)
        return f"{document.source.text[node.start : node.end].strip()} {node.value!r}"


@lru_cache(4096)
def _names_in(definition: ast.stmt) -> set[str]:
    return {each.id for each in ast.walk(definition) if isinstance(each, ast.Name)}


def _with_imports(module: SourceModule) -> Iterator[SourceModule]:
    seen, waiting = set(), [module]
    while waiting:
        if (each := waiting.pop()) not in seen:
            seen.add(each)
            waiting += each.imports
            yield each


def _definitions(modules: list[SourceModule], names: Iterable[str]) -> bytes:
    """Of each definition, in any module, that these names can lead to."""
    reached: dict[tuple[int, str], str] = {}
    seen, waiting = set(), [unicodedata.normalize("NFKC", name) for name in names]  # as Python reads a name
    lines = [module.code.text.split("\n") if module.code else [] for module in modules]
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        for number, module in enumerate(modules):
            if node := module.definitions.get(name):
                first = first_line(node)
                reached[number, name] = "\n".join(lines[number][first - 1 : node.end_lineno])
                waiting += _names_in(node)
    imports = [[modules.index(each) for each in module.imports] for module in modules]
    return digest(sorted(reached.items()), imports, sorted(modules[0].foreign_field_writes))
