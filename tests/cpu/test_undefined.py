import pytest

from tests.cpu.specimens import Run, Specimens, X

undefined = Specimens("undefined.cu")

UNDEFINED = {
    "ldg_of_shared": "32 on shared memory",
    "streaming_store_to_a_local": "ran st.global.cs.",
    "atomic_on_a_local": "on local memory",
    "acquire_of_a_local": "on local memory",
    "barrier_count_of_48": "a count of 48 threads",
    "barrier_16": "used barrier 16",
    "warps_disagree_on_the_count": "another thread count",
    "reduction_meets_an_arrival": "mixed a reduction",
    "copy_reads_more_than_it_writes": "a source size of 256 bytes",
    "copy_from_shared": "on shared memory",
    "two_copies_to_one_place": "twice in one cp.async group",
    "source_changes_in_flight": "changed the source",
    "mbarrier_never_initialised": "not initialised",
    "mbarrier_invalidated": "not initialised",
    "mbarrier_in_global_memory": "on global memory",
    "mbarrier_for_nobody": "a count of 0",
    "mbarrier_overdrawn": "above what is pending",
    "mbarrier_completed_by_no_complete": ".noComplete",
    "fragment_with_a_short_stride": "a stride of 8 elements",
    "fragment_from_each_lanes_own_pointer": "in lane 16 than in lane 0",
    "fragment_from_a_local": "on local memory",
    "ldmatrix_of_global": "on global memory",
    "fns_from_bit_32": "a base of 32",
}
OTHER_VERDICTS = {
    "aligned_counted_barrier_in_each_branch": "barrier-divergence",
    "fragment_at_16_bytes": "misaligned-access",
    "fragment_for_half_a_warp": "barrier-divergence",
    "fragment_in_each_branch": "barrier-divergence",
}
INNOCENT = {
    "ldg_of_global_and_constant": Run(X[:64] + 7),
    "count_of_zero_is_the_whole_block": Run(X[63::-1]),
    "unaligned_barrier_in_each_branch": Run(X[63::-1]),
    "copies_within_the_rules": Run([*X[:32], *[0] * 32]),
    "fragments_padded_broadcast_and_of_bytes": Run([3] * 64),
}


@pytest.mark.parametrize("kernel", UNDEFINED)
def test_what_is_undefined_is_named_at_its_line(kernel):
    assert UNDEFINED[kernel] in undefined.assert_finds("undefined-behavior", kernel, Run()).message


@pytest.mark.parametrize("kernel", OTHER_VERDICTS)
def test_a_rule_that_has_a_verdict_of_its_own_gets_that(kernel):
    undefined.assert_finds(OTHER_VERDICTS[kernel], kernel, Run())


@pytest.mark.parametrize("kernel", INNOCENT)
def test_innocent_twin_passes(kernel):
    assert undefined.assert_passes(kernel, INNOCENT[kernel]).findings == ()


def test_the_kernel_goes_on_where_it_is_allowed():
    undefined.assert_passes("atomic_on_a_local", Run([1] * 64, allow="undefined-behavior"))


def test_a_matrix_instruction_is_told_apart_by_the_calls_that_lead_to_it():
    assert (
        undefined.examine("fragment_through_a_helper_in_each_branch", Run()).verdict == "barrier-divergence"
    )
