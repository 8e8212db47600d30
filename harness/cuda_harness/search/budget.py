"""What a search may spend. Work is reckoned, not timed, so a search repeats on any host."""

import time
from dataclasses import dataclass

THOROUGH = 4
"""What a thorough run costs, in light ones."""
WORK_PER_SECOND = 10**9
"""Roughly. Only a search with a deadline relies on it, so as not to start what it cannot finish."""


@dataclass(frozen=True)
class Budget:
    work: int
    """Work for exploring. The tops of the ranges, small ranges and failures have budgets of their own."""
    example_work: int
    """Work for one light run."""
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
    worker_losses: int = 3
    """After this many hangs or crashes, exploring keeps to sizes below them."""


@dataclass
class WorkBudget:
    """What is left for one stage of the search."""

    work: float
    worker_losses: int
    builds: int
    deadline: float | None = None
    parent: "WorkBudget | None" = None

    def share(self, fraction: float) -> "WorkBudget":
        """A part of what is left. Whatever it does not spend stays here."""
        deadline = self.deadline
        if deadline is not None:
            deadline -= (1 - fraction) * max(0, deadline - time.monotonic())
        return WorkBudget(self.work * fraction, self.worker_losses, self.builds, deadline, parent=self)

    def beside(self, work: float) -> "WorkBudget":
        """Further work, by the same deadline."""
        return WorkBudget(work, self.worker_losses, self.builds, self.deadline)

    def spend(self, work: int, *, lost_worker: bool) -> None:
        self.work -= work
        self.worker_losses -= lost_worker
        if self.parent:
            self.parent.spend(work, lost_worker=lost_worker)

    def lacks(self, work: float = 1) -> str | None:
        """The budget that has not this much left, if there is one."""
        if self.deadline is not None and time.monotonic() + work / WORK_PER_SECOND >= self.deadline:
            return "time"
        return "work" if self.work < work or self.worker_losses <= 0 else None


@dataclass(frozen=True)
class StageBudgets:
    exploring: WorkBudget
    shrinking: WorkBudget
    pattern: WorkBudget

    @classmethod
    def of(cls, budget: Budget) -> "StageBudgets":
        """Only a failing test pays for the last two. Time that one stage leaves goes to the next."""

        def after(share: float) -> float | None:
            return None if budget.seconds is None else time.monotonic() + share * budget.seconds

        dear_failure = max(2 * budget.work, 8 * budget.example_work)
        return cls(
            exploring=WorkBudget(budget.work, 2 * budget.worker_losses, budget.builds, after(0.7)),
            shrinking=WorkBudget(dear_failure, 5 * budget.worker_losses, 2 * budget.builds, after(0.9)),
            pattern=WorkBudget(dear_failure, budget.worker_losses, 4 * budget.builds, after(1)),
        )

    def prolong_exploring(self) -> None:
        """By half of shrinking's time, as the largest sizes may have left none for the small ones."""
        if self.exploring.deadline is not None and self.shrinking.deadline is not None:
            self.exploring.deadline = (self.exploring.deadline + self.shrinking.deadline) / 2
