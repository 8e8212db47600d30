import pytest

from tests.cpu.specimens import Run, Specimens
from tests.lab import failures

local_variables = Specimens("locals.cu")

OVERRUNS = {
    "array_into_the_next": "wrote first[4], but first is 16 bytes",
    "array_into_the_one_before": "read second[-1], but second is 16 bytes",
    "array_into_its_padding": "read letters[3], but letters is 3 bytes",
    "past_the_last_row": "read matrix[6], but matrix is 24 bytes",
    "vector_as_an_array": "wrote left[4], but left is 16 bytes",
    "wide_store_into_a_narrow_vector": "wrote 16 bytes at narrow[0], but narrow is 8 bytes",
    "in_a_callee": "wrote few[2], but few is 8 bytes",
    "in_an_inlined_function": "read table[2], but table is 8 bytes",
    "in_a_struct_passed_by_value": "read triple[3], but triple is 12 bytes",
}
INNOCENT = {
    "pointers_to_the_ends": Run([30], block=1),
    "one_pointer_for_two_arrays": Run([2, 5], block=2),
    "scopes_and_temporaries": Run([35], block=1),
}


@pytest.mark.parametrize("kernel", OVERRUNS)
def test_overrun_names_its_variable(kernel):
    [finding] = failures(local_variables.examine(kernel, Run(block=1)))
    assert OVERRUNS[kernel] in finding.message
    assert finding.is_in_a_local
    assert local_variables.marked_lines[kernel] <= {at.line for at in finding.locations}


@pytest.mark.parametrize("kernel", INNOCENT)
def test_innocent_twin_passes(kernel):
    assert local_variables.assert_passes(kernel, INNOCENT[kernel]).findings == ()


def test_separate_variables_leave_room_for_recursion():
    local_variables.assert_passes("deep_recursion", Run([240], block=1))
