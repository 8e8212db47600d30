from pathlib import Path

import pytest
from msgspec.structs import replace

from cuda_harness.build import Program, UnknownName, compile_ptx
from cuda_harness.build.declarations import declarations
from cuda_harness.errors import CaseError

TILED = "outer::inner::tiled<double, 96>"
KINDS = Program(
    Path(__file__).with_name("kinds.cu"),
    kernels=("plain", TILED, "hidden", "fill"),
    symbols=("outer::inner::table",),
    defines=(("ELEMENT", "decltype(max(1u, 2u))"),),  # With a comma, at which -D would cut it.
    options=("-gencode", "arch=compute_52,code=sm_52"),  # As pasted from a Makefile.
)


@pytest.fixture(scope="module")
def compiled():
    return compile_ptx(KINDS, "80", debug=True)


@pytest.mark.parametrize(
    ("kernel", "parameters"),
    [
        ("plain", {0: "const float*", 8: "unsigned long", 16: "bool", 17: "unsigned char", 18: "__half"}),
        (TILED, {0: "double*", 8: "struct<16 bytes>"}),
        (
            "hidden",
            {0: "const float4*", 8: "__nv_bfloat162*", 16: "void*", 24: "struct<0 bytes>*", 32: "int*"},
        ),
        ("fill", {0: "unsigned int*"}),
    ],
)
def test_each_parameters_real_type_and_offset(compiled, kernel, parameters):
    assert {each.offset: str(each.type) for each in compiled.kernels[kernel].parameters} == parameters


def test_a_template_is_instantiated_with_its_bounds_and_shared_arrays(compiled):
    kernel = compiled.kernels[TILED]
    assert (kernel.max_threads, kernel.shared_arrays) == (96, (96 * 8,))


def test_a_symbol_has_its_size_and_element_type(compiled):
    table = compiled.symbols["outer::inner::table"]
    assert (table.nbytes, table.type.dtype) == (12, "int16")


def test_the_kernels_and_host_functions_of_a_source_are_listed_with_their_parameters_names():
    found = [
        (each.name, [p.name for p in each.template], [p.name for p in each.parameters])
        for each in declarations(KINDS)
    ]
    assert found == [
        ("plain", [], ["x", "n", None, "mode", "scale"]),
        ("outer::inner::tiled", ["T", "BLOCK"], ["x", "pair"]),
        ("hidden", [], ["vectors", "pairs", "bytes", None, "rows"]),
        ("fill", [], ["target"]),
        ("overloaded", [], [None]),
        ("overloaded", [], [None]),
        ("main", [], []),
    ]


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("plane", "Did you mean 'plain'?"),
        ("tiled", "Give the full C++ name"),
        ("overloaded", "is overloaded"),
    ],
)
def test_a_name_that_means_no_one_kernel_gets_the_way_out(name, hint):
    with pytest.raises(UnknownName) as raised:
        compile_ptx(replace(KINDS, kernels=("fill", name)), "80", debug=True)
    assert raised.value.name == name
    assert hint in raised.value.hint


def test_a_device_function_is_not_a_kernel():
    with pytest.raises(CaseError, match="helper is not a kernel"):
        compile_ptx(replace(KINDS, kernels=("helper",)), "80", debug=True)
