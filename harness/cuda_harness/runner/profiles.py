"""How much work each profile spends, in steps of about a nanosecond."""

from dataclasses import dataclass

from cuda_harness.example.request import Bounds, DataKind, Reply, Request
from cuda_harness.findings import Verdict
from cuda_harness.runner.environment import Environment
from cuda_harness.runner.settings import Settings
from cuda_harness.search import STEPS_PER_SECOND, Budget, Probe

_MISHAP = 10**15
"""The work of a hang or a crash: more than any example may take."""
_EXACT_BOUNDS_BYTES = 256 << 20
_NIGHTLY_SECONDS = 60.0
_INSTRUCTIONS_PER_STEP = 2
_LOOP_TURN = 100_000
_ENOUGH_TO_SEE_A_HANG = 2**33
"""Instructions. With fewer, an endless loop would look like a size that is too large."""
_ALL_KINDS = tuple(DataKind)


@dataclass(frozen=True)
class Prices:
    """In steps. Emulated instructions come on top."""

    example: int
    one_pass: int
    byte_in_a_pass: float
    thread: int
    """A guess, until the kernel has run."""
    usual_passes: int


_ON_CPU = Prices(example=150_000, one_pass=300_000, byte_in_a_pass=3, thread=30, usual_passes=1)
_ON_GPU = Prices(example=100_000, one_pass=150_000, byte_in_a_pass=1.5, thread=1, usual_passes=2)


@dataclass(frozen=True)
class Plan:
    prices: Prices
    budget: Budget
    emulation: int
    """Instructions that one pass may emulate."""

    def guess_work(self, nbytes: int, threads: int) -> int:
        return self._host_work(nbytes, self.prices.usual_passes) + self.prices.thread * threads

    def work_done(self, reply: Reply, probe: Probe) -> int:
        if reply.verdict is Verdict.TIMEOUT or reply.cost_a_worker:
            return _MISHAP
        looping = reply.loop_turns * (_LOOP_TURN + probe.nbytes // 4)
        return self._host_work(probe.nbytes, reply.passes) + looping + reply.steps // _INSTRUCTIONS_PER_STEP

    @property
    def on_gpu(self) -> bool:
        return self.prices is _ON_GPU

    def checker_work(self, reply: Reply, probe: Probe) -> int:
        """What the CPU checker added to a run on a GPU."""
        if not self.on_gpu or not reply.steps:
            return 0
        its_passes = reply.passes // (self.prices.usual_passes + 1)
        host_work = self._host_work(probe.nbytes, its_passes) - self.prices.example
        return host_work + reply.steps // _INSTRUCTIONS_PER_STEP

    def request(self, sizes: dict[str, int], probe: Probe, thorough: bool) -> Request:
        return Request(
            sizes,
            kinds=_ALL_KINDS if thorough else _ALL_KINDS[:1],
            bounds=Bounds.EXACT if probe.nbytes <= _EXACT_BOUNDS_BYTES else Bounds.OPTIMIZED,
            races=probe.work <= self.emulation,
            allowance=self.emulation,
        )

    def _host_work(self, nbytes: int, passes: int) -> int:
        prices = self.prices
        return prices.example + passes * (prices.one_pass + int(prices.byte_in_a_pass * nbytes))


def plan_for(settings: Settings, environment: Environment) -> Plan:
    on_gpu, memory = environment.backend == "gpu", environment.memory
    if settings.profile == "quick":
        work, example_work = (8 * 10**8, 3 * 10**8) if on_gpu else (10**9, 6 * 10**8)
        budget = Budget(work, example_work, memory, builds=8, draws=40 if settings.sweep else 300)
        checker = 2 * 10**7
    else:
        seconds = settings.time_budget or _NIGHTLY_SECONDS
        work = int(seconds * STEPS_PER_SECOND / 2)
        budget = Budget(work, work, memory, builds=32, draws=500, seconds=seconds, dense=8200, mixtures=2000)
        checker = 10**8
    if on_gpu:
        return Plan(_ON_GPU, budget, emulation=checker)
    return Plan(_ON_CPU, budget, emulation=max(_ENOUGH_TO_SEE_A_HANG, 8 * budget.example_work))
