from dataclasses import replace

from cuda_harness.findings import Finding, Location, Verdict
from cuda_harness.report.paths import relative_to
from cuda_harness.report.record import Outcome
from cuda_harness.report.text import render_test
from tests.report.samples import failing, hostile, without_examples

RAMP = """\
out-of-bounds-write at n=257: wrote past the end of z

  cases/ramp/ramp.cu:4
    4 |     if (threadIdx.x < n) z[i] = step * i;

  sizes    n=257 (shrunk from n=1048577; n=256 passed)
  thread   block (1,0,0)
  data     uniform
  pattern  fails where n > 256 and n % 256 != 0 (agrees with all 632 sizes run)

Reproduce: pytest 'cases/ramp/case.yaml::ramp[BLOCK-256]' --cuda-at n=257"""


def with_findings(test, *findings, **changes):
    return replace(test, failures=[replace(test.failures[0], findings=list(findings), **changes)])


def test_a_failure_says_what_where_at_which_size_and_how_to_see_it_again():
    assert render_test(failing()) == RAMP


def test_each_distinct_bug_has_its_own_message_and_command():
    test = replace(failing(), failures=failing().failures + failing(block=512).failures)
    text = render_test(test)
    assert "\nout-of-bounds-write at n=513" in text
    assert (text.count("Reproduce:"), text.count("pattern")) == (2, 1)


def test_a_race_shows_both_lines_and_lesser_findings_follow_in_brief():
    race = Finding(Verdict.RACE, "s[1] is read and written", (Location("a.cu", 7), Location("a.cu", 9)))
    noted = Finding(Verdict.UNINITIALIZED_READ, "read s[9]", (Location("a.cu", 3),), noted=True)
    text = render_test(with_findings(failing(), race, noted))
    assert "\n  a.cu:7\n  a.cu:9\n" in text
    assert "also     uninitialized-read (only noted): read s[9] (a.cu:3)" in text


def test_an_error_is_its_own_text():
    reason = "case.yaml:3:1: unknown key\n\n  3 | sises:"
    assert render_test(without_examples(Outcome.ERROR, reason)) == reason


def test_a_known_failure_that_did_not_show_leads_over_one_that_did():
    test = replace(failing(known="no guard"), outcome=Outcome.FAILED, reason="the race did not show")
    text = render_test(test)
    assert text.startswith("the race did not show\n\nout-of-bounds-write at n=257")
    assert "known    no guard" in text


def test_kernel_output_cannot_steer_a_terminal_or_a_ci_runner():
    text = render_test(hostile())
    assert "\x1b" not in text
    assert "    | ::set-output name=x::\\x1b[2J" in text


def test_only_paths_inside_the_folder_are_shortened(tmp_path):
    inside, beside = Location(f"{tmp_path}/a.cu", 1), Location(f"{tmp_path}2/b.cu", 2)
    finding = Finding(Verdict.RACE, f"with {inside}", (inside, beside))
    test = with_findings(failing(), finding, source_lines={str(inside): "s[0] = 1;"})
    text = render_test(relative_to(tmp_path, test))
    assert f"with a.cu:1\n\n  a.cu:1\n    1 | s[0] = 1;\n  {beside}\n" in text
