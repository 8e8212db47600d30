"""What is asked of an example, and what comes back. No array is in either."""

from enum import Enum, StrEnum, auto

from msgspec import Struct, field

from cuda_harness.findings import Check, Finding, Verdict


class DataKind(StrEnum):
    MIXED = "mixed signs"
    SPIKE = "a spike in the last element"
    NEGATIVE = "all negative"
    POSITIVE = "all positive"


class Bounds(Enum):
    DEBUG = auto()
    OPTIMIZED = auto()
    """Much faster. A finding is replayed on the debug build before it counts."""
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


class Phase(StrEnum):
    """Announced before it starts, so that a death or a hang can be charged to it."""

    COMPILE = "compiling"
    HOST = "making data or evaluating the reference"
    CHECKED_LAUNCH = "running the bounds-checked build"
    LAUNCH = "running the kernel"
    RACE_CHECK = "running the race checker"


class Monitor:
    """The process around an example. This one listens to nothing."""

    def announce(self, phase: Phase, launch: int = 0) -> None:
        """`launch` counts within a pass."""

    def take_output(self) -> str:
        """What has been printed since the last call."""
        return ""


class Request(Struct, frozen=True, array_like=True):
    sizes: dict[str, int]
    kinds: tuple[DataKind, ...] = tuple(DataKind)
    bounds: Bounds = Bounds.DEBUG
    values: bool = True
    races: bool = True
    """On a GPU, whether to run the CPU checker too."""
    allowance: int | None = None
    """Steps of emulation for each pass."""
    exhaustive: bool = False
    """Go on to the other kinds of data after one has failed."""
    audit: bool = False
    """See whether a lazy kernel would have passed, even where the tolerance is the default."""


class Reply(Struct, array_like=True):
    findings: list[Finding] = field(default_factory=list)
    checks: set[Check] = field(default_factory=set)
    dropped: dict[Check, str] = field(default_factory=dict)
    """Checks that were asked for and could not run, with the cause."""
    over_budget: bool = False
    """The allowance was the cause of a skip or a dropped check."""
    unsupported: bool = False
    """The cause of the skip is something that the back end cannot run."""
    skipped: str | None = None
    kind: DataKind = DataKind.MIXED
    """The data that gave the verdict."""
    cost_a_worker: bool = False
    """The process had to be replaced."""
    executions: int = 0
    loop_turns: int = 0
    """Launches made by a launch loop, each of which copies the buffers back."""
    steps: int = 0
    would_pass: set[LazyPass] | None = None
    """The audit's answer."""
    shared_arrays: tuple[int, ...] = ()
    warnings: set[str] = field(default_factory=set)
    """About the case, in words that are the same for every example."""
    loop_blocks: set[int] = field(default_factory=set)
    """The block extents in a launch loop, which the spec does not show."""
    output: str = ""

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
