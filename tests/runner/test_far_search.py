"""A search of the sizes that are too large to run."""

import pytest

SOURCE = """
__global__ void twice(const float* x, float* y, int cols, bool is_narrow) {
    size_t row = is_narrow ? blockIdx.x * cols : (size_t)blockIdx.x * cols;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) y[row + c] = 2 * x[row + c];
}

__global__ void stretch(const float* x, float* y, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = x[i * n / n];
}

template <class Length> __global__ void clear(float* y, Length n) {
    long long i = blockIdx.x * 256ll + threadIdx.x;
    if (i < n) y[i] = 0;
}

void pass_an_int(float* y, long long n) { clear<int><<<(n + 255) / 256, 256>>>(y, n); }
void keep_an_int(float* y, long long n) { clear<long long><<<(n + 255) / 256, 256>>>(y, int(n)); }
"""
SPEC = """
sizes:
  rows: [1, 2, 65536, 65537, 65538, 100000]
  cols: [1, 100, 65536]
variants:
  NARROW: [false, true]
inputs:
  x: float32[rows, cols]
outputs:
  y: float32[rows, cols]
launch: {kernel: twice, grid: rows, block: 32, args: "x, y, cols, NARROW"}
expect:
  y: 2 * x
"""
SMALLEST = {"rows": 65537, "cols": 65536}
LITTLE = {"memory": 1 << 20}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    (path := tmp_path_factory.getbasetemp() / "far_search.cu").write_text(SOURCE)
    return path


def test_overflow_is_shrunk_and_reproduces(lab, source):
    case = lab.case(SPEC, source)
    record = lab.search(case, variant=1, **LITTLE)
    assert (record.outcome, record.smallest.sizes) == ("failed", SMALLEST)
    assert lab.search(case, variant=1, at=SMALLEST, **LITTLE).smallest.verdict == "index-overflow"


def test_far_passes_are_kept_apart_from_full_ones(lab, source):
    record = lab.search(case := lab.case(SPEC, source), **LITTLE)
    assert record.outcome == "passed"
    assert {"rows": 100000, "cols": 65536} in [each.sizes for each in record.far_examples]
    assert all(each.checks == ["addressing"] for each in record.far_examples)
    assert all("values" in each.checks for each in record.examples)
    assert any("over the memory budget" in sentence for sentence in record.not_run)
    assert lab.search(case, at=SMALLEST, **LITTLE).outcome == "skipped"


@pytest.mark.parametrize("verdict", ["index-overflow", "out-of-bounds-read", "wrong-value"])
def test_known_failure_may_name_the_overflow_or_its_effect(cpu_lab, source, verdict):
    case = cpu_lab.case(
        SPEC + f"known_failures: [{{reason: narrow, verdict: {verdict}, when: NARROW}}]", source
    )
    record = cpu_lab.search(case, variant=1, **LITTLE)
    assert (record.outcome, record.warnings) == ("known-failure", [])


def test_repaired_overflow_is_told(cpu_lab, source):
    case = cpu_lab.case(SPEC + "known_failures: [{reason: narrow, verdict: index-overflow}]", source)
    assert "If it is repaired" in cpu_lab.search(case, **LITTLE).reason


def test_overflow_in_a_full_example_comes_before_its_effect(lab, source):
    spec = """
        sizes:
          n: {min: 1, max: 50000}
        inputs:
          x: float32[n]
        outputs:
          y: float32[n]
        launch: {kernel: stretch, grid: 1, block: 256, args: "x, y, n"}
        expect:
          y: x
    """
    (failure,) = lab.search(lab.case(spec, source)).failures
    assert (failure.verdict, failure.sizes) == ("index-overflow", {"n": 46342})


@pytest.mark.parametrize("function", ["pass_an_int", "keep_an_int"])
def test_length_that_host_code_narrows(cpu_lab, source, function):
    spec = """
        sizes:
          n: {min: 1, max: 2**32 + 1000}
        outputs:
          y: float32[n]
        call: FUNCTION(y, n)
        expect:
          y: 0
    """
    smallest = cpu_lab.search(cpu_lab.case(spec.replace("FUNCTION", function), source), **LITTLE).smallest
    assert (smallest.verdict, smallest.sizes) == ("index-overflow", {"n": 2**31})
