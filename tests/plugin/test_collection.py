"""What is collected, and what stops a run before its first test."""

import pytest

AS_INSTALLED = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "", "PYTEST_PLUGINS": ""}
LIST_IMPORTS = """
import sys

def test_imports():
    heavy = "numpy hypothesis yaml jinja2 msgspec".split()
    heavy += [f"cuda_harness.{name}" for name in ("report", "runner", "spec")]
    assert "cuda_harness.plugin" in sys.modules
    assert not [name for name in heavy if name in sys.modules]
"""


def test_a_run_without_cases_is_left_alone(project):
    project.write("test_imports.py", LIST_IMPORTS)
    project.write("src/kernel.cu", "")
    run = project.shell("pytest -q", **AS_INSTALLED)
    assert run.returncode == 0, run.stdout
    assert len(run.stdout.splitlines()) == 2
    assert not (project.root / "reports").exists()


def test_every_spec_and_variant_is_collected_and_only_a_forgotten_spec_is_warned_of(project):
    project.add_case("ramp", variants={"BLOCK": [4, 8], "T": ["half"]})
    project.add_case("ramp", file="other.case.yml", source="../shared/kernels.cu")
    project.write("cases/typo/case.yaml", "sises: 3")
    project.write("pyproject.toml", "")
    project.write("test_api.py", "def test(cuda_case):\n    cuda_case(source='cases/scripted/scan.cu')")
    innocent = (
        "cases/shared/kernels.cu",
        "cases/ramp/vendor/part.cu",
        "cases/scripted/scan.cu",
        "src/kernel.cu",
    )
    for source in (*innocent, "cases/forgotten/kernel.cu"):
        project.write(source, "")
    run = project.shell("pytest --collect-only -q")
    assert run.stdout.splitlines()[:4] == [
        "cases/ramp/case.yaml::ramp[BLOCK-4-T-half]",
        "cases/ramp/case.yaml::ramp[BLOCK-8-T-half]",
        "cases/ramp/other.case.yml::other[BLOCK-4]",
        "cases/typo/case.yaml::typo",
    ]
    assert run.stdout.count("MissingSpecWarning") == 1
    assert "forgotten has kernel.cu but no case.yaml" in run.stdout
    assert not (project.root / "reports").exists()


@pytest.mark.parametrize("folder", ["cases", "cases/saxpy"])
def test_a_named_folder_without_a_spec_says_why_nothing_ran(project, folder):
    project.write("cases/saxpy/saxpy.cu", "")
    run = project.shell(f"pytest {folder}")
    assert run.returncode == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "saxpy has saxpy.cu but no case.yaml" in run.stdout
    assert "cuda-harness new cases/saxpy/saxpy.cu" in run.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--cuda-at 257", "--cuda-at: '257' is not NAME=INTEGER"),
        ("-o cuda_memory=lots", "cuda_memory in the pytest configuration: 'lots' is not an amount"),
        ("--cuda-baseline=gone.json", "gone.json: No such file"),
        ("--cuda-reports=cases/ramp/case.yaml/x", "cannot write reports to"),
        ("--cuda-reports=cases/ramp/case.yaml/x -n 1", "cannot write reports to"),
        ("--cuda-backend=gpu", "--cuda-backend=gpu, but "),
        ("--cuda-backend=gpu -n 2", "--cuda-backend=gpu, but "),
    ],
)
def test_what_would_spoil_a_run_stops_it_at_once(project, arguments, message):
    project.add_case("ramp")
    run = project.pytest(arguments, CUDA_VISIBLE_DEVICES="")
    assert run.returncode == pytest.ExitCode.USAGE_ERROR, run.stdout
    assert any(message in line for line in run.stdout.splitlines() if "error: " in line.lower())
    assert "Traceback" not in run.stdout
    assert " passed" not in run.stdout
    assert not (project.root / "reports/results.json").exists()
