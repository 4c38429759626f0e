"""`profile` over the strategy that a call takes, for each variant of each shipped kernel at realistic sizes.

It lists any local memory, and any access that costs over twice the ideal unless data decides its addresses. It fails
if there is one, or if something could not be counted. It needs NVRTC and hipRTC, and no GPU.
"""

import argparse
import sys
from collections.abc import Iterator

from _workloads import SHIPPED, workloads_of

from cubebuild.bench.workload import title
from cubebuild.cli.options import read_pins
from cubebuild.profile.findings import findings
from cubebuild.profile.results import Profile
from cubebuild.profile.run import profiles
from cubebuild.project.compile import CompiledKernel, compile_spec
from cubebuild.selection.devices import line_rank
from cubebuild.selection.line_widths import is_line_width
from cubebuild.support.grouping import grouped
from cubebuild.tables.hardware import Hardware
from cubebuild.tables.registry import Targets

ARCHITECTURES = ("sm_90", "gfx942")
WORST_FACTOR = 2


def problems(profile: Profile) -> list[str]:
    found = [f"local memory is unknown: {profile.compiler}"] * any(not each.resources for each in profile.launches)
    for each in findings(profile):
        is_costly = each.kind in ("uncoalesced", "bank_conflict") and round(each.factor, 2) > WORST_FACTOR
        if each.kind == "local_memory" or (is_costly and not each.site.follows_data):
            span = (each.site and each.site.origin) or each.diagnostic.span
            found.append(f"{span.path}:{span.line}: {each.diagnostic.message}")
    return list(dict.fromkeys(found))


def as_called(kernel: CompiledKernel, hardware: Hardware) -> CompiledKernel:
    """Without the widths of lines that a call on a GPU passes over."""
    programs = [each.program for each in kernel.variants]
    widths = [name for name in kernel.spec.variants if is_line_width(name, programs)]
    pinned = [name for name in kernel.spec.variants if name not in widths]
    kept = []
    for group in grouped(kernel.variants, lambda each: repr([dict(each.program.settings)[n] for n in pinned])).values():
        excesses = [line_rank(each.program, widths, "gpu", hardware)[0] for each in group]
        kept += [each for each, excess in zip(group, excesses, strict=True) if excess == min(excesses)]
    return kernel._replace(variants=kept)


def outcomes(name: str, architectures: list[str], pins: dict[str, list[str]]) -> Iterator[tuple[str, list[str]]]:
    """Each variant at each size on each architecture, with its problems."""
    for workload in workloads_of(name):
        sizes = {size: [value] for size, value in workload.sizes.items()}
        whole = CompiledKernel(*compile_spec(SHIPPED[name], pins | {n: [v] for n, v in workload.pins.items()}, False))
        for target in (each for architecture in architectures for each in Targets().of_architecture(architecture)):
            kernel = as_called(whole, target.table.hardware)
            left = dict.fromkeys(title(kernel.spec, variant) for variant, _ in kernel.variants)
            refusals = []
            for outcome in profiles(kernel, target, sizes, (), every_strategy=False):
                if isinstance(outcome, Profile):
                    left.pop(title(kernel.spec, outcome.variant), None)
                    yield outcome.title, problems(outcome)
                else:
                    refusals.append(f"{outcome.what}: {outcome.reason}")
            yield from ((f"{each} on {target.architecture}", ["not profiled", *refusals]) for each in left)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help="the default is all")
    parser.add_argument("--arch", action="append", help=f"the default is {' and '.join(ARCHITECTURES)}")
    parser.add_argument("--set", action="append", metavar="NAME=VALUE", help="narrow the variants that have this name")
    options = parser.parse_args()
    if unknown := [name for name in options.kernels if name not in SHIPPED]:
        parser.error(f"no shipped kernel is called {', '.join(unknown)}")
    counted = failed = 0
    for name in options.kernels or SHIPPED:
        for what, found in outcomes(name, options.arch or ARCHITECTURES, read_pins(options.set)):
            counted, failed = counted + 1, failed + bool(found)
            print("\n         ".join([f"{'MISSED' if found else 'met':<7}{what}", *found]), flush=True)
    print(f"{counted - failed} of {counted} profiles have no local memory, and no access over twice the ideal.")
    return 1 if failed or not counted else 0


if __name__ == "__main__":
    sys.exit(main())
