"""What build/call.cuh says of a function's result."""

from cuda_harness.findings import Verdict
from cuda_harness.host.calls.table import Int, answers
from cuda_harness.host.runtime import Runtime


@answers("harness_result")
def take_result(runtime: Runtime, position: int, code: int, address: int, length: int) -> None:
    runtime.deliver(position, code, address, length)


@answers("harness_returned_error")
def take_error(runtime: Runtime, error: Int) -> None:
    if not runtime.has_failed:
        runtime.report(
            Verdict.HOST_ERROR, f"the host code returned {runtime.error_name(error)}", runtime.site
        )
    runtime.device.has_ended = True
