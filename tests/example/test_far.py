"""Far examples: 32-bit overflow is found without the data, and wraps that are meant raise nothing."""

import re
from functools import cached_property
from pathlib import Path

import pytest

from cuda_harness.backends.emulation import CpuBackend
from cuda_harness.backends.monitor import Monitor
from cuda_harness.build import Program
from cuda_harness.example.examiner import Examiner
from cuda_harness.example.request import Request, Study
from tests.lab import failures

SOURCE = Path(__file__).with_name("far.cu")
TEXT = SOURCE.read_text()
BUGGY = re.findall(r"^KERNEL\((\w+)\)", TEXT, re.M)
*INNOCENT, OVERRUN = re.findall(r"^PLAIN\((\w+)\)", TEXT, re.M)
LOOPS = ("late_turns_of_a_grid_stride_loop", "counter_that_a_lambda_holds", "low_bits_of_a_wide_index")
FAR = {"rows": 70001, "cols": 70001}
SPEC = """
sizes:
  rows: {{min: 1, max: 70001}}
  cols: {{min: 1, max: 70001}}
inputs:
  x: float32[rows, cols]
  ids: int32[4] = {ids}
outputs:
  y: float32[rows, cols]
launch: {{kernel: "{kernel}", grid: {grid}, block: 64, args: "{args}"}}
expect:
  y: x
"""


class WholeFile:
    """A back end that answers every program with one build of all the kernels."""

    lost = False

    @cached_property
    def builds(self):
        templates = (f"{name}<{index}>" for name in BUGGY for index in ("int", "unsigned", "int64_t"))
        return CpuBackend().build(Program(SOURCE, (*templates, *INNOCENT, OVERRUN)))

    def build(self, program):
        return self.builds


WHOLE_FILE = WholeFile()


def case_of(lab, kernel, ids="[0, 0, 0, rows - 1]", args="x, y, ids, rows, cols"):
    grid = 4 if kernel.partition("<")[0] in LOOPS else "rows"
    return lab.case(SPEC.format(kernel=kernel, grid=grid, ids=ids, args=args), SOURCE)


def far(lab, kernel, **parts):
    examiner = Examiner(case_of(lab, kernel, **parts), {}, 0, WHOLE_FILE, Monitor())
    return examiner.examine(Request(FAR, study=Study.ADDRESSING))


def marked_line(kernel):
    start = "struct View" if kernel == "through_calls_and_structs" else f"({kernel})"
    return TEXT[: TEXT.index("// <-", TEXT.index(start))].count("\n") + 1


@pytest.mark.parametrize("index", ["int", "unsigned"])
@pytest.mark.parametrize("kernel", BUGGY)
def test_overflow_is_found_at_the_line_of_its_arithmetic(cpu_lab, kernel, index):
    reply = far(cpu_lab, f"{kernel}<{index}>")
    assert reply.verdict == "index-overflow", reply
    assert marked_line(kernel) in [
        each.locations[0].line for each in failures(reply) if each.verdict == reply.verdict
    ]
    assert reply.checks == {"addressing"}


@pytest.mark.parametrize("kernel", BUGGY)
def test_wide_twin_passes_to_its_end(cpu_lab, kernel):
    reply = far(cpu_lab, f"{kernel}<int64_t>")
    assert (reply.verdict, reply.dropped) == ("pass", {}), reply


@pytest.mark.parametrize("kernel", INNOCENT)
def test_wrap_that_is_meant_and_absent_data_raise_nothing(cpu_lab, kernel):
    reply = far(cpu_lab, kernel)
    assert reply.verdict == "pass", reply


@pytest.mark.parametrize(("index", "limit"), [("int", 2**31), ("unsigned", 2**32)])
def test_overflow_begins_exactly_at_the_limit_and_gives_the_value(lab, index, limit):
    rows, case = limit // 2**16, case_of(lab, f"row_offset<{index}>")
    assert lab.examine(case, {"rows": rows, "cols": 2**16}, study=Study.ADDRESSING).verdict == "pass"
    finding = failures(lab.examine(case, {"rows": rows + 1, "cols": 2**16}, study=Study.ADDRESSING))[0]
    assert f"kept {limit} in 32 bits" in finding.message
    assert finding.message.endswith(f"in place of x[{rows}, 0]")


def test_bounds_are_checked_too(cpu_lab):
    (finding,) = failures(far(cpu_lab, OVERRUN))
    assert (finding.verdict, finding.locations[0].line) == ("out-of-bounds-write", marked_line(OVERRUN))
    assert finding.details["thread"] == "block (70000,0,0), thread (0,0,0)"


def test_thread_that_cannot_go_on_is_owned_up_to(cpu_lab):
    assert "could not go on" in far(cpu_lab, "wait_for_the_block_before").dropped["addressing"]


def test_fill_that_needs_much_memory_is_left_absent(cpu_lab):
    reply = far(cpu_lab, "gathered_rows<int>", ids="np.arange(rows * cols)[-4:] // cols")
    assert reply.verdict == "pass"


@pytest.mark.parametrize("argument", ["int(x.max())", "int(x[0, 0])", "(x > 0).sum()"])
def test_launch_that_needs_the_data_is_not_run(cpu_lab, argument):
    reply = far(cpu_lab, "row_offset<int>", args=f"x, y, ids, {argument}, cols")
    assert reply.skipped == "the launch needs the data of x"
