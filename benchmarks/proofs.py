"""How many of the shipped kernels' strategies `prove` settles whole, and how long each takes.

    python benchmarks/proofs.py [SPEC...]

Each strategy is tried in its first variant, with the default tune values and time limit.
"""

import statistics
import sys
from pathlib import Path

from cubebuild.project.compile import CompiledKernel, build_each, load_spec
from cubebuild.prove.results import Proof
from cubebuild.prove.run import DEFAULT_TIMEOUT, prove_all
from cubebuild.spec.model import KernelSpec
from cubebuild.spec.variants import expand
from cubebuild.support.grouping import grouped
from cubebuild.tables.registry import Targets

KERNELS = Path(__file__).parents[1] / "specs/kernels"
LEAST_SHARE, MOST_SECONDS = 0.9, 10


def one_of_each_strategy(path: Path) -> CompiledKernel:
    spec = load_spec(path)
    assert isinstance(spec, KernelSpec)
    strategies = grouped(expand(spec, {}, False), lambda variant: variant.strategy.name)
    return CompiledKernel(spec, build_each(spec, [variants[0] for variants in strategies.values()]))


def show(proof: Proof) -> None:
    print(f"{proof.subject}: {proof.verdict} in {proof.seconds:.1f} s", flush=True)
    for property, finding in proof.findings.items():
        for problem in finding.problems[:1]:
            print(f"    {property} {finding.verdict}: {problem.span}: {problem.message}", flush=True)


def main() -> int:
    paths = [*map(Path, sys.argv[1:])] or sorted(KERNELS.rglob("*.yaml"))
    proofs = prove_all([*map(one_of_each_strategy, paths)], Targets(), DEFAULT_TIMEOUT, None, show)
    proved, median = (
        sum(each.verdict == "proved" for each in proofs),
        statistics.median(each.seconds for each in proofs),
    )
    print(f"{proved} of {len(proofs)} are proved whole, and the median takes {median:.1f} s")
    is_refuted = any(each.verdict == "refuted" for each in proofs)
    return int(is_refuted or proved < LEAST_SHARE * len(proofs) or median > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
