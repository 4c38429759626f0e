"""The names that one file declares."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from cubebuild.document import Document, Loc
from cubebuild.document.source import read_source
from cubebuild.lsp.reading.blocks import Block, blocks_of
from cubebuild.lsp.reading.repair import document_of
from cubebuild.lsp.reading.symbols import Kind, Symbol, built_in
from cubebuild.spec.reading.loader import MAX_USE_DEPTH, library_path
from cubebuild.support.diagnostics import SpecError


class Outline:
    def __init__(self, document: Document, others: "dict[str, Outline | None] | None" = None) -> None:
        self.document = document
        self.path = Path(document.source.path)
        self._others: dict[str, Outline | None] = {os.path.realpath(self.path): self} if others is None else others

    @cached_property
    def blocks(self) -> list[Block]:
        return list(blocks_of(self.document))

    @cached_property
    def functions(self) -> Block | None:
        return next((block for block in self.blocks if block.loc == ("functions",)), None)

    def library(self, name: str) -> "Outline | None":
        """What an item of `use` stands for."""
        if (path := library_path(name, self.path.parent)) is None:
            return None
        if (identity := os.path.realpath(path)) not in self._others:
            self._others[identity] = None
            with suppress(SpecError):
                if document := document_of(identity, read_source(path).lines):
                    self._others[identity] = Outline(document, self._others)
        return self._others[identity]

    @cached_property
    def libraries(self) -> "list[Outline]":
        """All that it uses, through any others. As in the compiler, one hides those after it here."""
        found: dict[Outline, None] = {self: None}

        def visit(outline: Outline, depth: int) -> None:
            node = outline.document.node("use") if "use" in outline.entries() else None
            for item in reversed(node.items or (node,)) if node and depth <= MAX_USE_DEPTH else ():
                if (library := outline.library(item.text)) and library not in found:
                    found[library] = None
                    visit(library, depth + 1)

        visit(self, 0)
        return list(found)[1:]

    @cached_property
    def types(self) -> dict[str, Symbol]:
        """Its own structs, or the rows of a table of elements."""
        found = {each.name: each for each in self._declared(("rows",), "type")}
        for each in self._declared(("structs",), "struct"):
            fields = "".join(f"\n    {field.detail}" for field in self.fields(each.name).values())
            found[each.name] = each._replace(detail=f"struct {each.name}:{fields}", doc=self.doc("structs", each.name))
        return found

    def fields(self, struct: str) -> dict[str, Symbol]:
        return {each.name: each for each in self._declared(("structs", struct, "fields"), "field")}

    def kernel_names(self, loc: Loc) -> dict[str, Symbol]:
        """The settings, sizes and arguments that code at this place sees. `functions` sees those of every strategy."""
        strategies = [("strategies", name) for name in self.entries("strategies")]
        owners: list[Loc] = [(), *(each for each in strategies if loc[:2] == each or loc == ("functions",))]
        declared = [*self._declared(("variants",), "setting"), *self._declared(("args",), "argument")]
        for owner in owners:
            declared += self._declared((*owner, "tune"), "setting")
            declared += self._declared((*owner, "temporaries"), "argument")
        for length in range(len(loc)):
            if "trip" in self.entries(*loc[:length]):
                name = self.document.node(*loc[:length], "trip").text
                declared.append(Symbol(name, "size", name, "The trip.", self.document.span(*loc[:length], "trip")))
        found = {each.name: each for each in declared}
        return {name: size for name, size in self._sizes.items() if name not in found} | found

    def doc(self, *loc: str) -> str:
        return self.document.node(*loc, "doc").text if "doc" in self.entries(*loc) else ""

    def entries(self, *loc: str | int) -> list[str]:
        """The keys at `loc`, or none if there is no such mapping."""
        node = self.document.node(*loc[:-1])
        if loc and (loc[-1] not in self.entries(*loc[:-1]) and not (node.items and isinstance(loc[-1], int))):
            return []
        return list(self.document.node(*loc).entries or ())

    @cached_property
    def _sizes(self) -> dict[str, Symbol]:
        sizes: dict[str, Symbol] = {}
        for block in (each for each in self.blocks if each.loc[0] == "args"):
            for word in block.words:
                is_size = word.kind == "name" and block.text.find("[") < word.column < block.text.rfind("]")
                if is_size and word.text not in built_in("formula") and word.text not in sizes:
                    sizes[word.text] = Symbol(word.text, "size", word.text, "A size.", block.span(word))
        return sizes

    def _declared(self, loc: Loc, kind: Kind) -> Iterator[Symbol]:
        for name in self.entries(*loc):
            node = self.document.node(*loc, name)
            value = f"[{', '.join(item.text for item in node.items)}]" if node.items else node.text
            yield Symbol(
                name, kind, f"{name}: {value}" if value else name, "", self.document.span(*loc, name, key=True)
            )
