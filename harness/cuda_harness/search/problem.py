"""What the search is given and what it returns. It knows no CUDA."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from cuda_harness.search.axis import Axis, Sizes
from cuda_harness.search.formula import Formula


@dataclass(frozen=True)
class Probe:
    """What can be known of some sizes without running them."""

    nbytes: int
    work: int
    """A rough guess at one light run, in nanoseconds, roughly. `Result.work` has the real figure."""
    measures: Mapping[str, int] = field(default_factory=dict)
    """Derived values that have boundaries of their own, by an expression over the sizes where one exists."""
    refused: bool = False
    """The device would refuse the launch, so running it is a failure that costs no memory and no work."""
    build: Hashable = None
    """Sizes with another value here need another compile."""


class Origin(StrEnum):
    """Where an example's sizes came from."""

    REQUESTED = "requested"
    REGRESSION = "regression"
    SWEEP = "sweep"
    HYPOTHESIS = "hypothesis"
    SHRINK = "shrink"
    PATTERN = "pattern"
    FAR = "far"

    @property
    def explores(self) -> bool:
        return self in (Origin.SWEEP, Origin.HYPOTHESIS)


@dataclass(frozen=True)
class Result:
    bug: Hashable | None
    """Equal for failures that are the same bug; None unless it failed."""
    work: int
    excused: bool = False
    needs_thorough: bool = False
    """It failed, but not on the kind of data that a light run has."""
    skipped: bool = False
    """It was too large to run, and so is whatever is larger."""
    inconclusive: bool = False
    """It did not fail, but lacked the check that this test's failure needs."""
    capped_work: int = 0
    """The part of `work` that has a low ceiling, and so says nothing of what larger sizes take."""
    overtime: int = 0
    """More work, which shortens a stage but keeps no size from being tried."""
    strides: frozenset[int] = frozenset()
    """Those that are known only once something has run, such as the lengths of shared arrays."""


class Forecast(NamedTuple):
    """Of a run."""

    sizes: Sizes
    thorough: bool
    work: float


@dataclass(frozen=True)
class Problem:
    axes: Sequence[Axis]
    strides: frozenset[int]
    """Numbers whose multiples are boundaries: the block, divisors, the warp, vector widths, shared arrays."""
    limits: frozenset[int]
    """Numbers that a size or a measure may cross: 1024 threads, 65535 blocks, 2**31 elements."""
    probe: Callable[[Sizes], Probe | None]
    """None where `require` does not hold."""
    run: Callable[[Sizes, Origin, bool], Result]
    """The flag asks for a thorough run, with every kind of data; a light one has a single kind."""
    awaited: Callable[[Sizes], bool] = lambda _: False
    """Whether a failure on record, which has not shown so far, may show at these sizes."""
    first_steps: Sequence[Sizes] = ()
    """Where the launches first change. Most faults show there, so they are worth more work than the rest."""
    expect: Callable[[Iterable[Forecast], bool], None] = lambda *_: None
    """Is told of runs that will probably come, so that it can start on them. The flag says: not so soon."""


@dataclass(frozen=True)
class Bug:
    key: Hashable
    excused: bool
    first: Sizes
    smallest: Sizes
    nearest_pass: Sizes | None


@dataclass(frozen=True)
class Conclusion:
    bugs: Sequence[Bug]
    pattern: Formula | None
    left_out: Mapping[Sizes, str]
    """Boundary sizes that a budget kept from running, and which budget."""
    light: Collection[Sizes] = ()
    """Passes that had only a light run."""
    out_of_time: bool = False
    """The deadline ended the sweep between the boundaries."""
    boundary_passes: Mapping[Sizes, float] = field(default_factory=dict)
    """Each with the work of a light run. Where `require` admits few boundaries, other passes too."""
