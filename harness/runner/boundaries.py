"""What the case itself says about its sizes: where the boundaries are, and what each choice costs."""

import ast
from collections.abc import Sequence
from functools import cached_property

from harness.backends.limits import Limits
from harness.example.data import Data, layout_of
from harness.example.geometry import Geometry, planned_launches, program_for
from harness.example.request import DataKind
from harness.runner.dimensions import dimension_of
from harness.runner.profiles import Plan
from harness.search import Probe, Sizes
from harness.spec import Case, Scope
from harness.spec.case import Variant

_WARP_AND_VECTORS = frozenset({2, 4, 8, 16, 32})
_DEVICE_LIMITS = frozenset({1024, 65535, 48 << 10, 2**31})


class Terrain:
    """One variant's sizes, as far as they can be known without running a kernel."""

    def __init__(self, case: Case, variant: Variant, seed: int, limits: Limits, plan: Plan) -> None:
        self._case = case
        self._variant = variant
        self._seed = seed
        self._limits = limits
        self._plan = plan
        self.dimensions = [dimension_of(size, Scope(case, variant, {}, seed)) for size in case.sizes]
        self.limits = _DEVICE_LIMITS | {limits.shared}

    def named(self, sizes: Sizes) -> dict[str, int]:
        return dict(zip(self._case.size_names, sizes, strict=True))

    def scope(self, sizes: Sizes) -> Scope:
        return Scope(self._case, self._variant, self.named(sizes), self._seed)

    def launches(self, sizes: Sizes) -> list[Geometry]:
        return _geometries(self.scope(sizes))

    def probe(self, sizes: Sizes) -> Probe | None:
        scope = self.scope(sizes)
        if not scope.holds(self._case.require):
            return None
        launches = _geometries(scope)
        layouts = {spec.shape.text: layout_of(spec, scope) for spec in self._case.buffers.values()}
        nbytes = sum(layout_of(spec, scope).nbytes for spec in self._case.buffers.values())
        return Probe(
            nbytes=nbytes,
            work=self._plan.guess_work(nbytes, sum(launch.threads for launch in launches)),
            measures={shape.replace(",", " *"): layout.count for shape, layout in layouts.items()},
            refused=any(any(self._limits.broken_by(each.grid, each.block, each.shared)) for each in launches),
            build=program_for(scope, [launch.kernel for launch in launches]),
        )

    @cached_property
    def block_extents(self) -> list[int]:
        """Those that do not depend on a size."""
        scope = Scope(self._case, self._variant, {}, self._seed)
        blocks = [
            launch.block for launch in self._case.launches if set(launch.block.names) <= set(self._variant)
        ]
        return sorted({extent for block in blocks for extent in _flat(scope.evaluate(block)) if extent > 1})

    def strides(self) -> frozenset[int]:
        expressions = [*self._case.let.values(), *(launch.grid for launch in self._case.launches)]
        nodes = (node for expression in expressions for node in ast.walk(expression.tree))
        literals = {
            node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, int)
        }
        return frozenset(n for n in {*literals, *self.block_extents, *_WARP_AND_VECTORS} if n > 1)


def _geometries(scope: Scope) -> list[Geometry]:
    return [geometry for _, geometry in planned_launches(Data(scope, DataKind.MIXED))]


def _flat(values: Sequence[int]) -> Sequence[int]:
    return values[0] if isinstance(values[0], Sequence) else values
