"""What can be known of the checked GPU builds without a GPU: that the real ptxas takes them."""

from pathlib import Path

import pytest

from cuda_harness.build import Program, compile_ptx
from cuda_harness.errors import Unsupported
from cuda_harness.instrument import checked_build
from tests.bounds.test_accesses import BUGS, INNOCENT, SOURCE


@pytest.mark.parametrize("optimized", [False, True])
@pytest.mark.parametrize("arch", ["80", "90"])
def test_every_kind_of_access_assembles(arch, optimized):
    compiled = compile_ptx(Program(SOURCE, (*BUGS, *INNOCENT, "prints")), arch, debug=not optimized)
    build = checked_build(compiled, arch, optimized)
    assert build.cubin.startswith(b"\x7fELF")
    assert {array.label for array in build.variables} == {"ones", "staging"}
    assert {Path(place.file) for place in build.places if place} == {SOURCE}


def test_an_instruction_that_cannot_be_checked_is_refused_by_name(tmp_path):
    source = tmp_path / "texture.cu"
    source.write_text("__global__ void k(cudaTextureObject_t t, float* z) {\n*z = tex1Dfetch<float>(t, 0); }")
    with pytest.raises(Unsupported, match=r"tex\..* at .*texture.cu:2 cannot be bounds-checked"):
        checked_build(compile_ptx(Program(source, ("k",)), "90", debug=False), "90", optimized=True)
