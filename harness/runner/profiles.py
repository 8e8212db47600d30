"""How much work each profile spends, in steps of about a nanosecond."""

from dataclasses import dataclass

from harness.example.request import Bounds, DataKind, Reply, Request
from harness.findings import Verdict
from harness.runner.environment import Environment
from harness.runner.settings import Settings
from harness.search import Budget, Probe

_STEPS_PER_PASS = 150_000
_STEPS_PER_BYTE = 3
_STEPS_PER_EMULATED_THREAD = 100
_MISHAP = 10**15
"""The work of a hang or a crash: more than any example may take."""
_EXACT_BOUNDS_BYTES = 256 << 20
_NIGHTLY_SECONDS = 60.0


@dataclass(frozen=True)
class Plan:
    on_gpu: bool
    budget: Budget
    emulation: int
    """Steps of emulation for one pass."""

    def guess_work(self, nbytes: int, threads: int) -> int:
        per_thread = 1 if self.on_gpu else _STEPS_PER_EMULATED_THREAD
        return 2 * _STEPS_PER_PASS + _STEPS_PER_BYTE * nbytes + per_thread * threads

    def work_done(self, reply: Reply, probe: Probe) -> int:
        if reply.verdict is Verdict.TIMEOUT or reply.cost_a_worker:
            return _MISHAP
        return reply.steps + reply.passes * (_STEPS_PER_PASS + _STEPS_PER_BYTE * probe.nbytes)

    def request(self, sizes: dict[str, int], probe: Probe, thorough: bool) -> Request:
        return Request(
            sizes,
            kinds=tuple(DataKind) if thorough else (DataKind.MIXED,),
            bounds=Bounds.EXACT if probe.nbytes <= _EXACT_BOUNDS_BYTES else Bounds.OPTIMIZED,
            races=probe.work <= self.emulation,
            allowance=self.emulation,
        )


def plan_for(settings: Settings, environment: Environment) -> Plan:
    on_gpu, memory = environment.backend == "gpu", environment.memory
    if settings.profile == "quick":
        budget = Budget(work=2 * 10**9, example_work=10**8, memory=memory, builds=8, draws=50)
        return Plan(on_gpu, budget, emulation=10**7 if on_gpu else 4 * budget.example_work)
    seconds = settings.time_budget or _NIGHTLY_SECONDS
    budget = Budget(work=10**13, example_work=10**11, memory=memory, builds=64, draws=500, seconds=seconds)
    return Plan(on_gpu, budget, emulation=10**8 if on_gpu else budget.example_work)
