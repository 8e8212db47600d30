"""How much work each profile spends, in nanoseconds, roughly."""

from dataclasses import dataclass

from cuda_harness.example.request import BASIC_KINDS, Bounds, Reply, Request, Work
from cuda_harness.findings import Verdict
from cuda_harness.runner.environment import Environment
from cuda_harness.runner.settings import Settings
from cuda_harness.search import WORK_PER_SECOND, Budget, Probe

_WORKER_LOSS = 10**15
"""The work of a hang or a crash: more than any example may take."""
_WORTH_SCREENING = 10**7
"""Some 3 MB of buffers. Below that, the slower bounds checks cost less than building the faster ones."""
_QUICK_ON_CPU, _QUICK_ON_GPU = (10**9, 6 * 10**8), (8 * 10**8, 3 * 10**8)
"""The work for exploring, and for one example."""
_NIGHTLY_SECONDS = 60.0
_STEPS_PER_WORK = 2
_HOST_CALL = 25_000
_ENOUGH_TO_SEE_A_HANG = 2**33
"""Instructions. With fewer, an endless loop would look like a size that is too large."""


@dataclass(frozen=True)
class Prices:
    """Emulated steps come on top."""

    example: int
    execution: int
    byte: float
    thread: int
    """A guess, until the kernel has run."""
    usual_executions: int

    def of(self, work: Work, nbytes: int) -> int:
        between_launches = work.host_calls * _HOST_CALL + work.host_bytes // 4
        return self.on_the_host(nbytes, work.executions) + between_launches + work.steps // _STEPS_PER_WORK

    def on_the_host(self, nbytes: int, executions: int) -> int:
        return self.example + executions * (self.execution + int(self.byte * nbytes))


ON_CPU = Prices(example=150_000, execution=300_000, byte=3, thread=30, usual_executions=1)
_ON_GPU = Prices(example=100_000, execution=150_000, byte=1.5, thread=1, usual_executions=2)


@dataclass(frozen=True)
class Plan:
    prices: Prices
    budget: Budget
    emulation: int
    """Instructions that one execution may emulate."""

    def guess_work(self, nbytes: int, threads: int) -> int:
        return self.prices.on_the_host(nbytes, self.prices.usual_executions) + self.prices.thread * threads

    def work_done(self, reply: Reply, probe: Probe) -> int:
        if reply.verdict is Verdict.TIMEOUT or reply.work.cost_a_worker:
            return _WORKER_LOSS
        return self.prices.of(reply.work, probe.nbytes)

    @property
    def on_gpu(self) -> bool:
        return self.prices is _ON_GPU

    def checker_work(self, reply: Reply, probe: Probe) -> int:
        """What the CPU checker added to a run on a GPU."""
        if not self.on_gpu or not reply.work.steps:
            return 0
        its_executions = reply.work.executions // (self.prices.usual_executions + 1)
        host_work = self.prices.on_the_host(probe.nbytes, its_executions) - self.prices.example
        return host_work + reply.work.steps // _STEPS_PER_WORK

    def request(self, sizes: dict[str, int], probe: Probe, thorough: bool) -> Request:
        return Request(
            sizes,
            kinds=BASIC_KINDS if thorough else BASIC_KINDS[:1],
            bounds=Bounds.SCREEN if probe.work >= _WORTH_SCREENING else Bounds.LOCATE,
            races=probe.work <= self.emulation,
            allowance=self.emulation,
        )


def plan_for(settings: Settings, environment: Environment) -> Plan:
    on_gpu, memory = environment.backend == "gpu", environment.memory
    if settings.profile == "quick":
        work, example_work = _QUICK_ON_GPU if on_gpu else _QUICK_ON_CPU
        budget = Budget(work, example_work, memory, builds=8, draws=40 if settings.sweep else 300)
        checker = 2 * 10**7  # Some ten milliseconds: about what the GPU's dearer examples take.
    else:
        seconds = settings.time_budget or _NIGHTLY_SECONDS
        work = int(seconds * WORK_PER_SECOND / 2)
        budget = Budget(work, work, memory, builds=32, draws=500, seconds=seconds, dense=8200, mixtures=2000)
        checker = 10**8
    if on_gpu:
        return Plan(_ON_GPU, budget, emulation=checker)
    return Plan(ON_CPU, budget, emulation=max(_ENOUGH_TO_SEE_A_HANG, 8 * budget.example_work))
