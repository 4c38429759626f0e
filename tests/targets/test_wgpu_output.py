"""wgpu itself: it logs its complaints, which reach a user who has set up no logging, and it is slow to start."""

import pytest
from commands import write_spec
from toolchains import needs

import cubebuild
from cubebuild.runtime.devices.type_lookups import shorten_type_lookups

PLANES = """
    kernel: planes
    args:
      y: out f32[8]
    launch: {cube_dim: 8, cubes: 1}
    body: y[UNIT_POS] = plane_max(3.0)
"""


@needs("wgsl")
def test_a_kernel_with_planes_loads_without_a_complaint(tmp_path, caplog):
    assert cubebuild.load(write_spec(tmp_path, PLANES), "wgsl")().tolist() == [3] * 8
    assert "error" not in caplog.text


@needs("wgsl")
def test_types_are_the_same_when_looked_up_among_fewer_typedefs():
    import cffi

    whole, shortened = cffi.FFI(), cffi.FFI()
    for ffi in (whole, shortened):
        ffi.cdef("typedef uint16_t Flags; typedef struct Pair { Flags a; size_t b; } Pair; typedef Pair *Handle;")
    shorten_type_lookups(shortened)
    assert "_parse" in vars(shortened._parser), "cffi has changed, and wgpu starts slowly again"
    for text in ("Flags[3]", "Pair *", "struct Pair", "Handle", "uint32_t", "void (*)(Handle, Flags)"):
        found, wanted = shortened.typeof(text), whole.typeof(text)
        assert (found.cname, shortened.sizeof(found)) == (wanted.cname, whole.sizeof(wanted))
    with pytest.raises(cffi.CDefError):
        shortened.typeof("Absent *")
