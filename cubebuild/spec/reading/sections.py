"""Reads the sections that a kernel and each of its strategies can have."""

from collections.abc import Mapping

from cubebuild.document import Document, Loc
from cubebuild.ir.types import Element
from cubebuild.spec.code import Code
from cubebuild.spec.model import Choice, Launch
from cubebuild.spec.reading.keys import LaunchKeys
from cubebuild.spec.reading.problems import Problems
from cubebuild.spec.reading.values import item_locs, read_choice, variable_name
from cubebuild.support.diagnostics import Diagnostic, Span, SpecError, error


class SectionReader:
    """Over the mapping at `loc`. It starts with the names that are `declared` outside that."""

    def __init__(
        self,
        document: Document,
        loc: Loc,
        elements: Mapping[str, Element],
        declared: Mapping[str, Span],
        problems: Problems,
        trips: tuple[str, ...] = (),
    ) -> None:
        self.document = document
        self.loc = loc
        self.elements = elements
        self.declared = dict(declared)
        self.problems = problems
        self.trips = trips  # of the repeats that it is in

    def within(self, *loc: str) -> "SectionReader":
        return SectionReader(self.document, (*self.loc, *loc), self.elements, self.declared, self.problems, self.trips)

    def get(self, key: str) -> "str | Mapping[str, object]":
        """The text or the mapping under a key, which is empty if the key is absent."""
        return self.document.node(*self.loc).value.get(key) or ""

    def key_span(self, *loc: str) -> Span:
        return self.document.span(*self.loc, *loc, key=True)

    def declare(self, *loc: str) -> str:
        return self.declare_at(loc[-1], self.key_span(*loc))

    def declare_at(self, text: str, span: Span) -> str:
        name = variable_name(text, span)
        if name in self.declared:
            first, second = sorted((self.declared[name], span))
            help = "arguments, variants and tune values share one scope"
            clash = Diagnostic(f"`{name}` is declared twice", second, help)
            raise SpecError(clash.noting("it is first declared here", first))
        self.declared[name] = span
        return name

    def choices(self, section: str) -> dict[str, Choice]:
        choices = {}
        for key in self.get(section):
            with self.problems.collect():
                name = self.declare(section, key)
                choices[name] = read_choice(self.document, (*self.loc, section, key), self.elements)
        return choices

    def launch(self, keys: LaunchKeys | None) -> Launch | None:
        if keys is None:
            return None
        span = self.key_span("launch")
        if keys.cubes is None and keys.units is None:
            self.problems.add("`launch` needs `cubes` or `units`", span)
        elif keys.cubes is not None and keys.units is not None:
            second = max(self.key_span("launch", key) for key in ("cubes", "units"))
            self.problems.add("`launch` takes `cubes` or `units`, not both", second)
        counts_units = keys.units is not None
        extent = self.expressions("launch", "units" if counts_units else "cubes")
        cluster_dim = self.expressions("launch", "cluster_dim")
        resident = next(iter(self.expressions("launch", "resident")), None)
        return Launch(
            self.expressions("launch", "cube_dim"), extent, counts_units, span, cluster_dim, resident, self.trips
        )

    def targets(self) -> dict[str, Span] | None:
        items = item_locs(self.document, *self.loc, "targets")
        return {self.document.node(*item).text: self.document.span(*item) for item in items} or None

    def expressions(self, *loc: str) -> tuple[Code, ...]:
        return tuple(self.expression(item) for item in item_locs(self.document, *self.loc, *loc))

    def statements(self, key: str) -> Code | None:
        if not str(self.get(key)).strip():
            return None
        code = Code.at(self.document, *self.loc, key)
        with self.problems.collect():
            if not code.statements() and key != "functions":
                raise error(f"`{key}` has no statements", code.span)
        return code

    def expression(self, loc: Loc) -> Code:
        code = Code.at(self.document, *loc)
        code = code.part(0, len(code.text))
        with self.problems.collect():
            code.expression()
        return code
