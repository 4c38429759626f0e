"""The results as one HTML page that needs no other file and runs no script."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import jinja2

from cubebuild.codegen.artifact import Artifact
from cubebuild.spec.model import KernelSpec
from cubebuild.support.diagnostics import Span
from cubebuild.support.grouping import grouped
from cubebuild.verify.reporting import picture
from cubebuild.verify.reporting.formats import encoded
from cubebuild.verify.results import Result, by_kernel, device_at, failures_by_line, faults_at, reasons, tally
from cubebuild.verify.run import Outcome

_CONTEXT = 5  # lines on each side of a failure's own


class _Variant(NamedTuple):
    label: str
    results: list[Result]
    sources: dict[str, Artifact]  # by target and architecture


def environment_for(*folders: Path) -> jinja2.Environment:
    """For the templates in these folders, which may include the style sheet from this one."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def html_report(outcome: Outcome) -> bytes:
    environment = environment_for()
    environment.globals.update(tally=tally, variants=_variants, excerpt=excerpt, failures_by_line=failures_by_line)
    environment.globals.update(scale=picture.scale, png_address=picture.png_address, colours=picture.COLOURS)
    environment.globals.update(texts=_texts)
    results = outcome.results
    page = environment.get_template("page.html.j2").render(
        results=results,
        testbeds=outcome.testbeds,
        devices={testbed: device_at(testbed, results) for testbed in outcome.testbeds},
        faults={testbed: faults_at(testbed, results) for testbed in outcome.testbeds},
        kernels=by_kernel(results),
        reasons=reasons(results),
        targets=list(dict.fromkeys(result.testbed.label for result in results if result.artifact)),
    )
    return encoded(page)


def _variants(results: Sequence[Result]) -> list[_Variant]:
    return [
        _Variant(own[0].variant.label, own, {each.testbed.label: each.artifact for each in own if each.artifact})
        for own in grouped(results, lambda result: result.variant.symbol).values()
    ]


def _texts(target: str, artifact: Artifact) -> Iterator[tuple[str, str]]:
    """The generated source and the user's own files, each with its title."""
    if artifact.source:
        yield f"{target}/{artifact.filename}", artifact.source
    for path in dict.fromkeys(source.file.path for source in artifact.own_sources):
        with suppress(OSError):
            yield str(path), path.read_text(encoding="utf-8-sig", errors="replace")


def excerpt(span: Span, spec: KernelSpec) -> Iterator[tuple[int, str]]:
    """The numbered lines around the span. Of a library, only the line itself is at hand."""
    lines: Mapping[int, str] = {span.line: span.text}
    if span.path == spec.span.path:
        lines = dict(enumerate(spec.document.source.text.rstrip().split("\n"), 1))
    yield from ((number, text) for number, text in lines.items() if abs(number - span.line) <= _CONTEXT)
