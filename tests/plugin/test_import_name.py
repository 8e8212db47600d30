"""The product, installed from its wheel, beside projects that do and do not have a `harness` of their own."""

import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from cuda_harness.build.cache import code_digest

pytestmark = pytest.mark.long
ROOT = Path(__file__).parents[2]
OWN_TEST = "import harness\ndef test_own(): assert harness.OWNER == 'the user'\n"
OWN_MODULE = "OWNER = 'the user'\n"
OWN_FINDER = """
import importlib.util, sys

class Finder:
    def find_spec(name, path=None, target=None):
        if name == "harness":
            return importlib.util.spec_from_file_location(name, "elsewhere/own.py")

sys.meta_path.append(Finder)
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An environment with the wheel. It borrows the dependencies, but not their .pth files."""
    pytest.importorskip("hatchling")
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(packages)
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    return folder / "bin/python"


@pytest.fixture
def run(project, python):
    project.add_case("ramp")
    as_installed = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "", "PYTEST_PLUGINS": "", "PYTHONPATH": ""}
    return lambda words, **more: project.shell(f"{python} {words}", **as_installed | more)


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"harness.py": OWN_MODULE}, "-m pytest"),
        ({"harness/__init__.py": OWN_MODULE, "conftest.py": ""}, "-P -m pytest"),
        ({"harness/__init__.py": OWN_MODULE, "pytest.ini": "[pytest]\npythonpath = ."}, "-P -m pytest"),
        ({"elsewhere/own.py": OWN_MODULE, "conftest.py": OWN_FINDER}, "-m pytest"),
    ],
    ids=["module", "package-under-a-conftest", "package-on-pythonpath", "editable-install"],
)
def test_a_project_with_its_own_harness_runs_its_tests_and_cases_in_one_call(project, run, files, command):
    for name, text in {**files, "tests/test_own.py": OWN_TEST}.items():
        project.write(name, text)
    assert "2 passed in" in (output := run(f"{command} -W error --cuda-backend=cpu").stdout), output


def test_the_users_own_harness_plugin_is_loaded_beside_ours(project, run):
    project.write("harness/plugin.py", "def pytest_report_header(): return 'their plugin'")
    project.write("conftest.py", "pytest_plugins = ['harness.plugin']")
    output = run("-m pytest --cuda-backend=cpu").stdout
    assert "their plugin" in output and "1 passed" in output, output


@pytest.mark.parametrize("name", ["harness.plugin", "cuda_harness.plugin"])
class TestEitherName:
    @pytest.mark.parametrize("disabled", ["", "1"])
    def test_loads_the_plugin(self, project, run, name, disabled):
        project.write("conftest.py", f"pytest_plugins = ['{name}']")
        output = run("-m pytest --collect-only", PYTEST_DISABLE_PLUGIN_AUTOLOAD=disabled).stdout
        assert "1 test collected" in output, output

    def test_turns_it_off(self, project, run, name):
        project.write("harness.py", OWN_MODULE)
        assert run(f"-m pytest -p no:{name}").returncode == pytest.ExitCode.NO_TESTS_COLLECTED


@pytest.mark.parametrize("name", ["harness.cli", "cuda_harness.cli"])
def test_either_name_runs_the_commands(run, name):
    assert '"$schema"' in run(f"-m {name} check --print-schema").stdout


def test_a_misspelt_package_has_no_digest():
    assert code_digest("build") != code_digest("ptx")
    with pytest.raises(FileNotFoundError):
        code_digest("harness.build")
