"""A passing test says what it only noted."""

from cuda_harness.report.html import render_html
from cuda_harness.report.markdown import render_markdown
from cuda_harness.report.terminal import render_summary
from tests.report.samples import results

SOURCE = """\
__global__ void ones(float* y) { y[threadIdx.x] = 1; }
void launch(float* y, int n) {
    float* spare;
    if (n > 4) cudaMalloc(&spare, n);
    ones<<<1, n>>>(y);
}
"""
SPEC = """
sizes: {n: {min: 1, max: 9}}
outputs: {y: "float32[n]"}
call: launch(y, n)
expect: {y: 1}
"""


def test_a_note_is_given_once_at_its_smallest_sizes_in_every_report(cpu_lab):
    record = cpu_lab.search(cpu_lab.case(SPEC, SOURCE))
    (note,) = record.notes
    assert (record.outcome, note.sizes, note.locations[0].line) == ("passed", {"n": 5}, 4)
    run = results(record)
    terminal = "\n".join(render_summary(run, 100, lambda text, _: text, verbose=False))
    for report in (terminal, render_markdown(run), render_html(run)):
        assert "host-error at n=5: spare is never freed: 5 bytes (" in report


def test_an_allowed_verdict_gets_no_note(cpu_lab):
    assert cpu_lab.search(cpu_lab.case(SPEC + "allow: [host-error]", SOURCE)).notes == []
