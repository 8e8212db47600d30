"""The forms that `call` takes, and what is said of one that is wrong."""

from pathlib import Path

import pytest

from cuda_harness.errors import CaseError
from cuda_harness.example.request import DataKind
from cuda_harness.spec import load_case

SOURCE = Path(__file__).with_name("functions.cu")
SPEC = """
sizes: {{n: [5]}}
let: {{T: float32, {let}}}
inputs:
  x: float32[n]
  k: int32[n]
scratch:
  y: float32[n]
  z: int32[n]
  best: float64[1]
  at: int32[1]
call: {call}
expect: {expect}
"""


def examine(lab, call, expect="{}", let=""):
    case = lab.case(SPEC.format(call=call, expect=expect, let=let), SOURCE)
    return lab.examine(case, {"n": 5}, kinds=(DataKind.MIXED,))


@pytest.mark.parametrize(
    ("call", "expect"),
    [
        ("[overloaded(x, y, n), overloaded(k, z, n)]", "{y: 2 * x, z: 3 * k}"),
        (
            "\n  - ops::scale(x, y, n);\n  - ops::scale<$T>(y[1:], y[1:], n - 1, 0.25)",
            "{'y[1:]': 'x[1:] / 2'}",
        ),
        ("by_value(x, y, n, struct(float32(2), float32(1)), 1, None)", "{y: 1 - 2 * x}"),
        (
            "\n  - y = download(x, n)\n  - best, at = largest(host(y), n)",
            "{y: x, best: x.max(), at: x.argmax()}",
        ),
        ("fill_host(host(y), n, host(at))", "{y: 1, at: n}"),
    ],
)
def test_a_call_gets_its_arguments_and_gives_its_results(lab, call, expect):
    reply = examine(lab, call, expect)
    assert (reply.verdict, reply.dropped) == ("pass", {}), reply


def test_work_must_go_on_the_stream_that_was_given(lab):
    assert examine(lab, "on_a_stream(x, y, n, stream, False)", "{y: 2 * x}").verdict == "pass"
    reply = examine(lab, "on_a_stream(x, y, n, stream, True)", "{y: 2 * x}")
    assert (reply.verdict, "which the caller's earlier work writes" in reply.findings[0].message) == (
        "race",
        True,
    )


@pytest.mark.parametrize(("factor", "unexcused"), [(2, []), (3, ["wrong-value"])])
def test_the_wrong_stream_on_record_does_not_excuse_wrong_values(cpu_lab, factor, unexcused):
    spec = SPEC.format(call="on_a_stream(x, y, n, stream, True)", expect=f"{{y: {factor} * x}}", let="")
    case = cpu_lab.case(spec + "known_failures: [{reason: on record, verdict: race, at: <<<}]", SOURCE)
    reply = cpu_lab.examine(case, {"n": 5}, kinds=(DataKind.MIXED,))
    assert "race" in [each.verdict for each in reply.findings]
    assert [each.verdict for each in reply.findings if each.fails] == unexcused


def test_a_name_of_the_case_wins(cpu_lab):
    assert (
        examine(cpu_lab, "on_a_stream(x, y, n, stream, True)", "{y: 2 * x}", let="stream: 0").verdict
        == "pass"
    )


@pytest.mark.parametrize(
    ("call", "verdict", "words"),
    [
        (
            "fill_host(host(y), n + 1, host(at))",
            "out-of-bounds-write",
            "fill_host wrote past the end of host(y)",
        ),
        ("fill_host(host(y), n - 1, host(at))", "unwritten-output", "1 of 5 elements of y was never written"),
        ("fill_host(host(x), n, host(at))", "input-modified", "of the input x changed"),
        ("gives_up()", "host-error", "the host code returned cudaErrorNotSupported"),
    ],
)
def test_what_host_code_does_by_itself_is_judged_too(cpu_lab, call, verdict, words):
    reply = examine(cpu_lab, call, "{y: 1}")
    assert (reply.verdict, words in reply.findings[0].message) == (verdict, True), reply


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("dowload(x, n)", "Did you mean 'download'?"),
        ("affine(x, y, n, 1, 0)", "it is a kernel"),
        ("download(x)", "too few arguments"),
        ("y = download(k, n)", "argument 1 is a int32 buffer, but the function takes const float*"),
        ("z = download(x, n)", "download returns float, which z (int32) cannot hold"),
        ("takes_a_string(x)", "argument 1 is a class that owns memory"),
        ("needs_another_file()", "nothing defines elsewhere(), which the host code calls, at functions.cu:"),
        ("x = download(x, n)", "the result 'x' is not an output"),
        ("download(x, m)", "unknown name 'm'"),
        ("download", "expected a call of a function"),
        ("affine<<<1, 32>>>(x)", "this launches a kernel"),
        ("gives_up()\nsymbols: {a: 1}", "`symbols` does not go with `call`"),
    ],
)
@pytest.mark.long
def test_a_wrong_call_is_an_error_that_names_the_cause(cpu_lab, call, words):
    with pytest.raises(CaseError) as error:
        examine(cpu_lab, call)
    assert words in str(error.value)


def test_several_files_are_compiled_apart_and_linked(lab):
    own = "static __global__ void put(int* z) {{ *z = {}; }}\n"
    files = {
        "one.cu": own.format(1) + "void one(int* z) { put<<<1, 1>>>(z); }",
        "two.cu": own.format(2) + 'void one(int*); extern "C" int step(int);\n'
        "static void two(int* z) { one(z), put<<<1, 1>>>(z + step(0)); }",
        "step.c": "#include <stdlib.h>\nint step(int new) { char* p = malloc(1); free(p); return new + 1; }",
        "case.yaml": "source: [step.c, one.cu, two.cu]\n"
        "outputs: {z: 'int32[2]'}\ncall: two(z)\nexpect: {z: '[1, 2]'}",
    }
    for name, text in files.items():
        (lab.folder / name).write_text(text)
    assert lab.examine(load_case(lab.folder / "case.yaml")).verdict == "pass"


@pytest.mark.gpu
def test_code_that_calls_cublas_is_judged_by_its_values(gpu_lab):
    source = """
        #include <cublas_v2.h>
        void scale(float* y, int n, float factor) {
            cublasHandle_t handle;
            cublasCreate(&handle), cublasSscal(handle, n, &factor, y, 1), cublasDestroy(handle);
        }
    """
    spec = "outputs: {{y: 'float32[9] = ...'}}\ncall: scale(y, {}, 3)\nexpect: {{y: 3 * y}}"
    records = [gpu_lab.search(gpu_lab.case(spec.format(count), source), timeout=30) for count in (9, 8)]
    assert [record.outcome for record in records] == ["passed", "failed"]
    assert "the stand-in runtime lacks cublasSscal" in records[0].not_run[0]
