"""What is fuzzed. Each subject takes any bytes, and may raise nothing but a diagnostic."""

import textwrap
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from toolchains import ROOT
from wrong_bodies import BODIES, FUNCTIONS, HEAD, WITH_FUNCTIONS

from cubebuild.frontend import build_program
from cubebuild.ir.types import ELEMENTS
from cubebuild.spec.compute.parse import read_compute
from cubebuild.spec.grid import grid_of
from cubebuild.spec.input_ranges import data_within
from cubebuild.spec.model import KernelSpec
from cubebuild.spec.reading.loader import load_file
from cubebuild.spec.signature import signature_of
from cubebuild.spec.test_data import plan_test, selects
from cubebuild.spec.variants import expand
from cubebuild.support.diagnostics import SpecError
from cubebuild.tables import BUILTINS, OPERATIONS
from fuzz.mutation import CodeMutator, Mutator, parsed

INTRINSICS = "array bitcast len line load print range saturate shared store sync_cube table type unroll Box twice"
RIGHT_BODIES = [
    "i = ABSOLUTE_POS\nif i < n and x[i] > 0:\n    y[i] = twice(x[i]) * a\nelse:\n    return",
    "s = shared(f32, 4, WIDTH)\ns[UNIT_POS, 0] = a\nsync_cube()\nrow = s[1]\ny[0] = row[0] + plane_sum(a)",
    "acc = line(T, 4)(0)\nfor j in range(k, len(v)):\n    if j > 9:\n        break\n    acc += v[j]\nstore(y, 0, acc)",
    "t = array(i32, 4, fill=0)\nfor j in unroll(4):\n    if k == j:\n        continue\n    t[j] = m[j, 0]\nw[0] = t[k]",
    "p, q = Box(a), 0\nwhile q < k:\n    p.p *= 2\n    q += 1\nmatch q:\n    case 1 | 2:\n        y[0] = p.p\n"
    "    case _:\n        atomic_add(w[0], q)",
    "def f(p, q=2):\n    if p > q:\n        return p, q\n    return -p, 1\nw[0], w[1] = f(k)",
    "t = bitcast(line(u8, 4), u32(k))\nt[1] = b[0]\nw[0] = i32(sum(t)) if 0 < k < 5 else table(i32, [1, 2])[k & 1]",
    "t = x[k:n]\nprint(f'{a} {k}')\nassert WIDTH == 4\ny.flat[0] = f32(f16(t[0])) ** 2 if MODE == 'fast' else T.max",
]


class Subject(NamedTuple):
    samples: list[str]
    mutator: Mutator
    read: Callable[[bytes, Path], object]

    def run(self, content, folder):
        try:
            self.read(content, Path(folder, "spec.yaml"))
        except SpecError as problem:
            assert ": error: " in str(problem)


def loader():
    """Whole files, through all that `check` does short of the body."""
    folders = ("specs/kernels", "tests/specs", "tests/conformance")
    paths = [path for folder in folders for path in sorted((ROOT / folder).rglob("*.yaml"))]
    samples = [text for path in paths if len(text := path.read_text(encoding="utf-8")) < 2500]
    return Subject(samples, Mutator(samples, ELEMENTS), read_spec)


def body():
    """Code under a fixed, valid head. Its `def` and `class` statements go to `functions`."""
    wrong = [code for code, _ in BODIES] + [f"{functions}\n{code}" for functions, code, _ in WITH_FUNCTIONS]
    samples = [*RIGHT_BODIES, *(code.replace("‸", "") for code in wrong)]
    return Subject(samples, CodeMutator(samples, [*ELEMENTS, *BUILTINS, *OPERATIONS, *INTRINSICS.split()]), read_body)


def read_spec(content, path):
    path.write_bytes(content)
    if not isinstance(spec := load_file(path), KernelSpec):
        return
    for variant in expand(spec, every_tune_value=True)[-1:]:
        signature = signature_of(spec, variant)
        for stage in variant.strategy.stages:
            grid_of(spec, variant, stage.launch)
        for parameter in signature.parameters:
            if parameter.name in spec.ranges:
                data_within(parameter, spec, variant, signature)
        for test in spec.tests:
            with suppress(SpecError):
                if selects(test, variant):
                    plan_test(spec, variant, signature, test)
        read_compute(spec, variant, signature)


def read_body(content, path):
    code = content.decode(errors="replace")
    tree = parsed(code)
    definitions = [node for node in tree.body if hasattr(node, "decorator_list")] if tree else []
    lines, last = code.split("\n"), max((node.end_lineno for node in definitions), default=0)
    sections = {"functions": FUNCTIONS + "\n".join(lines[:last]), "body": "\n".join(lines[last:])}
    text = HEAD + "".join(f"{key}: |\n{textwrap.indent(part, '  ')}\n" for key, part in sections.items())
    path.write_text(text, encoding="utf-8")
    spec = load_file(path)
    return build_program(spec, expand(spec)[0])


SUBJECTS = {"loader": loader, "body": body}
