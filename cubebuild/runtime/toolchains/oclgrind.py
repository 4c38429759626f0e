"""Looks for faults in one launch of OpenCL text, by running it again in Oclgrind, whose results are thrown away."""

import math
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from cubebuild.ir.program import Triple
from cubebuild.runtime.errors import KernelFault
from cubebuild.runtime.memory import Bytes
from cubebuild.runtime.toolchains import scratch_folder
from cubebuild.support.diagnostics import Diagnostic, Span

PROGRAM = "oclgrind-kernel"
# It interprets each instruction, and keeps a record of accesses for each byte.
MOST_BYTES, MOST_UNITS, MOST_SECONDS = 1 << 22, 1 << 15, 5
# Once a kernel has had this long in all, its launches must be quick.
_PATIENCE_SECONDS, _QUICK_SECONDS = 30, 0.25

_PLACE = re.compile(r"At line (\d+) \(column (\d+)\) of (.*):$", re.MULTILINE)
_UNIT = re.compile(r"Local(\(\d+,\d+,\d+\)) Group(\(\d+,\d+,\d+\))")
# Causes come before their effects: a missing barrier is a race, and only then a read of what is not yet written.
# An index past the end of a row is left out: programs do that on purpose, and only one past the array strays.
_FAULTS = {
    r"Invalid (read|write) of size (\d+) at (\w+)": "out of bounds: a {} of {} bytes in {} memory",
    r"Invalid write to read-only buffer": "a write to an input",
    r"Invalid memory (load|store) - .* not aligned": "a {} through a pointer that is not aligned to its type",
    r"Unaligned address on (\w+)": "`{}` at an address that is not aligned",
    r"Work-group divergence detected \(barrier\)": "not all units of the cube reach this barrier",
    r"Work-group divergence detected \(async copy\)": "not all units of the cube make the same copy",
    r"Read-write data race at (\w+)": "data race: a unit reads {} memory that another writes, with no barrier between",
    r"Write-write data race at (\w+)": "data race: two units write different values to one place in {} memory",
    r"Uninitialized value written to (\w+)": "this stores to {} memory a value from memory that nothing has written",
    r"Controlflow depends on uninitialized": "this branches on a value from memory that nothing has written",
    r"Uninitialized (address|index)": "this {} comes from memory that nothing has written",
}
_FATAL, _UNWRITTEN = r"FATAL ERROR.*\n(.*)", "--uninitialized"
_TOO_LARGE = "the test is too large for Oclgrind"
_NOT_UNWRITTEN = "Oclgrind cannot look for unwritten reads in this kernel"
_EXCHANGE = re.compile(r"call .*@_Z\d+atom(ic)?_xchg")
_OUR_WORDS = {"local": "shared"}
_OUT_OF_TIME = {-signal.Signals[name] for name in ("SIGXCPU", "SIGKILL") if name in signal.Signals.__members__}


class Tensor(NamedTuple):
    content: Bytes
    is_read_only: bool


class Text(NamedTuple):
    source: str
    entry: str
    options: Sequence[str]
    span_at: Callable[[str, int, int], Span]
    has_fences: bool = False  # and atomics, by which cubes may hand data on


# A tensor, the bytes of a value, the size of an array in local memory, or a null pointer.
Argument = Tensor | bytes | int | None


def is_installed() -> bool:
    return shutil.which(PROGRAM) is not None


class Inspector:
    """Of one kernel. It keeps the first of its texts that Oclgrind compiles, and how large a launch was too slow."""

    def __init__(self, texts: Iterator[Text]) -> None:
        self._texts, self._text, self._refusal = texts, next(texts, None), ""
        self._too_slow, self._spent, self._checks = math.inf, 0.0, ["--data-races", _UNWRITTEN]

    def inspect(self, arguments: Sequence[Argument], cubes: Triple, cube_dim: Triple) -> str:
        """Raises KernelFault. Returns why some or all of the launch was not looked at, if so."""
        size = sum(len(each.content) for each in arguments if isinstance(each, Tensor))
        units = math.prod((*cubes, *cube_dim))
        if size > MOST_BYTES or size + units >= self._too_slow:
            return _TOO_LARGE
        is_sampled = units > MOST_UNITS
        shape = [*(count * width for count, width in zip(cubes, cube_dim, strict=True)), *cube_dim]
        launch = "\n".join([*map(str, shape), *map(_described, arguments)])
        while self._text:
            start = os.times().children_user
            status, log = _run(self._text, launch, [*self._checks, *["--quick"] * is_sampled])
            self._spent += (seconds := os.times().children_user - start)
            if self._spent > _PATIENCE_SECONDS and seconds > _QUICK_SECONDS:
                self._too_slow = size + units
            if "Build failure" in log:
                self._refusal = self._refusal or _first(r"error(: .*)", log)
                self._text = next(self._texts, None)
                continue
            doubt = _judge(log, self._text)
            if status in _OUT_OF_TIME:
                self._too_slow = size + units
                return _TOO_LARGE
            if not status and "FATAL ERROR" not in log:
                if is_sampled:
                    return "Oclgrind ran only the first and last cubes of so large a test"
                return doubt if _UNWRITTEN in self._checks else _NOT_UNWRITTEN
            if _UNWRITTEN not in self._checks:
                return f"Oclgrind cannot run this kernel: {_first(_FATAL, log) or f'it ends with status {status}'}"
            self._checks.remove(_UNWRITTEN)  # which knows fewer instructions than the rest
        return f"Oclgrind cannot compile this kernel{self._refusal}"


def _first(pattern: str, text: str) -> str:
    return found[1] if (found := re.search(pattern, text)) else ""


def _described(argument: Argument) -> str:
    """As Oclgrind's simulator files have it."""
    if isinstance(argument, int):
        return f"<size={argument} uchar>"
    content = argument.content.tobytes() if isinstance(argument, Tensor) else argument
    if not content:
        return "<null uchar>"
    name, width = ("uint", 4) if len(content) % 4 == 0 else ("uchar", 1)
    numbers = "\n".join(map(str, np.frombuffer(content, f"u{width}").tolist()))
    return f"<size={len(content)} {name}{' ro' * (isinstance(argument, Tensor) and argument.is_read_only)}>\n{numbers}"


def _run(text: Text, launch: str, options: Sequence[str]) -> tuple[int, str]:
    # An optimiser would merge lines, drop unwritten reads, and add reads that the text does not make.
    # Clang would cut from each file's name what it has in common with the folder that it runs in.
    building = " ".join(["-cl-opt-disable", "-fdebug-compilation-dir=/", "-w", *text.options])
    command = [PROGRAM, *options, "--num-threads", "1", "--max-errors", "10000", "--build-options", building, "launch"]
    limited = ["sh", "-c", f'ulimit -c 0; ulimit -t {MOST_SECONDS}; exec "$@"', "sh", *command]
    with scratch_folder({"kernel.cl": text.source, "launch": f"kernel.cl\n{text.entry}\n{launch}\n"}) as folder:
        done = subprocess.run(limited, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    return done.returncode, done.stderr.decode(errors="replace")


def _judge(log: str, text: Text) -> str:
    """Raises the first fault. Returns what may hide one, if anything."""
    doubt = "Oclgrind gave up after many harmless reports" * ("suppressing further errors" in log)
    reports = re.split(r"\n(?=\S)", log)
    if any(each.startswith("Uninitialized value") and _EXCHANGE.search(each) for each in reports):
        # It takes a place that was unwritten before an exchange to be so afterwards, and all that is read from there.
        reports, doubt = [each for each in reports if "ninitialized" not in each.partition("\n")[0]], _NOT_UNWRITTEN
    for (pattern, message), report in product(_FAULTS.items(), reports):
        if not (found := re.match(pattern, report)):
            continue
        if report.startswith("Read-write") and "cmpxchg" in report and " = load " in report:
            continue  # a compare-and-swap loop starts with a plain read
        units = _UNIT.findall(report)
        if text.has_fences and "data race" in found[0] and len({cube for _, cube in units}) > 1:
            doubt = "Oclgrind cannot tell whether fences and atomics order the accesses of different cubes"
            continue
        places = [text.span_at(path, int(line), int(column)) for line, column, path in _PLACE.findall(report)]
        said = message.format(*(_OUR_WORDS.get(word, word) for word in found.groups()))
        who = " and ".join(f"unit {unit} of cube {cube}" for unit, cube in units)
        fault = Diagnostic(said, places[0] if places else text.span_at("", 1, 0))
        fault = fault.noting(f"Oclgrind found it{' in ' * bool(who)}{who}")
        raise KernelFault(fault.noting("the other is here", places[1]) if places[1:] else fault)
    return doubt
