"""Reads `compute` and the expressions in tests, and finds every error in them that does not depend on data."""

from functools import partial

from cubebuild.ir.program import Signature
from cubebuild.ir.scalars import owner_of
from cubebuild.spec.code import Code
from cubebuild.spec.compute import records
from cubebuild.spec.compute.computation import Computation, Constant, Given
from cubebuild.spec.compute.elaborate import elaborate
from cubebuild.spec.compute.statements import Counts, StatementReader
from cubebuild.spec.compute.terms import TermReader
from cubebuild.spec.model import KernelSpec, Variant
from cubebuild.support.diagnostics import Diagnostic, SpecError
from cubebuild.support.phrases import did_you_mean


def read_compute(spec: KernelSpec, variant: Variant, signature: Signature, derives: bool = False) -> Computation | None:
    """Beside a body, `compute` may leave out an output that `ensure` or every test's `expect` covers.

    If a kernel `derives` from it, the trips of every loop must be known at compile time.
    """
    return _read(spec, variant, signature, None if derives else "later") if spec.compute else None


def _read(spec: KernelSpec, variant: Variant, signature: Signature, counts: Counts) -> Computation:
    assert spec.compute is not None
    reader = StatementReader(spec.compute, spec, variant, signature, counts)
    reader.block(spec.compute.statements())
    reader.problems.raise_any()
    for output in (parameter for parameter in reader.fields.values() if parameter.is_output):
        is_expected = spec.strategies and (spec.ensure or spec.is_always_expected(output.name))
        is_updated = (output.is_input or output.is_zeroed) and output.owner in map(owner_of, reader.results)
        if output.name not in reader.results and is_updated and not is_expected:  # a field that keeps its values
            first = Constant(0, spec.compute.span) if output.is_zeroed else Given(output.name, spec.compute.span)
            reader.results[output.name] = reader.keep("", first)
        if output.name not in reader.results and not (is_expected and reader.results):
            with reader.problems.collect():
                raise _unassigned(reader, output.name)
    reader.problems.raise_any()
    computation = elaborate(reader.bindings, reader.results, signature)
    if reader.has_made_up_trips:
        return computation._replace(written_out=partial(_read, spec, variant, signature))
    return computation


def whole_compute(spec: KernelSpec, variant: Variant, signature: Signature) -> Computation | None:
    """`compute`, if it gives every output."""
    compute = read_compute(spec, variant, signature)
    outputs = {tensor.name for tensor in signature.by_field().tensors if tensor.is_output}
    return compute if compute and outputs <= compute.results.keys() else None


def read_expression(
    code: Code, name: str, spec: KernelSpec, variant: Variant, signature: Signature, is_input: bool
) -> Computation:
    """The data that a test gives for the argument `name`: what it holds before the launch, or after it."""
    terms = TermReader(code, spec, variant, signature, in_test=True, drawn_for=name)
    leaf = next((each.leaf for each in terms.signature.parameters if each.name == name), None)
    result = terms.keep(name, records.part_for(terms, terms.value(code.expression()), leaf, code.expression()))
    return elaborate(terms.bindings, {name: result}, signature, is_input)


def _unassigned(reader: StatementReader, output: str) -> SpecError:
    strays = {name: value for name, value in reader.bindings if name and name not in reader.parameters}
    span = next((value.span for name, value in strays.items() if did_you_mean(name, [output])), reader.code.span)
    problem = Diagnostic(f"`compute` never assigns the output `{output}`", span)
    return SpecError(problem.noting("it is declared here", reader.fields[output].span))
