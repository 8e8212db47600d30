"""Bugs that need particular data are found and explained, and right kernels are left in peace."""

import shlex
from pathlib import Path

import pytest

from cuda_harness.errors import CaseError

SOURCE = Path(__file__).with_name("data.cu")
SPEC = """
sizes:
  n: {n}
variants:
  BAD: [0, 1]
inputs:
  x: {x}[n]
outputs:
  y: {y}
launch:
  kernel: {kernel}
  grid: 1
  block: 1
  args: x, y, n, BAD
expect:
  {key}: {value}
"""


def spec(kernel, value, x="float32", y="float32[n]", n="[1, 2, 3, 8, 100]", key="y"):
    return SPEC.format(kernel=kernel, value=value, x=x, y=y, n=n, key=key)


ORDINARY = {
    "zeros": spec("relu_slope", "1.0 * (x > 0)"),
    "-0.0": spec("maximum_by_bits", "x.max()", y="float32[1]"),
    "constant rows or columns": spec("rescale", "(x - x.min()) / (np.ptp(x) or 1)"),
    "a narrow range": spec("largest_in_its_bin", "x.max()", y="float32[1]"),
    "sorted runs": spec("count_records", "len(set(np.maximum.accumulate(x)) - {-np.inf})", y="int32[1]"),
}
LOGISTIC = spec("logistic", "1 / (1 + np.exp(-x))")
ARGMAX = spec("argmax", "x.argmax()", y="int32[1]")
RELU = spec("relu", "np.fmax(x, 0)")
EXTREME = [
    ("ties", ARGMAX, 2, "x = [0, 0]: y[0] is 1, expected 0"),
    ("huge", LOGISTIC, 1, "from x = 88.8: y[0] is nan, expected 1"),
    ("huge", spec("widen_bytes", "x", "uint8", "int32[n]"), 1, "from x = 128: y[0] is -128, expected 128"),
    ("tiny", spec("exp_minus_one", "np.expm1(x)"), 1, "9.99e-10: y[0] is 0"),
    ("masked", RELU, 2, "is nan, expected 0"),
]
INNOCENT = {
    "an output left out where there is no answer": spec("reciprocal", "1 / x"),
    "an assertion where there is no answer": spec("checked_log", "np.log(abs(x))"),
    "a long sum": spec("sum", "x.sum()", y="float32[1]", n="[2, 5, 4000]"),
    "the direction of a zero row": spec("direction", "x / np.sqrt((x * x).sum())"),
    "a property that a zero row cannot have": spec("direction", "1", key="np.linalg.norm(y)")
    + "extremes: {huge: off, tiny: off, masked: off}",
    "a variance from a sum of squares": spec(
        "standardise", "(x - x.mean()) / np.sqrt(x.var() + 1e-5)", n="[16, 100, 1000]"
    )
    + "extremes: {huge: off}",
    "a cube that overflows": spec("gelu", "0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))"),
    "NaN cast to an integer": spec("quantise", "np.rint(x / abs(x).max() * 127).astype(int8)", y="int8[n]"),
    "a tie that lies halfway between two steps": spec(
        "quantise_by_a_step", "np.rint(x / (max(abs(x).max(), 1e-4) / 127))", "float16", "int8[n]"
    ),
    "zero at the edge of a bin": spec(
        "bin_of", "np.clip(np.floor((x + 2.7) / 5.4 * 10), 0, 9)", y="int32[n]"
    ),
    "halves that overflow and cancel": spec("scaled_halves", "3 * x + x[0]", "float16", "float16[n]"),
    "a hash that wraps": spec("hash", "(x * uint32(2654435761)) >> 7", "uint32", "uint32[n]"),
    "integers summed as floats": spec("mean_of_integers", "x.mean()", "int32", "float32[1]"),
    "the rounded mean of equal integers": spec(
        "standardise_integers", "(x - x.mean()) / (x.std() + 1e-6)", "int32", n="{min: 8, max: 70}"
    ),
    "a sum that overflows in any kernel": spec("midpoint", "(x + x[0]) / 2"),
}


@pytest.fixture
def search(lab):
    return lambda text, bad, reference=None, **settings: lab.search(
        lab.case(text, SOURCE, reference), bad, **settings
    )


def settings_of(command):
    words = shlex.split(command)
    n, seed = (words[words.index(flag) + 1] for flag in ("--cuda-at", "--cuda-seed"))
    return {"at": {"n": int(n.removeprefix("n="))}, "seed": int(seed)}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_data_fails_the_bug_again_from_its_command_and_passes_its_twin(search, kind):
    (failure,) = search(ORDINARY[kind], 1).failures
    assert (failure.verdict, failure.data) == ("wrong-value", "zeros" if kind == "-0.0" else kind)
    again = search(ORDINARY[kind], 1, **settings_of(failure.reproduce))
    assert (again.outcome, again.failures[0].findings) == ("failed", failure.findings)
    assert search(ORDINARY[kind], 0).outcome == "passed"


@pytest.mark.parametrize(("kind", "text", "n", "values"), EXTREME, ids=[each[0] for each in EXTREME])
def test_extreme_data_gives_a_shrunk_caution_that_the_twin_lacks(search, kind, text, n, values):
    record = search(text, 1)
    (caution,) = record.cautions
    assert (record.outcome, caution.data, caution.sizes) == ("passed", kind, {"n": n})
    assert values in caution.values
    again = search(text, 1, **settings_of(caution.reproduce))
    assert (again.outcome, again.cautions) == ("passed", [caution])
    twin = search(text, 0)
    assert (twin.outcome, twin.cautions) == ("passed", [])


@pytest.mark.full_budget
@pytest.mark.parametrize("name", INNOCENT)
def test_a_right_kernel_gets_no_failure_caution_or_warning(search, name):
    record = search(INNOCENT[name], name == "a sum that overflows in any kernel")
    assert (record.outcome, record.cautions, record.warnings) == ("passed", [], [])


def test_a_guard_for_a_row_with_no_range_is_not_taken_for_a_tie(search):
    text = spec("clamped_rescale", "(x - x.min()) / (np.ptp(x) or 1)", n="[32, 33]")
    assert [search(text, bad).outcome for bad in (0, 1)] == ["passed", "failed"]


def test_a_promise_that_no_buffer_can_test_earns_a_warning(search):
    text = LOGISTIC.replace("x: float32[n]", "x: float32[n] = rng.random(n)") + "extremes: {huge: must-pass}"
    [warning] = search(text, 1).warnings
    assert "`huge: must-pass` tests nothing" in warning


def test_must_pass_makes_an_ordinary_failure_with_a_pattern(search):
    text = spec("argmax", "x.argmax()", y="int32[1]", n="{min: 1, max: 300}") + "extremes: {ties: must-pass}"
    record = search(text, 1)
    assert (record.outcome, record.smallest.sizes, record.pattern) == ("failed", {"n": 2}, "n > 1")
    assert (record.failures[0].data, record.cautions) == ("ties", [])
    assert all(example.verdict.is_failure == (example.sizes["n"] > 1) for example in record.examples)


def test_must_pass_holds_a_kernel_to_overflow_that_its_reference_would_share(search):
    text = spec("midpoint", "(x + x[0]) / 2") + "extremes: {huge: must-pass}"
    assert "1.71e+38" in search(text, 1).failures[0].values
    assert search(text, 0).outcome == "passed"


def test_nan_is_off_until_asked_for_and_off_silences_a_kind(search):
    assert search(RELU + "extremes: {masked: off}", 1).cautions == []
    (failure,) = search(RELU + "extremes: {masked: off, nan: must-pass}", 1).failures
    assert (failure.data, failure.values) == ("nan", "x = nan: y[0] is nan, expected 0")


def test_a_fill_is_never_replaced(search):
    text = LOGISTIC.replace("x: float32[n]", "x: float32[n] = rng.uniform(-1, 1, n)")
    assert search(text + "extremes: {huge: must-pass}", 1).outcome == "passed"


def test_a_random_let_keeps_its_value_and_the_sizes_vary_the_style(search):
    text = spec("logistic", "1 / (1 + np.exp(-x))", n="{min: 1, max: 64}") + "let: {unused: rng.random()}"
    (caution,) = search(text, 1).cautions
    assert settings_of(caution.reproduce)["seed"] == 0
    assert search(text, 1, **settings_of(caution.reproduce)).cautions == [caution]


def test_a_known_failure_may_need_extreme_data(search):
    known = "known_failures: [{reason: overflow, verdict: wrong-value}]\n"
    assert search(LOGISTIC + known + "extremes: {huge: must-pass}", 1).outcome == "known-failure"
    assert search(LOGISTIC + known + "extremes: {huge: must-pass}", 0).outcome == "failed"
    record = search(LOGISTIC + known, 1)
    assert (record.outcome, len(record.cautions)) == ("passed", 1)
    assert "matched only on `huge` data" in record.warnings[0]


def test_a_known_failure_on_special_data_does_not_excuse_other_sizes(search):
    known = "known_failures: [{reason: slope, verdict: wrong-value, when: n < 100}]"
    record = search(ORDINARY["zeros"] + known, 1)
    assert (record.outcome, record.smallest.sizes) == ("failed", {"n": 100})


def test_data_that_the_reference_refuses_is_listed_and_never_launched(search):
    record = search(spec("look_up", "np.arange(64)[x]", "uint8", "int32[n]"), 0)
    assert (record.outcome, record.cautions) == ("passed", [])
    (sentence,) = record.not_run
    assert sentence.startswith("`huge` data in ")
    assert "IndexError" in sentence


@pytest.mark.parametrize(
    ("at_zero", "reason"), [("pass", "the reference took too long"), ("os._exit(3)", "exited with status 3")]
)
def test_a_reference_that_hangs_or_dies_on_a_zero_is_no_error(search, at_zero, reason):
    reference = f"""
    import os
    def doublings(value):
        count = 0
        while abs(value) < 1:
            value, count = 2 * value, count + 1
            if value == 0:
                {at_zero}
        return count
    """
    text = spec("doublings", "list(map(doublings, x))", y="int32[n]") + "extremes: {masked: off}"
    record = search(text, 0, reference)
    assert record.outcome == "passed"
    assert any(each.startswith("data with zeros") and reason in each for each in record.not_run)


def test_a_failure_on_one_basic_kind_shows_its_values_too(search):
    (failure,) = search(spec("relu", "x", n="[1]"), 0).failures
    assert failure.values == "x = -1: y[0] is 0, expected -1"
    assert search(spec("relu", "x + 9"), 0).failures[0].values == ""


@pytest.mark.parametrize(
    ("extremes", "message"),
    [
        ("{hugee: off}", "Did you mean 'huge'"),
        ("{huge: must_pass}", "Did you mean 'must-pass'"),
        ("[huge]", "expected a mapping"),
    ],
)
def test_a_slip_in_extremes_is_named(cpu_lab, extremes, message):
    with pytest.raises(CaseError, match=message):
        cpu_lab.case(f"{RELU}extremes: {extremes}", SOURCE)


def test_false_is_what_yaml_makes_of_off(cpu_lab):
    assert cpu_lab.case(RELU + "extremes: {huge: false}", SOURCE).extremes["huge"] == "off"
