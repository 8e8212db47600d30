"""The stand-in answers as NVIDIA's runtime does.

answers.txt was recorded on an H200 with CUDA 13.0 and driver 580: `nvcc answers.cu && ./a.out > answers.txt`.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from cuda_harness.build.toolchain import run_tool, toolchain

QUESTIONS = Path(__file__).with_name("answers.cu")


def recorded():
    lines = QUESTIONS.with_suffix(".txt").read_text().splitlines()
    if toolchain().major > 12:
        return lines
    shape = (
        r"(nothing<<<(?!1, 1,).*)InvalidValue"  # The error that CUDA 12 is known by, for a grid or a block.
    )
    return [re.sub(shape, r"\1InvalidConfiguration", line) for line in lines]


def test_the_stand_in_gives_the_recorded_answers(backend):
    command = [sys.executable, "-m", "cuda_harness.cli", "run", QUESTIONS, "--cuda-backend", backend]
    result = subprocess.run(command, capture_output=True, text=True)
    if backend == "cpu":
        assert (result.returncode, result.stdout.splitlines()) == (1, recorded())
    else:  # Its checked build stops at the launch that is given managed memory.
        answers = result.stdout.splitlines()
        assert (len(answers) > 100, answers) == (True, recorded()[: len(answers)])


@pytest.mark.gpu
@pytest.mark.hardware
def test_the_recording_is_what_a_gpu_answers(tmp_path):
    assert not run_tool(
        *toolchain().linking_command, "-arch=native", QUESTIONS, "-o", tmp_path / "ask"
    ).returncode
    assert run_tool(tmp_path / "ask").stdout.splitlines() == recorded()
