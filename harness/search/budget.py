"""What a search may spend. Work is counted in steps, not seconds, so a search repeats on any host."""

import time
from dataclasses import dataclass

THOROUGH = 4
"""What a thorough run costs, in light ones."""


@dataclass(frozen=True)
class Budget:
    work: int
    """Steps for exploring. Shrinking and testing the pattern may each take half as much again."""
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

    def spend(self, work: int, *, mishap: bool) -> None:
        self.work -= work
        self.mishaps -= mishap
        if self.parent:
            self.parent.spend(work, mishap=mishap)

    @property
    def lacks(self) -> str | None:
        """The budget that has run out, if one has."""
        if self.deadline is not None and time.monotonic() >= self.deadline:
            return "time"
        return "work" if self.work <= 0 or self.mishaps <= 0 else None


def purse_for(budget: Budget, *, work: float, seconds: float, mishaps: int, builds: int = 1) -> Purse:
    """A purse that holds the given multiple of each part of the budget."""
    deadline = None if budget.seconds is None else time.monotonic() + seconds * budget.seconds
    return Purse(work * budget.work, mishaps * budget.mishaps, builds * budget.builds, deadline)
