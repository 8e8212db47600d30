import pytest

from tests.cpu.specimens import Run, Specimens, X

memory = Specimens("memory.cu")

BUGS = {
    "out-of-bounds-read": {
        "load_before_the_guard": Run(grid=5),
        "unused_load": Run(),
        "constant_index_past_a_local_array": Run(),
        "past_a_constant_array": Run(),
    },
    "out-of-bounds-write": {
        "into_the_next_shared_array": Run(),
        "dynamic_shared": Run(shared=255),
        "atomic_past_the_end": Run(),
    },
    "crash": {"null_pointer": Run()},
    "misaligned-access": {"vector_at_an_odd_element": Run(), "shared_vector_at_an_odd_element": Run()},
    "uninitialized-read": {
        "tail_of_the_tile_is_summed": Run([X[:40].sum()]),
        "tail_of_the_tile_in_a_maximum": Run([1], block=1),
        "shared_from_an_earlier_block": Run([1, 1], grid=2, block=1),
        "output_is_accumulated": Run(X[:64]),
        "atomic_on_unwritten_output": Run([X[:64].sum()]),
        "unwritten_scratch": Run([0] * 64),
        "accumulator_without_a_start": Run([10]),
        "variable_set_in_one_branch": Run([1, 0]),
        "local_array_half_filled": Run([4]),
        "shuffle_from_a_missing_lane": Run([X[:20].sum()], block=20),
    },
}
INNOCENT = {
    "load_under_the_guard": Run(X, grid=5),
    "three_of_an_aligned_array": Run([6]),
    "dynamic_shared": Run(X[:32].repeat(2), shared=256),
    "pointer_leaves_and_returns": Run(X[:64]),
    "local_array_as_a_vector": Run([20]),
    "empty_struct_as_an_argument": Run(2 * X[:64]),
    "variable_set_wherever_it_is_used": Run(X[:8]),
    "shuffle_from_a_missing_lane": Run([X[:32].sum()], block=32),
}
HARMLESS_READS = {
    "struct_with_padding": Run([6], block=1),
    "padding_is_read_and_dropped": Run(2 * X[:40]),
    "missing_lane_is_ignored": Run([*X[1:20], 0], block=20),
}


@pytest.mark.parametrize(
    ("verdict", "kernel"), [(verdict, name) for verdict in BUGS for name in BUGS[verdict]]
)
def test_bug_is_found_at_its_line(verdict, kernel):
    memory.assert_finds(verdict, kernel, BUGS[verdict][kernel])


@pytest.mark.parametrize("kernel", INNOCENT)
def test_innocent_twin_passes(kernel):
    assert memory.assert_passes(kernel, INNOCENT[kernel]).findings == ()


@pytest.mark.parametrize("kernel", HARMLESS_READS)
def test_read_that_cannot_change_the_result_is_only_noted(kernel):
    reply = memory.assert_passes(kernel, HARMLESS_READS[kernel])
    assert [finding.verdict for finding in reply.findings] == ["uninitialized-read"]


def test_device_variables_start_afresh_in_each_example():
    for _ in range(2):
        memory.assert_passes("device_variables", Run([37], block=1))


def test_overrun_names_the_nearest_element_and_counts_the_rest():
    finding = memory.assert_finds("out-of-bounds-read", "load_before_the_guard", Run(grid=5))
    assert finding.message == "load_before_the_guard read x[256], but x is int32[256] (indices 0..255)"
    assert finding.details["thread"] == "block (4,0,0), thread (0,0,0)"
    assert finding.details["repeats"] == "63 more reads from this line, up to x[319]"
