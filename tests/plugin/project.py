"""A user's project in a temporary folder, and real pytest run in it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

# Shared by every case, so that the compile cache serves all but the first.
RAMP = Path(__file__).with_name("ramp.cu")
RAMP_SPEC = {
    "source": str(RAMP),
    "sizes": {"n": {"min": 1, "max": 12}},
    "variants": {"BLOCK": [4]},
    "outputs": {"z": "float32[n]"},
    "expect": {"z": "np.arange(n)"},
}
STALLING_REFERENCE = """
import ctypes, os, pathlib

def stall_at_9(n):
    if n == 9:
        pathlib.Path({draft!r}).write_text(str(os.getpid()))
        os.rename({draft!r}, {signal!r})
        ctypes.PyDLL(None).sleep(600)  # It keeps the GIL, as a long call into C does.
    return 0
"""
PATIENCE = 120


class Project:
    def __init__(self, root):
        self.root = root

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def read(self, name):
        return (self.root / name).read_text()

    def add_case(self, name, kernel="ramp", file="case.yaml", **keys):
        launch = {"kernel": kernel, "block": "BLOCK", "grid": "cdiv(n, BLOCK)", "args": "n, z"}
        spec = {**RAMP_SPEC, "launch": launch, **keys}
        return self.write(f"cases/{name}/{file}", yaml.safe_dump(spec, sort_keys=False))

    def add_stalling_case(self, name):
        paths = {"draft": str(self.root / "stalling"), "signal": str(self.root / "stalled")}
        self.write(f"cases/{name}/reference.py", STALLING_REFERENCE.format(**paths))
        self.add_case(name, expect={"z": "np.arange(n) + stall_at_9(n)"})

    def wait_for_stall(self, pytest_process):
        """Returns the id of the process that runs the examples."""
        deadline = time.monotonic() + PATIENCE
        while not (self.root / "stalled").exists():
            assert pytest_process.poll() is None, pytest_process.stdout.read()
            assert time.monotonic() < deadline, "the case never reached n=9"
            time.sleep(0.05)
        return int(self.read("stalled"))

    def start(self, command, **environment):
        plugins = ["cuda_harness.plugin"]
        if " -n " in command or " --tx " in command:
            plugins.append(pytest.importorskip("xdist.plugin").__name__)
        dropped = ("GITHUB_", "PYTEST_", "PYTHONDONTWRITEBYTECODE")
        usual = {name: value for name, value in os.environ.items() if not name.startswith(dropped)} | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "COLUMNS": "160",
            "PY_COLORS": "0",
            # Loading other plugins would take longer than these runs do.
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            # As they share the cores with our other tests, they start no helpers unless asked.
            "PYTEST_XDIST_WORKER_COUNT": str(os.cpu_count()),
            "PYTEST_PLUGINS": ",".join(plugins),
        }
        return subprocess.Popen(
            f"exec {command}",
            shell=True,
            cwd=self.root,
            env=usual | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def shell(self, command, **environment):
        with self.start(command, **environment) as process:
            return finish(process)

    def pytest(self, arguments="", **environment):
        return self.shell(f"pytest --cuda-backend=cpu {arguments}", **environment)

    def results(self, folder="reports"):
        return json.loads(self.read(f"{folder}/results.json"))

    def outcomes(self, folder="reports"):
        return {test["id"].partition("::")[2]: test["outcome"] for test in self.results(folder)["tests"]}


def finish(process):
    try:
        output, _ = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, output)
