"""runtime/shortcuts.h must find what the full checks find, in random scripts of accesses and orderings."""

import struct
from pathlib import Path

import numpy as np
import pytest

from cuda_harness.backends.buffer import Buffer
from cuda_harness.backends.emulation import CpuBackend
from cuda_harness.backends.protocol import Conditions, Launch, Pointer
from cuda_harness.build import Program

SOURCE = Path(__file__).with_name("kernels") / "scripted.cu"
ACTIONS = 11
READ, WRITE, SYNC_HALF, RELEASE, ACQUIRE = 0, 1, 8, 9, 10
THREADS = [0, 1, 2, 16, 32, 33, 64, 65, 96]


def random_script(seed):
    """Each favours a few actions, threads and cells, so that its steps meet."""
    rng = np.random.default_rng(seed)
    count = rng.integers(4, 24)
    actions = rng.choice(ACTIONS, count, p=rng.dirichlet([2, 1, 2, 1] + [0.5] * (ACTIONS - 4)))
    threads = rng.choice(rng.choice(THREADS, 4), count)
    cells, values = rng.integers(rng.integers(1, 4), size=count), rng.integers(2, size=count)
    return np.column_stack([actions, threads, cells, values]).astype(np.int32)


def readers_then_a_writer(seed):
    """Which two of many readers are remembered shows only where some are ordered and some are not."""
    rng = np.random.default_rng(seed)
    *readers, writer = np.sort(rng.choice(THREADS, 4, replace=False))
    steps = [(READ, reader) for reader in readers]
    if seed % 2:
        steps += [*((RELEASE, reader) for reader in readers if rng.integers(3)), (ACQUIRE, writer)]
    else:
        writer, steps = 0, [*steps, (SYNC_HALF, 0)]
    steps += [(READ, writer), (WRITE, writer)]
    return np.array([(action, thread, 0, 1) for action, thread in steps], np.int32)


def play(machine, script, in_full):
    buffers = [
        Buffer("steps", script, is_input=True, unwritten=False),
        Buffer("cells", np.full(4, -1, np.int32), is_input=False, unwritten=True),
        Buffer("flag", np.zeros(1, np.int32), is_input=False, unwritten=False),
        Buffer("sums", np.zeros(128, np.int32), is_input=False, unwritten=False),
    ]
    pointers = tuple(Pointer(position, index, 0) for index, position in enumerate((0, 16, 24, 32)))
    parameters = struct.pack("<8x2i24x", len(script), in_full)
    machine.begin(buffers, 0xFF, Conditions(None, 2**31))
    buffers[1].set_written(slice(0, 4), True)  # The first cell starts written.
    findings = machine.launch(Launch("play", (2, 1, 1), (64, 1, 1), 0, parameters, pointers))
    return findings, buffers[-1].array.tolist()


@pytest.mark.parametrize(("script_for", "count"), [(random_script, 4000), (readers_then_a_writer, 400)])
def test_shortcuts_find_what_the_full_checks_find(script_for, count):
    machine = CpuBackend().build(Program(SOURCE, ("play",))).main
    races = 0
    for script in map(script_for, range(count)):
        findings, sums = play(machine, script, in_full=False)
        assert (findings, sums) == play(machine, script, in_full=True), script
        races += any(finding.verdict == "race" for finding in findings)
    assert 0.05 < races / count < 0.95
