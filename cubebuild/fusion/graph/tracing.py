"""Turns a variant's `compute` into a graph, finding the errors in its shapes that NumPy would for any sizes."""

from collections.abc import Sequence
from functools import reduce
from types import EllipsisType

from cubebuild.fusion import sizes
from cubebuild.fusion.facts import SizeFacts
from cubebuild.fusion.graph import pieces, views
from cubebuild.fusion.graph.aranges import arange
from cubebuild.fusion.graph.elementwise import ElementwiseBuilder, Traced, fits_32_bits
from cubebuild.fusion.graph.nodes import REARRANGEMENTS, SOURCES, Graph, GraphNode
from cubebuild.fusion.graph.scatters import scatter_added
from cubebuild.fusion.graph.sorts import sorted_along
from cubebuild.fusion.graph.views import shown
from cubebuild.fusion.sizes import ONE, ZERO, Size, SymbolicShape, axis, product
from cubebuild.ir.program import Parameter, Signature
from cubebuild.ir.scalars import is_field
from cubebuild.ir.types import F32, I32, I64, Element, carrier_of
from cubebuild.spec.compute import computation as terms
from cubebuild.spec.compute.computation import Computation, Step, Term
from cubebuild.spec.compute.promotion import ON_BOOLS
from cubebuild.spec.compute.reductions import REDUCERS
from cubebuild.support.diagnostics import Span, error
from cubebuild.symbolic.intervals import Interval, hull

_MOST_WRITTEN_OUT = 8  # terms of a product with a scalar argument


def trace(computation: Computation, signature: Signature) -> Graph:
    placements = {each.name: whole.placement for whole in signature.tensors if whole.placement for each in whole.fields}
    tracer = _Tracer(signature := signature.by_field())
    graph = tracer.graph
    graph.placements = placements
    graph.partial = {tensor.name for tensor in signature.tensors if tensor.is_partial}
    for step in computation.steps:
        tracer.steps.append(result := tracer.traced(step))
        if step.name and step.name not in tracer.parameters and graph[result.node].op not in SOURCES:
            graph.names.setdefault(result.node, step.name)
    tracer.name_reductions()
    for output in (parameter for parameter in signature.parameters if parameter.is_output):
        stored = computation.results[output.name]
        node, shape = tracer.operand(stored).node, tracer.declared_shape(output)
        graph.outputs[output.name] = views.fitted(graph, node, shape, f"`{output.name}`", stored.span)
    loads = {name: graph[node].detail for name, node in graph.outputs.items() if graph[node].op == "load"}
    kept = {name for name, source in loads.items() if is_field(name) and source == name}  # which need no store
    graph.outputs = {name: node for name, node in graph.outputs.items() if name not in kept} or graph.outputs
    return graph


class _Tracer:
    def __init__(self, signature: Signature) -> None:
        self.facts = SizeFacts(signature)
        self.graph = Graph(self.facts)
        self.arithmetic = ElementwiseBuilder(self.graph, signature)
        self.parameters = {parameter.name: parameter for parameter in signature.parameters}
        self.steps: list[Traced] = []
        self.suggested: dict[int, str] = {}  # a name for each reduction, such as `x_max`

    def name_reductions(self) -> None:
        """Those that the author has not named, themselves or through a view."""
        for node in self.graph.names:
            while self.graph[node].op in REARRANGEMENTS:
                self.suggested.pop(node := self.graph[node].operands[0], None)
        self.graph.names = self.suggested | self.graph.names

    def name_for(self, op: str, operand: int) -> str:
        graph, operand = self.graph, self.graph.source_of(operand)
        node = graph[operand]
        if operand in graph.names or node.op == "load":
            return f"{graph.names.get(operand, node.detail)}_{op}"
        match node.op, node.operands:
            case "mul" | "pow", [a, b] if a == b or (node.op == "pow" and graph[b].detail in ("2", "2.0")):
                return f"{op}_of_squares"
        return f"{op}_of_{node.op if len(node.operands) == 1 else 'terms'}"

    def declared_shape(self, parameter: Parameter) -> SymbolicShape:
        return tuple(self.facts.read(dimension.text) for dimension in parameter.shape)

    def shape(self, operand: Traced) -> SymbolicShape:
        return self.graph[operand.node].shape

    def operand(self, term: Term) -> Traced:
        assert isinstance(term, terms.Local)
        return self.steps[term.step]

    def traced(self, step: Step) -> Traced:
        arithmetic, operands = self.arithmetic, [self.steps[each] for each in step.operands]
        match step.term, step.working:
            case terms.Constant(number, span), _:
                return arithmetic.constant(number, span)
            case terms.Given(name, span), _:
                return self.given(name, span)
            case terms.Elementwise(op, _, span), None:
                return arithmetic.part(op, operands[0], span)
            case terms.Elementwise(op, _, span), Element() as working:
                return arithmetic.apply(op, operands, working, span)
            case terms.Cast("store", element, _, span), _:
                return arithmetic.operand(arithmetic.converted("cast", operands[0], element, span))
            case terms.Cast(how, element, _, span), source:
                operand = arithmetic.operand(arithmetic.held(operands[0].node, source, span)) if source else operands[0]
                return arithmetic.cast(how, operand, element, span)
            case terms.Reduction(op, _, axes, keepdims, span), Element() as working:
                return self.reduction(op, operands[0], working, axes, keepdims, span)
            case terms.Structure("matmul", _, span), Element() as working:
                return self.matmul(operands[0], operands[1], working, span)
            case terms.Structure("arange", _, span), Element() as working:
                return arange(arithmetic, operands, working, span)
            case terms.Structure("scatter_add", _, span), Element() as working:
                return scatter_added(arithmetic, operands, working, span)
            case terms.Structure("sort" | "argsort" as op, _, span), _:
                result = sorted_along(arithmetic, op, operands[0], int(operands[1].number or 0), span)
                self.suggested[self.graph.source_of(result.node)] = self.name_for(op, operands[0].node)
                return result
            case terms.Structure("concatenate", _, span, axes), Element() as working:
                parts, bounds = self.in_one_type(operands, working, span)
                return arithmetic.operand(pieces.concatenated(self.graph, parts, axes[0], span), bounds)
            case terms.Assigned(part, _, span), Element() as working:
                (whole, value), bounds = self.in_one_type(operands[:2], working, span)
                items = [self.subscript(each) for each in part.subscripts]
                return arithmetic.operand(pieces.assigned(self.graph, whole, value, items, span), bounds)
            case terms.Structure(op, _, span, axes), _:
                return self.structure(op, operands, axes, span)
            case terms.Indexed(_, subscripts, span), _:
                items = [self.subscript(each) for each in subscripts]
                return self.picked(operands[0], views.indexed(self.graph, operands[0].node, items, span), span)
        raise error("a kernel cannot be derived from this", step.term.span, "add `launch` and `body`")

    def given(self, name: str, span: Span) -> Traced:
        if (parameter := self.parameters.get(name)) is None:
            return self.arithmetic.extent(self.facts.read(name), span)
        element, shape = parameter.type.element, self.declared_shape(parameter)
        if not (parameter.is_tensor or shape):
            return self.scalar(name, element, span)
        op, offset = "load" if parameter.is_tensor else "argument", self.graph.offset(name, shape, views.axes_of(shape))
        return self.arithmetic.unpacked(self.graph.add(GraphNode(op, element, shape, (), name, (offset,)), span), span)

    def scalar(self, name: str, element: Element, span: Span) -> Traced:
        scalar = self.arithmetic.unpacked(self.graph.add(GraphNode("scalar", element, (), detail=name), span), span)
        return scalar._replace(size=sizes.named(name)) if element.is_int else scalar

    def picked(self, operand: Traced, node: int, span: Span) -> Traced:
        """One number of a scalar, at a known place, is a scalar itself. So it can be a length."""
        source, view = self.graph[operand.node], self.graph[node]
        is_one = source.op == "argument" and view.op == "view" and not (view.shape or source.element.part)
        if is_one and (position := sizes.offset_in(source.shape, view.where).constant) is not None:
            return self.scalar(list(self.parameters[source.detail].scalars)[position], source.element, span)
        return self.rearranged(operand, node)

    def rearranged(self, operand: Traced, node: int) -> Traced:
        if node == operand.node:
            return operand
        return self.arithmetic.operand(node, operand.known_bounds)

    def in_one_type(self, data: Sequence[Traced], working: Element, span: Span) -> tuple[list[int], Interval | None]:
        bounds = hull(*(each.bounds for each in data)) if working.is_int else None
        element = I32 if working == I64 and fits_32_bits(bounds) else working
        return [self.arithmetic.held(each.node, element, span) for each in data], bounds

    def subscript(self, item: Term | terms.Slice | EllipsisType | None) -> views.Indexer:
        if item is None or isinstance(item, EllipsisType):
            return item
        if isinstance(item, terms.Slice):
            return views.SliceBounds(*(end and self.operand(end).known("a slice's bound", end.span) for end in item))
        index = self.operand(item)
        if index.held_as.is_bool:
            message = "a derived kernel cannot index by a mask, because the result's shape would depend on the data"
            raise error(message, item.span, "use `where(mask, x, 0)`")
        if index.size is not None:
            return index.size
        return views.Gather(index.node)

    def structure(self, op: str, operands: Sequence[Traced], axes: Sequence[int], span: Span) -> Traced:
        first, *others = operands
        shape, order = self.shape(first), list(range(len(self.shape(first))))
        match op:
            case "T" | "mT":
                order = order[::-1] if op == "T" else [*order[:-2], order[-1], order[-2]]
                return self.rearranged(first, views.transposed(self.graph, first.node, order, span))
            case "transpose":
                return self.rearranged(first, views.transposed(self.graph, first.node, axes, span))
            case "diagonal":
                return self.rearranged(first, pieces.diagonal(self.graph, first.node, axes, span))
            case "roll":
                shift = others[0].known("a shift", span)
                return self.rearranged(first, pieces.rolled(self.graph, first.node, shift, axes[0], span))
            case _ if op in terms.PADDINGS:
                before, after = (each.known("a width", span) for each in others)
                return self.rearranged(first, pieces.padded(self.graph, first.node, op, before, after, axes[0], span))
            case "broadcast_to":
                wanted = tuple(each.known("a dimension", span) for each in others)
                return self.rearranged(
                    first, pieces.spread(self.graph, self.arithmetic.literal(first, span), wanted, span)
                )
            case "reshape":
                wanted = tuple(each.known("a dimension", span) for each in others)
                return self.rearranged(first, views.reshaped(self.graph, first.node, wanted, span))
            case "size":
                return self.arithmetic.extent(product(shape), span)
            case "extent" if (number := others[0].known("an axis", span).constant) in range(-len(shape), len(shape)):
                assert number is not None
                return self.arithmetic.extent(shape[number], span)
        message = f"a kernel cannot be derived from {'this' if op == 'extent' else f'`{op}`'}"
        raise error(message, span, "add `launch` and `body`; `compute` then checks them")

    def reduction(
        self, op: str, operand: Traced, working: Element, given: tuple[int, ...] | None, keepdims: bool, span: Span
    ) -> Traced:
        graph, arithmetic, shape = self.graph, self.arithmetic, self.shape(operand)
        axes = tuple(range(len(shape))) if given is None else given
        reducer, count = REDUCERS[op], product(shape[each] for each in axes)
        name = self.name_for(op, operand.node)
        if reducer.result == "mean":
            total = self.reduction(reducer.merge, operand, working, given, keepdims, span)
            mean = arithmetic.apply("div", [total, arithmetic.extent(count, span)], working, span)
            self.suggested[mean.node] = name
            return mean
        if reducer.needs_an_element:
            self.facts.require_at_least(count, 1, span, f"`{op}` of no elements has no value")
        gives_position, detail = reducer.result == "position", reducer.merge if reducer.is_scan else op
        if reducer.result == "element" and working.is_bool:
            detail = next(name for name, row in REDUCERS.items() if row.combine == ON_BOOLS[reducer.combine])
        result = self.accumulated(detail, operand, working, [shape[each] for each in axes], span)
        node, reduced = result.node, axes
        if reducer.takes_one_axis and given is None:
            node, reduced = views.reshaped(graph, node, (count,), span), (0,)
        own = graph[node].shape
        kept = own if reducer.is_scan else tuple(extent for k, extent in enumerate(own) if k not in reduced)
        element = arithmetic.index if gives_position else result.held_as
        if count != ONE:
            form = "scan" if reducer.is_scan else "reduce"
            node = graph.add(GraphNode(form, element, kept, (node,), detail, axes=reduced), span)
            self.suggested[node] = name
        elif gives_position:
            node = graph.add(GraphNode("position", element, kept, where=(ZERO,)), span)
        else:
            node = views.reshaped(graph, node, kept, span)
        if keepdims:
            node = views.reshaped(graph, node, tuple(ONE if k in axes else each for k, each in enumerate(shape)), span)
        return arithmetic.operand(node, (0, arithmetic.largest_size) if gives_position else result.known_bounds)

    def accumulated(self, op: str, operand: Traced, working: Element, reduced: Sequence[Size], span: Span) -> Traced:
        """The operand in the accumulator's type, with the bounds of the result."""
        arithmetic, held, bounds = self.arithmetic, operand.held_as, None
        counts = working == I64 and operand.bounds[0] >= 0 and operand.bounds[1] <= 1
        if REDUCERS[op].selects and not working.is_float:
            working, bounds = I32 if held.is_bool else carrier_of(held), operand.bounds
        elif counts and not self.facts.is_an_outer_product(reduced):
            working, bounds = arithmetic.index, (0, arithmetic.largest_size)
        return arithmetic.operand(arithmetic.held(operand.node, working, span), bounds)

    def matmul(self, left: Traced, right: Traced, element: Element, span: Span) -> Traced:
        graph, arithmetic = self.graph, self.arithmetic
        a, b = self.shape(left), self.shape(right)
        refusal = f"`@` cannot multiply the shapes {shown(a)} and {shown(b)}"
        help = "the last axis on the left must be as long as the last but one on the right"
        self.facts.require_equal(a[-1], b[-min(len(b), 2)], span, refusal, help)
        depth, rows, columns = a[-1], a[-2:-1], b[-1:] if len(b) > 1 else ()
        batch = views.common_shape(graph, [a[:-2], b[:-2]], span)
        # The matrix strategies sum in f32, and may keep two operands of one 16-bit type as they are.
        is_small = any(graph[graph.source_of(each.node)].op == "argument" for each in (left, right))
        is_tiled = element == F32 and ONE not in (product(rows), product(columns), depth) and not is_small
        stays = is_tiled and left.held_as == right.held_as and left.held_as.name in ("f16", "bf16")
        x, y = (each.node if stays else arithmetic.held(each.node, element, span) for each in (left, right))
        y = views.view(graph, y, (*b[:-2], depth, *columns), [axis(k) for k in range(len(b))], span)
        x = views.broadcast(graph, x, (*batch, *rows, depth), span)
        y = views.broadcast(graph, y, (*batch, depth, *columns), span)
        shape = (*batch, *rows, *columns)
        if is_tiled:
            return arithmetic.operand(graph.add(GraphNode("product", F32, shape, (x, y)), span))
        every = [axis(k) for k in range(len(shape))]

        def products(over: SymbolicShape, at: Size) -> Traced:
            first = views.view(graph, x, over, [*every[: len(batch) + len(rows)], at], span)
            second = views.view(graph, y, over, [*every[: len(batch)], at, *every[len(batch) + len(rows) :]], span)
            return arithmetic.apply("mul", [arithmetic.operand(each) for each in (first, second)], element, span)

        if is_small and (count := depth.constant) and count <= _MOST_WRITTEN_OUT:  # as in a change of coordinates
            each_term = (products(shape, sizes.size(at)) for at in range(count))
            return reduce(lambda total, term: arithmetic.apply("add", [total, term], element, span), each_term)
        return self.reduction("sum", products((*shape, depth), axis(len(shape))), element, (len(shape),), False, span)
