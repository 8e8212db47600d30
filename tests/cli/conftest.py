from typing import NamedTuple

import pytest

from cuda_harness.cli.__main__ import main

collect_ignore = ["samples"]  # Their faults are planted.


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs `cuda-harness` in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        return Outcome(main([str(word) for word in words]), *capsys.readouterr())

    return run
