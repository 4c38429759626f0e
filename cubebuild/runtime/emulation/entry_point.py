"""An entry point of a compiled text: its variables, and the lines of the user's that its code came from."""

import ctypes
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path

from cubebuild.runtime.emulation.elf import variables_in
from cubebuild.runtime.emulation.structs import Party
from cubebuild.runtime.errors import CompileError
from cubebuild.runtime.toolchains import run_compiler, scratch_folder
from cubebuild.runtime.toolchains.cc import Library
from cubebuild.support.diagnostics import Span

_ORIGIN = "_ZN5__emuL13shared_originE"
_SYMBOLISERS = ("addr2line", "llvm-addr2line", "llvm-addr2line-19")
_PLACE = re.compile(r"^(.+):(\d+)(?: \(discriminator \d+\))?$", re.MULTILINE)
_ADDRESS = re.compile(r"^0x[0-9a-f]+$", re.MULTILINE)
_LINE_END = re.compile(r"\r\n?|\n")


class EntryPoint:
    """One that `__EMU_ENTRY_AS` defined. `span` stands for any place that cannot be found."""

    def __init__(
        self, library: Library, symbol: str, span: Span, headers: Sequence[Path], generated: tuple[str, str] | None
    ) -> None:
        """A generated text comes with the name by which the compiler knew it. No line in `headers` is the user's."""
        self.library, self.span, self._headers, self.generated = library, span, headers, generated
        self.address = ctypes.addressof(ctypes.c_char.in_dll(library, f"__emu_entry_{symbol}"))
        variables = [*variables_in(library.image)]
        offsets = {each.symbol: each.offset for each in variables}
        self._offset = offsets.get(f"__emu_entry_{symbol}", 0)
        self.shared_arrays = [
            each._replace(offset=each.offset - offsets[_ORIGIN])
            for each in variables
            if each.is_thread_local and each.symbol != _ORIGIN
        ]
        # Those of namespace scope. A stand-in's own are in `__emu`, or static in a function.
        self.variables = [
            each._replace(offset=each.offset - self._offset)
            for each in variables
            if not each.is_thread_local and not re.search(r"__emu|^_Z[ZGT]|^__|\.", each.symbol)
        ]

    def places(self, party: Party) -> list[Span]:
        """The user's lines that a unit was at, from the innermost call to the outermost."""
        stated = [(party.file.decode(errors="surrogateescape"), party.line)] if party.file else []
        calls = self._lines_of([*filter(None, party.calls)][:-1])  # the last is ours
        spans = (self._span(*each) for each in chain(stated, *calls.values()))
        return [*dict.fromkeys(filter(None, spans))] or [self.span]

    def innermost_places(self, parties: Sequence[Party]) -> list[Span]:
        """The first of each one's `places`, with one run of the symboliser for them all."""
        stacks = [[*filter(None, each.calls)][:-1] for each in parties]
        lines, span = self._lines_of([*dict.fromkeys(chain(*stacks))]), cache(self._span)
        found = ((span(*line) for call in stack for line in lines.get(call, ())) for stack in stacks)
        return [next(filter(None, spans), self.span) for spans in found]

    def _lines_of(self, return_addresses: Sequence[int]) -> dict[int, list[tuple[str, int]]]:
        """An address has a line for each call that was inlined there."""
        program = next(filter(None, map(shutil.which, _SYMBOLISERS)), None)
        calls = [hex(each - 1 - self.address + self._offset) for each in return_addresses]
        if program and calls:
            with scratch_folder() as folder, suppress(CompileError):
                (folder / "kernel.so").write_bytes(self.library.image)
                _, *listings = _ADDRESS.split(run_compiler([program, "-a", "-i", "-e", "kernel.so", *calls], folder))
                lines = ([(file, int(line)) for file, line in _PLACE.findall(each)] for each in listings)
                return dict(zip(return_addresses, lines, strict=False))
        return {}

    def _span(self, file: str, line: int) -> Span | None:
        path = Path(file)
        if self.generated:
            name, text = self.generated
            return _whole_line(self.span.path, text, line) if path.name == name else None
        if any(map(path.resolve().is_relative_to, self._headers)) or not path.is_file():
            return None
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        return _whole_line(str(shown), path.read_text("utf-8-sig", errors="replace"), line)


def _whole_line(path: str, text: str, number: int) -> Span | None:
    lines = _LINE_END.split(text)
    if not 0 < number <= len(lines):
        return None
    line = lines[number - 1]
    return Span(path, number, len(line) - len(line.lstrip()) + 1, len(line.strip()), line)
