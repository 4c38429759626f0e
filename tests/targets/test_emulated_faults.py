"""Faults in emulated text: what is one and what is not, under both compilers, and how `verify` reports it."""

import re

import numpy as np
import pytest
from toolchains import ROOT, require

from cubebuild.runtime.devices.cuda import DIALECT
from cubebuild.runtime.emulation.emulator import Emulator
from cubebuild.runtime.emulation.launch import Scheduler
from cubebuild.runtime.emulation.own_kernel import EmulatedOwnKernel
from cubebuild.runtime.errors import KernelFault, NotEmulated
from cubebuild.runtime.memory import HostMemory, aligned_bytes
from cubebuild.runtime.own.interface import BoundTensor, Formal, Interface
from cubebuild.runtime.toolchains.cxx import CxxCompiler
from cubebuild.support.resources import TARGETS

FILE = ROOT / "tests/specs/faults/cases.cu"
TEXT = FILE.read_text(encoding="utf-8")
CASES = {each[1]: each for each in re.finditer(r"^CASE\((\w+), (\d+), (\d+)\).*?^}", TEXT, re.MULTILINE | re.DOTALL)}
MARKED = [name for name, case in CASES.items() if case.start() < TEXT.index("// Cases with tests of their own")]


def line_at(position):
    return TEXT.count("\n", 0, position) + 1


class Cases:
    def __init__(self, program):
        self.device = Emulator(DIALECT, None, ()).looking_for_faults(False)
        compiler = CxxCompiler([DIALECT.folder, TARGETS / "_emulation"], options=self.device.options, program=program)
        tensors = ", ".join(f"__emu::Tensor{{{slot}}}" for slot in range(3))
        main = f'#include "dialect.h"\n#include "{FILE}"\n'
        self.library = compiler.load("", {"main.cpp": main + "".join(f"__EMU_ENTRY({n}, {tensors})\n" for n in CASES)})

    def run(self, name, outputs=1024):
        x, y = (aligned_bytes(4 * count + 8192)[4096:-4096] for count in (1024, outputs))
        x.view(np.int32)[:], y[:] = np.arange(1024), 0
        interface = Interface(name, "", tuple(Formal(each, 0, "", "buffer") for each in ("x", "y", "null")))
        actuals = [BoundTensor("x", HostMemory(x), False), BoundTensor("y", HostMemory(y), True), None]
        cubes, units = ((int(count), 1, 1) for count in CASES[name].groups()[1:])
        EmulatedOwnKernel(self.device, self.library, name, interface).launch(actuals, cubes, units, [256])
        return y.view(np.int32)

    def fault(self, name):
        with pytest.raises(KernelFault) as caught:
            self.run(name)
        return caught.value.diagnostic


@pytest.fixture(scope="module", params=["c++", "clang-19"])
def cases(request):
    require("cuda", *["clang"] * (request.param != "c++"))
    return Cases(request.param)


@pytest.mark.parametrize("name", MARKED)
def test_a_case_has_the_fault_that_it_marks_or_none(cases, name):
    case = CASES[name]
    if not (mark := re.search(r"// !\^? (.*)", case[0])):
        assert cases.run(name).any()
        return
    fault, other = cases.fault(name), re.search(r"// !?\^", case[0])
    assert mark[1] in fault.message
    assert (ROOT / fault.span.path, fault.span.line) == (FILE, line_at(case.start() + mark.start()))
    assert [note.span.line for note in fault.notes] == ([line_at(case.start() + other.start())] if other else [])


def test_a_fault_in_a_function_is_shown_with_its_call(cases):
    fault = cases.fault("in_a_function")
    shown = [(note.message, note.span.text.strip()) for note in fault.notes]
    assert fault.span.text.endswith("// in put")
    assert shown == [("in this call", "put(y, me);"), ("unit 0 of cube 0 writes it here", fault.span.text.strip())]


def test_volatile_suffices_where_planes_run_in_lockstep(cases, monkeypatch):
    assert "since Volta" in cases.fault("volatile_sum").help
    monkeypatch.setattr(cases.device, "scheduler", Scheduler.with_hooks(DIALECT.spellings, True, "detector"))
    assert cases.run("volatile_sum")[0] == sum(range(64))
    assert "data race" in cases.fault("volatile_between_planes").message


def test_a_wait_for_a_later_cube_gets_no_verdict(cases):
    with pytest.raises(NotEmulated, match="a wait for a cube that has not started"):
        cases.run("wait_for_a_later_cube")


def test_a_lane_that_is_made_to_yield_stays_active(cases):
    assert (cases.run("active_lanes_after_a_long_look")[:32] == -1).all()


def test_a_search_that_runs_out_of_room_says_so(cases, monkeypatch):
    monkeypatch.setattr(cases.device, "unwatched", "")
    cases.run("last_cube")
    assert not cases.device.unwatched
    assert cases.run("fill_a_large_tensor", 1 << 23).all()
    assert "too large" in cases.device.unwatched
