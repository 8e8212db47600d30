import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from cuda_harness.build.toolchain import find_tool, run_tool, toolchain
from tests.runner.test_special_data import LOGISTIC, SOURCE

pytestmark = pytest.mark.long
SAMPLES = Path(__file__).with_name("samples")
CASES = Path(__file__).parents[2] / "cases"
EVERYTHING = f"{SAMPLES}/everything/case.yaml::everything[SKIP-{{}}]"
FAULTS = f"{SAMPLES}/faults/case.yaml::faults[FAULT-{{}}]"
STAR = f"{CASES}/breadth_first_search/case.yaml::breadth_first_search[GRAPH-star-BLOCK-128]"


@pytest.fixture
def export(cli):
    """Gives the two commands that `repro` prints: to build the program, and to show its fault."""

    def run(test, at, backend="cpu"):
        result = cli("repro", test, "--cuda-at", at, "--cuda-backend", backend, "--output", "out.cu")
        assert result.status == 0, result.err
        return [shlex.split(line, comments=True) for line in re.findall(r"^  (.*)", result.out, re.M)]

    return run


def build(command):
    result = run_tool(*command)
    assert result.returncode == 0, result.stdout
    return result.stdout


def run_on_gpu(export, test, at):
    build_command, show = export(test, at, "gpu")
    build(build_command)
    if show[0] == "compute-sanitizer" and not (show := [find_tool(show[0]), *show[1:]])[0]:
        pytest.skip("compute-sanitizer is not installed")
    return run_tool(*show)


def test_a_source_with_headers_and_a_main_of_its_own_links(export):
    command, _ = export(EVERYTHING.format(0), "m=3,k=30000")
    assert "--use_fast_math" in command
    assert str(SAMPLES) not in Path("out.cu").read_text() + " ".join(command)
    assert Path("out.initial_A.bin").stat().st_size == 3 * 30000 * 4
    assert "repro" not in build(command)  # No warning about our part of it.
    text = Path("out.cu").read_text()
    assert "{repro::by_value({int8_t(7), d_A, 3, 30000}), 0.1, d_sum, nullptr}" in text
    assert "60000, {d_x.start + 4, d_halves, int64_t(2), uint16_t(14336) /* 0.5 */, d_count}" in text
    assert '{"sum[\\"sum\\"]", 8, {3}, {16}}' in text
    assert '{"halves[:count[0]]", 0, {2}, {2}}' in text
    assert "does not compare the values of np.sort(halves[:m - 1])." in text


def test_a_launch_loop_is_replayed_with_what_the_host_wrote(export):
    command, _ = export(STAR, "n=5")
    build(command)
    steps = re.findall(r"d_(\w+)\.write|repro::launch\(::(\w+)", Path("out.cu").read_text())
    assert [buffer or kernel for buffer, kernel in steps] == [
        *("depth", "queues", "next_size", "expand"),
        *("next_size", "expand") * 2,
    ]


def test_the_reproduce_line_exports_the_data_that_fails(cli):
    test = FAULTS.format("starts_at_zero")
    command = [sys.executable, "-m", "pytest", test, "--cuda-at=n=50", "--cuda-seed=7", "--cuda-backend=cpu"]
    failure = subprocess.run(command, capture_output=True, text=True).stdout
    result = cli("repro", *shlex.split(re.search(r"^Reproduce: pytest (.*)", failure, re.M)[1]), "--runxfail")
    assert (result.status, result.err) == (0, "")
    text = Path("faults.repro.cu").read_text()
    numbers = [
        float(n) for n in re.findall(r"(\S+)f[,}]", re.search(r"initial_x\[\] = (.*?);", text, re.S)[1])
    ]
    assert len(numbers) == 50
    assert max(numbers) < 0
    assert max(numbers) == pytest.approx(float(re.search(r"is 0, expected (\S+)", failure)[1]))
    build([*toolchain().linking_command, "faults.repro.cu"])  # With no flag at all.


def test_an_example_that_passes_is_exported_with_a_warning(cli):
    for _ in range(2):  # An earlier export may be replaced.
        result = cli("repro", FAULTS.format("none"), "--cuda-at", "n=3", "--cuda-backend=cpu")
        assert result.status == 0
        assert "this example passes here" in result.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([SAMPLES / "faults"], "has 5 tests. Name one:"),
        ([SAMPLES], "holds 2 specs: name one"),
        ([FAULTS.format("rase")], "Did you mean 'faults[FAULT-race]'?"),
        ([FAULTS.format("race")], "give this case's sizes: --cuda-at n=N"),
        ([FAULTS.format("race"), "--cuda-at", "n"], "'n' is not NAME=INTEGER"),
        ([FAULTS.format("race"), "--cuda-at", "n=13"], "do not meet this condition"),
        ([FAULTS.format("race"), "--cuda-at", "n=999", "--cuda-memory", "1k"], "raise --cuda-memory"),
        ([FAULTS.format("race"), "--cuda-at", "n=1", "--output", "mine.cu"], "is not an earlier export"),
        ([__file__], "is not a spec"),
    ],
)
def test_a_bad_request_says_why_and_writes_nothing(cli, words, message):
    Path("mine.cu").write_text("mine")
    result = cli("repro", *words)
    assert result.status == 2
    assert message in result.err
    assert [(path.name, path.read_text()) for path in Path().glob("*.cu")] == [("mine.cu", "mine")]


def test_the_support_code_packs_and_compares_on_the_host(tmp_path):
    build(
        [*toolchain().linking_command, Path(__file__).with_name("support_test.cu"), "-o", tmp_path / "test"]
    )
    assert run_tool(tmp_path / "test").stdout.splitlines() == [
        "struct: same bytes",
        "halves: 0 of 6 elements are wrong",
        "bfloats: 0 of 2 elements are wrong",
        "big[0] is 9007199254740993, expected 9007199254740992",
        "big: 1 of 1 elements are wrong",
        "columns[1][0] is 2, expected 2.5",
        "columns[1][1] is nan, expected 4",
        "columns: 2 of 4 elements are wrong",
        "infinite[0] is 1, expected inf",
        "infinite: 1 of 1 elements are wrong",
    ]


@pytest.mark.gpu
@pytest.mark.hardware
@pytest.mark.parametrize(
    ("test", "at"),
    [
        (EVERYTHING.format(0), "m=3,k=30000"),
        (STAR, "n=700"),
        (f"{CASES}/bitonic_sort", "n=300"),
        (f"{CASES}/stream_compaction", "n=1000"),
        (f"{CASES}/csr_product", "rows=9,cols=70"),
    ],
    ids=["everything", "search", "sort", "compaction", "csr"],
)
def test_a_right_kernel_passes_in_its_export(export, test, at):
    result = run_on_gpu(export, test, at)
    assert result.returncode == 0, result.stdout
    assert re.search(r": 0 of [1-9]\d* elements are wrong", result.stdout)


@pytest.mark.gpu
@pytest.mark.hardware
@pytest.mark.parametrize(
    ("test", "at", "shown"),
    [
        (EVERYTHING.format(1), "m=3,k=5", 'sum["row"][2] is -1, expected 2'),
        (FAULTS.format("starts_at_zero"), "n=50", "result[0] is 0, expected -"),
        (FAULTS.format("reads_past_the_end"), "n=128", "Invalid __global__ read of size 4"),
        (FAULTS.format("race"), "n=5", "Race reported between"),
        (FAULTS.format("huge_block"), "n=5", "the launch was refused"),
    ],
    ids=["unwritten", "wrong-value", "out-of-bounds", "race", "invalid-launch"],
)
def test_the_printed_commands_show_the_fault(export, test, at, shown):
    assert shown in run_on_gpu(export, test, at).stdout


CALLS = """
source: {}
sizes: {{n: [5]}}
inputs: {{x: "float32[n]"}}
outputs: {{y: "float32[n]", z: "float32[n]", at: "int32[1]", best: "float32[1]"}}
scratch: {{count: "int32[1]"}}
call:
  - by_value(x, y, n, struct(float32(2), float32(1)), 1, None)
  - fill_host(host(z), n, host(count))
  - on_a_stream(z, z, n - 1, stream, False)
  - ops::scale(z[n - 1:], z[n - 1:], 1, {})
  - best, at = largest(host(x), n)
expect: {{y: 1 - 2 * x, z: 2, at: x.argmax(), best: x.max()}}
"""


def write_calls(factor):
    Path("case.yaml").write_text(CALLS.format(SAMPLES.parents[1] / "host/functions.cu", factor))


def test_calls_are_exported_as_calls(export):
    write_calls(3.0)
    command, _ = export("case.yaml", "n=5")
    build(command)
    assert "const auto [repro_best, repro_at] = ::largest(" in Path("out.cu").read_text()


@pytest.mark.gpu
@pytest.mark.hardware
@pytest.mark.parametrize(("factor", "status"), [(2.0, 0), (3.0, 1)])
def test_exported_calls_give_the_cases_verdict(export, factor, status):
    write_calls(factor)
    assert run_on_gpu(export, "case.yaml", "n=5").returncode == status


def test_a_cautions_reproduce_line_exports_its_extreme_data(cli):
    Path("case.yaml").write_text(f"{LOGISTIC}source: {SOURCE}\n")
    command = [sys.executable, "-m", "pytest", "case.yaml", "-k", "BAD-1", "--cuda-backend=cpu"]
    summary = subprocess.run(command, capture_output=True, text=True).stdout
    words = shlex.split(re.search(r"Reproduce: pytest (.*)", summary)[1])
    result = cli("repro", *words, "--cuda-backend=cpu", "--output", "out.cu")
    assert (result.status, result.err) == (0, "")
    assert "wrong-value: y[0] is nan, expected 1" in result.out
    assert "data: huge" in Path("out.cu").read_text()
    build(shlex.split(re.search(r"^  (.*)", result.out, re.M)[1]))
