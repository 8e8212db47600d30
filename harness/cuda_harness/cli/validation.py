"""All of one example but the kernel itself."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import NoReturn

import numpy as np

from cuda_harness.backends.emulation import CpuBuilds
from cuda_harness.backends.protocol import Allowance, Buffer, Launch, Limits, Machine
from cuda_harness.build import Program
from cuda_harness.errors import Unsupported
from cuda_harness.example.data import Data
from cuda_harness.example.examiner import Examiner
from cuda_harness.example.excuses import entries_at
from cuda_harness.example.request import DataKind, Monitor, Request
from cuda_harness.example.values import Judge
from cuda_harness.findings import Check
from cuda_harness.runner.case_sizes import axis_of
from cuda_harness.search import NothingAdmissible, Probe, Problem, Sizes
from cuda_harness.search.space import Space
from cuda_harness.spec import Case, Scope
from cuda_harness.spec.case import Variant


def validate(case: Case, variant: Variant, seed: int) -> dict[str, int]:
    """Raises the `CaseError` that a test would. Returns the sizes that it tried."""
    sizes = _telling_sizes(case, variant, seed)
    Examiner(case, variant, seed, _Idle(), Monitor()).examine(Request(sizes))
    data = Data(Scope(case, variant, sizes, seed), DataKind.MIXED)
    entries_at(data.scope)
    with np.errstate(all="ignore"):
        final = {name: data.initial(name) for name in case.buffers}
        for entry in case.expect:
            Judge(entry, data).findings(final)
    return sizes


def _telling_sizes(case: Case, variant: Variant, seed: int) -> dict[str, int]:
    """Small, but unequal and above 1 where they may be, so that a wrong shape shows."""

    def probe(sizes: Sizes) -> Probe | None:
        scope = Scope(case, variant, dict(zip(case.size_names, sizes, strict=True)), seed)
        return Probe(nbytes=0, work=0) if scope.holds(case.require) else None

    axes = [axis_of(size, Scope(case, variant, {}, seed)) for size in case.sizes]
    try:
        space = Space(Problem(axes, frozenset({32}), frozenset(), probe, _refuse))
    except NothingAdmissible:
        raise case.nothing_admissible() from None
    wanted = tuple(axis.at(index) for axis, index in zip(space.axes, count(2, 2), strict=False))
    return dict(zip(case.size_names, space.settle(wanted, 0) or space.anchor, strict=True))


def _refuse(*_: object) -> NoReturn:
    raise Unsupported("no kernel is run")


class _Idle:
    """A back end that stops an example once its first launch is ready."""

    limits = Limits()
    lost = False

    def build(self, program: Program) -> "_IdleBuilds":
        return _IdleBuilds(program)


class _IdleMachine:
    checks = frozenset[Check]()
    steps = 0

    def begin(
        self, buffers: Sequence[Buffer], symbols: Mapping[str, bytes], poison: int, allowance: Allowance
    ) -> None:
        pass

    def launch(self, launch: Launch) -> NoReturn:
        _refuse()

    def download(self) -> None:
        pass

    def upload(self, changed: object) -> None:
        pass


class _IdleBuilds(CpuBuilds):
    main: Machine = _IdleMachine()
