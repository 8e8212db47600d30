from argparse import ArgumentTypeError

import pytest

from cuda_harness.findings import Verdict
from cuda_harness.plugin import options
from cuda_harness.plugin.names import is_spec, names_of_tests
from cuda_harness.plugin.progress import SECONDS_BETWEEN_LINES, Progress
from cuda_harness.report.record import ExampleRecord

PRINTS_SETTINGS = """
from cuda_harness.plugin.run_choices import choose_for_run
from cuda_harness.plugin.settings import read_settings

def test(pytestconfig):
    print(read_settings(pytestconfig, choose_for_run(pytestconfig, None)))
"""


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (options.sizes, "n=257,m=3", {"n": 257, "m": 3}),
        (options.sizes, "rows = 1_000, k=0", {"rows": 1000, "k": 0}),
        (options.sizes, "", {}),
        (options.byte_count, "4GB", 4 * 2**30),
        (options.byte_count, "1.5 MiB", 3 * 2**19),
        (options.byte_count, "4096", 4096),
        (options.seconds, "0.5", 0.5),
        (options.seed, "0", 0),
    ],
)
def test_values_as_people_type_them(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (options.sizes, "257", "write sizes as n=257,m=3"),
        (options.sizes, "n=1.5", "'n=1.5' is not NAME=INTEGER"),
        (options.sizes, "n=1,n=2", "n is given twice"),
        (options.byte_count, "lots", "such as 512MB or 4GB"),
        (options.byte_count, "0", "not an amount of memory"),
        (options.seconds, "nan", "not a positive number"),
        (options.seconds, "0", "not a positive number"),
        (options.seed, "-1", "not a whole number"),
    ],
)
def test_a_bad_value_is_refused_with_the_way_out(parse, text, message):
    with pytest.raises(ArgumentTypeError, match=message):
        parse(text)


def test_which_files_are_specs():
    assert all(map(is_spec, ["case.yaml", "case.yml", "a.case.yaml", "a.b.case.yml"]))
    assert not any(map(is_spec, ["showcase.yaml", "case.yaml.bak", "cases.yaml"]))


def test_every_variant_gets_a_name_of_its_own():
    assert names_of_tests("a", [{}]) == ["a"]
    assert names_of_tests("a", [{"T": "half", "B": 32}]) == ["a[T-half-B-32]"]
    assert names_of_tests("a", [{"X": 1}, {"X": "1"}, {"X": "\n"}]) == ["a[X-1-0]", "a[X-1-1]", "a[X-\\n]"]


def test_a_long_test_shows_progress_now_and_then():
    lines = []
    readings = iter([0, 1, SECONDS_BETWEEN_LINES, SECONDS_BETWEEN_LINES + 1])
    progress = Progress("ramp", lines.append, clock=readings.__next__)
    for n, verdict in enumerate([Verdict.RACE, Verdict.PASS, Verdict.PASS]):
        progress(ExampleRecord({"n": n}, verdict))
    assert lines == ["ramp: 2 examples in 30.0 s, 1 failing, now at n=1"]


def test_a_long_compile_shows_progress_too():
    lines, seconds = [], [0, 14, 15, 16, 30]
    progress = Progress("ramp", lines.append, clock=iter(seconds).__next__)
    for so_far in seconds[1:]:
        progress.compiling(so_far)
    assert [line.partition(" so far")[0] for line in lines] == [
        "ramp: compiling for 15.0 s",
        "ramp: compiling for 30.0 s",
    ]


def test_flags_beat_the_configuration_and_its_paths_start_at_its_folder(project):
    project.write("pytest.ini", "[pytest]\ncuda_timeout=3\ncuda_memory=1MB\ncuda_nvcc_options=-Iinclude -DX")
    project.write("test_settings.py", PRINTS_SETTINGS)
    output = project.pytest("-s --cuda-timeout=7 --cuda-no-sweep --cuda-time-budget=5").stdout
    for setting in ("sweep=False", "timeout=7.0", "memory=1048576", "time_budget=5.0", "'-DX'"):
        assert setting in output
    assert f"{project.root}/include" in output


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="pytest 8 does not read [tool.pytest]")
@pytest.mark.parametrize(
    ("file", "table"), [("pyproject.toml", "[tool.pytest]"), ("pytest.toml", "[pytest]")]
)
@pytest.mark.parametrize("timeout", ["30", "30.0", "'30'"])
def test_a_setting_may_be_a_number_or_text(project, file, table, timeout):
    project.write(file, f"{table}\ncuda_timeout = {timeout}\ncuda_memory = 4096")
    project.write("test_settings.py", PRINTS_SETTINGS)
    assert "timeout=30.0, memory=4096" in project.pytest("-s").stdout
