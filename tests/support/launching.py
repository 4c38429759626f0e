"""Launches a spec's tests through `load`, for a tool that watches the process."""

import cubebuild
from cubebuild.reference.cases import Case, build_cases
from cubebuild.spec.compute.parse import read_compute
from cubebuild.spec.reading.loader import load_file
from cubebuild.spec.signature import signature_of
from cubebuild.spec.test_data import plan_test, selects
from cubebuild.spec.variants import expand


def launch_tests(path, target, device=None):
    """Those of its last variant, with no guard zones. Yields after each launch."""
    spec = load_file(path)
    variant = expand(spec)[-1]
    kernel = cubebuild.load(path, target=target, device=device, variants=variant.pins)
    signature = signature_of(spec, variant)
    for test in spec.tests:
        if selects(test, variant):
            for case in build_cases(plan_test(spec, variant, signature, test), read_compute(spec, variant, signature)):
                if isinstance(case, Case):
                    known = {*signature.sizes, *(each.name for each in signature.parameters)}
                    arguments = {name: value for name, value in case.values.items() if name in known}
                    for each in (each for each in signature.parameters if each.is_input):
                        if each.is_tensor or not each.is_number:
                            arguments[each.name] = case.given(each).copy() if each.is_tensor else case.given(each)[()]
                    kernel(**arguments)
                    yield
