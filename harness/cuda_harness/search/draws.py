"""The unplanned part of exploring: Hypothesis draws sizes around the boundaries, and shrinks what fails."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from random import Random

import platformdirs
from hypothesis import HealthCheck, Phase, Verbosity, configuration, find, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample

from cuda_harness.search.axis import Axis, Sizes
from cuda_harness.search.budget import THOROUGH, WorkBudget
from cuda_harness.search.history import History, Symptom, symptom_of
from cuda_harness.search.problem import Origin
from cuda_harness.search.space import replaced

_SHRINK_CALLS = 60
_BASE = 64


class _Stop(BaseException):
    """Ends Hypothesis's run at once. It would take an `Exception` for a failure, and retry it."""


def draw(history: History, work_budget: WorkBudget, rng: Random) -> None:
    """Spend the budget's draws, starting over after each new bug."""
    strategy = st.tuples(*map(_values, history.space.axes))
    left = history.budget.draws if history.space.axes else 0
    while left > 0 and not history.is_spent(work_budget):
        hunt, seed = _Hunt(history, work_budget, left), rng.getrandbits(64)
        # Drawn all at once, they can run side by side. Hypothesis draws them again only to shrink a failure.
        if not hunt.finds_news_among(_all_draws(strategy, left, Random(seed))):
            return
        _find(strategy, hunt.shows_target, left, Random(seed))
        left -= hunt.drawn


def _values(axis: Axis) -> st.SearchStrategy[int]:
    """`blocks * stride + rest`, which shrinks to fewer blocks while the remainder stays."""

    def near_multiples(stride: int) -> st.SearchStrategy[int]:
        first, last = axis.low // stride, axis.high // stride
        blocks = _below(min(last - first + 1, 9)) | _below(last - first + 1)
        rest = _below(stride) | st.sampled_from([0, 1, -1])
        return st.builds(lambda k, r: axis.snap((first + k) * stride + r), blocks, rest)

    if not isinstance(axis.values, range) or not axis.strides:
        return _below(len(axis.values)).map(axis.at)
    return st.one_of([near_multiples(stride) for stride in reversed(axis.strides)])


def _below(count: int) -> st.SearchStrategy[int]:
    """Digit by digit. Into a range past 100 Hypothesis mixes constants from whichever modules are loaded."""
    if count <= _BASE:
        return st.integers(0, count - 1)
    leading, last = _below(-(-count // _BASE)), _below(_BASE)
    return st.builds(lambda high, low: (high * _BASE + low) % count, leading, last)


class _Hunt:
    """The condition that Hypothesis tries to meet: a bug not seen before, and from then on that same bug."""

    def __init__(self, history: History, work_budget: WorkBudget, draws: int) -> None:
        self.history, self.work_budget = history, work_budget
        self.known = set(history.failures)
        self.target: Symptom | None = None
        self.drawn = self.shrunk = 0
        self.symptoms: dict[Sizes, Symptom | None] = {}
        """By draw. Hypothesis replays draws and demands the same answer, though what is cheap has changed."""
        self.ceiling = max(2 * work_budget.work / (THOROUGH * draws), 2 * history.costs.cheapest)

    def finds_news_among(self, drawn: list[Sizes]) -> bool:
        tamed = [(sizes, True) for sizes in map(self._tamed, drawn) if sizes is not None]
        self.history.announce(self.history.forecasts(tamed, self.work_budget.work))
        for sizes in drawn:
            if self.history.is_spent(self.work_budget):
                break
            self.drawn += 1
            if (symptom := self._run(sizes, Origin.HYPOTHESIS)) and symptom not in self.known:
                self.target = symptom
                break
        return self.target is not None

    def shows_target(self, drawn: Sizes) -> bool | None:
        """None once it is time to stop."""
        self.shrunk += drawn not in self.symptoms
        if self.history.is_spent(self.work_budget) or self.shrunk > _SHRINK_CALLS:
            return None
        return self._run(drawn, Origin.SHRINK) == self.target

    def _run(self, drawn: Sizes, origin: Origin) -> Symptom | None:
        if drawn not in self.symptoms:
            sizes = self._tamed(drawn)
            result = None if sizes is None else self.history.run(sizes, origin, self.work_budget)
            self.symptoms[drawn] = symptom_of(result)
        return self.symptoms[drawn]

    def _tamed(self, sizes: Sizes) -> Sizes | None:
        """Make a draw admissible and cheap, where a filter would throw most draws away."""
        space = self.history.space
        while True:
            largest = max(range(len(sizes)), key=lambda i: space.axes[i].index(sizes[i]))
            settled = space.settle(sizes, largest)
            if settled and self.history.costs_at_most(settled, self.ceiling):
                return settled
            smaller = replaced(sizes, largest, space.axes[largest].snap(_without_top_bit(sizes[largest])))
            if smaller == sizes:
                return settled
            sizes = smaller


def _without_top_bit(value: int) -> int:
    """Half to three quarters of it, with the same remainder by any small power of two."""
    top = 1 << value.bit_length() >> 1
    return (value - top) | top // 2


def _all_draws(strategy: st.SearchStrategy[Sizes], count: int, rng: Random) -> list[Sizes]:
    drawn: list[Sizes] = []

    def note(sizes: Sizes) -> bool:
        drawn.append(sizes)
        return False

    _find(strategy, note, count, rng)
    return drawn


def _find(
    strategy: st.SearchStrategy[Sizes], condition: Callable[[Sizes], bool | None], draws: int, rng: Random
) -> None:
    """Hypothesis gets a thread of its own, and the examples run in ours.

    It takes whatever is raised within it for a finding to replay, even pytest-timeout's alarm. Signal
    handlers run in the main thread, so this way neither they nor an example's errors ever pass through it.
    """
    drawn: SimpleQueue[Sizes | None] = SimpleQueue()
    answers: SimpleQueue[bool | None] = SimpleQueue()

    def ask(sizes: Sizes) -> bool:
        drawn.put(sizes)
        if (answer := answers.get()) is None:
            raise _Stop
        return answer

    with ThreadPoolExecutor(1) as pool:
        try:
            running = pool.submit(_run_hypothesis, strategy, ask, draws, rng)
            running.add_done_callback(lambda _: drawn.put(None))
            while (sizes := drawn.get()) is not None and (answer := condition(sizes)) is not None:
                answers.put(answer)
        finally:
            answers.put(None)
    running.result()


def _run_hypothesis(
    strategy: st.SearchStrategy[Sizes], condition: Callable[[Sizes], bool], draws: int, rng: Random
) -> None:
    # Everything is set, so that neither the user's profile nor Hypothesis's own for CI has a say.
    chosen = settings(
        max_examples=draws,
        phases=[Phase.generate, Phase.shrink],
        database=None,
        deadline=None,
        derandomize=False,
        print_blob=False,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
        backend="hypothesis",
    )
    with _files_in_cache(), suppress(NoSuchExample, _Stop):
        find(strategy, condition, settings=chosen, random=rng)


@contextmanager
def _files_in_cache() -> Iterator[None]:
    """Even without a database, Hypothesis writes `.hypothesis/` into the working folder."""
    usual = configuration.storage_directory(intent_to_write=False)
    configuration.set_hypothesis_home_dir(platformdirs.user_cache_path("pytest-cuda-harness") / "hypothesis")
    try:
        yield
    finally:
        # Newer versions wrap the path.
        configuration.set_hypothesis_home_dir(getattr(usual, "path", None) or str(usual))
