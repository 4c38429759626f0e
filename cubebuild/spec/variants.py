"""The combinations of `variants` and `tune` that get built, and their names."""

import math
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations, islice
from typing import NamedTuple

from cubebuild.document.scalars import MisleadingNumber, resolve
from cubebuild.ir.program import Setting
from cubebuild.ir.types import Element
from cubebuild.spec.model import STRATEGY, Choice, KernelSpec, Strategy, Variant
from cubebuild.spec.reading.values import normalised, same_setting, spelling
from cubebuild.spec.signature import broken_requirement
from cubebuild.support.diagnostics import error
from cubebuild.support.grouping import named_product
from cubebuild.symbolic.formula import Number

_Settings = dict[str, Setting]
_Options = Mapping[str, Sequence[Setting]]

_TUNE_SEARCH = 1024  # how many combinations of tune values are tried for one that meets the requirements
_LONGEST_SYMBOL = 160  # bytes, so that a file name has room for a suffix


class _Pick(NamedTuple):
    strategy: Strategy
    settings: _Settings


def expand(spec: KernelSpec, pins: Mapping[str, Sequence[str]] = {}, every_tune_value: bool = False) -> list[Variant]:
    """The variants to build, in the order of the spec's lists, each with every strategy that it admits.

    A pin of a name that the spec lacks is ignored, and pins that no variant meets give an empty list: one set of
    pins can narrow a whole folder. Where `require` rules out the default tune values, the next that fit are used.
    """
    pins = {normalised(name): values for name, values in pins.items()}
    chosen: dict[str, _Pick] = {}
    for settings in named_product(_pinned(spec.variants, pins)):
        for strategy in spec.strategies_for(settings):
            if strategy.name and strategy.name not in pins.get(STRATEGY, [strategy.name]):
                continue
            tune = _pinned(_tune_of(spec, strategy), pins)
            for options in _tunings_to_test(spec, tune) if every_tune_value else [tune]:
                if (fit := _first_fit(spec, strategy, settings, options)) is not None:
                    chosen.setdefault(f"{strategy.name} {fit}", _Pick(strategy, fit))
    if not chosen and not pins.keys() & spec.choices.keys():
        strategy = spec.strategies[0] if spec.strategies else Strategy("", (), spec.span)
        first = next(named_product(_pinned({**spec.variants, **_tune_of(spec, strategy)}, {})))
        broken = broken_requirement(spec, strategy, first)
        assert broken is not None
        needs = "is false" if broken.condition.text == "False" else f"needs `{broken.condition}`"
        raise error(f"no variant meets the requirements: this {needs}", broken.span)
    return _named(spec, list(chosen.values()))


def every_tuning(spec: KernelSpec, variant: Variant, pins: Mapping[str, Sequence[str]]) -> list[Variant]:
    """The same variant and strategy with each combination of tune values that meets the requirements."""
    strategy, pins = variant.strategy, {normalised(name): values for name, values in pins.items()}
    tunings = islice(_nearest_first(_pinned(_tune_of(spec, strategy), pins)), _TUNE_SEARCH)
    picks = (_Pick(strategy, variant.settings | tuning) for tuning in tunings)
    return _named(spec, [pick for pick in picks if not broken_requirement(spec, *pick)])


def admits(pins: Mapping[str, Sequence[str]], variant: Variant) -> bool:
    return admits_values(pins, variant.chosen)


def admits_values(pins: Mapping[str, Sequence[str]], chosen: Mapping[str, Setting]) -> bool:
    pinned = ((normalised(name), values) for name, values in pins.items())
    return all(any(_matches(pin, chosen[name]) for pin in values) for name, values in pinned if name in chosen)


def _tune_of(spec: KernelSpec, strategy: Strategy) -> dict[str, Choice]:
    return {**spec.tune, **strategy.tune}


def _first_fit(spec: KernelSpec, strategy: Strategy, settings: _Settings, tune: _Options) -> _Settings | None:
    candidates = (settings | values for values in islice(_nearest_first(tune), _TUNE_SEARCH))
    return next((each for each in candidates if broken_requirement(spec, strategy, each) is None), None)


def _pinned(choices: Mapping[str, Choice], pins: Mapping[str, Sequence[str]]) -> _Options:
    return {
        name: [value for value in choice.values if name not in pins or any(_matches(pin, value) for pin in pins[name])]
        for name, choice in choices.items()
    }


def _matches(pin: str, value: Setting) -> bool:
    with suppress(MisleadingNumber):
        if isinstance(number := resolve(pin), int | float) and same_setting(number, value):
            return True
    return pin == spelling(value)


def _nearest_first(options: _Options) -> Iterator[_Settings]:
    """Every combination, in order of how many names depart from their first value."""
    if all(options.values()):
        first = {name: values[0] for name, values in options.items()}
        free = [name for name, values in options.items() if len(values) > 1]
        for count in range(len(free) + 1):
            for names in combinations(free, count):
                yield from (first | others for others in named_product({name: options[name][1:] for name in names}))


def _tunings_to_test(spec: KernelSpec, tune: _Options) -> Iterator[_Options]:
    """The defaults, then each other value in turn, then any combination to which a test limits itself."""
    yield tune
    for name, values in tune.items():
        yield from ({**tune, name: [value]} for value in values[1:])
    for test in spec.tests:
        if len(test.variants.keys() & tune.keys()) > 1:
            yield {name: [v for v in values if v in test.variants.get(name, values)] for name, values in tune.items()}


def _named(spec: KernelSpec, chosen: list[_Pick]) -> list[Variant]:
    # Variants that were not asked for count too, so that pinning renames nothing.
    others = [
        _Pick(strategy, settings | {name: choice.values[0] for name, choice in _tune_of(spec, strategy).items()})
        for settings in named_product(_pinned(spec.variants, {}))
        for strategy in spec.strategies_for(settings)
    ]
    owners: dict[str, set[str]] = {}
    for pick in others + chosen:
        for each in (pick, _plain(spec, pick)):
            owners.setdefault(_stem(spec, each).casefold(), set()).add(_identity(each))

    def symbol(pick: _Pick) -> str:
        """A name that is too long, or that another variant has, ignoring case, gets a checksum of its settings."""
        stem = _stem(spec, pick)
        short = stem.encode()[:_LONGEST_SYMBOL].decode(errors="ignore")
        is_unique = short == stem and len(owners[stem.casefold()]) == 1
        return stem if is_unique else f"{short}_{zlib.crc32(f'{stem} {_identity(pick)}'.encode()):08x}"

    return [
        Variant(pick.settings, pick.strategy, symbol(pick), symbol(_plain(spec, pick)), _pins(spec, pick))
        for pick in chosen
    ]


def _plain(spec: KernelSpec, pick: _Pick) -> _Pick:
    """Without the strategy, unless one of that strategy's own tune values is not its default."""
    strategy, settings = pick
    if any(settings[name] is not choice.values[0] for name, choice in strategy.tune.items()):
        return pick
    common = {name: value for name, value in settings.items() if name not in strategy.tune}
    return _Pick(Strategy("", (), spec.span), common)


def _identity(pick: _Pick) -> str:
    return f"{pick.strategy.name}{pick.settings}"


def _pins(spec: KernelSpec, pick: _Pick) -> dict[str, str]:
    def varying(choices: Mapping[str, Choice]) -> dict[str, str]:
        return {name: spelling(pick.settings[name]) for name, choice in choices.items() if len(choice.values) > 1}

    strategy = {STRATEGY: pick.strategy.name} if len(spec.strategies) > 1 else {}
    return varying(spec.variants) | strategy | varying(_tune_of(spec, pick.strategy))


def _stem(spec: KernelSpec, pick: _Pick) -> str:
    strategy, settings = pick
    shown = [name for name, choice in spec.variants.items() if not choice.is_constant]
    tuned = [name for name, choice in _tune_of(spec, strategy).items() if settings[name] is not choice.values[0]]
    variant, tune = ([tag(name, settings[name]) for name in names] for names in (shown, tuned))
    return "_".join([spec.name, *variant, *filter(None, [strategy.name]), *tune])


def tag(name: str, value: Setting) -> str:
    if isinstance(value, bool):
        return name if value else f"no_{name}"
    if isinstance(value, Element | str):
        return re.sub(r"\W", "_", str(value))
    return name + str(value).replace("-", "m").replace(".", "p").replace("+", "")


def plain_settings(variant: Variant) -> dict[str, Number | str]:
    """A variant as JSON can hold it: types, infinities and NaN are spelt out."""
    return {
        name: str(value)
        if isinstance(value, Element) or (isinstance(value, float) and not math.isfinite(value))
        else value
        for name, value in variant.settings.items()
    }
