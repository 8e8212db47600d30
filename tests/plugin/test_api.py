"""Cases written in Python."""

import re
from pathlib import Path

import pytest

from tests.plugin.project import RAMP, Project

PAGE = Path(__file__).parents[2] / "docs/python-api.md"
CONFTEST = """
import pytest

def ramp_of(n):
    return list(range(n))

@pytest.fixture
def from_conftest():
    return ramp_of
"""
TESTS = f"""
import threading
import numpy as np
import pytest

def ramp(kernel="ramp", **keys):
    launch = dict(kernel=kernel, block=4, grid="cdiv(n, 4)", args="n, z")
    spec = dict(source={str(RAMP)!r}, sizes=dict(n=range(1, 9)), outputs=dict(z="float32[n]"))
    return spec | dict(launch=launch, expect=dict(z="np.arange(n)")) | keys

def count(n):
    assert n < 3, "too many"
    return np.arange(n)

def one_launch(buffers, *, n):
    yield dict(kernel="ramp", grid=2, block=4, args=(n, buffers.z))

@pytest.mark.parametrize("kernel", ["ramp", "unguarded_ramp"])
def test_kernels(cuda_case, kernel):
    cuda_case(**ramp(kernel))

@pytest.mark.parametrize("step", [1, 2])
def test_closure(cuda_case, step):
    cuda_case(**ramp(expect=dict(z=lambda n: step * np.arange(n))))

class TestInAClass:
    def test_objects(self, cuda_case, from_conftest):
        let = dict(table=np.arange(99), index=from_conftest)
        cuda_case(**ramp(let=let, launch=one_launch, expect=dict(z="table[index]")))

def test_raises(cuda_case):
    cuda_case(**ramp(expect=dict(z=count)))

def test_misspelt(cuda_case):
    cuda_case(
        source={str(RAMP)!r},
        description="é", launch={{"kernel": "ramp", "block": 4, "grid": "cdiv(4, BLOK)"}},
    )

def test_lock(cuda_case):
    lock = threading.Lock()
    cuda_case(**ramp(expect=dict(z=lambda: lock)))

def test_two_variants(cuda_case):
    cuda_case(**ramp(variants=dict(BLOCK=[4, 8])))

def test_twice(cuda_case):
    cuda_case(**ramp())
    cuda_case(**ramp())

def test_stumbles(cuda_case):
    1 / 0

def test_forgets(cuda_case):
    pass

@pytest.mark.skip("not today")
def test_marked(cuda_case):
    pass

def test_ordinary():
    pass
"""


def line_of(text):
    return TESTS[: TESTS.index(text)].count("\n") + 1


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("api"))
    project.write("conftest.py", CONFTEST)
    project.write("test_ramp.py", TESTS)
    # In this mode the worker cannot import the test's file, nor the conftest by its name.
    run = project.pytest("--import-mode=importlib -n 1")
    return project, run, {test["id"].partition("::")[2]: test for test in project.results()["tests"]}


def test_the_example_in_the_manual_passes(project):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL))
    project.write("scale/scale.cu", blocks["cuda"])
    project.write("scale/test_scale.py", blocks["python"])
    project.write("scale/test_typo.py", blocks["python"].replace("n, BLOCK", "n, BLOK"))
    run = project.pytest("scale")
    assert "2 failed, 2 passed in" in run.stdout
    assert blocks["text"].replace("test_scale", "test_typo").strip() in run.stdout
    first = project.results()["tests"][0]
    assert (first["case"], first["variant"], first["outcome"]) == ("test_scale", {"BLOCK": 32}, "passed")
    assert "| `256--1.0` | ✓ |" in project.read("reports/matrix.md")


def test_every_test_that_asks_for_the_fixture_is_in_the_reports(ran):
    assert list(ran[0].outcomes().items()) == [
        ("test_kernels[ramp]", "passed"),
        ("test_kernels[unguarded_ramp]", "failed"),
        ("test_closure[1]", "passed"),
        ("test_closure[2]", "failed"),
        ("TestInAClass::test_objects", "passed"),
        ("test_raises", "error"),
        ("test_misspelt", "error"),
        ("test_lock", "error"),
        ("test_two_variants", "error"),
        ("test_twice", "error"),
        ("test_stumbles", "error"),
        ("test_forgets", "skipped"),
        ("test_marked", "skipped"),
    ]
    assert "8 failed, 5 passed, 1 skipped" in ran[1].stdout


def test_a_failure_is_shrunk_and_its_command_reproduces_it(ran):
    project, run, tests = ran
    assert tests["test_closure[2]"]["smallest"] == {"sizes": {"n": 2}, "verdict": "wrong-value"}
    command = tests["test_kernels[unguarded_ramp]"]["failures"][0]["reproduce"]
    assert f"Reproduce: {command}" in run.stdout
    assert "out-of-bounds-write at n=5" in project.shell(command).stdout


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("test_raises", f"test_ramp.py:{line_of('assert n < 3')}: in count"),
        ("test_raises", f"test_ramp.py:{line_of('z=count')}:5: expect.z: AssertionError: too many"),
        ("test_misspelt", f"test_ramp.py:{line_of('BLOK')}:81: launch.grid: unknown name 'BLOK'"),
        ("test_twice", f"test_ramp.py:{line_of('def test_twice') + 2}: a test runs one case"),
        ("test_lock", "expect.z: cannot be copied to the worker"),
        ("test_two_variants", "use pytest.mark.parametrize"),
    ],
)
def test_an_error_points_at_the_tests_file(ran, name, words):
    assert words in ran[2][name]["reason"]
    assert words in ran[1].stdout


def test_a_test_that_fails_before_its_case_is_explained_in_one_line(ran):
    expected = f"test_ramp.py:{line_of('1 / 0')}: ZeroDivisionError: division by zero"
    assert ran[2]["test_stumbles"]["reason"] == expected


def test_the_marker_selects_cases_written_in_python(ran):
    run = ran[0].shell("pytest -m 'not cuda_case' --collect-only -q")
    assert re.findall(r"::(.*)", run.stdout) == ["test_ordinary"]


def test_a_case_may_call_host_code(project):
    kernel = "__global__ void k(int* z) { z[threadIdx.x] = 1; }"
    project.write("ones.cu", kernel + "void ones(int* z, int n) { k<<<1, n & ~1>>>(z); }")
    keys = 'sizes={"n": [2, 3]}, outputs={"z": "int32[n]"}, call=["ones(z, n)"], expect={"z": 1}'
    project.write("test_ones.py", f"def test_ones(cuda_case): cuda_case({keys})")
    project.pytest("")
    assert project.results()["tests"][0]["smallest"] == {"sizes": {"n": 3}, "verdict": "unwritten-output"}
