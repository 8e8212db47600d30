"""What can be known of the checked GPU builds without a GPU: that the real ptxas takes them."""

import ctypes
from pathlib import Path

import pytest

from cuda_harness import ptx
from cuda_harness.backends.cpu.translate import translate
from cuda_harness.build import Program, compile_ptx
from cuda_harness.build.toolchain import toolchain
from cuda_harness.errors import Unsupported
from cuda_harness.instrument import checked_build
from tests.bounds.test_accesses import BUGS, INNOCENT, SOURCE
from tests.stand_in.hardware import ptx_in

NEED_VOLTA = ("async_copy", "fragment")
ARCHS = toolchain().architectures
ARCHS = [each for each in ARCHS if each % 10 == 0 or each in (ARCHS[0], ARCHS[-1])]
"""The first of each generation stands for the rest."""
each_arch = pytest.mark.parametrize(
    "arch", [pytest.param(n, marks=() if n in (ARCHS[0], 90, ARCHS[-1]) else pytest.mark.long) for n in ARCHS]
)


def every_access(arch):
    kernels = (name for name in (*BUGS, *INNOCENT, "prints") if arch >= 70 or name not in NEED_VOLTA)
    return Program(SOURCE, tuple(kernels))


@each_arch
def test_the_race_checker_knows_every_instruction_that_nvcc_writes_for_them(arch):
    compiled = compile_ptx(every_access(arch), str(arch), debug=True)
    assert translate(compiled.module(), [kernel.entry for kernel in compiled.kernels.values()]).refused == []


@pytest.mark.parametrize("screening", [False, True])
def test_constant_memory_that_is_nearly_full_leaves_room_for_the_checks(tmp_path, screening):
    source = tmp_path / "k.cu"
    source.write_text("__constant__ int c[15000]; __global__ void k(int* z) { *z = c[*z] + c[1]; }")
    compiled = compile_ptx(Program(source, ("k",)), "80", debug=True)
    assert [array.nbytes for array in checked_build(compiled, "80", screening).variables] == [60000]


@pytest.mark.parametrize("screening", [False, True])
@each_arch
def test_every_kind_of_access_assembles(arch, screening):
    compiled = compile_ptx(every_access(arch), str(arch), debug=True)
    build = checked_build(compiled, str(arch), screening)
    assert build.cubin.startswith(b"\x7fELF")
    assert {array.label for array in build.variables} == {"ones", "staging"}
    assert {Path(at.file) for at in build.sites if at} == {SOURCE}


def test_the_screening_build_has_neither_calls_nor_locals_where_pointers_only_pass_through_them(tmp_path):
    source = tmp_path / "k.cu"
    source.write_text("""
        struct Row { int* start; };
        __device__ int inner(const Row& row) { return *row.start; }
        __device__ int outer(const Row& row) { if (threadIdx.x) return inner(row); return 0; }
        __device__ int outermost(const Row& row) { return outer(row); }
        __global__ void k(int* z) { Row row = {z}; *z = outermost(row); }
    """)
    compiled = compile_ptx(Program(source, ("k",)), "80", debug=True)
    cubin = checked_build(compiled, "80", screening=True).cubin
    text = ptx_in(ctypes.cast(cubin, ctypes.c_void_p).value)
    kernel = ptx.parse(text).functions[compiled.kernels["k"].entry]
    assert not [
        each.name for each in kernel.instructions if each.opcode == "call" or "local" in each.modifiers
    ]


def test_an_instruction_that_cannot_be_checked_is_refused_by_name(tmp_path):
    source = tmp_path / "texture.cu"
    source.write_text("__global__ void k(cudaTextureObject_t t, float* z) {\n*z = tex1Dfetch<float>(t, 0); }")
    with pytest.raises(Unsupported, match=r"tex\..* at .*texture.cu:2 cannot be bounds-checked"):
        checked_build(compile_ptx(Program(source, ("k",)), "90", debug=True), "90", screening=True)
