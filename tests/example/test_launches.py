"""Arguments reach the kernel as C would pass them, and a refused launch names its limit."""

from pathlib import Path

import pytest

from cuda_harness.findings import Verdict

SOURCE = Path(__file__).with_name("plumbing.cu")


def test_templates_structs_and_symbols_work_and_device_variables_are_reset(lab):
    spec = """
        variants: {N: [4]}
        inputs:
          x: float32[N]
        outputs:
          z: float32[N]
        symbols:
          offsets: 10 * x
        launch:
          kernel: shapes::apply<$N>
          grid: 1
          block: 1
          args: True, struct(int8(5), x, float64(0.5)), z
        expect:
          z: -(0.5 * x + 5) + 10 * x + 3
    """
    case = lab.case(spec, SOURCE)
    assert [lab.examine(case, seed=seed).verdict for seed in range(2)] == [Verdict.PASS] * 2


def bounded(lab, grid="1", block="64", shared="256"):
    spec = f"""
        outputs:
          z: float32[1]
        launch:
          kernel: bounded
          grid: {grid}
          block: {block}
          shared: {shared}
          args: z
        expect:
          z: 1
    """
    return lab.examine(lab.case(spec, SOURCE))


@pytest.mark.parametrize(
    ("geometry", "words"),
    [
        ({"grid": "0"}, "the grid is empty: grid.x is 0"),
        ({"grid": "1, 65536"}, "grid.y is 65536, over the device's limit of 65535"),
        ({"block": "1, 1, 65"}, "block.z is 65, over the device's limit of 64"),
        ({"block": "33, 32"}, "the block has 1056 threads, over the device's limit of 1024"),
        ({"block": "65"}, "over the kernel's limit of 64 (its __launch_bounds__)"),
        ({"shared": "300_000"}, "shared memory is 300000 dynamic bytes, over the device's limit"),
    ],
)
def test_a_broken_limit_is_named(lab, geometry, words):
    (finding,) = bounded(lab, **geometry).findings
    assert finding.verdict is Verdict.INVALID_LAUNCH
    assert words in finding.message


def test_shared_memory_above_48_kib_is_opted_in_to(lab):
    reply = bounded(lab, shared="60_000")
    assert (reply.verdict, reply.dropped) == (Verdict.PASS, {})


def test_the_search_learns_the_block_of_a_launch_loop(cpu_lab):
    source = """
        __global__ void ones(float* z, int n) {
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) z[i] = 1;
        }
    """
    reference = """
        def rounded_down(b, n):
            yield dict(kernel="ones", grid=max(1, n // 192), block=192, args=(b.z, n))
    """
    spec = """
        sizes: {n: {min: 1, max: 10_000}}
        outputs:
          z: float32[n]
        launch: rounded_down(buffers, n)
        expect:
          z: 1
    """
    record = cpu_lab.search(cpu_lab.case(spec, source, reference))
    assert (record.smallest.sizes, record.pattern) == ({"n": 193}, "n > 192 and n % 192 != 0")


def test_a_launch_loop_sees_an_input_that_the_kernel_changed(lab):
    reference = """
        def until_scribbled(b):
            while b.x[2] != 100:
                yield dict(kernel="scribble", grid=1, block=4, args=(b.x, b.z, 2))
    """
    spec = """
        inputs:
          x: float32[4]
        outputs:
          z: float32[4]
        launch: until_scribbled(buffers)
        expect:
          z: x
    """
    assert lab.examine(lab.case(spec, SOURCE, reference)).verdict is Verdict.INPUT_MODIFIED
