"""Shaders, in WGSL or SPIR-V, and how their bindings become the formals that `params` follows."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from cubebuild.ir.program import Triple
from cubebuild.ir.types import Element
from cubebuild.runtime.errors import NotEmulated
from cubebuild.runtime.own.cxx.dwarf import CType, Member
from cubebuild.runtime.own.cxx.layouts import element_of, fields_of
from cubebuild.runtime.own.interface import Formal, Interface
from cubebuild.support.diagnostics import Span
from cubebuild.support.grouping import grouped

_MOST_VALUE_BYTES = 1 << 14  # past this, only a tensor can fill a binding

BindingKind = Literal["storage", "read-only-storage", "uniform"]


class Binding(NamedTuple):
    group: int
    number: int
    kind: BindingKind


class Shader(NamedTuple):
    """All that makes a pipeline."""

    code: str | bytes  # WGSL, or SPIR-V
    entry: str
    bindings: tuple[Binding, ...]
    cube_dim: Triple
    uses_planes: bool = False
    label: str = ""  # for the compiler's messages
    overrides: tuple[tuple[str, float], ...] = ()
    push_bytes: int = 0
    is_watched: bool = False  # then the last binding is the flag for loops that were cut short

    @property
    def arguments(self) -> tuple[Binding, ...]:
        return self.bindings[: len(self.bindings) - self.is_watched]

    @property
    def groups(self) -> list[list[Binding]]:
        """From group 0 to the last that it uses."""
        count = max((each.group + 1 for each in self.bindings), default=0)
        return [[each for each in self.bindings if each.group == group] for group in range(count)]

    def with_watch(self, code: str | bytes, number: int) -> "Shader":
        return self._replace(code=code, bindings=(*self.bindings, Binding(0, number, "storage")), is_watched=True)


class Resource(NamedTuple):
    """A variable that the host binds. An array of no length is one whose length the buffer gives."""

    name: str
    binding: Binding | None  # None for push constants
    spelling: str
    type: CType | None  # None if it is no buffer, as a texture is not
    is_used: bool


class Reflection(NamedTuple):
    interface: Interface
    shader: Shader
    sources: tuple[int, ...]  # for each of the shader's bindings, which formal fills it
    shared_bytes: int


def scalar(element: Element) -> CType:
    return CType("scalar", size=element.size, element=element)


def vector(item: CType, lanes: int, stride: int = 0) -> CType:
    members = tuple(Member(name, lane * (stride or item.size), item) for lane, name in enumerate("xyzw"[:lanes]))
    return CType("struct", size=members[-1].offset + item.size, members=members, length=lanes)


def array(item: CType, length: int, stride: int) -> CType:
    return CType("array", size=length * stride, target=item._replace(size=stride), length=length)


def interface_of(
    entry: str, resources: Sequence[Resource], cube_dim: Triple | None, span: Span
) -> tuple[Interface, dict[Binding, int]]:
    """With the formal of each binding that is used. A group's numbers follow the last of the group before."""
    formals, used, lines, first, group = list[Formal](), {}, [], 0, 0
    bound = grouped(
        (each for each in resources if each.binding), lambda each: each.binding[:2] if each.binding else (0, 0)
    )
    for (in_group, number), aliases in sorted(bound.items()):
        if in_group != group:
            first, group = formals[-1].position + 1 if formals else 0, in_group
        aliases = [each for each in aliases if each.is_used] or aliases
        # Of several names for one buffer, the one that writes decides how it is bound.
        binding = max((each.binding for each in aliases if each.binding), key=lambda each: each.kind == "storage")
        if aliases[0].is_used:
            used[binding] = len(formals)
        views = [_formal(each, first + number, binding.kind == "storage") for each in aliases]
        is_one_type = len({view.element for view in views}) == 1
        formals.append(
            min(views, key=lambda view: view.lanes)._replace(element=views[0].element if is_one_type else None)
        )
        lines.append(f"{f'group {group}, ' * bool(group)}binding {number}: {aliases[0].spelling}")
    for pushed in sorted((each for each in resources if not each.binding), key=lambda each: not each.is_used)[:1]:
        formals.append(_formal(pushed, formals[-1].position + 1 if formals else 0, False)._replace(kind="value"))
        lines.append(f"push constants: {pushed.spelling}")
    return Interface(entry, f"{entry}({'; '.join(lines)})", tuple(formals), span, cube_dim, dynamic_arrays=0), used


def reflection_of(resources: Sequence[Resource], shader: Shader, shared_bytes: int, span: Span) -> Reflection:
    """The shader gets its bindings here."""
    if odd := next((each for each in resources if each.is_used and each.type is None), None):
        raise NotEmulated(f"a spec can bind only tensors and values, and {span.path} uses `{odd.spelling}`")
    interface, used = interface_of(shader.entry, resources, shader.cube_dim, span)
    pushed = [each.type.size for each in resources if each.is_used and each.type and not each.binding]
    shader = shader._replace(bindings=tuple(used), push_bytes=sum(pushed))
    return Reflection(interface, shader, tuple(used.values()), shared_bytes)


def _formal(resource: Resource, position: int, writable: bool) -> Formal:
    formal = Formal(resource.name, position, resource.spelling, "buffer", writable=writable, is_used=resource.is_used)
    if (held := resource.type) is None:
        return formal
    formal, last = formal._replace(element=element_of(held, {})), held
    while last.members and not last.length:
        last = last.members[-1].type
    if last.target:
        item = element_of(last.target, {})
        formal = formal._replace(lanes=last.target.size // item.size if item else 1)
    if held.size > _MOST_VALUE_BYTES:
        return formal
    if not last.target or last.length:
        return formal._replace(kind="either", fields=fields_of(held, {}), size=held.size)
    if held.size or writable or last.target.size > _MOST_VALUE_BYTES:
        return formal
    return formal._replace(fields=fields_of(last.target, {}), stride=last.target.size)
