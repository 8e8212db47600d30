"""What goes wrong in host code is found at its line, and its innocent twins pass."""

import re
from pathlib import Path

import pytest

from cuda_harness.example.request import DataKind, Obstacle
from cuda_harness.findings import Check
from tests.lab import failures, line_of

SOURCE = Path(__file__).with_name("faults.cu")
SPEC = """
inputs:
  which: uint8[40] = list(b"{name}".ljust(40, bytes(1)))
  x: float32[4]
outputs:
  y: float32[4]
call: run(host(which), x, y, 4)
expect:
  y: 2 * x
"""
READ, WRITE = "out-of-bounds-read", "out-of-bounds-write"
ALLOCATED = f"(allocated at faults.cu:{line_of(SOURCE, 'cudaMalloc(&piece')}"
FAULTS = {
    "copy_past_the_end": (
        WRITE,
        f"writes 16 bytes from byte 4 of piece on, but piece is 16 bytes {ALLOCATED})",
    ),
    "copy_from_before_the_start": (READ, "cudaMemcpyAsync reads 16 bytes from x[-1] on"),
    "copy_into_a_short_vector": (WRITE, "of a host array that has at most 12 from there on"),
    "copy_into_a_short_static": (WRITE, "of a host array that has at most 12 from there on"),
    "copy_over_the_stack": (WRITE, "writes 65,536 bytes of a host array"),
    "overlapping_copy": ("undefined-behavior", "copies between overlapping parts of piece"),
    "answer_of_a_query_ignored": ("race", "host code reads shared"),
    "gives_up_for_lack_of_memory": ("host-error", "cudaMalloc asks for 1,125,899,906,842,624 bytes"),
    "rows_past_the_end": (WRITE, "cudaMemset2D writes 20 bytes"),
    "copy_past_a_symbol": (WRITE, "but factors is 8 bytes"),
    "kernel_past_an_allocation": (
        WRITE,
        f"twice wrote piece[4], but piece is 16 bytes (indices 0..3 at 4 bytes each) {ALLOCATED})",
    ),
    "kernel_after_free": (WRITE, f"but piece is freed {ALLOCATED}, freed at faults.cu:"),
    "copy_after_free": (WRITE, "but piece is freed"),
    "double_free": ("host-error", "cudaFree frees piece a second time"),
    "host_touches_the_device": ("host-error", "the host code touched x, which is device memory"),
    "host_pointer_to_a_kernel": ("crash", "twice read through a pointer to host memory"),
    "ignored_refusal": ("invalid-launch", "the grid is empty"),
    "refusal_and_exit": ("invalid-launch", "block.x is 2048"),
    "no_opt_in": ("invalid-launch", "until cudaFuncSetAttribute raises it"),
    "swapped_direction": ("host-error", "from host to device, but its target is host memory"),
    "exits": ("host-error", "called exit(0)"),
    "throws": ("host-error", "threw an exception: no such size"),
    "asserts": ("host-error", "failed the assertion `n % 8 == 0`"),
    "divides_by_zero": ("host-error", "crashed with SIGFPE"),
    "two_streams": ("race", "twice reads piece, which twice writes on another stream"),
    "event_recorded_too_early": ("race", "add atomically updates piece, which cudaMemsetAsync writes"),
    "freed_while_in_use": ("race", "cudaFreeAsync writes piece"),
    "managed_read_too_early": ("race", "host code reads shared, which twice writes, without waiting for it"),
    "pinned_reused_too_early": ("race", "host code writes shared, which cudaMemcpyAsync reads"),
    "unwritten_through_a_copy": ("uninitialized-read", "add read y[0] before anything wrote it"),
    "managed_taken_for_zeros": ("uninitialized-read", "add read shared[1] before anything wrote it"),
}
INNOCENT = [
    *("blocking_stream_after_the_default", "streams_on_two_halves", "atomics_on_two_streams", "catches"),
    *("joined_by_an_event", "managed_beside_the_kernels_part", "polls_until_ready"),
]


def examine(lab, name):
    return lab.examine(lab.case(SPEC.format(name=name), SOURCE), kinds=(DataKind.MIXED,))


def marked_lines(name):
    lines = SOURCE.read_text().splitlines()
    start = line_of(SOURCE, f"CASE({name})")
    end = next(at for at in range(start, len(lines)) if re.search(r"CASE\(", lines[at]))
    return {at + 1 for at in range(start, end) if lines[at].endswith("// <-")}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_at_its_line(lab, name):
    verdict, words = FAULTS[name]
    reply = examine(lab, name)
    assert reply.verdict == verdict, reply
    finding = next(each for each in failures(reply) if each.verdict == verdict)
    assert words in finding.message
    if lines := marked_lines(name):
        assert {each.line for each in finding.locations} == lines
    else:  # It is the kernel's, and the launch has the host's line.
        assert re.search(r">>> at faults.cu:\d+$", finding.details["launch"])


@pytest.mark.parametrize("name", INNOCENT)
def test_an_innocent_twin_passes_with_every_check(lab, name):
    reply = examine(lab, name)
    assert (reply.findings, reply.skipped, reply.dropped) == ((), None, {})
    assert reply.checks >= {Check.BOUNDS, Check.RACES, Check.VALUES}


def test_another_thread_may_make_the_calls(cpu_lab):
    assert examine(cpu_lab, "from_another_thread").verdict == "pass"


def test_an_exit_after_a_failed_call_is_only_its_echo(lab):
    assert [each.verdict for each in failures(examine(lab, "refusal_and_exit"))] == ["invalid-launch"]


def test_a_refused_request_that_the_code_falls_back_from_is_only_noted(lab):
    reply = examine(lab, "falls_back")
    assert (reply.verdict, [each.noted for each in reply.findings]) == ("pass", [True])


def test_openmps_threads_start_afresh_too(cpu_lab):
    source = """
        void count(int* z) {
            static thread_local int calls;
            #pragma omp parallel for num_threads(2) schedule(static)
            for (int i = 0; i < 2; ++i) z[i] = ++calls;
        }
    """
    spec = "options: [-Xcompiler, -fopenmp]\noutputs: {z: 'int32[2]'}\ncall: count(host(z))\nexpect: {z: 1}"
    case = cpu_lab.case(spec, source)
    assert [cpu_lab.examine(case).verdict for _ in range(2)] == ["pass", "pass"]


def test_a_leak_is_only_noted(lab):
    reply = examine(lab, "leaks")
    assert (reply.verdict, [each.message for each in reply.findings]) == (
        "pass",
        ["piece is never freed: 16 bytes"],
    )


def test_no_state_passes_from_one_example_to_the_next(lab):
    names = ["keeps_state", "keeps_state", "host_touches_the_device", "ignored_refusal", "keeps_state"]
    verdicts = [examine(lab, name).verdict for name in names]
    assert verdicts == ["pass", "pass", "host-error", "invalid-launch", "pass"]


def test_an_endless_loop_costs_one_example(lab):
    reply = examine(lab, "loops")
    assert (reply.verdict, reply.findings[0].message) == (
        "timeout",
        "the host code was stopped after 1 s (see --cuda-timeout)",
    )
    assert examine(lab, "catches").verdict == "pass"


def test_a_call_that_the_stand_in_lacks_is_named(lab):
    reply = examine(lab, "captures")
    lack = f"the stand-in runtime lacks cudaGraphCreate, at faults.cu:{line_of(SOURCE, 'cudaGraphCreate')}"
    if lab.backend == "cpu":
        assert (reply.verdict, reply.obstacle, reply.skipped) == ("skipped", Obstacle.UNSUPPORTED, lack)
    else:
        assert (reply.verdict, reply.dropped[Check.BOUNDS], reply.dropped[Check.RACES]) == (
            "pass",
            lack,
            lack,
        )
