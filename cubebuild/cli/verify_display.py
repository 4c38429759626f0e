"""How `verify` shows its progress, its failures and its table."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.table import Column, Table
from rich.text import Text

from cubebuild.cli.github import annotate
from cubebuild.cli.output import echo, echo_error
from cubebuild.cli.progress import ProgressDisplay, coloured
from cubebuild.support.phrases import counted
from cubebuild.verify.coverage import Gap
from cubebuild.verify.results import Result, Testbed, device_at, failures_by_line, faults_at, reasons, tally
from cubebuild.verify.run import Outcome
from cubebuild.verify.stress.campaign import StressCounts
from cubebuild.verify.suite import Subject

_MOST_FAILURES_IN_FULL = 20


class Display(ProgressDisplay):
    """Where there is no bar, it prints a line when a kernel is done on a target."""

    def __init__(self) -> None:
        super().__init__("working out the expected values")
        self._planned: Counter[tuple[Path, Testbed]] = Counter()
        self._finished: dict[tuple[Path, Testbed], list[Result]] = {}

    def stressing(self, seed: int, counts: StressCounts) -> None:
        kept, discarded = counted(counts.kept.total(), "case"), counts.discarded
        self.line(f"stress with --seed {seed}: {kept} made up, and {discarded.total():,} more discarded")
        for reason, count in discarded.most_common():
            self.line(f"  {count:,} for {reason}")

    def begin(self, planned: Sequence[tuple[Subject, Testbed]]) -> None:
        for subject, testbed in planned:
            self._planned[subject.kernel.spec.path, testbed] += len(subject.tests)
        self._bar.update(self._task, total=self._planned.total(), description="")

    def finished(self, result: Result) -> None:
        key = (result.spec.path, result.testbed)
        self._finished.setdefault(key, []).append(result)
        self._bar.update(self._task, advance=1, description=f"{result.spec.name} on {result.testbed.label}")
        if result.printed:
            self.line(f"{result.title} printed:\n{result.printed}")
        if self._bar.disable and len(self._finished[key]) == self._planned[key] and not result.testbed.why_not:
            self.line(f"{result.spec.name} on {result.testbed.label}: {_tally(self._finished[key])}")

    def conclude(self, outcome: Outcome) -> None:
        failures = [result for result in outcome.results if result.status == "fail"]
        for failure in failures[:_MOST_FAILURES_IN_FULL]:
            echo_error(f"\n{failure.message}")
        for failure in failures[_MOST_FAILURES_IN_FULL:]:
            echo_error(f"{failure.message.splitlines()[0]} ({failure.title})")
        for first, *others in failures_by_line(failures).values():
            *problems, last = first.problems
            more = f"{counted(len(others), 'more test')} failed at this line"
            annotate([*problems, last.noting(more) if others else last], title=first.title)
        echo("")
        if lines := reasons(outcome.results):
            echo("\n".join([*lines, ""]))
        if outcome.gaps:
            echo("\n".join(["Not reached by these tests, in the simulator:", *map(_gap, outcome.gaps), ""]))
        self.tables(_testbeds(outcome), self._table(outcome), _tally(outcome.results))

    def _table(self, outcome: Outcome) -> Table:
        table = Table(Column("kernel", overflow="fold"), box=box.SIMPLE_HEAD, pad_edge=False)
        for testbed in outcome.testbeds:
            table.add_column(f"{testbed.heading(outcome.testbeds)}\n{testbed.evidence or 'not run'}", overflow="fold")
        for path, name in {result.spec.path: result.spec.name for result in outcome.results}.items():
            table.add_row(name, *(_tally(self._finished.get((path, testbed), [])) for testbed in outcome.testbeds))
        return table


def _gap(gap: Gap) -> str:
    span = gap.span
    line = "".join(character if character.isprintable() else " " for character in span.text)
    return f"{span}: {gap.what}: {line.strip()}"


def _testbeds(outcome: Outcome) -> Table:
    table = Table(
        *(Column(name, overflow="fold") for name in ("target", "evidence", "faults", "device")),
        box=None,
        pad_edge=False,
    )
    for testbed in outcome.testbeds:
        table.add_row(
            testbed.label,
            testbed.evidence or "none",
            faults_at(testbed, outcome.results),
            device_at(testbed, outcome.results),
        )
    return table


def _tally(results: Sequence[Result]) -> Text:
    return coloured(tally(results))
