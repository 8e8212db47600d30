"""What is asked of an example, and what comes back. No array is in either."""

from collections.abc import Iterable
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from cuda_harness.backends.coverage import Lines
from cuda_harness.backends.decisions import Decisions
from cuda_harness.backends.protocol import Geometry
from cuda_harness.findings import Check, Finding, Verdict
from cuda_harness.spec.case import EXTREMES, Case, Policy


class DataKind(StrEnum):
    MIXED = "mixed signs"
    SPIKE = "a spike in the last element"
    NEGATIVE = "all negative"
    POSITIVE = "all positive"
    # The rest are special.
    ZEROS = "zeros"
    CONSTANT = "constant rows or columns"
    NARROW = "a narrow range"
    SORTED = "sorted runs"
    COMPARED = "values that the code compares with"
    """It has no draws, only aims."""
    # These are the extremes, by their names in a spec.
    TIES = "ties"
    HUGE = "huge"
    TINY = "tiny"
    MASKED = "masked"
    NAN = "nan"

    @property
    def phrase(self) -> str:
        return f"`{self}` data" if self in EXTREMES else f"data with {self}"


BASIC_KINDS = (DataKind.MIXED, DataKind.SPIKE, DataKind.NEGATIVE, DataKind.POSITIVE)
STYLES = 8
"""So many draws in a row have each a style of their own, such as zero rows, or a band of magnitudes."""
SEEDS_APART = 1000


def special_kinds(case: Case) -> list[DataKind]:
    return [
        kind for kind in DataKind if kind not in BASIC_KINDS and case.extremes.get(kind) is not Policy.OFF
    ]


def has_draws(case: Case) -> bool:
    """Another draw is another seed, with which such a `let` would make other buffers at the same sizes."""
    return not any("rng" in value.names for value in case.let.values())


class Aim(Struct, frozen=True, array_like=True):
    """Seeded data that is moved to where a comparison in the code comes out another way."""

    centre: float
    spread: float
    """How far from it the values lie, at most."""
    is_everywhere: bool
    """Or else in a few elements."""
    buffers: tuple[str, ...]


class Scenario(NamedTuple):
    kind: DataKind
    draw: int = 0
    aim: Aim | None = None
    """In place of a draw."""

    def seed(self, of_the_run: int) -> int:
        """With which this is the first draw, so that a reproduce command needs no flag for it."""
        return (of_the_run + SEEDS_APART * self.draw) % 2**63


class Bounds(Enum):
    LOCATE = auto()
    SCREEN = auto()
    """Much faster, but only raises an alarm. The locating build then says what is wrong, if anything is."""
    OFF = auto()


class Lazy(StrEnum):
    """An output that takes no work."""

    ZEROS = "all-zero"
    UNCHANGED = "unchanged"


class LazyPass(Struct, frozen=True, order=True, array_like=True):
    """A lazy output that satisfies an `expect` key."""

    key: str
    output: Lazy
    only_by_tolerance: bool = False


class Study(Enum):
    """A run on the CPU that judges no value."""

    DECISIONS = auto()
    """What the code compares and divides by."""
    ADDRESSING = auto()
    """A far example: a few blocks, without the data."""
    INFLUENCE = auto()
    """Which arguments and inputs change the result."""
    BUILDS = auto()
    """Nothing runs, but the cache gets what an example would need."""


class Operand(NamedTuple):
    """An input, or an argument by the positions of its launch or call and of itself."""

    input: str = ""
    launch: int = 0
    position: int = 0


class Request(Struct, frozen=True, array_like=True):
    sizes: dict[str, int]
    kinds: tuple[DataKind, ...] = BASIC_KINDS
    bounds: Bounds = Bounds.LOCATE
    values: bool = True
    races: bool = True
    """On a GPU, whether to run the CPU checker too."""
    allowance: int | None = None
    """Steps of emulation for each execution."""
    exhaustive: bool = False
    """Go on to the other kinds of data after one has failed."""
    audit: bool = False
    """See whether a lazy kernel would have passed, even where the tolerance is the default."""
    dry: bool = False
    """Run no kernel, and only see what would be launched."""
    draw: int = 0
    explain: Verdict | None = None
    """Only look for the values that give this verdict on the one kind of data."""
    aim: Aim | None = None
    study: Study | None = None
    operands: tuple[Operand, ...] = ()
    """Those whose influence is in question."""

    def on(self, scenario: Scenario) -> "Request":
        return replace(self, kinds=(scenario.kind,), draw=scenario.draw, aim=scenario.aim)


class Obstacle(Enum):
    """Why an example was skipped, or a check dropped."""

    BUDGET = auto()
    UNSUPPORTED = auto()


class Work(Struct, frozen=True, array_like=True):
    executions: int = 0
    steps: int = 0
    host_calls: int = 0
    host_bytes: int = 0
    """As `Device` counts them."""
    timed: int = 0
    """Nanoseconds of what nothing counts: the reference, and kernels on a GPU."""
    cost_a_worker: bool = False
    """The process had to be replaced."""

    def __add__(self, other: "Work") -> "Work":
        return Work(
            self.executions + other.executions,
            self.steps + other.steps,
            self.host_calls + other.host_calls,
            self.host_bytes + other.host_bytes,
            self.timed + other.timed,
            self.cost_a_worker or other.cost_a_worker,
        )


class Trace(Struct, frozen=True, array_like=True):
    """What the spec does not show of the launches."""

    shared_arrays: tuple[int, ...] = ()
    launches: tuple[Geometry, ...] = ()
    """Those of a loop or of host code: the first few that differ."""
    launch_count: int = 0
    threads: int = 0
    """In all of them."""
    most_shared: int = 0
    """Static and dynamic together."""
    allocations: tuple[int, ...] = ()
    idle_kernels: frozenset[str] | None = None
    """Those of the source that were not launched. None if nothing ran."""
    numbers: dict[str, int] = field(default_factory=dict)
    """In a dry run, each kernel's last arguments that may be counts."""


class Audit(Struct, frozen=True, array_like=True):
    """Of the case, not of the kernel."""

    would_pass: frozenset[LazyPass] | None = None
    """None where no value was judged."""
    warnings: frozenset[str] = frozenset()
    """In words that are the same for every example."""


class Reply(Struct, frozen=True, array_like=True):
    findings: tuple[Finding, ...] = ()
    checks: frozenset[Check] = frozenset()
    dropped: dict[Check, str] = field(default_factory=dict)
    """Checks that were asked for and could not run, with the cause."""
    skipped: str | None = None
    obstacle: Obstacle | None = None
    kind: DataKind = DataKind.MIXED
    """The data that gave the verdict."""
    work: Work = Work()
    trace: Trace = Trace()
    audit: Audit = Audit()
    output: str = ""
    draw: int = 0
    values: str = ""
    """The answer to `Request.explain`."""
    aim: Aim | None = None
    lines: Lines | None = None
    """Only where there are new ones since the test began."""
    decisions: Decisions = field(default_factory=dict)
    """Of a study of them, and of host code in a dry run."""
    influences: tuple[bool | None, ...] = ()
    """For each of `Request.operands`, whether it had any. None where it played no part."""

    @property
    def scenario(self) -> Scenario:
        return Scenario(self.kind, self.draw, self.aim)

    def without(self, checks: Iterable[Check], cause: str) -> "Reply":
        return replace(self, dropped=self.dropped | dict.fromkeys(checks, cause))

    @property
    def verdict(self) -> Verdict:
        if not self.findings and not self.skipped:
            return Verdict.PASS
        worst = min(self.findings, key=lambda finding: finding.precedence, default=None)
        if worst is None or worst.noted:
            return Verdict.SKIPPED if self.skipped else Verdict.PASS
        return worst.verdict

    @property
    def is_excused(self) -> bool:
        """It fails, but only as `known_failures` says."""
        return self.verdict.is_failure and not any(finding.fails for finding in self.findings)
