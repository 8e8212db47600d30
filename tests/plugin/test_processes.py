"""Parallel runs, and runs that are cut short."""

import os
import re
import shlex
import signal
import sys

import psutil
import pytest

from cuda_harness.plugin.run_choices import choose_for_worker
from tests.plugin.project import PATIENCE, RAMP, finish

pytestmark = pytest.mark.long


def comparable(results):
    return [(test["id"], test["outcome"], test["smallest"], test["examples"]) for test in results["tests"]]


def assert_all_end(processes):
    _, alive = psutil.wait_procs(processes, timeout=PATIENCE / 10)
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


def test_a_parallel_night_equals_a_serial_one_with_the_seed_that_it_printed(project):
    project.add_case("broken", "unguarded_ramp", variants={"BLOCK": [2, 4]})
    project.add_case("right", variants={"BLOCK": [2, 4]})
    flags = "--cuda-profile=nightly -p no:cacheprovider"
    parallel = project.pytest(f"{flags} -n 2 --cuda-reports=parallel")
    (seed,) = re.findall(r"^cuda: cpu back end .* seed (\d+)$", parallel.stdout, re.MULTILINE)
    project.pytest(f"{flags} --cuda-seed={seed}")
    assert int(seed) == project.results("parallel")["run"]["seed"] != 0
    assert list(project.outcomes().values()) == ["failed", "failed", "passed", "passed"]
    assert comparable(project.results("parallel")) == comparable(project.results())


def test_workers_named_with_tx_run_the_cases_as_the_manual_says(project):
    project.add_case("right")
    worker = f"popen//python={sys.executable}//chdir={project.root}"
    run = project.pytest(f"-o testpaths=cases --dist=load --tx '{worker}'")
    assert run.returncode == pytest.ExitCode.OK, run.stdout
    assert project.outcomes() == {"right[BLOCK-4]": "passed"}


def test_workers_are_numbered_on_each_host():
    execnet = pytest.importorskip("execnet")
    specs = [execnet.XSpec(text) for text in ("ssh=me@one", "popen", "ssh=one", "popen", "socket=two:1")]
    all_choices = [choose_for_worker({}, spec, specs) for spec in specs]
    places = [(choices["worker_index"], choices["worker_count"]) for choices in all_choices]
    assert places == [(0, 2), (0, 2), (1, 2), (1, 2), (0, 1)]


def test_a_killed_xdist_worker_costs_one_test_and_is_shown(project):
    project.add_stalling_case("a_victim")
    project.add_case("right")
    with project.start("pytest --cuda-backend=cpu -n 1 --junitxml=junit.xml") as process:
        ours = psutil.Process(project.wait_for_stall(process))
        (xdist_worker,) = [parent for parent in ours.parents() if parent.ppid() == process.pid]
        xdist_worker.kill()
        run = finish(process)
    assert run.returncode == pytest.ExitCode.TESTS_FAILED
    assert project.outcomes() == {"a_victim[BLOCK-4]": "error", "right[BLOCK-4]": "passed"}
    assert "crashed while running" in project.results()["tests"][0]["reason"]
    assert_all_end([ours])


@pytest.mark.parametrize(
    ("flags", "send", "number"),
    [("", os.killpg, signal.SIGINT), ("", os.kill, signal.SIGTERM), ("-n 1", os.killpg, signal.SIGINT)],
    ids=["ctrl-c", "sigterm", "ctrl-c-under-xdist"],
)
def test_an_interrupted_run_keeps_what_it_has_and_leaves_no_process(project, flags, send, number):
    project.add_case("a_done")
    project.add_stalling_case("b_running")
    project.add_case("c_waiting")
    with project.start(f"pytest --cuda-backend=cpu {flags}") as process:
        project.wait_for_stall(process)
        family = psutil.Process(process.pid).children(recursive=True)
        send(process.pid, number)
        run = finish(process)
    assert run.returncode == pytest.ExitCode.INTERRUPTED
    assert_all_end(family)
    results = project.results()
    assert results["run"]["incomplete"] == "the run was interrupted"
    assert [test_id.split("/")[1] for test_id in results["run"]["unfinished"]] == ["b_running", "c_waiting"]
    assert [name for name, outcome in project.outcomes().items() if outcome == "passed"] == [
        "a_done[BLOCK-4]"
    ]
    for text in (run.stdout, project.read("reports/matrix.md"), project.read("reports/index.html")):
        assert "Incomplete: the run was interrupted; 2 tests did not finish." in text
    if not flags:
        assert results["tests"][1]["examples"][0]["verdict"] == "pass"


UNTIMELY_SIGNALS = """
import gc, signal, pytest

def pytest_configure():
    signal.signal(signal.SIGINT, signal.default_int_handler)

def pytest_runtest_call(item):
    if item.name.startswith("right"):
        gc.callbacks.append(lambda *_: (gc.callbacks.pop(), signal.raise_signal(signal.SIGINT)))
        gc.collect()

def pytest_keyboard_interrupt():
    signal.raise_signal(signal.SIGINT)

def pytest_sessionfinish():
    signal.raise_signal(signal.SIGTERM)

pytest_terminal_summary = pytest_sessionfinish
"""
CATCHES_ITS_OWN_SIGNAL = """
import signal, pytest

def test_it():
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
"""


def test_a_swallowed_ctrl_c_still_ends_the_run_and_further_signals_spare_the_reports(project):
    project.write("conftest.py", UNTIMELY_SIGNALS)
    project.write("a_test.py", CATCHES_ITS_OWN_SIGNAL)
    project.add_case("right")
    run = project.pytest("--junitxml=junit.xml a_test.py cases")
    assert run.returncode == pytest.ExitCode.INTERRUPTED, run.stdout
    assert project.results()["tests"][0]["reason"] == "interrupted after 1 example"
    for text in (run.stdout, project.read("reports/matrix.md"), project.read("reports/index.html")):
        assert "Incomplete: the run was interrupted; 1 test did not finish." in text
    assert 'name="test_it"' in project.read("junit.xml")


def test_a_run_that_is_killed_outright_leaves_reports_marked_incomplete(project):
    project.add_case("a_done")
    project.add_stalling_case("b_running")
    with project.start("pytest --cuda-backend=cpu") as process:
        ours = psutil.Process(project.wait_for_stall(process))
        process.kill()
    assert project.outcomes() == {"a_done[BLOCK-4]": "passed"}
    assert "killed" in project.results()["run"]["incomplete"]
    assert_all_end([ours])


def test_pytest_timeout_ends_a_test_in_its_own_words(project):
    pytest.importorskip("pytest_timeout")
    project.write(
        "cases/slow/reference.py", "import time\ndef dawdle(n): return time.sleep(600 * (n > 1)) or 0"
    )
    project.add_case("slow", expect={"z": "np.arange(n) + dawdle(n)"})
    project.add_case("warm")
    project.pytest("cases/warm")
    run = project.pytest("cases/slow --cuda-no-sweep -p pytest_timeout --timeout=5")
    assert "Timeout" in project.results()["tests"][0]["reason"]
    assert "_WrappedBaseException" not in run.stdout and "1 failed" in run.stdout


@pytest.mark.parametrize("flags", ["", "-n 1"])
def test_a_folder_whose_name_is_not_utf_8_is_tested_like_any_other(project, flags):
    name = os.fsdecode(b"caf\xe9")
    project.write(f"cases/{name}/k.cu", RAMP.read_text())
    project.add_case(name, "unguarded_ramp", source="k.cu")
    run = project.pytest(f"{flags} --junitxml=junit.xml")
    (failure,) = project.results()["tests"][0]["failures"]
    assert (run.returncode, project.outcomes()) == (1, {"caf\\xe9[BLOCK-4]": "failed"})
    assert next(iter(failure["source_lines"])).startswith("cases/caf\\xe9/k.cu:")
    assert "1 failed" in project.shell(f"bash -c {shlex.quote(failure['reproduce'])}").stdout
