import subprocess
import sys

import pytest

PROGRAM = r"""
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <length.h>

__global__ void sum(const int* x, int* total, int used) {
    __shared__ int part[32];
    if (threadIdx.x < LENGTH) part[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    const int mine = part[threadIdx.x];
    if (threadIdx.x < used) atomicAdd(total, mine);
    if (!threadIdx.x) printf("from the kernel\n");
}

int main(int argc, char** argv) {
    int values[LENGTH + 1] = {}, *x, total;
    for (int i = 0; i < LENGTH; ++i) scanf("%d", values + i);
    cudaMalloc(&x, sizeof values);
    cudaMemcpy(x, values, sizeof values, cudaMemcpyHostToDevice);
    sum<<<1, 32>>>(x, x + LENGTH + !strcmp(argv[1], "strays"), LENGTH + !strcmp(argv[1], "adds garbage"));
    cudaMemcpy(&total, x + LENGTH, sizeof total, cudaMemcpyDeviceToHost);
    printf("total %d\n", total);
    if (!strcmp(argv[1], "captures")) cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal);
    if (!strcmp(argv[1], "exits")) exit(7);
    if (argc > 2 && !strcmp(argv[2], "in a thread")) std::thread([&] { exit(argc > 3 ? *x : 0); }).join();
    cudaFree(x);
    return argc - 2;
}
"""
GARBAGE_COUNT = """
__global__ void look(const int* count) {
    for (int i = 0; i < *count; i++) {}
}

int main() {
    int* count;
    cudaMalloc(&count, sizeof *count);
    look<<<1, 1>>>(count);
    return cudaFree(count);
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("program")
    (path / "my include").mkdir()
    (path / "my include/length.h").write_text("#define LENGTH (HALF + HALF)")
    (path / "sum.cu").write_text(PROGRAM)
    (path / "count.cu").write_text(GARBAGE_COUNT)
    (path / "kernel.cu").write_text("__global__ void k() {}")
    return path


@pytest.fixture
def run(folder):
    def run(*words, file="sum.cu", backend="auto"):
        flags = ["-I", "my include", "-DHALF=2", "-arch=sm_86", "-o", "sum", f"--cuda-backend={backend}"]
        command = [sys.executable, "-m", "cuda_harness.cli", "run", "-O3", file, *flags, "--", *words]
        return subprocess.run(command, cwd=folder, input="1 2 3 4", capture_output=True, text=True)

    return run


def test_a_program_keeps_its_input_its_output_and_its_status(run, backend):
    result = run("is right", "-x", "--", backend=backend)
    assert (result.returncode, result.stdout) == (2, "from the kernel\ntotal 10\n")
    assert "no findings in 1 launch" in result.stderr.splitlines()[-1]
    assert ("races, barriers and uninitialised reads were not checked" in result.stderr) == (backend == "gpu")


def test_an_exit_is_the_programs_own_affair_and_a_leak_is_noted(run):
    result = run("exits")
    assert (result.returncode, "note: x is never freed: 20 bytes (sum.cu:20)" in result.stderr) == (7, True)


def test_a_finding_is_printed_as_in_a_test(run, backend):
    result = run("strays", backend=backend)
    assert (result.returncode, result.stdout) == (1, "from the kernel\ntotal 0\n")
    assert "out-of-bounds-write: sum wrote x[5], but x is 20 bytes" in result.stderr
    assert "  sum.cu:13\n    13 |     if (threadIdx.x < used) atomicAdd(total, mine);" in result.stderr


def test_no_thread_can_end_the_program_in_silence(run):
    assert run("strays", "in a thread").returncode == 1
    crashed = run("is right", "in a thread", "that crashes")
    assert (crashed.returncode, "host-error: the program crashed with SIG" in crashed.stderr) == (1, True)


def test_an_uninitialised_read_counts_only_if_it_reaches_memory(run):
    harmless, harmful = run("is right"), run("adds garbage")
    assert (harmless.returncode, harmful.returncode) == (0, 1)
    assert "note: sum read part[4] before anything wrote it" in harmless.stderr
    assert "uninitialized-read: sum read part[4]" in harmful.stderr
    assert harmful.stdout == "from the kernel\ntotal 9\n"


def test_an_uninitialised_read_counts_too_if_other_garbage_would_cause_a_fault(run):
    result = run(file="count.cu")
    assert (result.returncode, "uninitialized-read: look read count[0]" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (
            "sum.cu",
            "to its end: the stand-in runtime lacks cudaStreamBeginCapture, at sum.cu:25",
        ),
        ("kernel.cu", "the program has no main"),
        ("sun.cu", "Did you mean 'sum.cu'?"),
        ("sum.txt", "name a .cu file"),
    ],
)
def test_what_cannot_be_built_or_checked_exits_with_2(run, file, words):
    result = run("captures", file=file)
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr
