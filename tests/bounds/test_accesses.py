"""Both back ends must name the same bad access in the same words, and clear its innocent twin."""

from pathlib import Path

import pytest

from cuda_harness.example.request import Bounds, DataKind
from cuda_harness.findings import Check, Verdict
from tests.lab import failures, line_of

SOURCE = Path(__file__).with_name("accesses.cu")
SPEC = """
sizes: {{over: [0, 1]}}
inputs:
  x: float32[64]
outputs:
  z: float32[64]
launch:
  kernel: {kernel}
  grid: 1
  block: 64
  shared: 256
  args: x, z, over
expect:
  z: x
"""
READ, WRITE = Verdict.OUT_OF_BOUNDS_READ, Verdict.OUT_OF_BOUNDS_WRITE
BUGS = {
    "write_past": (WRITE, "wrote z[64], but z is float32[64] (indices 0..63)", 63),
    "one_byte": (WRITE, "wrote z[64]", 63),
    "read_before": (READ, "read x[-1], but x is float32[64]", 0),
    "read_into_neighbour": (READ, "read x[325]", 5),
    "unused_read": (READ, "read x[64]", 63),
    "wide_read": (READ, "at x[64]", 15),
    "misaligned": (Verdict.MISALIGNED_ACCESS, "read 16 bytes at byte 36 of x", 2),
    "atomic": (WRITE, "wrote z[64]", 63),
    "shared_array": (WRITE, "wrote tile[64], but tile is 256 bytes", 63),
    "dynamic_shared": (READ, "read room[64], but room is 256 bytes", 0),
    "generic_pointer": (READ, "read tile[64]", 63),
    "constant_array": (READ, "read ones[2]", 9),
    "device_array": (WRITE, "wrote staging[64]", 63),
    "stored_pointer": (READ, "read x[64]", 0),
    "end_pointer": (READ, "read x[64]", 0),
    "library_load": (READ, "read x[64]", 63),
    "async_copy": (READ, "read x[64]", 63),
    "fragment": (READ, "tile", None),
    "local_array": (READ, "read", None),
    "either_local": (READ, "read", None),
    "unsigned_halo": (READ, "read tile[4294967296]", 0),
    "sentinel_index": (READ, "read tile[-2147483643]", 5),
    "local_vector": (READ, "read x[64]", 63),
    "write_after_many_reads": (WRITE, "wrote z[64]", 0),
    "runaway": (READ, "read x[64]", 0),
    "null_pointer": (Verdict.CRASH, "read through a null pointer", 0),
    "asserts": (Verdict.DEVICE_ASSERT, "failed the assertion `I + over < 64`", 63),
}
INNOCENT = ["widened_load", "tests_alignment"]


def case_for(lab, kernel):
    return lab.case(SPEC.format(kernel=kernel), SOURCE)


@pytest.mark.parametrize("kernel", BUGS)
def test_bad_access_is_named_and_its_twin_passes(lab, kernel):
    verdict, words, thread = BUGS[kernel]
    case = case_for(lab, kernel)
    reply = lab.examine(case, {"over": 1})
    assert reply.verdict is verdict, reply
    finding = next(finding for finding in failures(reply) if finding.verdict is verdict)
    assert words in finding.message
    assert finding.locations[0].line == line_of(SOURCE, f"// {kernel}")
    assert thread is None or finding.details["thread"] == f"block (0,0,0), thread ({thread},0,0)"
    assert not reply.work.cost_a_worker

    twin = lab.examine(case, {"over": 0})
    assert twin.verdict is Verdict.PASS, twin
    assert {Check.BOUNDS, Check.VALUES, Check.RACES} <= twin.checks


@pytest.mark.parametrize("kernel", INNOCENT)
def test_correct_but_suspicious_code_passes(lab, kernel):
    reply = lab.examine(case_for(lab, kernel), {"over": 0})
    assert reply.verdict is Verdict.PASS, reply


@pytest.mark.parametrize(("kernel", "verdict"), [("masks", Verdict.PASS), ("adds", Verdict.WRONG_VALUE)])
def test_an_allowed_bad_read_gives_the_bytes_inside_and_poison_outside(lab, kernel, verdict):
    source = """
        __global__ void masks(const float4* x, float* z) { float4 v = *x; *z = v.x + v.y + v.z; }
        __global__ void adds(const float4* x, float* z) { float4 v = *x; *z = v.x + v.y + v.z + v.w; }
    """
    spec = f"""
        allow: [out-of-bounds-read]
        inputs:
          x: float32[3]
        outputs:
          z: float32[1]
        launch: {{kernel: {kernel}, grid: 1, block: 1, args: "x, z"}}
        expect:
          z: x.sum()
    """
    assert lab.examine(lab.case(spec, source)).verdict is verdict


def test_repeats_are_counted_exactly(lab):
    findings = failures(lab.examine(case_for(lab, "write_after_many_reads"), {"over": 1}))
    assert {finding.verdict: finding.details["repeats"] for finding in findings} == {
        READ: "319999 more reads from this line, up to x[5063]",
        WRITE: "63 more writes from this line, up to z[127]",
    }


def test_a_failure_carries_what_the_kernel_printed_once(lab):
    reply = lab.examine(case_for(lab, "prints"), {"over": 1}, exhaustive=True)
    assert (reply.verdict, reply.output) == (Verdict.WRONG_VALUE, "7 and 2.5 hi\n")


@pytest.mark.gpu
@pytest.mark.parametrize("kernel", BUGS)
def test_the_screening_build_notices_too(gpu_lab, kernel):
    case = case_for(gpu_lab, kernel)
    request = {"bounds": Bounds.SCREEN, "races": False, "kinds": [DataKind.MIXED]}
    reply = gpu_lab.examine(case, {"over": 1}, **request)
    assert reply.verdict is BUGS[kernel][0], reply
    assert failures(reply)[0].locations
    assert not reply.work.cost_a_worker

    twin = gpu_lab.examine(case, {"over": 0}, **request)
    assert twin.verdict is Verdict.PASS, twin
    assert Check.BOUNDS in twin.checks
    assert twin.work.executions == 2, "it raised an alarm that the locating build had to clear"


@pytest.mark.gpu
def test_guard_bands_catch_a_write_where_there_is_no_checked_build(gpu_lab):
    reply = gpu_lab.examine(case_for(gpu_lab, "write_past"), {"over": 1}, bounds=Bounds.OFF)
    assert reply.verdict is WRITE
    assert "wrote z[64]" in reply.findings[0].message
    assert Check.GUARD_BANDS in reply.checks
    assert Check.BOUNDS not in reply.checks
