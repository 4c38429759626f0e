"""Runs specs' tests on an emulator with each tensor at no more than the alignment that its source asks for.

Usage: python least_alignment.py TARGET[:ARCH] DIVISOR SPEC[:NAME=VALUE...]...
With CXX set to trap on a misaligned access, a DIVISOR of 1 must pass, and one of 2 shows that the trap is there.
"""

import sys
from pathlib import Path

import numpy as np

from cubebuild.cli.options import read_pins
from cubebuild.codegen.generate import generate
from cubebuild.project.compile import compile_spec
from cubebuild.reference.cases import Case, build_cases
from cubebuild.runtime import open_device
from cubebuild.runtime.memory import aligned_bytes, bytes_of
from cubebuild.spec.compute.parse import read_compute
from cubebuild.spec.test_data import plan_test, selects
from cubebuild.tables.registry import Targets
from cubebuild.verify.compare import matches, poison
from cubebuild.verify.trial import trial_for


def check(module, signature, trial, divisor):
    case, windows, memories = trial.case, {}, []
    for tensor, buffer in zip(signature.tensors, module.artifact.layout.arguments, strict=True):
        array, offset = case.contents(tensor), max(buffer.alignment // divisor, 1)
        if not tensor.is_input and tensor.name in case.expected:
            array = poison(array, tensor.type.element, trial.bounds[tensor.name])
        storage = aligned_bytes(offset + array.nbytes)
        storage[offset:] = bytes_of(np.ascontiguousarray(array))
        windows[tensor.name] = storage[offset:]
        memories.append(module.device.upload(storage, offset, array.nbytes))
    module.launch([*memories, *module.temporaries(case.values)], case.values)
    for memory in memories:
        memory.read_back()
    for name, (want, *_) in case.expected.items():
        got = np.frombuffer(windows[name].tobytes(), want.dtype).reshape(want.shape)
        assert matches(got, want, trial.bounds[name]).all(), (name, case.label)


name, _, architecture = sys.argv[1].partition(":")
target = Targets().get(name, architecture or None)
device = open_device(target, f"{name}:emulate")
for path, *settings in (each.split(":") for each in sys.argv[3:]):
    spec, programs = compile_spec(Path(path), read_pins(settings))
    for variant, program in programs:
        module, signature = device.compile(generate(program, target)), program.signature
        for test in (each for each in spec.tests if selects(each, variant)):
            for case in build_cases(plan_test(spec, variant, signature, test), read_compute(spec, variant, signature)):
                if isinstance(case, Case):
                    check(module, signature, trial_for(case, spec, test, signature), int(sys.argv[2]))
                    print(program.symbol, [each.alignment for each in module.artifact.layout.arguments], flush=True)
