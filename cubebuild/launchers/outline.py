"""A launcher as its templates see it: everything named, and every formula in the host's language."""

import ast
import re
from collections.abc import Collection, Sequence
from functools import partial
from itertools import combinations
from typing import Any

from cubebuild.codegen.artifact import Artifact
from cubebuild.codegen.header import declarations
from cubebuild.codegen.names import Namer, words_in
from cubebuild.codegen.text import Text, comment
from cubebuild.ir.order import swaps
from cubebuild.ir.program import DeviceKind, Parameter, Signature
from cubebuild.ir.types import structs_in
from cubebuild.launchers.checks import Checks, joined
from cubebuild.launchers.choices import GeneratedFile, HostBranch, HostFunction
from cubebuild.launchers.formulas import HostScope
from cubebuild.launchers.language import HostValue, Language, reserving
from cubebuild.launchers.steps import Steps
from cubebuild.launchers.structs import numbers_in
from cubebuild.passes.analysis.iterations import most_iterations
from cubebuild.passes.pipeline import run_passes
from cubebuild.spec.model import KernelSpec
from cubebuild.spec.variants import tag
from cubebuild.symbolic.formula import Formula

TemplateData = dict[str, Any]

_PLANE_DIM = "PLANE_DIM"
_OTHER_KIND: dict[DeviceKind, DeviceKind] = {"cpu": "gpu", "gpu": "cpu"}
# What stands beside each function. A language uses those that suit it.
_COMPANIONS = {
    "workspace_size": "{}_workspace_size",
    "with_workspace": "{}_with_workspace",
    "prepare": "{}_prepare",
    "call": "call_{}",
}


class Outliner:
    def __init__(self, spec: KernelSpec, language: Language) -> None:
        self.spec = spec
        self.language = language
        self.names = Namer(reserving(*language.reserved))
        self.runs: dict[str, TemplateData] = {}
        self.infos: dict[object, TemplateData] = {}

    def launcher(self, functions: Sequence[HostFunction]) -> TemplateData:
        files = {each.file.program.symbol: each.file for function in functions for each in function.choices}
        self.name_file_level(functions, files.values())
        outlined = [self.function(number, function) for number, function in enumerate(functions)]
        signature = functions[0].choices[0].file.program.signature
        return {
            "kernel": self.spec.name,
            "name": self.names["launcher"],
            "target": self.language.target.name,
            "doc": comment(self.spec.doc.strip()),
            "largest": signature.largest_size,
            "functions": outlined,
            "structs": structs_in(
                each.type.element
                for file in files.values()
                for each in (*file.program.signature.parameters, *file.program.signature.temporaries)
            ),
            "layouts": self.names["layouts"],
            "runs": list(self.runs.values()),
            "infos": list(self.infos.values()),
        }

    def name_file_level(self, functions: Sequence[HostFunction], files: Collection[GeneratedFile]) -> None:
        declare, public = partial(self.names.declare, file_level=True), self.language.public_name
        with self.names.scope():
            declare("launcher", public(self.spec.name))  # only ever a prefix
        for number, function in enumerate(functions):
            declare(number, public("_".join([self.spec.name, *(tag(*each) for each in function.settings.items())])))
        for file in files:
            symbol = file.program.symbol
            declare(("run", symbol), f"run_{symbol}")
            declare(("source", symbol), f"source_{symbol}")
            for name in file.entry_names:
                self.names.declare(("taken", name), name)
                declare(("entry", name), f"entry_{name}")
        for file in files:
            declare(("room", file.program.symbol), f"room_for_{file.program.symbol}")
            for name in file.entry_names:
                declare(("code", name), f"code_{name}")
        for number in range(len(functions)):
            for role, pattern in _COMPANIONS.items():
                declare((role, number), pattern.format(self.names[number]))
        with self.names.scope():
            self.names.declare("layouts", "structs")  # no function reads it, so a parameter may hide it
        self.names.declare("workspace", "workspace")  # last, and not reserved: a kernel may have this name too

    def function(self, number: int, function: HostFunction) -> TemplateData:
        signature = function.choices[0].file.program.signature
        with self.names.scope():
            parameters, scope = self.parameters(signature)
            for_all = [each for each in function.requirements if _PLANE_DIM not in each.names]
            checks = Checks(scope)
            for requirement in for_all:
                checks.require(requirement.tree, f"requires {requirement}")
            tensors = [each for each in parameters if each["is_tensor"]]
            for slot, (parameter, tensor) in enumerate(zip(tensors, signature.tensors, strict=True)):
                parameter["count"] = checks.count_of(tensor, signature)
                parameter["alignment"] = min(e.file.artifact.layout.buffers[slot].alignment for e in function.choices)
            views = [self.view(each, checks) for each in function.choices[0].file.views]
            choices = self.choices(function, for_all, checks.scope, parameters)
        read = {each["name"] for choice in choices for each in choice["run"]["parameters"]}
        settings = ", ".join(f"{name} = {value}" for name, value in function.settings.items())
        lines = [*([settings, ""] if settings else []), *declarations(signature.parameters)]
        lines += ["", f"Requires {'; '.join(map(str, function.requirements))}."] if function.requirements else []
        return {
            "name": self.names[number],
            **{role: self.names[role, number] for role in _COMPANIONS},
            "has_temporaries": any(choice["run"]["temporaries"] for choice in choices),
            "doc": comment("\n".join(lines)),
            "parameters": parameters,
            "unread": [each["name"] for each in parameters if each["name"] not in read],
            "checks": checks.tests,
            "views": views,
            "read_only_at_times": {name for choice in choices for name in choice["run"]["read_only_at_times"]},
            "apart": _pairs_to_keep_apart(tensors),
            "choices": choices,
            "sizings": _sizings(choices),
        }

    def view(self, tensor: Parameter, checks: Checks) -> TemplateData:
        length, offset = (checks.scope.names[each].text.code for each in tensor.placement[:2])
        return {
            "key": tensor.name,
            "name": self.names.declare(("axes", tensor.name), f"{tensor.name}_axes"),
            "writable": tensor.is_output,
            "length": length,
            "offset": offset,
            "axes": checks.axes_of(tensor) or [("1", "0")],  # C has no empty arrays
        }

    def parameters(self, signature: Signature) -> tuple[list[TemplateData], HostScope]:
        parameters: list[TemplateData] = []
        terms: dict[str, HostValue] = {}
        for each in signature.parameters:
            element = each.type.element
            name = self.names.declare(("argument", each.name), each.name)
            part: TemplateData = {"key": each.name, "name": name, "element": element, "is_size": False}
            part |= {"is_tensor": each.is_tensor, "writable": each.is_output, "shape": ", ".join(map(str, each.shape))}
            part |= {"default": each.default_value, "lengths": () if each.is_tensor else each.lengths, "rounded": {}}
            if each.is_tensor:
                parameters.append(part)
            elif self.language.splits_scalars and element.part and not each.shape:
                for key, inner in each.scalars.items():
                    own = self.names.declare(("argument", key), key)
                    parameters.append(part | {"key": key, "name": own, "element": inner})
            else:
                parameters.append(part)
                for number in (
                    () if each.is_number else numbers_in(self.language, each.name, name, element, each.lengths)
                ):
                    text = number.text if number.is_in_a_struct else self.language.rounded(number.text, number.element)
                    self.names.alias(("argument", number.key), text)
                    part["rounded"] |= {} if text == number.text else {number.key: text}
            terms |= {key: self.language.variable(self.names["argument", key], e) for key, e in each.scalars.items()}
        for size in signature.sizes:
            name = self.names.declare(("argument", size), size)
            kind: TemplateData = {"is_size": True, "is_tensor": False, "default": None, "lengths": ()}
            parameters.append({"key": size, "name": name, **kind})
            terms[size] = HostValue(Text(name), int, (0, signature.largest_size))
        return parameters, HostScope(self.language, terms)

    def choices(
        self, function: HostFunction, met: Sequence[Formula], scope: HostScope, parameters: list[TemplateData]
    ) -> list[TemplateData]:
        """Without those that are unreachable, because an earlier one makes only a subset of their tests."""
        outlined: list[TemplateData] = []
        left = [each for each in function.requirements if each not in met]
        for choice in function.choices:
            of_addresses = self.address_tests(choice.file, parameters)
            tests = self.tests(choice._replace(conditions=(*left, *choice.conditions)), scope) | of_addresses
            if choice.device:
                own, other = (self.language.is_on(kind) for kind in (choice.device, _OTHER_KIND[choice.device]))
                # The device needs no test if an earlier choice takes every such call on the other kind of device.
                if not any(earlier["tests"].keys() <= {other, *tests} for earlier in outlined):
                    tests = {own: ""} | tests
            if not any(earlier["tests"].keys() <= tests.keys() for earlier in outlined):
                outlined.append(
                    {
                        "tests": tests,
                        "of_addresses": of_addresses,
                        "condition": joined("&&", tests).code if tests else "",
                        "message": f"requires {' and '.join(dict.fromkeys(filter(None, tests.values())))}",
                        "run": self.run(choice.file, scope, parameters),
                    }
                )
        return outlined

    def address_tests(self, file: GeneratedFile, parameters: Sequence[TemplateData]) -> dict[Text, str]:
        """For the tensors of which this file asks more than the function does of every call."""
        tensors = zip((each for each in parameters if each["is_tensor"]), file.artifact.layout.arguments, strict=True)
        return {
            test: f"{tensor['key']} aligned to {buffer.alignment} bytes"
            for tensor, buffer in tensors
            if buffer.alignment > tensor["alignment"]
            and (test := self.language.is_aligned(tensor["name"], tensor["count"], buffer.alignment))
        }

    def tests(self, choice: HostBranch, scope: HostScope) -> dict[Text, str]:
        """The conditions of a choice, each with what a caller is told if it fails."""
        tests = dict(self.language.device_needs(choice.file.artifact))
        if choice.vector_lanes:
            tests[self.language.has_vector_lanes(choice.vector_lanes)] = ""
        for formula in choice.conditions:
            if _PLANE_DIM not in formula.names:
                steps, scope = scope.steps([formula.tree])
                tests |= {inner.condition(test): formula.text for inner, test in steps}
                continue
            test = partial(self.with_plane_dim, scope, formula)
            tests[self.language.for_plane_dim(test, self.names["entry", choice.file.entry_names[0]])] = formula.text
        return tests

    def with_plane_dim(self, scope: HostScope, formula: Formula, plane_dim: HostValue) -> Text:
        steps, _ = scope.declaring(_PLANE_DIM, plane_dim).steps([formula.tree])
        return joined("&&", (inner.condition(test) for inner, test in steps))

    def run(self, file: GeneratedFile, scope: HostScope, parameters: list[TemplateData]) -> TemplateData:
        """The function that launches one file."""
        program, artifact = file.program, file.artifact
        if program.symbol in self.runs:
            return self.runs[program.symbol]
        _, scope = scope.steps([each.tree for each in file.requirements if _PLANE_DIM not in each.names])
        checks = Checks(scope)
        temporaries: list[TemplateData] = []
        with self.names.scope():
            for tensor in program.signature.temporaries:
                name = self.names.declare(("argument", tensor.name), tensor.name)
                count = checks.count_of(tensor, program.signature)
                temporaries.append({"name": name, "count": count, "element": tensor.type.element})
            guards = [each.failed for each in checks.tests]
            steps = Steps(program, artifact, self.names, checks)
        if cuts_loops := self.language.cuts_loops:
            checks.loops([*map(most_iterations, run_passes(program, self.language.target))], cuts_loops)
        sized_by = words_in(*guards, *(each["count"] for each in temporaries))
        buffers = [
            {"name": steps.given[each.name], "element": each.type.element}
            | {"writable": each.is_output and not laid.borrows, "borrows": laid.borrows}
            for each, laid in zip(program.signature.buffers, artifact.layout.buffers, strict=True)
        ]
        for position, name in enumerate(file.entry_names):
            launch = steps.launches[position]
            launch |= {"name": self.names["entry", name], "code_name": self.names["code", name]}
            launch["buffers"] = [buffers[slot] | {"slot": slot} for slot in launch["entry"].slots]
        at_once = steps.fields_set(())
        values = [
            self.field_value(each.value, checks.scope) if each in at_once else "0" for each in artifact.layout.info
        ]
        texts = [*values, *(each.failed for each in checks.tests), *(each["count"] for each in temporaries)]
        used = words_in(*texts, *steps.texts, *map(steps.given.__getitem__, steps.current))
        for temporary, tensor in zip(temporaries, program.signature.temporaries, strict=True):
            temporary["is_a_grid"] = any(each["indirect"] == temporary["name"] for each in steps.launches.values())
            temporary["is_read_only_at_times"] = tensor.name in _read_only_at_times(artifact)
        own = {each["name"] for each in temporaries}
        run = self.runs[program.symbol] = {
            "name": self.names["run", program.symbol],
            "source_name": self.names["source", program.symbol],
            "artifact": artifact,
            "includes": re.findall(r"^#include <.*>$", artifact.source, re.MULTILINE),
            "parameters": [each for each in parameters if each["name"] in used],
            "checks": checks.tests,
            "buffers": [each for each in buffers if each["name"] in used or each["name"] in own],
            "temporaries": temporaries,
            "room": {
                "name": self.names["room", program.symbol],
                "parameters": [each for each in parameters if each["name"] in sized_by],
                "failures": guards,
            },
            "binaries": file.binaries,
            "info": self.info(file),
            "fields": list(zip(artifact.layout.info, values, strict=True)),
            "launches": [launch for _, launch in sorted(steps.launches.items())],
            "trial_loops": steps.trial_loops,
            "swapped": [(steps.current[name], steps.given[name]) for name in steps.current],
            "steps": steps.statements,
            "read_only_at_times": [name for name in _read_only_at_times(artifact) if steps.given[name] not in own],
        }
        return run

    def field_value(self, value: Formula, scope: HostScope) -> str:
        """An argument is passed as it came: a formula would read it in another type."""
        if isinstance(value.tree, ast.Name):
            return self.names["argument", value.text]
        return scope.value(value).text.code

    def info(self, file: GeneratedFile) -> TemplateData | None:
        """The struct of sizes and scalars that a kernel is passed. Files with the same fields share one."""
        fields = file.artifact.layout.info
        key = tuple((field.name, field.element) for field in fields)
        if fields and key not in self.infos:
            names = Namer(reserving(*self.language.reserved))
            members = [field._replace(name=names.declare(field.name, field.name)) for field in fields]
            self.infos[key] = {"name": f"Info{len(self.infos) + 1 if self.infos else ''}", "fields": members}
        return self.infos.get(key)


def _read_only_at_times(artifact: Artifact) -> set[str]:
    """The outputs and temporaries whose buffers take turns under a name that the source declares read-only."""
    borrowers = {each.argument for each in artifact.layout.buffers if each.borrows}
    return {name for swap in swaps(artifact.order) if borrowers.intersection(swap) for name in swap}


def _sizings(choices: Sequence[TemplateData]) -> list[TemplateData]:
    """The choices as one sees them who has no addresses yet. Those that test an address may be passed over."""
    sizings: list[TemplateData] = []
    for choice in choices:
        tests = [test for test in choice["tests"] if test not in choice["of_addresses"]]
        sizing = {"condition": joined("&&", tests).code if tests else "", "run": choice["run"]}
        sizing["is_final"] = not choice["of_addresses"]
        if (sizing["is_final"] or choice["run"]["temporaries"]) and sizing not in sizings:
            sizings.append(sizing)
    while sizings and not sizings[-1]["run"]["temporaries"]:
        sizings.pop()  # a call that passes over all the others needs no more room
    return sizings


def _pairs_to_keep_apart(tensors: Sequence[TemplateData]) -> list[tuple[TemplateData, TemplateData]]:
    """The pairs of tensors that may not overlap, with an output first in each."""
    return [(a, b) if a["writable"] else (b, a) for a, b in combinations(tensors, 2) if a["writable"] or b["writable"]]
