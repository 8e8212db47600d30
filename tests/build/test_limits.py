"""What no GPU would build or launch, and the toolkit's own limits."""

import pytest

from cuda_harness.backends.limits import threads_with
from cuda_harness.build.toolchain import toolchain
from cuda_harness.errors import CaseError, Unavailable
from cuda_harness.findings import Check, Verdict

SPEC = """
sizes: {{threads: [1]}}
options: [{options}]
inputs:
  x: float32[1024]
outputs:
  z: float32[1024]
launch: {{kernel: k, grid: 1, block: threads, args: "x, z"}}
expect:
  z[0]: {value}
"""
KERNEL = "{before}\n__global__ void k(const float* x, float* z) {{\nint t = threadIdx.x;\n{body}\n}}"
HUNGRY = """
float kept[160], sum = 0;
_Pragma("unroll") for (int i = 0; i < 160; ++i) kept[i] = ((volatile const float*)x)[i];
_Pragma("unroll") for (int i = 160; i--;) sum += kept[i] * ((volatile const float*)x)[i];
z[t] = sum;
"""


def examine(lab, body, before="", threads=32, value="x[0]", options=""):
    case = lab.case(SPEC.format(value=value, options=options), KERNEL.format(before=before, body=body))
    return lab.examine(case, {"threads": threads})


def through_shared(count):
    return f"__shared__ float s[{count}]; s[t] = x[t]; __syncthreads(); z[t] = s[t + int(x[t] / 100)];"


def test_static_shared_memory_ends_at_48_kib(lab):
    assert examine(lab, through_shared(12288)).verdict is Verdict.PASS
    with pytest.raises(CaseError, match=r"ptxas cannot build it: .* too much shared data"):
        examine(lab, through_shared(12289))


def test_constant_memory_ends_at_64_kib_and_is_checked_up_to_there(lab):
    body = "z[t] = x[t] + table[0] + table[{} + t] - 3;"
    table = "__constant__ float table[{}] = {{3}};"
    reply = examine(lab, body.format(14968), table.format(15000))
    assert (reply.verdict, reply.dropped) == (Verdict.PASS, {})
    reply = examine(lab, body.format(14969), table.format(15000))
    assert (reply.verdict, Check.BOUNDS in reply.checks) == (Verdict.OUT_OF_BOUNDS_READ, True)
    with pytest.raises(CaseError, match="too much global constant data"):
        examine(lab, body.format(0), table.format(16385))


def test_inline_ptx_that_ptxas_refuses_is_an_error(lab):
    with pytest.raises(CaseError, match="ptxas cannot build it"):
        examine(lab, 'asm volatile("bar.sync 16;"); z[t] = x[t];')


@pytest.mark.parametrize(
    "backend", ["cpu", pytest.param("gpu", marks=[pytest.mark.gpu, pytest.mark.hardware])]
)
def test_registers_limit_the_block(lab):
    value = "(x[:160] ** 2).sum()"
    assert examine(lab, HUNGRY, threads=256, value=value).verdict is Verdict.PASS
    reply = examine(lab, HUNGRY, threads=1024, value=value)
    assert reply.verdict is Verdict.INVALID_LAUNCH
    assert "registers each" in reply.findings[0].message
    capped = examine(lab, HUNGRY, threads=1024, value=value, options="-maxrregcount=64")
    assert capped.verdict is Verdict.PASS


@pytest.mark.gpu
@pytest.mark.hardware
@pytest.mark.parametrize("registers", [65, 72, 81, 100, 129, 150])
def test_the_largest_block_for_some_registers_is_the_drivers(gpu_lab, registers):
    reply = examine(gpu_lab, HUNGRY, threads=1024, options=f"-maxrregcount={registers}")
    *_, limit, used, _, _ = reply.findings[0].message.split()
    assert int(limit) == threads_with(int(used.strip("(")))


def test_a_build_for_hopper_is_owned_up_to(cpu_lab):
    body = "#if __CUDA_ARCH__ >= 900\nz[t] = __CUDA_ARCH__;\n#else\nz[t] = misspelt;\n#endif"
    (warning,) = examine(cpu_lab, body, value=900).audit.warnings
    assert warning.startswith(
        "compiled for sm_90a, with __CUDA_ARCH__ 900, since it does not build for sm_80"
    )
    assert warning.endswith('kernel.cu:7: compile error: identifier "misspelt" is undefined')


def test_a_users_own_debug_flag_draws_no_warning_from_nvcc(lab):
    assert examine(lab, "z[t] = 1;", value=1, options="-G, -Werror, all-warnings").verdict is Verdict.PASS


def test_pycudas_complex_numbers_need_no_flag(lab):
    body = "pycuda::complex<float> c(x[t], 1); z[t] = abs(exp(c) * conj(c) + pycuda::polar(2.f, c.real()));"
    value = "abs(np.exp(x[0] + 1j) * (x[0] - 1j) + 2 * np.exp(1j * x[0]))"
    assert examine(lab, body, "#include <pycuda-complex.hpp>", value=value).verdict is Verdict.PASS


def test_a_gpu_gets_the_newest_architecture_that_it_can_run():
    assert [toolchain().arch_for("GPU", *capability) for capability in [(8, 6), (9, 0), (9, 9)]] == [
        "86",
        "90",
        "90",
    ]


@pytest.mark.parametrize(
    ("capability", "cure"),
    [((99, 0), "put a newer CUDA toolkit first"), ((3, 7), "no supported toolkit can")],
)
def test_a_gpu_that_nvcc_cannot_build_for_is_refused_with_the_cure(capability, cure):
    with pytest.raises(Unavailable, match=f"cannot build for the X1 .*: {cure}"):
        toolchain().arch_for("X1", *capability)


def test_volta_needs_cuda_12():
    if toolchain().major == 12:
        assert toolchain().arch_for("V100", 7, 0) == "70"
    else:
        with pytest.raises(Unavailable, match="put a CUDA 12 toolkit first"):
            toolchain().arch_for("V100", 7, 0)
