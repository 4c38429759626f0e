"""Runs random kernels on the simulator and on targets, and reports where they differ.

Each file of kernels is compiled once, and run on several sets of arguments, which take it down other paths.
"""

import argparse
import gc
import os
import re
import signal
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache, lru_cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))

import cubebuild
from cubebuild.api.engines import engine_for
from cubebuild.api.kernel import LoadedKernel
from cubebuild.api.preparation import Preparation
from cubebuild.arrays import field_of
from cubebuild.codegen.generate import generate
from cubebuild.project.compile import compile_spec
from cubebuild.runtime import open_device
from cubebuild.spec.reading.loader import load_file
from cubebuild.tables.registry import Targets
from differential.files import KERNELS_A_FILE, arguments_of, kernels_of, palette_of, spec_text
from differential.shrink import shrink

_TRIALS = 3  # sets of arguments
_PATIENCE = 120  # seconds of processor time for a file on a target, past which it is taken to hang
_RARE_COLLECTIONS = 100_000  # allocations; compiling makes many objects and few cycles


class _Given(Preparation):
    """Of a program that has been built already, and perhaps changed."""

    def __init__(self, spec, program, engine):
        super().__init__(spec, engine, {})
        self._given = program

    def program(self, outline):
        return self._given

    def artifact(self, outline):
        return generate(self._given, self.engine.table)


class File:
    """The simulator runs it before any pass, with planes as wide as the target's turn out to be."""

    def __init__(self, number, batch=None, *, plain=False, optimise=True):
        self.number, self.palette = number, palette_of(number, plain)
        self.batch = batch or kernels_of(number, plain)
        self.text = spec_text(self.palette, self.batch)
        self._folder = tempfile.TemporaryDirectory()
        path = Path(self._folder.name, "random.yaml")
        path.write_text(self.text, encoding="utf-8")
        self.spec, [(_, program)] = load_file(path), compile_spec(path).programs
        self.program = program._replace(optimise=optimise)
        self.simulated = cache(self._simulated)

    def differences(self, target):
        """What is wrong with each kernel that differs, by its slot."""
        found, kernel = {}, LoadedKernel(_Given(self.spec, self.program, engine_for(self.spec, target, None)))
        for trial in range(_TRIALS):
            try:
                got = self._outputs(kernel, trial)
            except cubebuild.CubebuildError as failure:
                return dict.fromkeys(range(len(self.batch)), str(failure))
            for slot, width in enumerate(got["widths"].tolist()):
                wanted = self.simulated(trial, width or 1)
                for name in got:
                    if problem := _problem(got[name][slot], wanted[name][slot]):
                        found.setdefault(slot, f"in trial {trial}, {name} {problem}")
        return found

    def _simulated(self, trial, plane_dim):
        engine = engine_for(self.spec, "sim", None)

        def compiled(program):
            simulation = engine.compile(program)
            simulation.plane_dim = plane_dim
            return simulation

        return self._outputs(LoadedKernel(_Given(self.spec, self.program, engine._replace(compile=compiled))), trial)

    def _outputs(self, kernel, trial):
        names = [tensor.name for tensor in self.program.signature.tensors if tensor.is_output]
        arguments = arguments_of(self.palette, len(self.batch), (self.number, trial), self.spec.elements)
        outputs = dict(zip(names, kernel(**arguments), strict=True))
        fields = (field for tensor in self.program.signature.tensors if tensor.is_output for field in tensor.fields)
        return {field.name: field_of(outputs[field.owner], field.leaf) for field in fields}


def _problem(got, want):
    wrong = np.flatnonzero((got != want) & ((got == got) | (want == want)))
    if len(wrong):
        at = wrong[0]
        return f"differs in {len(wrong)} places; at {at} it is {got.flat[at]}, not {want.flat[at]}"
    return ""


_file = lru_cache(1)(File)  # in a worker, the one at hand


def _compared(target, number, batch, settings):
    signal.setitimer(signal.ITIMER_PROF, _PATIENCE)
    file = _file(number, batch, **settings)
    file.simulated(0, 1)  # so that a faulty kernel never gets to a device
    return file.differences(target)


class Worker:
    """Compares in a process of its own, which a wrong kernel or a driver's compiler may kill."""

    def __init__(self, **settings):
        self.settings, self._pool = settings, None

    def differences(self, target, number, batch):
        self._pool = self._pool or ProcessPoolExecutor(1, get_context("spawn"), gc.set_threshold, (_RARE_COLLECTIONS,))
        try:
            return self._pool.submit(_compared, target, number, tuple(batch), self.settings).result()
        except BrokenProcessPool:
            self._pool = None
        if len(batch) == 1:
            return {0: "it crashes or hangs"}
        alone = {slot: self.differences(target, number, [kernel]) for slot, kernel in enumerate(batch)}
        return {slot: found[0] for slot, found in alone.items() if found} or {0: "its file crashes or hangs"}

    def smallest(self, target, number, slot):
        """The report for one kernel, cut down."""
        palette = palette_of(number, self.settings["plain"])

        def report(kernel):
            try:
                found = self.differences(target, number, [kernel])
            except cubebuild.CubebuildError:  # no longer valid, or no longer free of faults
                return None
            return found and f"{found[0]}\n{spec_text(palette, [kernel])}"

        kernel = kernels_of(number, self.settings["plain"])[slot]
        return report(kernel) and report(shrink(kernel, report))

    def report(self, targets, number):
        """Returns how many differences there are."""
        plain, lines = self.settings["plain"], []
        palette, tables = palette_of(number, plain), {each: Targets().get(each).table for each in targets}
        able = [each for each in targets if not palette.doubles or "f64" in tables[each].types]
        able = [each for each in able if not palette.fences or tables[each].operations.get("fence")]
        for target in able:
            try:
                found = self.differences(target, number, kernels_of(number, plain))
            except Exception as failure:  # the run goes on
                found = {0: f"its file raises {failure!r}"}
            lines += [f"kernel {number}.{slot} on {target}: {problem}" for slot, problem in sorted(found.items())]
        print("\n".join([*lines, f"file {number} on {','.join(able)}: {len(lines)} differ"]), flush=True)
        return len(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first file")
    parser.add_argument("--targets", default=",".join(Targets().names()))
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--plain", action="store_true", help="only control flow, round the simplest expressions")
    parser.add_argument("--no-optimise", dest="optimise", action="store_false")
    parser.add_argument(
        "--resume", type=Path, metavar="LOG", help="leave out the files that agree in an earlier output"
    )
    parser.add_argument("--shrink", metavar="FILE.SLOT", help="cut down a kernel that differs, on one target")
    options = parser.parse_args()
    targets, settings = options.targets.split(","), {"plain": options.plain, "optimise": options.optimise}
    os.environ.update(CUBEBUILD_VALIDATE="1", CUBEBUILD_EMULATE="1")
    os.environ.setdefault("GALLIVM_PERF", "nopt")  # Mesa still optimises; only LLVM's slow passes after it are off
    try:
        for target in targets:
            open_device(Targets().get(target))
    except cubebuild.CubebuildError as problem:
        parser.error(str(problem))
    if options.shrink:
        report = Worker(**settings).smallest(options.targets, *map(int, options.shrink.split(".")))
        print(report or "it agrees")
        return bool(report)
    log = options.resume.read_text(encoding="utf-8") if options.resume else ""
    done = set(map(int, re.findall(r"^file (\d+) on \S+: 0 differ$", log, re.MULTILINE)))
    files = [n for n in range(options.seed, options.seed - (-options.kernels // KERNELS_A_FILE)) if n not in done]

    def work(job):
        return sum(map(partial(Worker(**settings).report, targets), files[job :: options.jobs]))

    with ThreadPoolExecutor(options.jobs) as pool:
        differing = sum(pool.map(work, range(options.jobs)))
    print(f"{len(files) * KERNELS_A_FILE} kernels on {options.targets}: {differing} differences")
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())
