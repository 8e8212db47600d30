"""What a search may spend. Work is counted in steps, not seconds, so a search repeats on any host."""

import time
from dataclasses import dataclass

THOROUGH = 4
"""What a thorough run costs, in light ones."""
STEPS_PER_SECOND = 10**9
"""Roughly. Only a search with a deadline relies on it, so as not to start what it cannot finish."""


@dataclass(frozen=True)
class Budget:
    work: int
    """Steps for exploring. The tops of the ranges, small ranges and failures have purses of their own."""
    example_work: int
    """Steps for one light run."""
    memory: int
    """Bytes in one example. Never exceeded."""
    builds: int
    """Distinct builds for exploring. Shrinking may take as many again."""
    draws: int
    """Examples that Hypothesis draws."""
    seconds: float | None = None
    """For the whole search. Without it no clock is read."""
    dense: int = 2100
    """How many consecutive values of each size to try, from its smallest."""
    mixtures: int = 300
    """How many random combinations of boundaries to try."""
    mishaps: int = 3
    """After this many hangs or crashes, exploring keeps to sizes below them."""


@dataclass
class Purse:
    """What is left for one stage of the search."""

    work: float
    mishaps: int
    builds: int
    deadline: float | None = None
    parent: "Purse | None" = None

    def share(self, fraction: float) -> "Purse":
        """A part of what is left. Whatever it does not spend stays here."""
        deadline = self.deadline
        if deadline is not None:
            deadline -= (1 - fraction) * max(0, deadline - time.monotonic())
        return Purse(self.work * fraction, self.mishaps, self.builds, deadline, parent=self)

    def beside(self, work: float) -> "Purse":
        """Further work, by the same deadline."""
        return Purse(work, self.mishaps, self.builds, self.deadline)

    def spend(self, work: int, *, mishap: bool) -> None:
        self.work -= work
        self.mishaps -= mishap
        if self.parent:
            self.parent.spend(work, mishap=mishap)

    def lacks(self, work: float = 1) -> str | None:
        """The budget that has not this much left, if there is one."""
        if self.deadline is not None and time.monotonic() + work / STEPS_PER_SECOND >= self.deadline:
            return "time"
        return "work" if self.work < work or self.mishaps <= 0 else None


@dataclass(frozen=True)
class Purses:
    exploring: Purse
    shrinking: Purse
    pattern: Purse

    @classmethod
    def of(cls, budget: Budget) -> "Purses":
        """Only a failing test pays for the last two. Time that one stage leaves goes to the next."""

        def after(share: float) -> float | None:
            return None if budget.seconds is None else time.monotonic() + share * budget.seconds

        dear_failure = max(2 * budget.work, 8 * budget.example_work)
        return cls(
            exploring=Purse(budget.work, 2 * budget.mishaps, budget.builds, after(0.7)),
            shrinking=Purse(dear_failure, 5 * budget.mishaps, 2 * budget.builds, after(0.9)),
            pattern=Purse(dear_failure, budget.mishaps, 4 * budget.builds, after(1)),
        )

    def prolong_exploring(self) -> None:
        """By half of shrinking's time, as the largest sizes may have left none for the small ones."""
        if self.exploring.deadline is not None and self.shrinking.deadline is not None:
            self.exploring.deadline = (self.exploring.deadline + self.shrinking.deadline) / 2
