"""The two formats that GitHub reads: Markdown and workflow commands."""

import re
from dataclasses import replace
from pathlib import Path

from cuda_harness.report.annotations import render_annotations
from cuda_harness.report.markdown import render_markdown
from cuda_harness.report.markup import code, table
from cuda_harness.report.record import Outcome
from tests.report.samples import RUN, failing, hostile, passing, results, without_examples


def outside_code(markdown):
    without_blocks = re.sub(r"^(`{3,})text\n.*?^\1$", "", markdown, flags=re.DOTALL | re.MULTILINE)
    return re.sub(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", "", without_blocks)


def annotations(*tests):
    return list(render_annotations(results(*tests), root=Path("/repo/kernels"), workspace=Path("/repo")))


def test_the_matrix_is_a_table_of_variants_by_sizes():
    sizes = [{"n": n} for n in (1, 32, 33)]
    markdown = render_markdown(results(failing(block=32, sizes=sizes), passing(sizes=sizes[:2])))
    assert markdown.startswith("# CUDA cases: 1 failed, 1 passed\n")
    assert (
        "| `n` | 1 | 32 | 33 | outcome | sizes |\n"
        "| --- | :-: | :-: | :-: | --- | --- |\n"
        "| `BLOCK-32` | ✓ | ✓ | ❌ | **failed** | 1 of 3 fail |\n"
        "| `BLOCK-256` | ✓ | ✓ |  | passed | 2 run |\n"
    ) in markdown


def test_users_text_appears_only_as_code():
    markdown = render_markdown(results(hostile()))
    assert "<img" in markdown
    assert not re.search(r"<img|@someone|\*b\*|`", outside_code(markdown))


def test_a_bar_in_a_name_does_not_end_its_cell():
    assert table([code("a|b")], []).startswith("| `a\\|b` |")


def test_a_huge_run_still_fits_a_comment_and_keeps_its_failure():
    tests = [*(passing(f"fine{n}", sizes=[{"n": 1}]) for n in range(900)), failing()]
    markdown = render_markdown(results(*tests))
    assert len(markdown) < 65_536
    assert "out-of-bounds-write at n=257" in markdown
    assert re.search(r"\*\*\d+ more cases\*\* did not fit", markdown)


def test_an_incomplete_run_says_so_in_its_title():
    run = replace(RUN, incomplete="the run was interrupted", unfinished=["a", "b"])
    markdown = render_markdown(results(passing(), run=run))
    assert markdown.startswith("# CUDA cases: 1 passed (incomplete)")
    assert "2 tests did not finish" in markdown


def test_only_a_failure_is_annotated_and_on_its_line_of_the_kernel():
    (command,) = annotations(passing(), failing(), failing("old", known="on record"))
    place = "file=kernels/cases/ramp/ramp.cu,line=4,title=ramp[BLOCK-256]"
    assert command.startswith(f"::error {place}::out-of-bounds-write at n=257: wrote past the end of z%0A")
    assert "n %25 256" in command


def test_a_spec_error_is_annotated_on_its_line_of_the_spec():
    (command,) = annotations(without_examples(Outcome.ERROR, "cases/typo/case.yaml:14:17: unknown name"))
    assert command.startswith("::error file=kernels/cases/typo/case.yaml,line=14,")


def test_a_name_cannot_add_a_property_or_a_command():
    error, warning = annotations(replace(hostile(), id="case.yaml::a,line=9::b\n::stop-commands::x"))
    for command in (error, warning):
        assert "\n" not in command
        assert ",title=a%2Cline=9%3A%3Ab%0A%3A%3Astop-commands%3A%3Ax::" in command
