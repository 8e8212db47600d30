from argparse import ArgumentParser
from dataclasses import replace

from cuda_harness.cli import merge as command
from cuda_harness.report.folder import write_reports
from cuda_harness.report.merge import merge
from tests.report.samples import RUN, failing, passing, results

CPU = replace(RUN, backend="cpu", device="CPU")


def run_command(*arguments):
    parser = ArgumentParser()
    command.add_arguments(parser)
    return command.run(parser.parse_args(map(str, arguments)))


def test_each_run_gets_a_column(tmp_path):
    write_reports(results(passing("saxpy"), passing()), tmp_path / "gpu")
    write_reports(results(failing(), run=CPU), tmp_path / "cpu")
    assert run_command(tmp_path / "gpu", tmp_path / "cpu/results.json", "-o", tmp_path / "all") == 0
    markdown = (tmp_path / "all/matrix.md").read_text()
    assert markdown.startswith("# CUDA cases: 2 tests in 2 runs: 1 failing, 1 with differing outcomes")
    assert (
        "| test | `NVIDIA H100` | `CPU` |\n"
        "| --- | --- | --- |\n"
        f"| `{failing().id}` | passed | **failed** `out-of-bounds-write at n=257` |\n"
        f"| `{passing('saxpy').id}` | passed | not run |\n"
    ) in markdown
    assert "Reproduce: pytest" in markdown


def test_runs_on_one_kind_of_device_are_told_apart():
    one, other = (results(run=replace(RUN, host=host)) for host in "ab")
    assert merge([one, other]).labels == ["NVIDIA H100 on a", "NVIDIA H100 on b"]
    assert merge([one, one]).labels == ["1. NVIDIA H100", "2. NVIDIA H100"]


def test_a_test_shares_its_row_with_itself_under_another_rootdir():
    moved = replace(failing(), id=f"project/{failing().id}")
    (row,) = merge([results(passing()), results(moved, run=CPU)]).rows
    assert row.differs


def test_an_unreadable_file_is_named_and_nothing_is_written(tmp_path, capsys):
    assert run_command(tmp_path / "gone.json", "-o", tmp_path / "all") == 2
    assert "gone.json: No such file" in capsys.readouterr().err
    assert not (tmp_path / "all").exists()
