import pytest

from tests.runner.increment import FLOOR_OF_ZERO, NO_GUARD, NO_GUARD_AND_WRONG_PAST_40, NONE, known

OVERRUN = "out-of-bounds-write"


def failures(record):
    return [(each.verdict, each.sizes["n"], each.known_reason is not None) for each in record.failures]


@pytest.mark.parametrize("entry", [OVERRUN, f"[race, {OVERRUN}]", (OVERRUN, "n % 16 != 0")])
def test_a_listed_failure_is_excused_and_still_described(search, entry):
    record = search(NO_GUARD, known(entry))
    assert (record.outcome, record.smallest.sizes, record.pattern) == (
        "known-failure",
        {"n": 1},
        "n % 16 != 0",
    )


def test_another_verdict_fails_the_test(search):
    record = search(NO_GUARD, known("wrong-value"))
    assert (record.outcome, failures(record)) == ("failed", [(OVERRUN, 1, False)])


def test_a_failure_outside_when_fails_and_is_not_shrunk_into_an_excused_one(search):
    record = search(NO_GUARD, known((OVERRUN, "n < 50")))
    assert (record.outcome, failures(record)) == ("failed", [(OVERRUN, 50, False), (OVERRUN, 1, True)])
    assert record.smallest.sizes == {"n": 50}


def test_the_search_goes_on_past_an_excused_failure(search):
    record = search(NO_GUARD_AND_WRONG_PAST_40, known(OVERRUN))
    assert (record.outcome, failures(record)) == ("failed", [("wrong-value", 48, False), (OVERRUN, 1, True)])


@pytest.mark.parametrize(
    ("fault", "entries"),
    [(NONE, [OVERRUN]), (NO_GUARD, [OVERRUN, "race"]), (NO_GUARD, [OVERRUN, (OVERRUN, "n > 1000")])],
)
def test_an_entry_that_does_not_show_fails_the_test(search, fault, entries):
    record = search(fault, known(*entries))
    assert record.outcome == "failed"
    assert "did not show" in record.reason


@pytest.mark.parametrize("high", [2**20 + 1, 2**21 + 1])
@pytest.mark.full_budget
def test_a_repair_is_noticed_in_a_range_of_millions(search, high):
    assert search(NONE, known(OVERRUN), high=high).outcome == "failed"


@pytest.mark.full_budget
def test_a_fault_that_needs_large_negative_data_is_not_called_repaired(search):
    record = search(FLOOR_OF_ZERO, known(("wrong-value", "n > 2**20")), high=2**21 + 1)
    assert record.outcome == "known-failure"


@pytest.mark.parametrize(("fault", "outcome"), [(NO_GUARD, "known-failure"), (NONE, "skipped")])
def test_when_makes_no_data_past_the_memory_budget(search, fault, outcome):
    more = "let:\n  table: np.arange(n if n <= 5000 else 1 // 0)\n" + known((OVERRUN, "table.max() >= 0"))
    assert search(fault, more, high=10**6, settings={"memory": 8 * 5000}).outcome == outcome


def test_an_entry_for_another_variant_is_not_missed(search):
    more = "variants:\n  BROKEN: [false, true]\n" + known((OVERRUN, "BROKEN"))
    outcomes = [search("int(BROKEN)", more, variant=variant).outcome for variant in (0, 1)]
    assert outcomes == ["passed", "known-failure"]


def test_an_entry_that_chosen_sizes_do_not_show_skips_the_test(search):
    record = search(NO_GUARD, known(OVERRUN), settings={"at": {"n": 32}})
    assert record.outcome == "skipped"
    assert record.reason.endswith("but --cuda-at chose the sizes")


@pytest.mark.parametrize(
    ("when", "outcome"), [("n > 60", "skipped"), ("n < 20", "failed"), ("abs(n) < 20", "failed")]
)
def test_a_budget_excuses_an_absence_only_inside_when(search, when, outcome):
    record = search(NONE, known((OVERRUN, when)), settings={"memory": 8 * 50})
    assert record.outcome == outcome
    assert ("the budget for memory" in record.reason) == (outcome == "skipped")


def test_no_entry_excuses_an_error(search):
    assert search(NONE, known("invalid-launch"), grid="n / 16").outcome == "error"
