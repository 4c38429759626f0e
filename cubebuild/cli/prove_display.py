"""How `prove` shows its progress, what it could not prove, and its table."""

from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.table import Column, Table

from cubebuild.cli.github import annotate
from cubebuild.cli.output import echo, echo_error
from cubebuild.cli.progress import ProgressDisplay, coloured
from cubebuild.project.compile import CompiledKernel
from cubebuild.prove.doubts import Property
from cubebuild.prove.reports import counts, rows
from cubebuild.prove.results import Proof, beyond_proof, places

_MOST_IN_FULL = 20  # of each verdict


class Display(ProgressDisplay):
    """Where there is no bar, it prints a line when a kernel is done."""

    def __init__(self, kernels: Sequence[CompiledKernel]) -> None:
        super().__init__("")
        self._planned = {kernel.spec.path: len(kernel.variants) for kernel in kernels}
        self._finished: dict[Path, list[Proof]] = {path: [] for path in self._planned}
        self._bar.update(self._task, total=sum(self._planned.values()))

    def finished(self, proof: Proof) -> None:
        (own := self._finished[proof.spec.path]).append(proof)
        self._bar.update(self._task, advance=1, description=proof.spec.name)
        if self._bar.disable and len(own) == self._planned[proof.spec.path]:
            self.line(f"{proof.spec.name}: {coloured(counts(own))}{' (cached)' * all(p.is_cached for p in own)}")

    def conclude(self, proofs: Sequence[Proof]) -> None:
        for found in (places(proofs, "unknown"), places(proofs, "refuted")):  # what matters most is seen last
            for number, place in enumerate(found):
                headline = f"{place.message.splitlines()[0]} ({place.title})"
                echo_error(f"\n{place.message}" if number < _MOST_IN_FULL else headline)
                annotate([place.problem], title=place.title)
        if lines := beyond_proof(proofs):
            echo("\n".join(["", *lines]))
        columns = (Column(name, overflow="fold") for name in ("kernel", *Property))
        table = Table(*columns, Column("seconds", justify="right"), box=box.SIMPLE_HEAD, pad_edge=False)
        for name, cells, seconds in rows(proofs):
            table.add_row(name, *map(coloured, cells), seconds)
        self.tables(table, coloured(counts(proofs)))
