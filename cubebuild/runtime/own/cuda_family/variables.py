"""The values that a spec gives to `__constant__` and `__device__` variables."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from cubebuild.ir.sources import OwnSource, ValueParam
from cubebuild.runtime.errors import CompileError, LaunchError
from cubebuild.runtime.own.cuda_family.signatures import variable_as_formal
from cubebuild.runtime.own.cxx.dwarf import CType
from cubebuild.runtime.own.interface import Actual, BoundTensor, Formal
from cubebuild.runtime.own.params import packed
from cubebuild.symbolic.formula import Formula


class Variables:
    def __init__(self, source: OwnSource, formals: Sequence[Formal], types: Mapping[str, CType]) -> None:
        self._sizes = {name: held.size for name, held in types.items()}
        self._formals = formals
        self._constants = {}
        for name, value in source.constants:
            formal = variable_as_formal(name, 0, types[name]) if name in types else None
            if not formal or len(formal.fields) != 1:
                reached = ", ".join(f"`{each}`" for each in types) or "none"
                problem = f"`constants` has `{name}`, which is no scalar variable that `{source.entry}` uses"
                raise CompileError(f"{problem}; its variables are {reached}, and `params` can fill an array")
            self._constants[name] = packed(ValueParam(Formula("value"), span=source.span), formal, {"value": value})

    def contents(self, actuals: Sequence[Actual], read: Callable[[BoundTensor], bytes]) -> Iterator[tuple[str, bytes]]:
        """For each variable that is to be filled before a launch."""
        yield from self._constants.items()
        for formal in self._formals:
            if (actual := actuals[formal.position]) is None:
                continue
            content = read(actual) if isinstance(actual, BoundTensor) else actual
            if len(content) > (size := self._sizes[formal.name]):
                raise LaunchError(f"`{formal.name}` holds {size:,} bytes, and `params` gives it {len(content):,}")
            yield formal.name, content
