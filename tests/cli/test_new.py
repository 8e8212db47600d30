from pathlib import Path

import pytest
import yaml

from cuda_harness.spec import load_case

LIBRARY = """
#include <kinds.h>

namespace image {
template <class T, int TILE>
__global__ void brighten(T* pixels, const float4* in, int width, int height, float lambda, bool clip) {
    const int i = (blockIdx.y * TILE + threadIdx.y) * width + blockIdx.x * TILE + threadIdx.x;
    pixels[i] += in[i].x;
}
}

__global__ void __launch_bounds__(128) tally(COUNT* total, short* x, Options options) {
    extern __shared__ COUNT partial[];
    atomicAdd(total, x[blockIdx.x * blockDim.x + threadIdx.x] == 1);
}
"""
FLAGS = ("-I", "my include", "-D", "COUNT=unsigned")


@pytest.fixture
def library(cli):
    Path("my include").mkdir()
    Path("my include/kinds.h").write_text("struct Options { int a; };")
    Path("library.cu").write_text(LIBRARY)


def spec_in(path):
    return yaml.safe_load(Path(path).read_text())


def test_a_template_in_a_namespace_is_drafted_and_checks_once_filled_in(cli, library):
    assert cli("new", "library.cu", "brighten", "--output", "cases/bright", *FLAGS).status == 0
    path = Path("cases/bright/case.yaml")
    assert spec_in(path) == {
        "source": "../../library.cu",
        "options": ["-I", "../../my include", "-DCOUNT=unsigned"],
        "sizes": {"width": {"min": 1, "max": 70001}, "height": {"min": 1, "max": 65535}},
        "variants": {"BLOCK": [16], "clip": [False, True]},
        "let": {"lambda_": 2.5},
        "inputs": {"in_": "float32[height, width, 4]"},
        "outputs": {"pixels": "float32[height, width] = ..."},
        "launch": {
            "kernel": "image::brighten<float, $BLOCK>",
            "block": "BLOCK, BLOCK",
            "grid": "cdiv(width, BLOCK), cdiv(height, BLOCK)",
            "args": "pixels, in_, width, height, lambda_, clip",
        },
        "expect": {"pixels": "TODO"},
    }
    unfilled = cli("check")
    assert unfilled.status == 1
    assert "expect.pixels: this is not filled in yet" in unfilled.out
    path.write_text(path.read_text().replace("pixels: TODO", "pixels: pixels + in_[..., 0]"))
    assert cli("check").out.endswith("2 ok, 0 errors. No kernel was run.\n")


def test_one_of_several_kernels_gets_a_spec_of_its_own_name_which_is_never_overwritten(cli, library):
    assert cli("new", "library.cu", "tally", *FLAGS).status == 0
    path = Path("tally.case.yaml")
    spec = spec_in(path)
    assert spec["variants"] == {"BLOCK": [128]}
    assert (spec["inputs"], spec["outputs"]) == ({"x": "int16[n]"}, {"total": "uint32[n] = 0"})
    assert (spec["launch"]["shared"], spec["launch"]["args"]) == ("4 * BLOCK", "total, x, TODO")
    path.write_text("mine")
    again = cli("new", "library.cu", "tally", *FLAGS)
    assert (again.status, path.read_text()) == (2, "mine")
    assert "tally.case.yaml exists already" in again.err


def test_a_kernel_in_a_pycuda_script(cli):
    Path("demo.py").write_text('mod = SourceModule("__global__ void k(float* a) { a[threadIdx.x] *= 2; }")')
    assert cli("new", "demo.py:mod").status == 0
    path = Path("k.case.yaml")
    path.write_text(path.read_text().replace("a: TODO", "a: 2 * a"))
    case = load_case(path)
    assert (case.source.text[:17], case.launches[0].grid.text) == ("__global__ void k", "1")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["library.cu", *FLAGS], "has several kernels. Name one after the file: image::brighten, tally"),
        (["library.cu", "taly", *FLAGS], "has no kernel taly. Did you mean 'tally'?"),
        (["library.cu"], "kinds.h: No such file"),
        (["my include/kinds.h"], "defines no __global__ function"),
        (["libary.cu"], "Did you mean 'library.cu'?"),
    ],
)
def test_a_bad_request_says_why_and_writes_nothing(cli, library, words, message):
    result = cli("new", *words)
    assert result.status == 2
    assert message in result.err
    assert not list(Path().rglob("*.yaml"))


LAUNCHERS = """
enum class Sign { PLUS, MINUS };
#define AS_PAIR(element) (reinterpret_cast<float2*>(&(element))[0])

template <Sign sign> __global__ void pairs(float* from, float* to, float* sums, int n) {
    const int i = 2 * (blockIdx.x * blockDim.x + threadIdx.x);
    float* slot = sums + i;
    if (i + 1 < n) AS_PAIR(to[i]) = AS_PAIR(from[i]), atomicAdd(slot, sign == Sign::PLUS);
}

template <class T> __global__ void negate(T* x, T* y, int n) { y[threadIdx.x] = -x[threadIdx.x]; }
template <class T> void launch(T* in, T* out, int n, int threads, cudaStream_t s) {
    negate<<<1, threads, 0, s>>>(in, out, n);
}

__global__ void add(const int* x, int* total) { atomicAdd(total, x[threadIdx.x]); }
int total_of(int* values, size_t count) {
    int *x, total;
    cudaMalloc(&x, 4 * count + 4), cudaMemcpy(x, values, 4 * count, cudaMemcpyHostToDevice);
    add<<<1, count>>>(x, x + count);
    cudaMemcpy(&total, x + count, 4, cudaMemcpyDeviceToHost);
    return total;
}
int main() { launch<float>(0, 0, 1, 1, 0); }
"""


def drafted(cli, *words):
    Path("all.cu").write_text(LAUNCHERS)
    result = cli("new", "all.cu", *words, "--output", "case")
    assert result.status == 0, result.err
    return spec_in("case/case.yaml")


def test_a_kernels_launcher_is_drafted_as_a_call_that_checks_once_filled_in(cli):
    spec = drafted(cli, "negate")
    assert (spec["call"], spec["variants"]) == (
        "launch<float>(in_, out, n, threads, stream)",
        {"threads": [256]},
    )
    assert (spec["inputs"], spec["outputs"]) == ({"in_": "float32[n]"}, {"out": "float32[n]"})
    path = Path("case/case.yaml")
    path.write_text(path.read_text().replace("out: TODO", "out: -in_"))
    assert cli("check").status == 0


def test_host_arrays_and_a_result_are_recognised(cli):
    spec = drafted(cli, "total_of")
    assert spec["call"] == "result = total_of(host(values), count)"
    assert (spec["inputs"], spec["outputs"]) == ({"values": "int32[count]"}, {"result": "int32[1]"})


def test_no_macro_or_derived_pointer_hides_a_use_and_an_enum_gets_a_value(cli):
    spec = drafted(cli, "pairs", "-o", "cuda_nvcc_options=-I include -DFAST")
    assert (spec["launch"]["kernel"], spec["options"]) == (
        "pairs<Sign::PLUS>",
        ["-I", "../include", "-DFAST"],
    )
    assert (spec["inputs"], spec["outputs"]) == (
        {"from_": "float32[n]"},
        {"to": "float32[n]", "sums": "float32[n] = 0"},
    )


def test_a_missing_library_header_comes_with_its_wheel(cli):
    Path("k.cu").write_text("#include <cudnn_of_the_future.h>")
    assert "pip install nvidia-cudnn-cu1" in cli("new", "k.cu").err
