"""What one variant asks of its caller, and where its strategy is preferred."""

from collections.abc import Mapping

from cubebuild.ir.program import Preference, Requirement, Setting, Signature
from cubebuild.spec.declarations import Declarations, check_room
from cubebuild.spec.model import KernelSpec, Strategy, Variant
from cubebuild.spec.overflow import requirements_to_fit
from cubebuild.spec.reading.problems import Problems
from cubebuild.symbolic.formula import Formula


def signature_of(spec: KernelSpec, variant: Variant) -> Signature:
    declarations, problems = Declarations(spec, variant.strategy, variant.settings), Problems()
    parameters, own, implied = [], [], []
    for code in declarations.require:
        with problems.collect():
            own += declarations.requirement(code)
    for argument in declarations.arguments:
        with problems.collect():
            parameters.append(declarations.parameter(argument))
            implied += declarations.line_requirement(argument)
    problems.raise_any()
    arguments, temporaries = tuple(parameters[: len(spec.arguments)]), tuple(parameters[len(spec.arguments) :])
    check_room(arguments)
    signature = Signature(arguments, spec.sizes, (), spec.index_type, temporaries)
    requirements: dict[Formula, Requirement] = {}
    for requirement in (*own, *implied, *requirements_to_fit(signature)):
        requirements.setdefault(requirement.condition, requirement)
    return signature._replace(requirements=tuple(requirements.values()))


def preference_of(spec: KernelSpec, variant: Variant) -> Preference:
    strategy, declarations = variant.strategy, Declarations(spec, variant.strategy, variant.settings)
    when = [each.condition for code in strategy.when for each in declarations.requirement(code, {})]
    own = [each for code in strategy.require for each in declarations.requirement(code)]
    own += [each for temporary in strategy.temporaries for each in declarations.line_requirement(temporary)]
    is_ruled_out = any(condition.constant is False for condition in when)
    targets = None if strategy.targets is None else tuple(strategy.targets)
    return Preference(() if is_ruled_out else strategy.default_on, tuple(when), not own, targets)


def broken_requirement(spec: KernelSpec, strategy: Strategy, settings: Mapping[str, Setting]) -> Requirement | None:
    """The first requirement that no sizes could meet with these settings."""
    for requirement in Declarations(spec, strategy, settings).requirements_that_evaluate():
        if requirement.condition.constant is False:
            return requirement
    return None
