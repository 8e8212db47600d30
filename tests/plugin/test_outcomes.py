"""From verdicts to pytest's outcomes, its exit status and the reports."""

import json
import re
from importlib.resources import files
from xml.etree import ElementTree

import pytest

from tests.plugin.project import RAMP, Project

KNOWN = [{"reason": "the guard is wrong", "verdict": "out-of-bounds-write"}]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """One test of each outcome, run once."""
    project = Project(tmp_path_factory.mktemp("mixed"))
    project.write("cases/a_typo/case.yaml", "sises: 3")
    project.add_case("it's broken", "unguarded_ramp")
    project.add_case("known", "unguarded_ramp", known_failures=KNOWN)
    project.add_case("marked")
    project.add_case("right")
    project.write(
        "cases/marked/conftest.py",
        "import pytest\ndef pytest_runtest_setup():\n    pytest.skip('not today')\n",
    )
    return project, project.pytest("-ra")


def test_outcomes_reach_pytest_and_the_record(mixed):
    project, run = mixed
    assert run.returncode == pytest.ExitCode.TESTS_FAILED
    assert "2 failed, 1 passed, 1 skipped, 1 xfailed" in run.stdout
    assert project.outcomes() == {
        "a_typo": "error",
        "it's broken[BLOCK-4]": "failed",
        "known[BLOCK-4]": "known-failure",
        "marked[BLOCK-4]": "skipped",
        "right[BLOCK-4]": "passed",
    }


def test_a_real_record_fits_the_schema(mixed):
    schema = json.loads(files("cuda_harness.report").joinpath("results.schema.json").read_text())
    pytest.importorskip("jsonschema").validate(mixed[0].results(), schema)


def test_the_terminal_names_the_back_end_and_leads_with_verdict_and_size(mixed):
    output = mixed[1].stdout
    assert re.search(r"collected 5 items\ncuda: cpu back end .* profile quick, seed 0\n", output)
    assert "::it's broken[BLOCK-4] - out-of-bounds-write at n=5: " in output
    assert "8 |     if (threadIdx.x < n) z[i] = i;" in output
    assert "::a_typo - cases/a_typo/case.yaml:1:1: " in output
    assert re.search(r"BLOCK-4 +\. +\. +\. +\. +F +F +F +\. +F +F +F +\. +failed, 6 of 12 fail", output)
    assert "harness/" not in output


def test_the_printed_command_reproduces_the_failure_and_spares_the_reports(mixed):
    project, run = mixed
    before = project.read("reports/results.json")
    again = project.shell(re.search(r"^Reproduce: (.*)", run.stdout, re.MULTILINE)[1])
    assert "out-of-bounds-write at n=5" in again.stdout
    assert "failed, 1 of 1 fail" in again.stdout
    assert project.read("reports/results.json") == before


def test_runxfail_shows_a_known_failure_in_full(mixed):
    run = mixed[0].pytest("cases/known --runxfail --cuda-reports=elsewhere -p no:cacheprovider")
    assert run.returncode == pytest.ExitCode.TESTS_FAILED
    assert re.search(r"known +the guard is wrong\n+Reproduce: pytest 'cases/known/", run.stdout)


def test_a_size_that_failed_is_tried_first_even_after_a_pass(mixed):
    project, _ = mixed
    assert project.pytest("-k broken --cuda-at n=4").returncode == pytest.ExitCode.OK
    project.pytest("-k broken --cuda-reports=again")
    assert project.results("again")["tests"][0]["examples"][0]["sizes"] == {"n": 5}


def test_a_run_that_tested_nothing_is_not_green(mixed):
    run = mixed[0].pytest("cases/marked --cuda-reports=nothing")
    assert run.returncode == pytest.ExitCode.TESTS_FAILED
    assert "Nothing was tested" in run.stdout


def test_nor_is_one_whose_every_size_was_beyond_a_budget(mixed):
    run = mixed[0].pytest("cases/right --cuda-memory=1 --cuda-reports=nothing")
    assert mixed[0].outcomes("nothing") == {"right[BLOCK-4]": "skipped"}
    assert run.returncode == pytest.ExitCode.TESTS_FAILED
    assert "Nothing was tested" in mixed[0].read("nothing/matrix.md")


def test_cases_outside_the_rootdir_keep_apart_and_can_be_reproduced(project):
    project.write("home/pytest.ini", "[pytest]")
    project.add_case("one/ramp", "unguarded_ramp")
    project.add_case("two/ramp")
    home = Project(project.root / "home")
    run = home.pytest("-c pytest.ini ../cases/one/ramp ../cases/two/ramp")
    assert [test["outcome"] for test in home.results()["tests"]] == ["failed", "passed"]
    again = home.shell(re.search(r"^Reproduce: (.*)", run.stdout, re.MULTILINE)[1])
    assert "out-of-bounds-write at n=5" in again.stdout


def test_breaking_a_kernel_shows_exactly_that_test_as_new_in_every_format(project):
    project.add_case("old", "unguarded_ramp")
    project.add_case("ramp", source="ramp.cu")
    project.add_case("right")
    project.write("cases/ramp/ramp.cu", RAMP.read_text())
    project.pytest("-p no:cacheprovider")
    project.write("cases/ramp/ramp.cu", RAMP.read_text().replace("i < n", "i <= n"))
    flags = "--cuda-baseline=reports --junitxml=junit.xml -p no:cacheprovider"
    run = project.pytest(flags, GITHUB_ACTIONS="true", GITHUB_WORKSPACE=str(project.root))

    broken = "cases/ramp/case.yaml::ramp[BLOCK-4]"
    results = project.results()
    assert [results["changes"][kind] for kind in ("new", "fixed", "no_longer_run")] == [[broken], [], []]
    assert results["tests"][0]["examples"][0]["sizes"] == {"n": 5}, "the baseline's failure goes first"
    assert run.stdout.count("failed (new)") == project.read("reports/matrix.md").count("(new)") == 1
    assert re.findall(r"Newly failing: (.*)", run.stdout) == [broken]
    assert re.findall(r"^::error (.*),title=New", run.stdout, re.MULTILINE) == [
        "file=cases/ramp/ramp.cu,line=3"
    ]
    assert f"**Newly failing (1)**\n\n- `{broken}`\n\n" in project.read("reports/matrix.md")
    assert re.findall(r">new</span>\s*<a .*?>(.*?)<", project.read("reports/index.html")) == ["ramp[BLOCK-4]"]
    junit = ElementTree.parse(project.root / "junit.xml")
    assert [case.get("name") for case in junit.findall(".//property[@value='new']/../..")] == [
        "ramp[BLOCK-4]"
    ]
    assert str(project.root) not in project.read("reports/results.json")


@pytest.fixture(scope="module")
def from_a_subfolder(tmp_path_factory):
    """The only case has a reference that raises workflow commands, which it imports."""
    project = Project(tmp_path_factory.mktemp("subfolder"))
    project.write("pytest.ini", "[pytest]\npythonpath = lib")
    project.write("lib/shared.py", r"TEXT = 'one\n::warning::x\n  ::error::y\nsee ##[error]z'")
    project.write("cases/a/reference.py", "from shared import TEXT\ndef f():\n    raise ValueError(TEXT)\n")
    project.add_case("a", expect={"z": "f()"})
    below = Project(project.root / "cases")
    return below, below.pytest("--cuda-time-budget=5", GITHUB_ACTIONS="true", CI="true").stdout


def test_an_annotation_names_the_spec_from_the_root_and_the_terminal_from_here(from_a_subfolder):
    project, output = from_a_subfolder
    assert re.findall(r"^::error file=(.*?),", output, re.M) == ["cases/a/case.yaml"]
    assert re.search(r"^a/case\.yaml:\d+", output, re.M)
    assert "\ncases/a/reference.py:3: in f" in project.results()["tests"][0]["reason"]


def test_an_exception_s_text_is_no_workflow_command_in_a_run_or_a_check(from_a_subfolder):
    project, output = from_a_subfolder
    for text in (re.sub(r"(?m)^::error file=.*", "", output), project.shell("cuda-harness check").stdout):
        assert "\n| ::warning::x\n" in text
        assert not re.search(r"^\s*::|##\[", text, re.M)


def test_a_run_says_why_it_tested_nothing_and_which_flag_it_ignored(from_a_subfolder):
    assert "Nothing was tested: every case has an error." in from_a_subfolder[1]
    assert "--cuda-time-budget has no effect without --cuda-profile=nightly" in from_a_subfolder[1]
