"""What Clang, standing in for Apple's compiler, lets through."""

import pytest
from building import TARGETS, program_of
from toolchains import needs

from cubebuild.codegen.generate import generate
from cubebuild.runtime import open_device
from cubebuild.runtime.errors import CompileError

pytestmark = needs("metal", "clang")


def check(statement):
    target = TARGETS.get("metal")
    artifact = generate(program_of("y[0] = a"), target)
    source = f"{artifact.source}\nvoid more(bool c, device float4 *p, float4 v, int4 w) {{ {statement} }}\n"
    return open_device(target, "metal:compile").compile(artifact._replace(source=source))


def test_a_conditional_takes_vectors_from_different_address_spaces():
    assert check("v = c ? p[0] : v; v = c ? v : float4(0.0f);")


@pytest.mark.parametrize("statement", ["v = c ? p[0] : w;", "v = c ? p[0] : v; thread float4 *q = p;"])
def test_other_mistakes_are_still_refused(statement):
    with pytest.raises(CompileError):
        check(statement)
