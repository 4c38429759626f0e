"""`verify --record`: writes what `compute` or `reference` gives into the tests whose inputs are all written out."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cubebuild.arrays import Array, convert, numbers
from cubebuild.document import Document
from cubebuild.document.editing import Insertion, insertion, with_insertions
from cubebuild.document.source import SourceText
from cubebuild.ir.types import F64, Element
from cubebuild.reference.cases import Case, Expected
from cubebuild.spec.model import KernelSpec, Literal, Test, entry_for
from cubebuild.spec.signature import signature_of
from cubebuild.spec.test_data import selects
from cubebuild.spec.variants import expand
from cubebuild.support.diagnostics import CubebuildError, Diagnostic, SpecError
from cubebuild.support.files import write_atomically
from cubebuild.verify.compare import matches
from cubebuild.verify.literals import written_out
from cubebuild.verify.oracle import Oracle
from cubebuild.verify.python.runner import PythonRunner
from cubebuild.verify.tolerance import ErrorBounds, bounds_for

MAX_RECORDED_VALUES = 4096  # of one output

_SHARE_OF_TOLERANCE = 0.5  # by which one variant's values may differ from those written for all


class Recording(NamedTuple):
    tests: list[str]  # the names of those that gained values
    warnings: list[Diagnostic]


class _Output(NamedTuple):
    array: Array
    element: Element
    bounds: ErrorBounds | None


class _Unrecordable(Exception):
    """Why, and what would help."""


def record(spec: KernelSpec, keyword: str = "", python: PythonRunner | None = None) -> Recording:
    """Adds the outputs that a test leaves out. What `expect` has already is never changed."""
    recording, insertions = Recording([], []), []
    for test in spec.tests if spec.compute or (spec.reference and python) else ():
        is_chosen = any(keyword.casefold() in name.casefold() for name in (spec.name, test.name))
        if not (is_chosen and (missing := _left_out(spec, test))):
            continue
        try:
            results = list(_results(spec, test, python))
            # An output that only `ensure` covers has no one right value.
            if missing := [name for name in missing if results and all(name in result for result in results)]:
                values = {name: _common_text(name, [result[name] for result in results]) for name in missing}
                insertions.append(_insertion(spec, test, values))
                recording.tests.append(test.name)
        except _Unrecordable as refusal:
            reason, help = refusal.args
            message = f"`{test.name}` is not recorded: {reason}"
            recording.warnings.append(Diagnostic(message, test.span, help, severity="warning"))
    if insertions:
        _rewrite(spec, insertions)
    return recording


def _left_out(spec: KernelSpec, test: Test) -> list[str]:
    """The outputs, or their fields, that a test could gain. None unless all its inputs are written out."""
    variants = (each for each in expand(spec, every_tune_value=True) if selects(test, each))
    fields = [field for variant in variants for field in signature_of(spec, variant).by_field().parameters]
    if test.expects_nothing or any(
        f.is_input and not isinstance(entry_for(f.name, test.inputs), Literal) for f in fields
    ):
        return []
    return list(dict.fromkeys(f.name for f in fields if f.is_output and not entry_for(f.name, test.expect)))


def _results(spec: KernelSpec, test: Test, python: PythonRunner | None) -> Iterator[dict[str, _Output]]:
    """For every variant, whichever the command line picks: the test will be held to these values in all of them."""
    for variant in expand(spec, every_tune_value=True):
        if selects(test, variant):
            signature = signature_of(spec, variant)
            elements = {tensor.name: tensor.type.element for tensor in signature.by_field().tensors}
            for case in Oracle(spec, variant, signature, python).cases(test):
                if isinstance(case, Case):
                    yield {
                        name: _Output(
                            each.array, elements[name], _bounds_once_recorded(spec, test, elements[name], each)
                        )
                        for name, each in case.expected.items()
                    }


def _bounds_once_recorded(spec: KernelSpec, test: Test, element: Element, computed: Expected) -> ErrorBounds | None:
    is_whole = element.is_int or element.is_bool
    stated = Expected(computed.array, computed.span, is_stated=True)
    return None if is_whole else bounds_for(spec, test, element, stated)


def _common_text(name: str, outputs: list[_Output]) -> str:
    """The values of the most precise variant, provided that they serve all the others."""
    best = max(outputs, key=lambda output: ((output.element.part or output.element).mantissa, output.element.bits))
    if best.array.size > MAX_RECORDED_VALUES:
        raise _Unrecordable(f"`{name}` has more than {MAX_RECORDED_VALUES:,} values", "leave it to `compute`")
    wanted = numbers(best.array, best.element)
    for array, element, bounds in outputs:
        narrowed = bounds and ErrorBounds(_SHARE_OF_TOLERANCE * bounds.atol, _SHARE_OF_TOLERANCE * bounds.rtol, element)
        stored = convert(wanted, element)
        fits = bounds is not None or np.array_equal(convert(stored, F64), convert(wanted, F64))
        if not (fits and array.shape == stored.shape and matches(stored, array, narrowed).all()):
            help = "limit the test to one variant and one combination of sizes"
            raise _Unrecordable(f"`{name}` is not the same in all of its cases", help)
    return written_out(best.array, best.element)


def _insertion(spec: KernelSpec, test: Test, values: Mapping[str, str]) -> Insertion:
    """Reads the result back, to be sure that it means what the file did, with these values and nothing else added."""
    document = spec.document
    if "expect" in document.node(*test.loc).value:
        edit = insertion(document, (*test.loc, "expect"), values)
    else:
        edit = insertion(document, test.loc, {"expect": values})
    text = document.source.text
    try:
        after = Document(SourceText(str(spec.path), text[: edit.offset] + edit.text + text[edit.offset :])).data
        changed = after["tests"][test.loc[-1]]
        kept = {name: data for name, data in changed["expect"].items() if name not in values}
        is_added = values.keys() <= changed["expect"].keys()
        after["tests"][test.loc[-1]] = changed | {"expect": kept}
    except (SpecError, LookupError, AttributeError):
        is_added = False
    tests = [
        other | {"expect": other.get("expect") or {}} if index == test.loc[-1] else other
        for index, other in enumerate(document.data["tests"])
    ]
    if not is_added or repr(after) != repr(document.data | {"tests": tests}):  # by text, since NaN equals nothing
        raise _Unrecordable("its text is shared, or cannot be added to", "write it out, with no anchor or alias")
    return edit


def _rewrite(spec: KernelSpec, insertions: list[Insertion]) -> None:
    path = Path(os.path.realpath(spec.path))  # a link stays a link
    content = path.read_bytes()
    if SourceText(str(path), content.decode("utf-8-sig", errors="replace")).text != spec.document.source.text:
        raise CubebuildError(f"`{spec.path}` changed while it was being read, so nothing is recorded in it")
    if not os.access(path, os.W_OK):
        raise CubebuildError(f"cannot record in `{spec.path}`: it is read-only")
    mode = path.stat().st_mode
    write_atomically(path, with_insertions(content, insertions))
    path.chmod(mode)
