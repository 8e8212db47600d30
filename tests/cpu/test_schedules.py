import numpy as np
import pytest

from tests.cpu.specimens import Run, Specimens, X
from tests.lab import failures

schedules = Specimens("schedules.cu")

WRONG_VALUES = {
    "reset_by_the_first_block": (Run([128], grid=2), "run first"),
    "blocks_arrive_in_order": (Run([0, 1], grid=2), "run first"),
    "warps_arrive_in_order": (Run([0, 1]), "run first"),
    "lanes_arrive_in_order": (Run([0, 1], block=2), "run first"),
    "check_then_act": (Run([1], block=2), "take turns"),
    "check_then_act_between_blocks": (Run([1], grid=2), "take turns"),
}
LATE_STORES = {
    "fence_before_the_payload": X[:3],
    "volatile_payload_and_flag_without_fences": X[:3].cumsum(),
    "payload_past_the_cache_without_a_fence": [1],
    "unfenced_total_taken_by_an_exchange": [6],
    "unfenced_float_total_read_as_volatile": [6],
}
INNOCENT = {
    "shared_memory_of_blocks_that_take_turns": Run(2 * (np.arange(256) ^ 1), grid=8, block=32, shared=256),
    "coordinates_of_blocks_that_take_turns": Run(np.arange(250), grid=50, block=5),
    "long_chain_of_blocks": Run(X.cumsum(), grid=256),
    "fence_after_the_payload": Run(X[:9], grid=9),
    "one_atomic_for_the_active_lanes": Run([32] * 128, grid=2),
    "lock_held_many_times": Run([20 * 24], grid=6, block=4),
    "turnstile_that_the_last_block_resets": Run(9 * X[:64], grid=9),
    "semaphore_in_shared_memory": Run([40] * 5, grid=5, block=40),
    "maximum_by_compare_and_swap": Run([96], grid=6, block=16),
    "warp_looks_back_at_packed_flags": Run(X[:32].cumsum(), grid=32, block=32),
    "total_that_any_block_may_drain": Run([55], grid=10),
    "ticket_lock_for_every_lane": Run([16], grid=2, block=8),
}


@pytest.mark.parametrize("kernel", WRONG_VALUES)
def test_failure_names_its_schedule_and_replays_exactly(kernel):
    run, words = WRONG_VALUES[kernel]
    reply = schedules.examine(kernel, run)
    assert reply.verdict in ("wrong-value", "unwritten-output"), reply
    assert words in failures(reply)[0].details["schedule"]
    assert schedules.examine(kernel, run).findings == reply.findings


@pytest.mark.parametrize("kernel", LATE_STORES)
def test_a_late_store_that_does_harm_is_a_race_at_its_lines(kernel):
    assert (
        "late" in schedules.assert_finds("race", kernel, Run(LATE_STORES[kernel], grid=3)).details["schedule"]
    )


@pytest.mark.parametrize("kernel", ["look_back_at_volatile_packed_flags", "look_back_past_the_cache"])
def test_a_flag_that_carries_its_own_value_is_only_noted(kernel):
    reply = schedules.assert_passes(kernel, Run(X[:20].cumsum(), grid=20))
    assert all("carries its own value" in note.message for note in reply.findings)
    assert reply.findings and "schedules" in reply.checks


KNOWN = """
inputs: {{x: "int32[2] = 0"}}
outputs: {{z: "int32[2]"}}
scratch: {{count: "int32[1] = 0"}}
launch: {{kernel: k, grid: 1, block: 2, args: "x, z, count"}}
expect: {{z: "np.arange(2)"}}
known_failures: [{{reason: on record, verdict: {verdict}, at: "{line}"}}]
"""
ARRIVALS = """
__global__ void k(int* x, int* z, int* count) {{
    __shared__ int s;
    {line};
    z[atomicAdd(count, 1)] = threadIdx.x;
}}
"""


def examine_past(lab, verdict, line):
    return lab.examine(lab.case(KNOWN.format(verdict=verdict, line=line), ARRIVALS.format(line=line)))


def test_a_known_failure_does_not_hide_what_another_schedule_shows(lab):
    reply = examine_past(lab, "out-of-bounds-read", "int unused = x[2]")
    assert [each.verdict for each in reply.findings if each.fails] == ["wrong-value"]


def test_past_a_known_race_the_schedules_are_shown_as_not_run(lab):
    reply = examine_past(lab, "race", "s = threadIdx.x")
    assert reply.is_excused and "known failure" in reply.dropped["schedules"]


def test_accesses_are_checked_in_every_schedule():
    kernel = "index_from_a_counter_that_is_not_yet_reset"
    assert "schedule" in schedules.assert_finds("out-of-bounds-write", kernel, Run(grid=2)).details


def test_deadlock_that_needs_a_switch_is_a_timeout():
    finding = schedules.assert_finds("timeout", "locks_taken_in_two_orders", Run(grid=2))
    assert "wait for each other" in finding.message


@pytest.mark.parametrize("kernel", INNOCENT)
def test_correct_kernel_passes_in_every_schedule(kernel):
    reply = schedules.assert_passes(kernel, INNOCENT[kernel])
    assert (reply.findings, reply.dropped) == ((), {})
    assert "schedules" in reply.checks


def test_spinning_that_outlasts_the_steps_is_no_deadlock_and_no_check():
    reply = schedules.assert_passes("lock_held_many_times", Run([20 * 1024], grid=4, block=256))
    assert "waited for each other too long" in reply.dropped["schedules"]
    assert "schedules" not in reply.checks


def test_kernel_without_atomics_runs_once():
    assert schedules.assert_passes("no_atomics", Run(X[:64])).work.executions == 1


def test_case_that_allows_races_keeps_the_usual_schedule():
    schedules.assert_passes("lanes_arrive_in_order", Run([0, 1], block=2, allow="race"))


def test_sizes_that_fail_by_the_luck_of_a_shuffle_get_no_pattern(cpu_lab):
    spec = """
    sizes: {n: {min: 1, max: 40}}
    outputs: {z: "int32[3]"}
    scratch: {count: "int32[1] = 0"}
    launch: {kernel: k, grid: 1, block: 3, args: "z, count, n"}
    expect: {"z[1]": n + 1}
    """
    source = "__global__ void k(int* z, int* count, int n) { z[threadIdx.x] = n + atomicAdd(count, 1); }"
    record = cpu_lab.search(cpu_lab.case(spec, source))
    assert "seeded order" in record.failures[0].findings[0].details["schedule"]
    assert record.pattern is None
