"""Reads the ways in which a kernel does its job: its `body`, or its `strategies`."""

from collections.abc import Mapping

from cubebuild.ir.program import DEVICE_KINDS
from cubebuild.spec.code import Code
from cubebuild.spec.model import STRATEGY, Argument, Group, Named, Stage, Strategy
from cubebuild.spec.reading.arguments import read_argument
from cubebuild.spec.reading.keys import KernelKeys, StageKeys, StrategyKeys
from cubebuild.spec.reading.sections import SectionReader
from cubebuild.spec.reading.sources import LAUNCH_HELP, read_sources
from cubebuild.spec.reading.values import identifier, item_locs, text_at
from cubebuild.support.diagnostics import Diagnostic, Span, SpecError, error


def read_strategies(kernel: SectionReader, keys: KernelKeys, sizes: Mapping[str, Span]) -> tuple[Strategy, ...]:
    if keys.strategies is None:
        return _own_strategy(kernel, keys, sizes)
    for key in ("body", "sources", "launch", "launches", "temporaries"):
        if kernel.get(key):
            message = f"a kernel with `strategies` has no `{key}` of its own"
            kernel.problems.add(message, kernel.key_span(key), "move it into a strategy")
    if STRATEGY in kernel.declared:
        message = f"`{STRATEGY}` is the name by which one of `strategies` is chosen"
        kernel.problems.add(message, kernel.declared[STRATEGY], "rename this")
    strategies = []
    for name, own in keys.strategies.items():
        reader = kernel.within("strategies", name)
        reader.declared |= sizes
        with kernel.problems.collect():
            strategies.append(_strategy(reader, identifier(name, reader.key_span()), own))
    return tuple(strategies)


def _own_strategy(kernel: SectionReader, keys: KernelKeys, sizes: Mapping[str, Span]) -> tuple[Strategy, ...]:
    """The one, with no name, that stands at the top of a spec. A spec with only `compute` has none."""
    reader = kernel.within()
    reader.declared |= sizes
    temporaries = _temporaries(reader)
    stages, order = _stages(reader, keys)
    if reader.get("temporaries") and not any(map(reader.get, ("body", "sources", "launches"))):
        reader.problems.add(
            "`temporaries` are for `launches`, and this kernel has none", reader.key_span("temporaries")
        )
    if not stages:
        return ()
    span = stages[0].body.span if stages[0].body else next(iter(stages[0].sources.values())).span
    return (Strategy("", stages, span, temporaries=temporaries, order=order),)


def _strategy(reader: SectionReader, name: str, keys: StrategyKeys) -> Strategy:
    kinds = DEVICE_KINDS if keys.default_on is None else keys.default_on
    tune, temporaries = reader.choices("tune"), _temporaries(reader)
    stages, order = _stages(reader, keys, "a strategy needs a `body`, or several `launches`")
    return Strategy(
        name=name,
        stages=stages,
        span=reader.key_span(),
        doc=text_at(reader.document, *reader.loc, "doc"),
        default_on=(kinds,) if isinstance(kinds, str) else tuple(kinds),
        default_with=reader.expressions("default_with"),
        when=reader.expressions("when"),
        targets=reader.targets(),
        tune=tune,
        require=reader.expressions("require"),
        temporaries=temporaries,
        order=order,
    )


def _stages(
    reader: SectionReader, keys: KernelKeys | StrategyKeys, if_absent: str = ""
) -> tuple[tuple[Stage, ...], tuple[int | Group, ...]]:
    if keys.launches is None:
        return _stage(reader, "", keys, if_absent), ()
    stages: list[Stage] = []
    order = _launches(reader, keys.launches, stages, {})
    if not any(isinstance(each, Group) for each in order):
        stages, order = [each._replace(name="") for each in stages] if len(stages) == 1 else stages, ()
    served = [set(stage.sources) for stage in stages if stage.body is None]
    if served and not set.intersection(*served):
        message = "no target has a `body` or a file for every one of these launches"
        reader.problems.add(message, reader.key_span("launches"))
    return tuple(stages), order


def _launches(
    reader: SectionReader, launches: Mapping[str, StageKeys], stages: list[Stage], names: dict[str, Span]
) -> tuple[int | Group, ...]:
    """Adds to `stages`, and to their `names`."""
    for key in ("body", "sources", "launch"):
        if reader.get(key):
            reader.problems.add(f"beside `launches`, each launch has its own `{key}`", reader.key_span(key))
    order: list[int | Group] = []
    for key, own in launches.items():
        inner = reader.within("launches", key)
        name, group = identifier(key, inner.key_span()), _group(inner, own)
        if own.launches is not None:
            inside = _launches(inner, own.launches, stages, names)
        else:
            if (first := names.setdefault(name, inner.key_span())) != inner.key_span():
                clash = Diagnostic(f"two launches are named `{name}`", inner.key_span(), "each names an entry point")
                raise SpecError(clash.noting("the first is here", first))
            absence = "this launch needs `body` or `sources`" if own.body is None else "this launch's `body` is empty"
            before = len(stages)
            stages += _stage(inner, name, own, absence)
            inside = tuple(range(before, len(stages)))
        order += [group._replace(order=inside)] if group else inside
    return tuple(order)


def _group(reader: SectionReader, keys: StageKeys) -> Group | None:
    """With no launches yet. The reader learns the name of its trip."""
    if keys.repeat is None:
        for key in ("trip", "swap", "start"):
            if getattr(keys, key) is not None:
                reader.problems.add(f"`{key}` needs `repeat`", reader.key_span(key))
        return None
    document, trip = reader.document, ""
    if keys.trip is not None:
        trip = reader.declare_at(keys.trip, document.span(*reader.loc, "trip"))
        reader.trips += (trip,)
    items = item_locs(document, *reader.loc, "swap")
    pairs = []
    for pair in (
        items if any(isinstance(each, list) for each in keys.swap or ()) else [(*reader.loc, "swap")] * bool(items)
    ):
        names = document.node(*pair).value
        if not (isinstance(names, list) and len(names) == 2 and all(isinstance(each, str) for each in names)):
            help = "write `swap: [a, b]`, or `swap: [[a, b], [c, d]]`"
            raise error("`swap` takes the names of two tensors", document.span(*pair), help)
        pairs.append((Named(names[0], document.span(*pair, 0)), Named(names[1], document.span(*pair, 1))))
    start = tuple(
        (Named(name, reader.key_span("start", name)), Named(source, document.span(*reader.loc, "start", name)))
        for name, source in (keys.start or {}).items()
    )
    return Group((), reader.expression((*reader.loc, "repeat")), trip, tuple(pairs), start)


def _stage(
    reader: SectionReader, name: str, keys: KernelKeys | StrategyKeys | StageKeys, if_absent: str = ""
) -> tuple[Stage, ...]:
    launch, body = reader.launch(keys.launch), reader.statements("body")
    sources = read_sources(reader, keys.sources or {}, launch)
    if body is None and not keys.sources and if_absent:
        reader.problems.add(if_absent, reader.key_span())
    if body is not None and launch is None:
        reader.problems.add("a kernel with a `body` needs `launch`", reader.key_span("body"), LAUNCH_HELP)
    if body is None and sources:
        launch = launch or next(iter(sources.values())).launch
    return (Stage(name, launch, body, sources),) if launch and (body or sources) else ()


def _temporaries(reader: SectionReader) -> tuple[Argument, ...]:
    temporaries = []
    for key in reader.get("temporaries"):
        with reader.problems.collect():
            name = reader.declare("temporaries", key)
            declaration = Code.at(reader.document, *reader.loc, "temporaries", key)
            temporaries.append(read_argument(name, reader.declared[name], declaration, is_temporary=True))
    return tuple(temporaries)
