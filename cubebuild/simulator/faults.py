"""What the simulator raises."""

from collections.abc import Iterator
from enum import Enum, auto

from cubebuild.arrays import Array
from cubebuild.support.diagnostics import CubebuildError, Diagnostic, InlinedSpan, Note, Span


class FaultKind(Enum):
    RACE = auto()
    BOUNDS = auto()
    DIVERGENCE = auto()  # units that must act together do not
    DIVISION = auto()  # by zero, as in counting the trips of a loop whose step is 0
    OVERFLOW = auto()
    ASSERTION = auto()
    LIMIT = auto()  # of the simulator, and perhaps no fault of the kernel
    OTHER = auto()


class Fault(CubebuildError):
    """The kernel did something that has no defined result."""

    def __init__(self, diagnostic: Diagnostic, kind: FaultKind = FaultKind.OTHER) -> None:
        super().__init__(diagnostic)
        self.diagnostic, self.kind = diagnostic, kind

    def __str__(self) -> str:
        return self.diagnostic.render()


class Unwritten(Fault):
    """All launches have ended, and elements of an `out` tensor were never written."""

    tensor: str
    missing: Array  # a flag for each element


def fault(message: str, span: Span, *notes: Note, help: str = "", kind: FaultKind = FaultKind.OTHER) -> Fault:
    return Fault(Diagnostic(message, span, help, (*calls_leading_to(span), *notes)), kind)


def calls_leading_to(span: Span) -> Iterator[Note]:
    while isinstance(span, InlinedSpan):
        yield Note(f"in this call of `{span.function}`", span.call)
        span = span.call
