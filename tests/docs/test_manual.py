"""Follows the manual's pages as a reader would.

A block with a `title` is a file to write. A `console` block has commands and their output, in which `...`
stands for anything.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cuda_harness.findings import Verdict
from cuda_harness.spec.expression import MOST_DEPTH
from cuda_harness.spec.loader import KEYS
from cuda_harness.spec.reader import MOST_BYTES, MOST_LEVELS, MOST_VALUES
from cuda_harness.spec.variants import MOST_VARIANTS

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.M | re.S)
# The checkout may not be installed, and the pages show what the CPU back end prints.
PRELUDE = """
cuda-harness() { "$PYTHON" -m cuda_harness.cli "$@"; }
pytest() { "$PYTHON" -m pytest -p cuda_harness.plugin "$@"; }
"""


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def output_of(command, folder):
    environment = os.environ | {
        "PYTHON": sys.executable,
        "PYTHONPATH": os.pathsep.join([*sys.path]),
        "CUDA_VISIBLE_DEVICES": "",
    }
    environment.pop("PYTEST_ADDOPTS", None)
    shell = ["bash", "-c", PRELUDE + command]
    result = subprocess.run(shell, cwd=folder, env=environment, capture_output=True, text=True)
    return result.stdout + result.stderr


@pytest.mark.parametrize(
    "name", ["first-case.md", "format.md", "commands.md", pytest.param("pycuda.md", marks=pytest.mark.pycuda)]
)
@pytest.mark.long
def test_the_examples_print_what_the_page_shows(name, tmp_path):
    commands = 0
    for language, title, body in BLOCK.findall(page(name)):
        if title:
            (tmp_path / title).parent.mkdir(exist_ok=True)
            (tmp_path / title).write_text(body)
            continue
        assert language == "console", f"nothing tests this block:\n{body}"
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.M):
            printed = output_of(command, tmp_path)
            pattern = ".*".join(map(re.escape, re.split(r"^\.\.\.\n|\.\.\.", shown, flags=re.M)))
            assert re.fullmatch(pattern, printed, re.S), f"$ {command}\n{printed}"
            commands += 1
    assert commands


def test_every_verdict_is_explained_in_order_of_precedence():
    assert re.findall(r"^\| `([\w-]+)` \|", page("verdicts.md"), re.M) == list(Verdict)


def test_the_format_lists_every_key_and_the_real_limits():
    text = page("format.md")
    table = re.search(r"## Keys\n(.*?)\n## ", text, re.S)[1]
    assert {
        key for row in re.findall(r"^\|(.*?)\|", table, re.M) for key in re.findall(r"`(\w+)`", row)
    } == set(KEYS)
    limits = re.findall(r"\| ([\d,]+)(?: KiB)? \|$", text.partition("## Files and limits")[2], re.M)
    assert limits == [
        f"{n:,}" for n in (MOST_BYTES >> 10, MOST_VALUES, MOST_LEVELS, MOST_DEPTH, MOST_VARIANTS)
    ]
