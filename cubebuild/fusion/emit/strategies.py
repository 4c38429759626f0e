"""Turns a plan into the strategies that `verify` checks, `tune` searches and `gen` writes."""

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cubebuild.fusion import sizes
from cubebuild.fusion.emit import columns, core_maps, maps, products, rows, sorts
from cubebuild.fusion.emit.body import Body, alias, formula_at
from cubebuild.fusion.emit.syntax import Piece, quote, substituted
from cubebuild.fusion.emit.values import ValueEmitter
from cubebuild.fusion.plan.model import FusionPlan, PlanLaunch, Schedule
from cubebuild.fusion.plan.planner import FreshNames, declared_names
from cubebuild.fusion.plan.two_pass import PART_ACROSS, PART_ALONG
from cubebuild.ir.program import DeviceKind, Parameter, Signature
from cubebuild.spec.code import Code
from cubebuild.spec.model import Argument, Choice, Derivation, Group, IndexTensor, KernelSpec, Launch, Stage, Strategy
from cubebuild.spec.reading.arguments import read_argument
from cubebuild.spec.reading.loader import load_library
from cubebuild.symbolic.formula import Formula

_CPU_TARGETS: tuple[str, ...] = ("cpu", "opencl")  # a cube of one unit is of no use on the others
_LONGEST_ROWS: dict[rows.TeamName, int] = {"unit": 16, "plane": 1024}  # for which each is the default


class Recipe(NamedTuple):
    name: str
    doc: str
    schedule: Schedule
    team: rows.TeamName
    is_default: bool = True
    when: str = ""
    method: Strategy | None = None  # the strategy of `matmul` by which its products are computed
    sorter: Strategy | None = None  # and that of `radix_sort`, for its sorts

    @property
    def device(self) -> DeviceKind:
        return "cpu" if self.team == "core" else "gpu"


def strategies_of(spec: KernelSpec, signature: Signature, plan: FusionPlan) -> tuple[Strategy, ...]:
    return tuple(_StrategyBuilder(spec, signature, recipe, plan).strategy() for recipe in recipes(plan))


def recipes(plan: FusionPlan) -> list[Recipe]:
    """The most preferred first. For each kind of device, the last default takes any sizes."""
    return [*_with_sorters(plan, "core"), *_with_sorters(plan, "cube")]


def _with_sorters(plan: FusionPlan, team: rows.TeamName) -> list[Recipe]:
    """The length of a sort's rows matters more than anything in the other launches, so it is looked at first."""
    found = list(_recipes(plan, team))
    if all(launch.kind != "sort" for launch in plan.fused.launches):
        return found
    general = [each for each in found if each.is_default][-1]
    *special, last = sorts.methods(general.device)
    if all(launch.kind in ("map", "sort") for launch in plan.fused.launches):
        found[found.index(general)] = general._replace(name=last.name, doc=last.doc)
    return [
        *(general._replace(name=each.name, doc=each.doc, sorter=each) for each in special),
        *(each._replace(sorter=last) for each in found),
    ]


def _recipes(plan: FusionPlan, team: rows.TeamName) -> Iterator[Recipe]:
    fused, on_cpu = plan.fused, team == "core"
    suffix = "_cpu" if on_cpu else ""
    reductions = [launch for launch in fused.launches if launch.kind == "reduce"]
    doc = "A core takes a whole row, or a strip of columns." if on_cpu else "The units of a cube share each row."
    general = Recipe("core" if on_cpu else "cube", doc, fused, team)
    if all(launch.kind == "map" for launch in fused.launches):
        doc = "A core takes a span of elements." if on_cpu else "A unit takes one line of elements."
        general = general._replace(name="core" if on_cpu else "unit", doc=doc)
    if multiplied := [launch for launch in fused.launches if launch.kind == "product"]:
        *special, last = products.methods(general.device, all(map(products.has_stored_factors, multiplied)))
        yield from (Recipe(each.name, each.doc, fused, team, bool(each.default_on), method=each) for each in special)
        general = general._replace(name=last.name, doc=last.doc, method=last)
    long = [launch for launch in fused.launches if launch.kind == "reduce" or (launch.kind == "scan" and not on_cpu)]
    if plan.two_pass and long:
        doc = "Each reduction is cut into parts, which a second launch combines."
        parts = general._replace(name=f"two_pass{suffix}", doc=doc, schedule=plan.two_pass)
        if reductions and all(not each.outer_axes or (each.is_across and not on_cpu) for each in reductions):
            yield general._replace(when=" and ".join(_is_short(each) for each in long))
            general = parts
        else:
            yield parts._replace(when=" or ".join(_has_few_rows(each, on_cpu) for each in long))
    along = [each.extents[-1] for each in reductions if not each.is_across and each.outer_axes]
    if along and not on_cpu:
        for name, longest in _LONGEST_ROWS.items():
            when = " and ".join(f"({extent}) <= {longest}" for extent in along)
            yield Recipe(name, f"A {name} takes a whole row.", fused, name, when=when, method=general.method)
    yield general
    if plan.unfused:
        doc = "Each operation has a launch of its own."
        yield Recipe(f"unfused{suffix}", doc, plan.unfused, team, False, method=general.method)


def _reads_at_a_result(launch: PlanLaunch) -> bool:
    """Whether an offset depends on a reduction, as in the second launch of a two-pass `argmax`."""
    read = (number for _, offset in launch.accesses() for number in offset.numbers(sizes.VALUE))
    return any(launch.values[number].op == "reduce" for number in read)


def _is_short(launch: PlanLaunch) -> str:
    length = sizes.product(launch.extents[-launch.inner :])
    return f"({length}) <= {2 * (PART_ACROSS if launch.is_across else PART_ALONG)}"


def _has_few_rows(launch: PlanLaunch, on_cpu: bool) -> str:
    teams = (8 if on_cpu else 128) * ((columns.STRIP // 4 if on_cpu else maps.UNITS) if launch.is_across else 1)
    return f"(({sizes.product(launch.extents[: -launch.inner])}) < {teams} and not {_is_short(launch)})"


class _StrategyBuilder:
    def __init__(self, spec: KernelSpec, signature: Signature, recipe: Recipe, plan: FusionPlan) -> None:
        self.spec, self.recipe, self.plan = spec, recipe, plan
        self.names = FreshNames([*declared_names(spec), *(each.name for each in recipe.schedule.temporaries)])
        self.error_word = self.names.fresh("error_word") if plan.checks else ""
        self.temporaries = {self.error_word: "u32[1]"} if plan.checks else {}
        self.temporaries |= {each.name: f"{each.type}[{each.length}]" for each in recipe.schedule.temporaries}
        self.scope: dict[str, Parameter | None] = dict.fromkeys([*signature.sizes, *self.temporaries])
        self.scope |= {each.name: each for each in signature.flattened().parameters}
        self.tune: dict[str, Choice] = {}
        self.renamed: dict[str, str] = {}  # the tune values of `matmul`, where the spec may have names of its own
        self.classes: Body | None = None
        self.when = [formula_at(spec, recipe.when)] if recipe.when else []
        self.require, self.default_with = list[Code](), list[Code]()
        self.stages: list[Stage] = []
        self.order: list[int | Group] = []
        self.outputs = {p.name: f"{p.type.element}[{', '.join(map(str, p.shape))}]" for p in signature.tensors}
        self.spares: dict[str, str] = {}  # for each tensor that a sort swaps, its partner

    def strategy(self) -> Strategy:
        spec, recipe, plan, launches = self.spec, self.recipe, self.plan, self.recipe.schedule.launches
        assert spec.compute is not None
        span, titles, stages = spec.compute.span, FreshNames(()), self.stages
        has_sorts = recipe.sorter is not None
        wanted = ["lanes", "reduce", *["scatter"] * any(each.stores[0].update for each in launches)]
        wanted += ["online"] * any(max(each.depth_of) > 1 for each in plan.fused.launches)
        wanted += ["sort"] * has_sorts
        libraries = tuple(map(load_library, wanted))
        targets = tuple((recipe.method and recipe.method.targets) or (_CPU_TARGETS if recipe.device == "cpu" else ()))
        for launch in launches:
            title = "scatter_to_" * bool(launch.stores[0].update) + "_".join(dict.fromkeys(launch.writes))
            if recipe.sorter and launch.kind == "sort":
                for share in sorts.shares(launch, [each for each in launches if each.kind == "sort"], recipe.sorter):
                    self.sort(title, launch, share)
                continue
            first = len(stages)
            stages += self.product(title, launch) if launch.kind == "product" else [self.stage(title, launch)]
            self.order += range(first, len(stages))
        indices = plan.indices or ()
        derivation = Derivation(
            scope={alias(name): name for name in (*self.scope, *self.temporaries, *self.tune)},
            functions=self.classes,
            libraries=(*products.matmul().libraries, *libraries) if self.classes else libraries,
            implied=tuple(formula_at(spec, each.text, each.place) for each in plan.requires),
            stays_in_bounds=not has_sorts and not any(map(_reads_at_a_result, launches)),
            indices=tuple(
                IndexTensor(i.tensor, Formula(str(i.extent)), formula_at(spec, "", i.place).span) for i in indices
            ),
            checks=tuple(formula_at(spec, "", place).span for place in plan.checks),
        )
        return Strategy(
            name=recipe.name,
            stages=tuple(each._replace(name=titles.fresh(each.name) if len(stages) > 1 else "") for each in stages),
            span=span,
            doc=f"{recipe.doc}\n\n{spec.compute.text.strip()}",
            default_on=(recipe.device,) if recipe.is_default else (),
            when=tuple(self.when),
            targets=dict.fromkeys(targets, span) or None,
            tune=self.tune,
            require=tuple(self.require),
            temporaries=tuple(read_argument(k, span, formula_at(spec, v), True) for k, v in self.temporaries.items()),
            default_with=tuple(self.default_with),
            derivation=derivation,
            order=tuple(self.order) if any(isinstance(each, Group) for each in self.order) else (),
        )

    def stage(self, title: str, launch: PlanLaunch) -> Stage:
        body, team = Body(self.spec, self.scope, launch.stores[0].place, self.error_word), self.recipe.team
        if not launch.extents:
            grid = maps.one_element(body, launch)
        elif launch.kind == "map":
            grid = (core_maps.by_cores if team == "core" else maps.by_units)(body, launch)
        elif team == "core" and launch.is_across:
            grid = columns.by_strips(body, launch)
        else:
            grid = rows.by_teams(body, launch, team)
        cube_dim, *cubes = (formula_at(self.spec, count, body.origin) for count in (grid.cube_dim, *grid.cubes))
        return Stage(title, Launch((cube_dim,), tuple(cubes), False, cube_dim.span), body)

    def product(self, title: str, launch: PlanLaunch) -> Iterator[Stage]:
        spec, method, dimensions = self.spec, self.recipe.method, products.dimensions(launch)
        assert method is not None
        are_copied = products.copies_its_factors(method)
        if self.classes is None:
            self.classes = Body(spec, self.scope, launch.stores[0].place, self.error_word)
            # Only the strategy that is named after the method offers more than its default tune values.
            # One that copies offers none, since a tensor map cannot describe a view.
            kept = None if self.recipe.name == method.name and not are_copied else 1
            for name, (values, spans, is_constant) in method.tune.items():
                self.renamed[name] = self.names.fresh(name)
                self.tune[self.renamed[name]] = Choice(values[:kept], spans[:kept], is_constant)
        (value,) = (value for value in launch.values if value.op == "product")
        own = self.renamed | {each.name: self.names.fresh(each.name) for each in method.temporaries}
        shared = {"T": launch.values[value.operands[0]].type}
        on_host = shared | own | {name: Formula(str(size)).tree for name, size in dimensions.items()}
        passed = products.define_classes(self.classes, launch, are_copied)
        passed |= shared | {k: alias(new) for k, new in own.items()}
        passed |= {name: ValueEmitter(self.classes, launch).size(size) for name, size in dimensions.items()}

        def for_our_sizes(*codes: Code) -> tuple[Code, ...]:
            trees = (substituted(code.expression(), on_host) for code in codes)
            return tuple(formula_at(spec, ast.unparse(tree), value.place) for tree in trees)

        for each in method.temporaries:
            self.temporaries[own[each.name]] = _declaration(each, on_host)
        self.when += for_our_sizes(*method.when)
        self.require += for_our_sizes(*method.require)
        self.default_with += for_our_sizes(*method.default_with)
        for stage in method.stages:
            body = Body(spec, self.scope, value.place)
            body.emit("{}", products.library_call(stage, passed))
            cube_dim, extent = for_our_sizes(*stage.launch.cube_dim), for_our_sizes(*stage.launch.extent)
            grid = stage.launch._replace(cube_dim=cube_dim, extent=extent, span=body.span)
            yield Stage(f"{stage.name}_{title}" if stage.name else title, grid, body)

    def sort(self, title: str, launch: PlanLaunch, share: sorts.Share) -> None:
        spec, method, place = self.spec, share.method, launch.stores[0].place
        tensors, (count, length) = sorts.tensors_of(launch), launch.extents
        size = ValueEmitter(Body(spec, self.scope, place), launch).size
        on_host: dict[str, Piece] = {"K": launch.values[0].type, "V": spec.index_type.name}
        on_host |= {"rows": share.rows, "n": Formula(str(length)).tree}
        own = self.temporaries_of_sort(method, tensors, on_host, sizes.product(launch.extents))
        own |= {trip: self.names.fresh(trip) for trip in method.trip_names}
        self.scope |= dict.fromkeys(own.values())
        on_host |= own
        passed: dict[str, Piece] = dict.fromkeys(
            (each.name for each in (*sorts.radix_sort().arguments, *method.temporaries)), ast.Constant(None)
        )
        passed |= {name: alias(ours) for name, ours in own.items()} | {"n": size(length)}
        passed |= {name: quote("{}.flat[:{}]", alias(ours), size(count * length)) for name, ours in tensors.items()}

        def for_our_sizes(*codes: Code) -> tuple[Code, ...]:
            return tuple(formula_at(spec, ast.unparse(substituted(c.expression(), on_host)), place) for c in codes)

        if method is self.recipe.sorter:
            self.when += for_our_sizes(*method.when)
            self.require += for_our_sizes(*method.require)
        first = len(self.stages)
        for step in method.order or range(len(method.stages)):
            if isinstance(step, Group):
                (repeat,) = for_our_sizes(step.repeat)
                self.order.append(sorts.renamed(step, own | tensors, first)._replace(repeat=repeat))
            else:
                self.order.append(first + step)
        for stage in method.stages:
            body = Body(spec, self.scope, place)
            body.emit("{}", products.library_call(stage, passed))
            cube_dim, extent = for_our_sizes(*stage.launch.cube_dim), for_our_sizes(*stage.launch.extent)
            trips = tuple(own[each] for each in stage.launch.trips)
            grid = stage.launch._replace(cube_dim=cube_dim, extent=extent, span=body.span, trips=trips)
            self.stages.append(Stage(f"{stage.name}_{title}" if stage.name else title, grid, body))

    def temporaries_of_sort(
        self, method: Strategy, tensors: dict[str, str], on_host: Mapping[str, Piece], count: sizes.Size
    ) -> dict[str, str]:
        """Declares them. Those that are swapped join `tensors`, and the others are returned, with our names."""
        own, swaps = dict[str, str](), sorts.swaps(method)
        if swaps and "sorted_keys" not in tensors:  # the keys must move even where only their positions are wanted
            tensors["sorted_keys"] = self.names.fresh("sorted_keys")
            self.temporaries[tensors["sorted_keys"]] = f"{on_host['K']}[{count}]"
        for each in method.temporaries:
            if each.type.text == "V" and "sorted_values" not in tensors:
                continue
            if each.name in swaps:
                if (result := tensors[swaps[each.name]]) not in self.spares:
                    self.spares[result] = self.names.fresh(each.name)
                    self.temporaries[self.spares[result]] = (self.outputs | self.temporaries)[result]
                tensors[each.name] = self.spares[result]
            else:
                own[each.name] = self.names.fresh(each.name)
                self.temporaries[own[each.name]] = _declaration(each, on_host)
        return own


def _declaration(temporary: Argument, on_host: Mapping[str, Piece]) -> str:
    """Of a shipped kernel's temporary, in our own types and sizes."""
    assert temporary.shape is not None and temporary.line is None
    declaration = quote("{}[{}]", temporary.type.expression(), temporary.shape.expression())
    return ast.unparse(substituted(declaration, on_host)) + " zeroed" * temporary.is_zeroed
