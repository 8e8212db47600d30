import ml_dtypes
import numpy as np
import pytest

from tests.cpu.specimens import Run, Specimens, X

language = Specimens("language.cu")
V = X[:64] / 8
FACTOR = X.reshape(16, 16) % 7

INNOCENT = {
    "recursion": Run([1, 1, 2, 3, 5, 8, 13, 21], block=8),
    "indirect_calls": Run([1 + 1, 2 - 2, 9 + 2, 8 - 4], block=4),
    "maths_library": Run([[8] * 64, np.rint(1e5 * (np.exp(V) + np.log(V) + np.sin(1e6 * V) + V**2.5))]),
    "narrow_floats": Run(2 * X[:64] + 3 + (256.0 + X[:64]).astype(ml_dtypes.bfloat16).astype(int)),
    "cache_policy": Run(X[:64]),
    "tensor_cores": Run(FACTOR @ FACTOR.T + 1, block=32),
}
BUGS = {"fragment_past_the_end": "out-of-bounds-write", "trap": "crash"}


@pytest.mark.parametrize("kernel", INNOCENT)
def test_kernel_gives_the_right_values(kernel):
    assert language.assert_passes(kernel, INNOCENT[kernel]).findings == ()


@pytest.mark.parametrize("kernel", BUGS)
def test_bug_is_found_at_its_line(kernel):
    language.assert_finds(BUGS[kernel], kernel, Run(block=32))


def test_printf(capfd):
    language.assert_passes("printing", Run(block=2))
    assert capfd.readouterr().out == "thread 0:  0.25 10000000000%\nthread 1:  0.50 10000000000%\n"


def test_assertion_names_its_condition_and_thread():
    language.assert_passes("failed_assertion", Run(block=39))
    finding = language.assert_finds("device-assert", "failed_assertion", Run(block=40))
    assert finding.message == "failed_assertion failed the assertion `x[TID] < 40`"
    assert finding.details["thread"] == "block (0,0,0), thread (39,0,0)"


def test_endless_recursion_is_a_crash_of_the_kernel_alone():
    (finding,) = language.examine("endless_recursion", Run()).findings
    assert (finding.verdict, finding.message) == ("crash", "endless_recursion overflowed its stack")
    language.assert_passes("recursion", INNOCENT["recursion"])
