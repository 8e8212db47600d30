import os
import signal
import subprocess
import sys

import pytest

from cuda_harness.build import Program, compile_ptx

COMPILE = """
import os, pathlib, signal, sys
from cuda_harness.build import Program, compile_ptx
if "die" in sys.argv:  # With the compile done, the lock held and the entry all but published.
    pathlib.Path.rename = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
print(compile_ptx(Program(pathlib.Path(sys.argv[1]), ("k",)), "80", debug=True).folder)
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers/type.h").write_text("using T = float;")
    (tmp_path / "k.cu").write_text('# include "my headers/type.h"\n__global__ void k(T* x) {}')
    return tmp_path / "k.cu"


def build(source):
    compiled = compile_ptx(Program(source, ("k",)), "80", debug=True)
    return str(compiled.kernels["k"].parameters[0].type), compiled.folder


def start(source, *words):
    return subprocess.Popen(
        [sys.executable, "-c", COMPILE, source, *words], stdout=subprocess.PIPE, text=True
    )


def test_an_edited_header_is_noticed_even_with_its_old_size_and_time(source):
    header = source.parent / "my headers/type.h"
    first, status = build(source), header.stat()
    assert build(source) == first
    header.write_text("using T = short;")
    os.utime(header, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (first[0], build(source)[0]) == ("float*", "short*")
    header.write_text("using T = float;")
    assert build(source) == first


def test_parallel_runs_share_one_compile(source):
    runs = [start(source) for _ in range(3)]
    assert {run.communicate()[0].strip() for run in runs} == {build(source)[1]}


def test_a_killed_compile_leaves_nothing_in_the_way(source):
    killed = start(source, "die")
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL
    assert build(source)[0] == "float*"
