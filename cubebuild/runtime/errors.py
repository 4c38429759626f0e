"""Why a target cannot run here, or a kernel did not."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cubebuild.support.diagnostics import CubebuildError, Diagnostic


class Unavailable(CubebuildError):
    """A target cannot run here. The remedy, if there is one, is the command that installs what is missing."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason, remedy)
        self.reason = reason
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.reason}; try: {self.remedy}" if self.remedy else self.reason


class DeviceLimit(CubebuildError):
    """The kernel may be right, but this device lacks a feature or is too small for it."""


class NotEmulated(DeviceLimit):
    """The target's compiler took the source, but it has native text that the host cannot run."""


class CompileError(CubebuildError):
    """The target's compiler refused the source."""


class NoSuchEntry(CompileError):
    """A user's file has no kernel of the name that was asked for."""


class LaunchError(CubebuildError):
    """The runtime reported a failure while moving memory or running a kernel."""


class KernelFault(LaunchError):
    """A launch did something that has no defined result, at a line of its own text."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic

    def __str__(self) -> str:
        return self.diagnostic.render()


@contextmanager
def reraising(
    theirs: type[Exception] | tuple[type[Exception], ...], ours: Callable[[str], CubebuildError]
) -> Iterator[None]:
    """Turns an API's errors into one of ours, with the same text."""
    try:
        yield
    except theirs as problem:
        raise ours(str(problem).strip()) from problem
