"""Running an example so that a lost worker costs that example and nothing else."""

from collections.abc import Sequence
from contextlib import suppress
from signal import Signals

from msgspec.structs import replace

from cuda_harness.backends.coverage import Lines
from cuda_harness.backends.monitor import Phase
from cuda_harness.errors import CaseError
from cuda_harness.example.checks import RACE_CHECKS
from cuda_harness.example.data import Data
from cuda_harness.example.excuses import excused
from cuda_harness.example.geometry import planned_launches
from cuda_harness.example.request import BASIC_KINDS, Bounds, DataKind, Reply, Request, Scenario, Work
from cuda_harness.findings import Check, Finding, Verdict
from cuda_harness.report.words import first_line
from cuda_harness.runner.lookahead import Lookahead, remarks_in
from cuda_harness.spec import Scope
from cuda_harness.spec.span import shown
from cuda_harness.worker.channel import Test
from cuda_harness.worker.supervisor import Worker, WorkerLost

SIGNALS_OF_A_FAULT = {Signals.SIGSEGV, Signals.SIGBUS, Signals.SIGILL, Signals.SIGFPE, Signals.SIGABRT}
_HARMLESS = {
    Verdict.OUT_OF_BOUNDS_WRITE,
    Verdict.OUT_OF_BOUNDS_READ,
    Verdict.UNWRITTEN_OUTPUT,
    Verdict.WRONG_VALUE,
}
_STEPS_FOR_A_TRIAL = 10**8


class RestartingWorker:
    def __init__(self, worker: Worker, test: Test, helpers: Sequence[Worker] = ()) -> None:
        self.lookahead = Lookahead(helpers, test)
        self._remarks: set[object] = set()
        self._worker = worker
        self._test = test
        self._has_hung = self._has_observed = False
        self._expects_alarms = False
        """Screening is then in vain, and a thread that it ends may leave others waiting until the timeout."""
        self.lines = Lines()
        """Of every example so far."""

    def examine(self, request: Request) -> Reply:
        if request.bounds is Bounds.SCREEN and self._expects_alarms:
            request = replace(request, bounds=Bounds.LOCATE)
        reply = self.lookahead.take(request, self._remarks) or self._examine_ourselves(request)
        self._expects_alarms |= reply.verdict.is_failure or reply.work.cost_a_worker
        return reply

    def _examine_ourselves(self, request: Request) -> Reply:
        try:
            reply = self._examine_twice_if_in_doubt(request)
        except WorkerLost as loss:
            reply = self._recover(request, loss)
            reply = replace(reply, work=reply.work + Work(cost_a_worker=True))
        self._remarks |= remarks_in(reply)
        if reply.lines:
            self.lines |= reply.lines
        return reply

    def study(self, request: Request) -> Reply:
        """The examples will tell of any fault in the case, so nothing here is an error."""
        try:
            return self._worker.examine(self._test, request)
        except WorkerLost as loss:
            return Reply(skipped=f"the worker process {loss}", work=Work(cost_a_worker=True))
        except CaseError as error:
            return Reply(skipped=first_line(str(error)), work=Work(1))

    def examine_special(self, request: Request, scenario: Scenario) -> Reply:
        """The case never promised that its reference could take this data, so nothing here is an error."""
        request = request.on(scenario)
        try:
            reply = self.examine(request)
            if reply.work.cost_a_worker and reply.verdict in (Verdict.TIMEOUT, Verdict.HOST_ERROR):
                # The worker did not live to say whether there was an answer to give.
                no_kernel = self.examine(replace(request, bounds=Bounds.OFF, values=False, races=False))
                reply = replace(no_kernel, work=reply.work) if no_kernel.skipped else reply
        except CaseError as error:
            lost = isinstance(error.__context__, WorkerLost)
            reply = Reply(skipped=first_line(str(error)), work=Work(1, cost_a_worker=lost))
        return replace(reply, kind=scenario.kind, draw=scenario.draw, aim=scenario.aim)

    def values_that_matter(self, sizes: dict[str, int], reply: Reply) -> str:
        """For a failure that can be run again and again without harm."""
        verdicts = {Verdict.WRONG_VALUE} if reply.kind in BASIC_KINDS else _HARMLESS
        if reply.verdict not in verdicts or reply.work.cost_a_worker:
            return ""
        request = Request(sizes, races=False, allowance=_STEPS_FOR_A_TRIAL, explain=reply.verdict)
        try:
            return self._worker.examine(self._test, request.on(reply.scenario)).values
        except (WorkerLost, CaseError):
            return ""

    def observe(self, sizes: dict[str, int]) -> Reply | None:
        """A dry run; None if the host code did not survive it, or cannot be given these sizes."""
        try:
            reply = self._worker.examine(self._test, Request(sizes, dry=True))
        except WorkerLost:
            return None
        except CaseError:
            if self._has_observed:  # No example need ever run here. One that does will say what is wrong.
                return None
            raise
        self._has_observed = True
        return reply

    def _examine_twice_if_in_doubt(self, request: Request) -> Reply:
        """Anyone can send a signal, and helpers can hold up a GPU. Such a loss counts if it happens again."""
        try:
            return self._worker.examine(self._test, request, self.lookahead.work_until_it_speaks)
        except WorkerLost as loss:
            if not self.lookahead.dismiss() and loss.signal is None:
                raise
        return self._worker.examine(self._test, request)

    def _recover(self, request: Request, loss: WorkerLost) -> Reply:
        is_from_outside = loss.signal is not None and loss.signal not in SIGNALS_OF_A_FAULT
        if loss.phase in (Phase.COMPILE, Phase.HOST) or is_from_outside:
            at = ", ".join(f"{name}={value}" for name, value in request.sizes.items())
            problem = f"the worker process {loss} while {loss.phase}" + (f" (at {at})" if at else "")
            if loss.signal is Signals.SIGKILL:
                problem += ". If memory ran out, lower --cuda-memory."
            raise CaseError(f"{shown(self._test.case.path)}: {problem}\n\n{loss.output}".strip()) from None
        if loss.phase is Phase.RACE_CHECK:
            return self.examine(replace(request, races=False)).without(
                RACE_CHECKS, f"the race checker {loss}"
            )
        if loss.phase is Phase.CHECKED_LAUNCH and request.bounds is Bounds.SCREEN and not self._has_hung:
            return self.examine(replace(request, bounds=Bounds.LOCATE))
        # Only the plain build can show that a kernel hangs or crashes: the checked one is slower and larger.
        if loss.phase is Phase.CHECKED_LAUNCH and not (loss.timed_out and self._has_hung):
            reply = self.examine(replace(request, bounds=Bounds.OFF))
            if reply.verdict is not Verdict.TIMEOUT:
                last_words = "" if loss.timed_out else loss.output.strip().rpartition("\n")[2]
                return reply.without([Check.BOUNDS], last_words or f"the bounds-checked build {loss}")
            return reply
        return self._charge_to_the_launch(request, loss)

    def _charge_to_the_launch(self, request: Request, loss: WorkerLost) -> Reply:
        reply = Reply(checks=frozenset({Check.LAUNCH}))
        if loss.timed_out and loss.phase is not Phase.HOST_CODE:
            self._has_hung = True
            if request.races:  # Barrier divergence would explain it.
                with suppress(WorkerLost):
                    reply = self._worker.examine(
                        self._test, replace(request, bounds=Bounds.OFF, values=False)
                    )
        finding = self._finding(request, loss)
        return replace(
            reply,
            findings=tuple(excused([*reply.findings, finding], self._scope(request))),
            skipped=finding.message if finding.noted else reply.skipped,
            output=loss.output,
        )

    def _finding(self, request: Request, loss: WorkerLost) -> Finding:
        case = self._test.case
        planned = planned_launches(Data(self._scope(request), DataKind.MIXED))
        geometry = planned[loss.launch][1] if loss.launch < len(planned) else None
        culprit = geometry.kernel if geometry else f"launch {loss.launch + 1} of the loop"
        if case.calls:
            culprit = (
                "the host code" if loss.phase is Phase.HOST_CODE else "the host code or one of its kernels"
            )
        if loss.timed_out:
            verdict, message = Verdict.TIMEOUT, f"{culprit} {loss} (see --cuda-timeout)"
        else:
            verdict = Verdict.HOST_ERROR if loss.phase is Phase.HOST_CODE else Verdict.CRASH
            message = f"the worker process {loss} while {culprit} ran"
        details = {"launch": str(geometry)} if geometry else {}
        return Finding(verdict, message, details=details, noted=verdict in case.allow)

    def _scope(self, request: Request) -> Scope:
        return Scope(self._test.case, self._test.variant, request.sizes, self._test.seed)
