from dataclasses import replace
from pathlib import Path

import pytest

from cuda_harness.findings import Verdict
from cuda_harness.report.annotations import render_annotations
from cuda_harness.report.changes import Baseline
from cuda_harness.report.html import render_html
from cuda_harness.report.junit import junit_properties
from cuda_harness.report.markdown import render_markdown
from cuda_harness.report.record import Caution
from cuda_harness.report.terminal import render_summary
from tests.report.samples import RUN, passing, results

HUGE = Caution("huge", Verdict.WRONG_VALUE, {"n": 1}, values="from x = 88.8: y is nan", reproduce="pytest -q")


def cautioned(*cautions):
    return replace(passing(), cautions=list(cautions))


def terminal(run):
    return "\n".join(render_summary(run, 100, lambda text, _: text, verbose=False))


def annotations(run):
    return "\n".join(render_annotations(run, Path("/project"), Path("/project")))


def junit(run):
    return dict(junit_properties(RUN, run.tests[0], None))["cuda.caution.huge"]


@pytest.mark.parametrize("render", [terminal, render_markdown, render_html, annotations, junit])
def test_a_caution_has_its_command_and_its_line_for_the_spec_in_every_report(render):
    report = render(results(cautioned(HUGE), *(passing(f"other{number}") for number in range(30))))
    assert "on huge data, wrong-value at n=1: from x = 88.8: y is nan" in report
    assert "pytest -q" in report
    assert "extremes: {huge: must-pass}" in report


def test_github_shows_it_as_a_warning():
    assert annotations(results(cautioned(HUGE))).startswith("::warning file=cases/ramp/case.yaml,line=1,")


def test_it_is_new_only_for_another_kind_or_verdict():
    baseline = Baseline(results(cautioned(HUGE)))
    assert baseline.compare([cautioned(replace(HUGE, sizes={"n": 2}))]).new_cautions == []
    test = cautioned(HUGE, replace(HUGE, data="ties"))
    changes = baseline.compare([test])
    assert (changes.new, changes.new_cautions) == ([], [test.id])
    assert f"New cautions: {test.id}" in terminal(results(test, changes=changes))
