"""All of one example but the kernel itself."""

from itertools import count

import numpy as np

from cuda_harness.backends.emulation import CpuBackend
from cuda_harness.backends.monitor import Monitor
from cuda_harness.example.data import Data
from cuda_harness.example.examiner import Examiner
from cuda_harness.example.excuses import entries_at
from cuda_harness.example.request import DataKind, Request
from cuda_harness.example.values import Judge
from cuda_harness.runner.case_sizes import admissible_space, axis_of
from cuda_harness.search import NothingAdmissible
from cuda_harness.spec import Case, Scope
from cuda_harness.spec.case import Variant


def validate(case: Case, variant: Variant, seed: int) -> dict[str, int]:
    """Raises the `CaseError` that a test would. Returns the sizes that it tried."""
    sizes = _telling_sizes(case, variant, seed)
    Examiner(case, variant, seed, CpuBackend(), Monitor()).examine(Request(sizes, dry=True))
    data = Data(Scope(case, variant, sizes, seed), DataKind.MIXED)
    entries_at(data.scope)
    with np.errstate(all="ignore"):
        final = {name: data.initial(name) for name in case.buffers}
        for entry in case.expect:
            Judge(entry, data).findings(final)
    return sizes


def _telling_sizes(case: Case, variant: Variant, seed: int) -> dict[str, int]:
    """Small, but unequal and above 1 where they may be, so that a wrong shape shows."""
    scope = Scope(case, variant, {}, seed)
    try:
        space = admissible_space([axis_of(size, scope) for size in case.sizes], scope)
    except NothingAdmissible:
        raise case.nothing_admissible() from None
    wanted = tuple(axis.at(index) for axis, index in zip(space.axes, count(2, 2), strict=False))
    return dict(zip(case.size_names, space.settle(wanted, 0) or space.anchor, strict=True))
