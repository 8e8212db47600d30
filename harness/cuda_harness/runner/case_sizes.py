"""What the case itself says about its sizes: where the boundaries are, and what each choice costs."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, reduce
from math import prod
from typing import Any

import numpy as np

from cuda_harness.backends.limits import SHARED_WITHOUT_OPT_IN, Limits
from cuda_harness.backends.protocol import Geometry
from cuda_harness.example.data import Data
from cuda_harness.example.examiner import DRY_RUN_FIRST
from cuda_harness.example.geometry import planned_launches, program_for
from cuda_harness.example.request import DataKind, Reply, Trace
from cuda_harness.findings import Verdict
from cuda_harness.runner.formulas import FUNCTIONS, Formulas, divisors, integer, integers, items
from cuda_harness.runner.literals import literals
from cuda_harness.runner.profiles import Plan
from cuda_harness.runner.survey import Survey, survey_launches
from cuda_harness.search import Axis, Probe, Problem, Result, Sizes, within
from cuda_harness.search.space import Space
from cuda_harness.spec import Case, Scope
from cuda_harness.spec.builtins import DTYPES
from cuda_harness.spec.case import SizeSpec, Variant
from cuda_harness.spec.expression import Expression

_WARP_AND_VECTORS = frozenset({2, 4, 8, 16, 32})
_INTEGER_LIMITS = frozenset({2**16 - 1, 2**24, 2**31, 2**32})
"""Where a short, a float's exact integers, an int and an unsigned run out."""
_USUAL_ELEMENT_BYTES = 4


@dataclass
class Guidance:
    """What the running code has shown of them."""

    strides: set[int] = field(default_factory=set)
    limits: set[int] = field(default_factory=set)
    edges: list[tuple[Sizes, Sizes]] = field(default_factory=list)
    """The last sizes before a new branch, and the first that take it."""


class CaseSizes:
    """One variant's sizes, as far as they can be known without running a kernel."""

    def __init__(
        self,
        case: Case,
        variant: Variant,
        seed: int,
        limits: Limits,
        plan: Plan,
        observe: Callable[[dict[str, int]], Reply | None],
    ) -> None:
        """`observe` makes a dry run."""
        self._case = case
        self.variant = variant
        self._scope = Scope(case, variant, {}, seed)
        self._device = limits
        self._plan = plan
        self._formulas = Formulas(case, variant)
        self._observe = cache(lambda sizes: observe(self.named(sizes)))
        self._survey = Survey()
        self.probe = cache(self._probe)
        self.guidance = Guidance()
        self.memory = plan.budget.memory
        self.buffer_names = tuple(case.buffers)
        self.axes = [axis_of(size, self._scope) for size in case.sizes]

    def named(self, sizes: Sizes) -> dict[str, int]:
        return dict(zip(self._case.size_names, sizes, strict=True))

    def scope(self, sizes: Sizes) -> Scope:
        return self._scope.at(self.named(sizes))

    def launches(self, sizes: Sizes) -> list[Geometry]:
        if self._case.calls:
            return list((self._observe(sizes) or Reply()).trace.launches)
        return _geometries(self.scope(sizes))

    @cached_property
    def space(self) -> Space:
        return admissible_space(self.axes, self._scope)

    def survey(self) -> Sequence[Sizes]:
        """Learns what only the host code can tell, and returns the sizes that matter most to it."""
        if self._case.calls and self.axes:
            self._survey = survey_launches(self.space, self._observe, literals(self._case.source))
        return self._survey.first_steps

    def _probe(self, sizes: Sizes) -> Probe | None:
        scope = self.scope(sizes)
        if not scope.holds(self._case.require):
            return None
        launches, nbytes = _geometries(scope), Data(scope, DataKind.MIXED).nbytes
        return Probe(
            nbytes=nbytes,
            work=self._plan.guess_work(
                nbytes, sum(launch.threads for launch in launches) + self._survey.guess_threads(sizes)
            ),
            measures=self._derived(sizes) | dict(_extents(launches)),
            refused=any(any(self._device.broken_by(each.grid, each.block, each.shared)) for each in launches)
            or (nbytes >= DRY_RUN_FIRST and self._is_call_refused(sizes)),
            build=program_for(scope, [launch.kernel for launch in launches]),
        )

    def may_make_data(self, expression: Expression) -> bool:
        used = (self._case.let[name] for name in expression.names if name in self._case.let)
        return not all(self._formulas.is_arithmetic(self._formulas.of(value)) for value in used)

    @cached_property
    def block_extents(self) -> list[int]:
        """Those that do not depend on a size."""
        return sorted(
            {extent for block in self._blocks for extent in block if extent > 1} | self._survey.block_extents
        )

    def block_lengths(self, name: str) -> list[int]:
        """What the grid divides this size by; failing that, the block's longest side."""
        grids = (item for launch in self._case.launches for item in items(self._formulas.of(launch.grid)))
        cutting = (grid for grid in grids if name in {getattr(node, "id", None) for node in ast.walk(grid)})
        lengths = {length for grid in cutting for length in divisors(grid)}
        return sorted(lengths.union(self._survey.steps.get(name, ()))) or self.block_extents[-1:]

    def strides(self) -> frozenset[int]:
        found = {*_WARP_AND_VECTORS, *self.block_extents, *map(prod, self._blocks)}
        found.update(divisor for tree in self._trees for divisor in divisors(tree))
        found.update(*self._survey.steps.values(), self._survey.periods, self.guidance.strides)
        # A variant is a tile or an unroll count as often as not, even where only the kernel sees it.
        found.update(value for value in self.variant.values() if type(value) is int)
        found.update(integer(self._formulas.of(value)) or 0 for value in self._case.defines.values())
        return frozenset(stride for stride in found if stride > 1)

    @cached_property
    def limits(self) -> frozenset[int]:
        device = self._device
        found = {*_INTEGER_LIMITS, device.threads, *device.grid[1:], SHARED_WITHOUT_OPT_IN, device.shared}
        on_record = [self._formulas.of(entry.when) for entry in self._case.known_failures if entry.when]
        found.update(number for tree in (*self._trees, *on_record) for number in integers(tree))
        found.update(self._capped_threads(), self._survey.edges, self.guidance.limits)
        return frozenset(
            limit for limit in found if limit > max(_WARP_AND_VECTORS) or limit in self._survey.edges
        )

    def strides_in(self, trace: Trace) -> frozenset[int]:
        """The compiler gives only a shared array's bytes, so take each element type that the case uses."""
        lengths = {
            nbytes // width for nbytes in trace.shared_arrays for width in self._widths if nbytes > width
        }
        return frozenset(
            lengths.union(extent for each in trace.launches for extent in each.block if extent > 1)
        )

    def _is_call_refused(self, sizes: Sizes) -> bool:
        may_be = any(within(first, sizes) for first in self._survey.refused)
        return may_be and (self._observe(sizes) or Reply()).verdict is Verdict.INVALID_LAUNCH

    def _capped_threads(self) -> Iterator[int]:
        """Where a grid-stride loop on a fixed or capped grid takes its second turn."""
        for launch, block in zip(self._case.launches, self._blocks, strict=True):
            for node in ast.walk(grid := self._formulas.of(launch.grid)):
                is_cap = isinstance(node, ast.Call) and ast.unparse(node.func) == "min"
                caps = items(grid) if node is grid else ast.iter_child_nodes(node) if is_cap else ()
                yield from (cap * prod(block) for cap in map(integer, caps) if cap)

    @cached_property
    def _widths(self) -> set[int]:
        names = (spec.dtype.text for spec in self._case.buffers.values())
        named = (DTYPES.get(str(self.variant.get(name.lstrip("$"), name))) for name in names)
        return {_USUAL_ELEMENT_BYTES, *(np.dtype(dtype).itemsize for dtype in named if dtype)}

    @cached_property
    def _blocks(self) -> list[list[int]]:
        blocks = (items(self._formulas.of(launch.block)) for launch in self._case.launches)
        return [[extent for extent in map(integer, block) if extent] for block in blocks]

    @cached_property
    def _trees(self) -> list[ast.expr]:
        """Everything that shapes a launch or a buffer."""
        case = self._case
        expressions = [*case.let.values(), *(spec.shape for spec in case.buffers.values())]
        for launch in case.launches:
            expressions += filter(None, (launch.grid, launch.block, launch.shared, launch.when))
        return [self._formulas.of(expression) for expression in expressions]

    @cached_property
    def _derived(self) -> Callable[[Sizes], dict[str, int]]:
        """From the sizes to each buffer's length and each arithmetic `let` and argument, by its formula."""
        case, formula = self._case, self._formulas.of
        trees = [_product(items(formula(spec.shape))) for spec in case.buffers.values()]
        trees += map(formula, case.let.values())
        trees += (argument for call in case.calls for argument in items(formula(call.args)))
        trees += (argument for launch in case.launches for argument in items(formula(launch.args)))
        compound = (tree for tree in trees if isinstance(tree, ast.BinOp | ast.Call))
        texts = sorted({ast.unparse(tree) for tree in compound if self._formulas.is_arithmetic(tree)})
        entries = ", ".join(f"{text!r}: {text}" for text in texts)
        function = eval(f"lambda {', '.join(case.size_names)}: {{{entries}}}", dict(FUNCTIONS))

        def derived(sizes: Sizes) -> dict[str, int]:
            try:
                return dict(function(*sizes))
            except (ArithmeticError, TypeError):  # The case reports it, if it ever needs the value.
                return {}

        return derived


def _geometries(scope: Scope) -> list[Geometry]:
    return [geometry for _, geometry in planned_launches(Data(scope, DataKind.MIXED))]


def _extents(launches: Iterable[Geometry]) -> Iterator[tuple[str, int]]:
    for launch in launches:
        yield from (
            (f"grid.{axis} of {launch.kernel}", n) for axis, n in zip("xyz", launch.grid, strict=True)
        )
        yield f"block of {launch.kernel}", prod(launch.block)
        yield f"shared bytes of {launch.kernel}", launch.shared


def _product(factors: list[ast.expr]) -> ast.expr:
    return reduce(lambda left, right: ast.BinOp(left, ast.Mult(), right), factors or [ast.Constant(1)])


def admissible_space(axes: Sequence[Axis], scope: Scope) -> Space:
    """For finding sizes that meet `require`, and no more. Raises `NothingAdmissible`."""

    def probe(sizes: Sizes) -> Probe | None:
        holds = scope.at(dict(zip(scope.case.size_names, sizes, strict=True))).holds(scope.case.require)
        return Probe(nbytes=0, work=0) if holds else None

    return Space(Problem(axes, frozenset({32}), frozenset(), probe, lambda *_: Result(None, 0)))


def axis_of(size: SizeSpec, scope: Scope) -> Axis:
    if size.values is not None:
        values = tuple(sorted(set(_integers(size.values, scope))))
        if not values:
            raise size.span.error("the list of sizes is empty")
        return Axis(size.name, values)
    assert size.min is not None and size.max is not None
    low, high = _integer(size.min, scope), _integer(size.max, scope)
    step = _integer(size.multiple_of, scope) if size.multiple_of else 1
    if step < 1:
        raise size.span.error(f"multiple_of is {step}, but must be at least 1")
    if not (span := range(low + -low % step, high + 1, step)):
        wanted = f"no multiple of {step}" if step > 1 else "no value"
        raise size.span.error(f"{wanted} lies between min {low} and max {high}")
    return Axis(size.name, span, _integers(size.boundaries, scope) if size.boundaries else ())


def _integer(expression: Expression, scope: Scope) -> int:
    return _size(scope.evaluate(expression), expression, scope)


def _integers(expression: Expression, scope: Scope) -> tuple[int, ...]:
    values = scope.evaluate(expression)
    return tuple(
        _size(value, expression, scope) for value in (values if isinstance(values, Iterable) else [values])
    )


def _size(value: Any, expression: Expression, scope: Scope) -> int:
    size = scope.integer(value, expression.span)
    if abs(size) >= 2**62:
        raise expression.span.error(f"{size} is too large for a size")
    return size
