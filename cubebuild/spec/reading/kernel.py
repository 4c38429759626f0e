"""Reads a kernel file, finding every error that does not depend on a variant."""

import ast
import math
from collections.abc import Callable
from pathlib import Path

from cubebuild.document import Document
from cubebuild.ir.types import ELEMENTS
from cubebuild.spec.code import Code
from cubebuild.spec.input_ranges import read_ranges
from cubebuild.spec.model import Argument, KernelSpec, LibrarySpec, Reference
from cubebuild.spec.reading.arguments import lacks_a_direction, new_sizes, read_argument
from cubebuild.spec.reading.cases import read_test
from cubebuild.spec.reading.keys import KernelKeys
from cubebuild.spec.reading.own_types import elements_with
from cubebuild.spec.reading.problems import Problems
from cubebuild.spec.reading.sections import SectionReader
from cubebuild.spec.reading.strategies import read_strategies
from cubebuild.spec.reading.structs import read_structs
from cubebuild.spec.reading.values import check_tolerance, identifier, item_locs, text_at

MAX_VARIANTS = 4096


def read_kernel(path: Path, document: Document, read_use: Callable[[], tuple[LibrarySpec, ...]]) -> KernelSpec:
    return _KernelReader(document).read(path, read_use)


class _KernelReader(SectionReader):
    def __init__(self, document: Document) -> None:
        super().__init__(document, (), ELEMENTS, {}, Problems())
        self.keys = document.validate(KernelKeys)

    def read(self, path: Path, read_use: Callable[[], tuple[LibrarySpec, ...]]) -> KernelSpec:
        document, keys = self.document, self.keys
        libraries = tuple[LibrarySpec, ...]()
        with self.problems.collect():
            libraries = read_use()
            if libraries:
                self.elements = elements_with(libraries, document.span("use"))
            if keys.structs:
                self.elements = {**self.elements, **read_structs(document, keys.structs, self.elements)}
        variants, tune, arguments = self.choices("variants"), self.choices("tune"), self.arguments()
        names_are_known = not self.problems
        sizes = {size: each.span for each in arguments for size in new_sizes(each, self.declared, self.elements)}
        name = keys.kernel
        with self.problems.collect():
            name = identifier(keys.kernel, document.span("kernel"))
        spec = KernelSpec(
            path=path,
            name=name,
            span=document.span("kernel"),
            doc=text_at(document, "doc"),
            variants=variants,
            tune=tune,
            arguments=arguments,
            sizes=tuple(sizes),
            require=self.expressions("require"),
            libraries=libraries,
            functions=self.statements("functions"),
            compute=self.statements("compute"),
            ensure=self.conditions(),
            reference=self.reference(path),
            strategies=read_strategies(self, keys, sizes),
            checked=keys.bounds == "checked",
            index_type=ELEMENTS[keys.index],
            fast_math=keys.fast_math,
            targets=tuple(self.targets() or ()) or None,
            atol=keys.atol,
            rtol=keys.rtol,
            tests=(),
            elements=self.elements,
            document=document,
            ranges=read_ranges(document, arguments, self.problems) if names_are_known else {},
        )
        self.check_whole(spec)
        tests = [read_test(spec, *case, self.problems, names_are_known) for case in enumerate(keys.tests or ())]
        self.problems.raise_any()
        return spec._replace(tests=tuple(tests))

    def arguments(self) -> tuple[Argument, ...]:
        arguments = []
        for key in self.keys.args:
            with self.problems.collect():
                name = self.declare("args", key)
                argument = read_argument(name, self.declared[name], Code.at(self.document, "args", key))
                if argument.direction == "scalar" and any(new_sizes(argument, self.declared, self.elements)):
                    raise lacks_a_direction(argument)
                arguments.append(argument)
        return tuple(arguments)

    def conditions(self) -> tuple[Code, ...]:
        codes = tuple(Code.at(self.document, *loc) for loc in item_locs(self.document, "ensure"))
        for code in codes:
            with self.problems.collect():
                if (
                    not any(isinstance(node, ast.Expr) for each in code.statements() for node in ast.walk(each))
                    and code is codes[-1]
                ):
                    self.problems.add("`ensure` must end in a condition", code.span, "compare with `==`")
        return codes

    def reference(self, path: Path) -> Reference | None:
        if self.keys.reference is None:
            return None
        file, _, function = (part.strip() for part in self.keys.reference.rpartition(":"))
        span = self.document.span("reference")
        if not (file.endswith(".py") and function.isidentifier()) or "\0" in file:
            self.problems.add("a reference is written `FILE.py:FUNCTION`", span, "the path is relative to this spec")
        elif self.get("compute"):
            self.problems.add("`reference` takes the place of `compute`, so a kernel cannot have both", span)
        return Reference(path.parent / file, function, span)

    def check_whole(self, spec: KernelSpec) -> None:
        document = self.document
        has_code = any(map(self.get, ("strategies", "launches", "sources"))) or str(self.get("body")).strip()
        if not (spec.compute or has_code):
            self.problems.add("a kernel needs `body`, `compute` or both", spec.span)
        for key, tolerance in (("atol", spec.atol), ("rtol", spec.rtol)):
            with self.problems.collect():
                check_tolerance(tolerance, document, (key,), spec.elements)
        count = math.prod(len(choice.values) for choice in spec.variants.values())
        tunes = [{**spec.tune, **strategy.tune} for strategy in spec.strategies] or [spec.tune]
        count *= sum(1 + sum(len(choice.values) - 1 for choice in tune.values()) for tune in tunes)
        if count > MAX_VARIANTS:
            message = f"this kernel has more than the limit of {MAX_VARIANTS} variants"
            help = "every combination of `variants` counts, once more for each value of `tune` that is not a default"
            self.problems.add(message, self.key_span(next(filter(self.get, ("variants", "tune", "strategies")))), help)
