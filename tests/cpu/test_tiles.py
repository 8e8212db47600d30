"""A read that runtime/tiles.h checks inline must find what the call finds, in random scripts."""

import re
import struct
from pathlib import Path

import numpy as np
import pytest

from cuda_harness.backends.buffer import Buffer
from cuda_harness.backends.cpu.translate import translate
from cuda_harness.backends.emulation import CpuBackend
from cuda_harness.backends.protocol import Conditions, Launch, Pointer
from cuda_harness.build import Program

SOURCE = Path(__file__).with_name("kernels") / "tiled.cu"
READ, WRITE, SYNC_BLOCK, SYNC_HALF, VOTE, RELEASE, ACQUIRE, WRITE_OTHER = range(8)
ACTIONS = 12
THREADS = [0, 1, 2, 16, 32, 33]
BLOCK = 34
WIDTHS = {"uchar1": 1, "uint1": 4, "uint4": 16}
INNER_LOOP_LAST = """
__global__ void sum(int* x, int n) {
    __shared__ int a[8], b[8], c[8], d[8];
    x[0] = a[n];
    for (int i = 0; i < n; i++) {
        x[i] += b[i];
        for (int j = 0; j < n; j++) x[j] += c[j] * d[j];
    }
}
"""


def random_script(rng, width):
    """Most blocks fill the tile first. Then a few threads meet, mostly in reads of one cell."""
    steps = []
    for first in (0, BLOCK):
        fill = WRITE if rng.integers(4) else WRITE_OTHER
        steps += [(fill, first, 0, 1), (fill, first, width, 2), (SYNC_BLOCK, 0, 0, 0)]
    count = rng.integers(4, 24)
    actions = rng.choice(ACTIONS, count, p=rng.dirichlet([8, 2, 1, 1, 3, 1, 1] + [0.2] * (ACTIONS - 7)))
    threads = rng.choice(rng.choice(THREADS, 4) + BLOCK * rng.integers(2), count)
    offsets = rng.choice([0, width, 1, -width, 2 * width], count, p=[0.8, 0.11, 0.03, 0.03, 0.03])
    return [*steps, *zip(actions, threads, offsets, rng.integers(3, size=count), strict=True)]


def readers_then_a_writer(rng, width):
    """Which two of many readers are remembered shows only where some are ordered and some are not."""
    early_reads = [(READ, reader) for reader in rng.choice(THREADS, rng.integers(3))]
    steps = [(WRITE, 0), *early_reads, (SYNC_BLOCK, 0)]
    *readers, writer = np.sort(rng.choice(THREADS, rng.integers(2, 6)))
    steps += [(READ, reader) for reader in readers]
    between = rng.choice([VOTE, RELEASE, SYNC_HALF])
    if between == VOTE:
        writer, steps = readers[0], [*steps, (VOTE, 0)]
    elif between == RELEASE:
        steps += [*((RELEASE, reader) for reader in readers if rng.integers(3)), (ACQUIRE, writer)]
    else:
        writer, steps = 0, [*steps, (SYNC_HALF, 0)]
    steps += [*[(READ, writer)] * rng.integers(3), (WRITE, writer)]
    return [(action, thread, 0, 1) for action, thread in steps]


def play(machine, script, tile_bytes):
    buffers = [
        Buffer("steps", np.array(script, np.int32), is_input=True, unwritten=False),
        Buffer("flag", np.zeros(1, np.int32), is_input=False, unwritten=False),
        Buffer("sums", np.zeros(2 * BLOCK, np.uint32), is_input=False, unwritten=False),
    ]
    pointers = tuple(Pointer(position, index, 0) for index, position in enumerate((0, 16, 24)))
    parameters = struct.pack("<8xi20x", len(script))
    machine.begin(buffers, 0xFF, Conditions(None, 2**31))
    findings = machine.launch(Launch("play", (2, 1, 1), (BLOCK, 1, 1), tile_bytes, parameters, pointers))
    return findings, buffers[-1].array.tolist()


def inline_loads(builds):
    """The width of each, and the mangled name of its array."""
    entries = [kernel.entry for kernel in builds.compiled.kernels.values()]
    translation = translate(builds.compiled.module(), entries)
    names = {region: name for name, region in translation.layout.regions.items()}
    found = re.findall(r"load_tile_u(\d+)\((\d+)", translation.source)
    return [(int(bits) // 8, names[int(region)]) for bits, region in found]


@pytest.mark.parametrize("script_for", [random_script, readers_then_a_writer])
@pytest.mark.parametrize(("cell", "width"), WIDTHS.items())
@pytest.mark.long
def test_inline_reads_find_what_calls_find(cell, width, script_for):
    inline, called = (
        CpuBackend().build(Program(SOURCE, ("play",), defines=(("CELL", cell), ("SEEN", seen))))
        for seen in ("", "disguised")
    )
    assert (inline_loads(inline), inline_loads(called)) == ([(width, "tile")], [])
    rng, races, count = np.random.default_rng(0), 0, 600
    for _ in range(count):
        script, tile_bytes = script_for(rng, width), 2 * width + rng.integers(width)
        findings, sums = play(inline.main, script, tile_bytes)
        assert (findings, sums) == play(called.main, script, tile_bytes), script
        races += any(finding.verdict == "race" for finding in findings)
    assert 0.05 < races / count < 0.95


def test_a_small_program_has_only_its_inner_loop_inline(tmp_path):
    source = tmp_path / "sum.cu"
    source.write_text(INNER_LOOP_LAST)
    loads = inline_loads(CpuBackend().build(Program(source, ("sum",))))
    assert [name[-1] for _, name in loads] == ["c", "d"]
