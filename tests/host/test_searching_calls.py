"""The search learns from the launches what a spec would have told it."""

import pytest

SOURCE = """
__global__ void ones(float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 1;
}
__global__ void skips_the_first(float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i && i < n) y[i] = 1;
}
__global__ void row(float* y) { y[blockIdx.y] = 1; }

void launch(int how, float* y, int n) {
    if (how == 0) ones<<<max(n / 352, 1), 352>>>(y, n);
    if (how == 1 && n >= 77777 && n < 77790) skips_the_first<<<(n + 255) / 256, 256>>>(y, n);
    else if (how == 1) ones<<<(n + 255) / 256, 256>>>(y, n);
    if (how == 2) ones<<<min((n + 95) / 96, 211), 96>>>(y, n);
    if (how == 3) row<<<dim3(1, (n + 4095) / 4096), 1>>>(y);
}
"""
SPEC = """
sizes: {{n: {{min: {low}, max: {high}}}}}
outputs: {{y: "float32[n]"}}
call: launch({how}, y, n)
expect: {{"{key}": 1}}
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("launchers") / "launch.cu"
    path.write_text(SOURCE)
    return path


@pytest.fixture
def search(lab, source):
    def run(how, low=1, high=200_000, key="y", **settings):
        return lab.search(lab.case(SPEC.format(how=how, low=low, high=high, key=key), source), **settings)

    return run


def test_the_step_of_a_grid_gives_the_pattern_and_the_cause(search):
    record = search(0, low=352)
    assert (record.smallest.sizes, record.pattern) == ({"n": 353}, "n % 352 != 0")
    assert (record.failures[0].cause, record.ranges["n"].strides) == ("the grid is rounded down", [352])


def test_a_kernel_that_only_a_few_sizes_choose_is_run(search):
    assert search(1).smallest.sizes == {"n": 77777}
    assert search(1, high=9).not_run == ["row, skips_the_first: launched in no example"]


def test_a_capped_grid_is_run_past_its_last_thread(search):
    assert search(2).pattern == f"n > {211 * 96}"


def test_a_refused_launch_is_found_beyond_the_memory_budget(search):
    record = search(3, high=2**33, key="y[0]", memory=2**20)
    assert (record.smallest.verdict, record.smallest.sizes) == ("invalid-launch", {"n": 65535 * 4096 + 1})
