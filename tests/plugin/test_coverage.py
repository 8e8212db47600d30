"""The lines that never ran, in every report."""

import shutil

import pytest

KERNEL = """\
__global__ void ramp(int n, float* z, int way) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    if (way == 0) {
        z[i] = i;
    } else if (way == 1) {
        z[i] = (float)i;
    } else {
        z[i] = -1;  // <b>never</b>
    }
}
"""
NEVER = 9


@pytest.fixture
def ways(project):
    project.write("cases/ramp/k.cu", KERNEL)
    launch = {"kernel": "ramp", "block": 4, "grid": "cdiv(n, 4)", "args": "n, z, WAY"}
    project.add_case("ramp", source="k.cu", variants={"WAY": [0, 1]}, launch=launch)
    return project


def missed_in(lcov):
    return [int(line[3:-2]) for line in lcov.splitlines() if line.startswith("DA:") and line.endswith(",0")]


@pytest.mark.parametrize("flags", ["", "-n 2"])
def test_a_line_is_missed_only_if_no_variant_ran_it(ways, backend, flags):
    output = ways.pytest(f"cases --cuda-backend={backend} {flags} -q").stdout
    assert f"never ran: cases/ramp/k.cu:{NEVER} (" in output
    assert f"    {NEVER} |         z[i] = -1;" in output
    first, second = (test["coverage"]["cases/ramp/k.cu"] for test in ways.results()["tests"])
    assert (first["missed"], second["missed"]) == ([6, 7, NEVER], [5, NEVER])
    assert missed_in(ways.read("reports/lcov.info")) == [NEVER]
    assert "&lt;b&gt;never" in ways.read("reports/index.html")


def test_merged_runs_add_up_without_the_source(ways):
    for way in (0, 1):
        ways.pytest(f"cases -k WAY-{way} --cuda-reports=way{way}")
    shutil.rmtree(ways.root / "cases")
    assert ways.shell("python -m cuda_harness.cli merge way0 way1 -o both").returncode == 0
    assert missed_in(ways.read("both/lcov.info")) == [NEVER]
    assert "&lt;b&gt;never" in ways.read("both/index.html")


def test_test_that_ran_nothing_has_no_coverage(ways):
    ways.pytest("cases --cuda-at m=1 --cuda-reports=reports")
    assert [test["coverage"] for test in ways.results()["tests"]] == [None, None]


@pytest.mark.skipif(not shutil.which("genhtml"), reason="no genhtml on PATH")
def test_genhtml_reads_it(ways):
    ways.pytest("cases")
    result = ways.shell("genhtml reports/lcov.info -o html")
    assert result.returncode == 0 and "(8 of 9 lines)" in result.stdout, result.stdout
