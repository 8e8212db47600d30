"""The parser loses nothing that the real ptxas can see."""

from pathlib import Path

import pytest

from cuda_harness import ptx
from cuda_harness.build import Program, compile_ptx
from cuda_harness.build.compiled import read_ptx
from cuda_harness.build.toolchain import run_tool, toolchain
from tests.bounds.test_accesses import BUGS, INNOCENT, SOURCE
from tests.lab import line_of


def compiled(debug):
    return compile_ptx(Program(SOURCE, (*BUGS, *INNOCENT, "prints")), "80", debug)


@pytest.mark.parametrize("debug", [False, True])
def test_rendered_ptx_assembles_and_keeps_every_instruction(debug, tmp_path):
    module = ptx.parse(read_ptx(Path(compiled(debug).folder)))
    (tmp_path / "k.ptx").write_text(text := ptx.render(module))
    assembled = run_tool(toolchain().nvcc, "-cubin", "-arch=sm_80", "k.ptx", cwd=tmp_path)
    assert assembled.returncode == 0, assembled.stdout

    def instructions(module):
        return {
            name: [each.name for each in function.instructions] for name, function in module.functions.items()
        }

    assert instructions(ptx.parse(text)) == instructions(module)


def test_inlined_library_code_is_charged_to_the_users_line():
    build = compiled(debug=False)
    function = build.module().functions[build.kernels["library_load"].entry]
    (load,) = (each for each in function.instructions if each.name.startswith("ld.global.nc"))
    assert (Path(load.location.file), load.location.line) == (SOURCE, line_of(SOURCE, "// library_load"))
