"""The element types that a project adds, in a `table: elements` file that a spec names under `use`."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from cubebuild.document import Document, read_document
from cubebuild.ir.types import ELEMENTS, F32, Element
from cubebuild.spec.model import LibrarySpec
from cubebuild.spec.reading.problems import Problems
from cubebuild.spec.reading.values import variable_name
from cubebuild.support.diagnostics import Span, error
from cubebuild.support.phrases import suggestion
from cubebuild.tables import ELEMENT_ROWS
from cubebuild.tables.rows import ElementRow, ElementTable

_WIDEST = 16  # bits
_KEYS = {
    "storage": {"kind", "exponent", "mantissa", "bias", "signed", "specials", "dtype", "rtol"},
    "pair": {"kind", "part"},
}


def read_elements(document: Document) -> tuple[Element, ...]:
    """Those that are not shipped."""
    own: dict[str, Element] = {}
    problems = Problems()
    for name, row in document.validate(ElementTable).rows.items():
        if row != ELEMENT_ROWS.get(name):
            with problems.collect():
                own[name] = _element(document, name, row, ELEMENTS | own)
    problems.raise_any()
    return tuple(own.values())


def elements_in(paths: Iterable[Path]) -> Iterator[Element]:
    """Those of every table among these files."""
    for document in map(read_document, paths):
        if isinstance(document.data, dict) and document.data.get("table") == "elements":
            yield from read_elements(document)


def elements_with(libraries: Iterable[LibrarySpec], span: Span) -> dict[str, Element]:
    """The shipped types, and those of every table and library that these libraries lead to."""
    elements = dict(ELEMENTS)
    for element in (each for library in libraries for each in library.elements):
        if elements.setdefault(element.name, element) != element:
            sources = "libraries" if element.is_struct else "tables"
            raise error(f"two {sources} give different meanings to the type `{element}`", span, "rename one of them")
    return elements


def _element(document: Document, name: str, row: ElementRow, known: Mapping[str, Element]) -> Element:
    span = document.span("rows", name, key=True)
    if variable_name(name, span) != name or not name.isascii():
        raise error("the name of a type is made of ASCII letters, digits and `_`", span)
    if name in known:
        raise error(f"there is a type `{name}` already", span, "give yours another name")
    if row.kind not in _KEYS:
        raise error("a project can add narrow floats, and pairs of them", document.span("rows", name, "kind"))
    if key := min(row.model_fields_set - _KEYS[row.kind], default=""):
        what = "a pair" if row.kind == "pair" else "a narrow float"
        raise error(f"`{key}` does not apply to {what}", document.span("rows", name, key, key=True))
    if row.kind == "pair":
        narrow = [each.name for each in known.values() if each.is_float and each.bits <= _WIDEST]
        if row.part not in narrow:
            raise error("a pair needs a narrow float as its `part`", span, suggestion(row.part or "", narrow, "floats"))
        return Element.from_row(name, row, known)
    if not (2 <= row.exponent <= F32.exponent and 1 <= row.mantissa <= _WIDEST - row.exponent - row.signed):
        message = f"a narrow float has 2 to {F32.exponent} `exponent` bits, 1 `mantissa` bit or more"
        raise error(f"{message}, and {_WIDEST} bits at most in all", span)
    element = Element.from_row(name, row, known)
    if not _converts_through_f32(element):
        message = f"with the bias {element.bias}, some values of `{name}` are not normal f32 numbers"
        raise error(message, span, "use fewer exponent bits, or another `bias`")
    return element


def _converts_through_f32(element: Element) -> bool:
    """Devices may flush subnormal f32 numbers, so those serve only a type that is the high bits of an f32."""
    if (element.exponent, element.bias, element.specials) == (F32.exponent, F32.bias, F32.specials):
        return True
    highest = (element.largest_code >> element.mantissa) - element.bias
    return element.lowest_exponent - element.mantissa > F32.lowest_exponent and highest < F32.bias
