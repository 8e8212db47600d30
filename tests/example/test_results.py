"""What is said of outputs that are unwritten or wrong, and of inputs that changed."""

import os
from pathlib import Path

import pytest

from cuda_harness.errors import CaseError
from cuda_harness.findings import Verdict

SOURCE = Path(__file__).with_name("plumbing.cu")
COPY = """
inputs:
  x: int32[8]{fill}
outputs:
  z: int32[8]
launch:
  kernel: copy_first
  grid: 1
  block: 8
  args: {x}, z, {count}
expect:
  {expect}
"""


def copy(lab, count=8, expect="z: x", fill="", x="x"):
    return lab.examine(lab.case(COPY.format(count=count, expect=expect, fill=fill, x=x), SOURCE))


def test_unwritten_elements_are_counted_and_placed(lab):
    (finding,) = copy(lab, count=5).findings
    assert finding.verdict is Verdict.UNWRITTEN_OUTPUT
    assert finding.message == "3 of 8 elements of z were never written"
    assert finding.details["region"] == "all of z[5:8]"


def test_a_right_answer_may_look_like_the_poison(lab):
    assert copy(lab, fill=" = -1").verdict is Verdict.PASS


def test_an_unwritten_element_is_not_excused_by_looking_right(lab):
    assert copy(lab, count=7, fill=" = -1").verdict is Verdict.UNWRITTEN_OUTPUT


def test_elements_that_no_key_selects_may_stay_unwritten(lab):
    assert copy(lab, count=5, expect="z[:5]: x[:5]").verdict is Verdict.PASS


def test_wrong_values_come_with_the_count_the_worst_and_the_region(lab):
    (finding,) = copy(lab, fill=" = np.arange(8)", expect="z: x + [0, 0, 1, 9, 1, 0, 0, 0]").findings
    assert finding.message == "3 of 8 elements of z are wrong"
    assert finding.details["worst"] == "z[3] is 3, expected 12"
    assert finding.details["region"] == "all of z[2:5]"


def test_a_view_points_into_its_buffer_and_keeps_the_whole_bounds(lab):
    assert copy(lab, count=5, x="x[3:5]", expect="z[:5]: x[3:]").verdict is Verdict.PASS
    assert "read x[8]" in copy(lab, count=6, x="x[3:]", expect="z[:5]: x[3:]").findings[0].message


def test_a_shape_that_follows_from_what_the_kernel_wrote_is_a_wrong_value(cpu_lab):
    assert copy(cpu_lab, fill=" = 3", expect="z[:z[0]]: x[:4]").verdict is Verdict.WRONG_VALUE


@pytest.mark.parametrize(
    ("expect", "words"),
    [("z: x[:4]", "the expected value is of shape (4,)"), ("z: x * np.nan", "holds NaN")],
)
def test_a_faulty_expectation_is_an_error_and_no_verdict(cpu_lab, expect, words):
    with pytest.raises(CaseError) as error:
        copy(cpu_lab, expect=expect)
    assert words in str(error.value)


@pytest.mark.parametrize(("where", "verdict"), [(2, Verdict.INPUT_MODIFIED), (-1, Verdict.PASS)])
def test_an_input_must_not_change(lab, where, verdict):
    spec = f"""
        inputs:
          x: float32[4]
        outputs:
          z: float32[4]
        launch:
          kernel: scribble
          grid: 1
          block: 4
          args: x, z, {where}
        expect:
          z: x
    """
    reply = lab.examine(lab.case(spec, SOURCE))
    assert reply.verdict is verdict
    assert all(finding.details["first"].startswith("x[2] was ") for finding in reply.findings)


@pytest.mark.parametrize("where", [2, 2**19, 2**20 + 2])
def test_one_changed_element_of_a_large_input_is_found(lab, where):
    spec = f"""
        inputs:
          x: float32[2**20 + 3]
        outputs:
          z: float32[4]
        launch:
          kernel: scribble
          grid: 1
          block: 3
          args: x[{where - 2}:], z, 2
        expect:
          z[:2]: x[{where - 2}:{where}]
    """
    (finding,) = lab.examine(lab.case(spec, SOURCE)).findings
    assert finding.details["first"].startswith(f"x[{where}] was ")


def test_a_reference_that_raises_only_in_the_worker_is_blamed(cpu_lab):
    reference = f"import os; assert os.getpid() == {os.getpid()}"
    case = cpu_lab.case(COPY.format(count=8, expect="z: x", fill="", x="x"), SOURCE, reference)
    with pytest.raises(CaseError, match=r"reference\.py raised AssertionError"):
        cpu_lab.examine(case)


def test_a_reference_may_set_numpys_error_handling_for_itself(cpu_lab):
    reference = """
        def strict(n):
            np.seterr(all="raise")
            return n
    """
    spec = COPY.format(count="strict(8)", expect="z: x + np.isinf(np.log(0 * x)) - 1", fill="", x="x")
    assert cpu_lab.examine(cpu_lab.case(spec, SOURCE, reference)).verdict is Verdict.PASS
