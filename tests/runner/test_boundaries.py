"""What a case says about its sizes, before any kernel runs."""

from textwrap import dedent

import pytest

from cuda_harness.backends.limits import Limits
from cuda_harness.runner import Environment, Settings
from cuda_harness.runner.case_sizes import CaseSizes
from cuda_harness.runner.profiles import plan_for
from cuda_harness.search import Problem, Result, search
from cuda_harness.spec import load_case
from tests.runner.increment import SOURCE

SPEC = """
source: {source}
sizes: {sizes}
variants: {{TILE: [48]}}
scratch:
  x: {buffer}
launch:
  kernel: increment
  block: {block}
  grid: {grid}
  args: x
"""


def plan(backend="gpu", profile="quick"):
    environment = Environment(backend, "a device", None, "13.0", 1, None, Limits(), memory=2**33)
    return plan_for(Settings(profile=profile), environment)


QUICK = plan()


@pytest.fixture
def case_sizes(tmp_path):
    def of(sizes="{n: {min: 1, max: 100000}}", buffer="float32[n]", block=32, grid=1, more="", plan=QUICK):
        spec = SPEC.format(source=SOURCE, sizes=sizes, buffer=buffer, block=block, grid=grid)
        (tmp_path / "case.yaml").write_text(spec + dedent(more))
        case = load_case(tmp_path / "case.yaml")
        return CaseSizes(case, case.variants[0], 0, Limits(), plan, observe=None)

    return of


def sizes_run(case_sizes, plan):
    """By a search in which every example passes, at the work that was guessed for it."""
    ran = set()

    def run(sizes, origin, thorough):
        ran.add(sizes)
        return Result(None, case_sizes.probe(sizes).work * (4 if thorough else 1))

    search(
        Problem(case_sizes.axes, case_sizes.strides(), case_sizes.limits, case_sizes.probe, run),
        plan.budget,
        seed=0,
    )
    return ran


@pytest.mark.parametrize(
    ("spec", "strides"),
    [
        ({"block": "24, 5"}, {24, 5, 120}),
        ({"grid": "cdiv(n, 3 * TILE)"}, {48, 144}),
        ({"grid": "tiles", "more": "let: {width: 7 * 10, tiles: (n + 69) // width}"}, {70}),
        ({"grid": "(n >> 9) + 1"}, {512}),
        ({"buffer": "float32[n + -n % 200]"}, {200}),
        ({"more": "defines: {UNROLL: TILE // 8}"}, {6}),
    ],
)
def test_strides_come_from_blocks_divisors_variants_and_macros(case_sizes, spec, strides):
    assert case_sizes(**spec).strides() >= strides | {4, 32}


@pytest.mark.parametrize(
    ("spec", "last_before"),
    [
        ({"block": 96, "grid": "min(cdiv(n, 96), 130)"}, 96 * 130),
        ({"block": "cdiv(n, 7)"}, 7 * 1024),
        ({"buffer": "float32[n + 6]"}, 65535 - 6),
        ({"grid": "cdiv(n, 100)", "block": 100}, 100 * 100),
        ({"more": "let: {out: (n - 3) // 5 + 1}"}, 5 * 1024 + 2),
    ],
)
def test_both_sides_of_a_derived_boundary_are_run(case_sizes, spec, last_before):
    assert sizes_run(case_sizes(**spec), QUICK) >= {(last_before,), (last_before + 1,)}


def test_the_largest_size_that_require_admits_is_run(case_sizes):
    assert max(sizes_run(case_sizes(more="require: 7 * n < 500000"), QUICK)) == (71428,)


def test_a_launch_is_judged_without_making_data(case_sizes):
    case = case_sizes(grid="1, n", more="let: {table: 1 // 0}")
    assert [case.probe((n,)).refused for n in (65535, 65536)] == [False, True]
    assert case.probe((10,)).nbytes == 40


def test_only_a_macro_that_depends_on_a_size_needs_another_build(case_sizes):
    case = case_sizes(more="defines: {BIG: n > 64}")
    assert case.probe((1,)).build == case.probe((64,)).build != case.probe((65,)).build


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
@pytest.mark.full_budget
def test_quick_runs_the_top_of_a_range_of_46_megabytes(case_sizes, backend):
    chosen = plan(backend)
    case = case_sizes("{m: {min: 1, max: 1025}}", "float32[11, m * m]", 128, "cdiv(m * m, 128)", plan=chosen)
    assert (1025,) in sizes_run(case, chosen)


@pytest.mark.parametrize(("profile", "reached"), [("quick", False), ("nightly", True)])
def test_nightly_passes_two_gigabytes(case_sizes, profile, reached):
    chosen = plan(profile=profile)
    case = case_sizes("{rows: {min: 1, max: 262144}, cols: [1, 100, 8960]}", "uint8[rows, cols]", plan=chosen)
    assert ((262144, 8960) in sizes_run(case, chosen)) == reached
