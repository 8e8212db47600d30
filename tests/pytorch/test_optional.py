"""PyTorch is needed only by a case that uses it."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from cuda_harness.build import Program
from cuda_harness.build.compiler import needs_pytorch

CASES = Path(__file__).parents[2] / "cases"
HIDE = "import sys; sys.modules['torch'] = None"
FORBID = """
import os, sys
sys.addaudithook(lambda event, args: event == "import" and args[0] == "torch" and os._exit(9))
"""


def run_case(name, at_start, folder, *flags):
    """`at_start` runs in pytest and in its worker."""
    (folder / "sitecustomize.py").write_text(at_start)
    command = [sys.executable, "-m", "pytest", CASES / name, "-rs", "--cuda-backend=cpu", *flags]
    command += ["-p", "no:cacheprovider", f"--cuda-reports={folder}"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout


def test_without_it_the_case_is_skipped_with_the_name_of_the_extra(tmp_path):
    printed = run_case("torch_rms_norm", HIDE, tmp_path)
    assert "PyTorch is not installed: install this package's 'torch' extra" in printed
    assert " 2 skipped in " in printed


@pytest.mark.skipif(not find_spec("torch"), reason="needs the 'torch' extra")
def test_another_case_does_not_import_it(tmp_path):
    assert " passed in " in run_case("saxpy", FORBID, tmp_path, "--cuda-at=n=5")


@pytest.mark.parametrize(("defines", "is_needed"), [((), False), ((("WITH_TORCH", "1"),), True)])
def test_an_include_counts_through_a_header_but_not_under_a_false_condition(tmp_path, defines, is_needed):
    (tmp_path / "common.h").write_text("#ifdef WITH_TORCH\n#include <torch/extension.h>\n#endif\n")
    (tmp_path / "kernel.cu").write_text('#include "common.h"\n')
    assert needs_pytorch(Program(tmp_path / "kernel.cu", defines=defines, has_host_code=True)) is is_needed
