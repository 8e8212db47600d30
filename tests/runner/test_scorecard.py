import re

import pytest

from cuda_harness.cli.__main__ import main
from tests.runner.increment import NO_GUARD, NONE, write_case

VARIANTS = "variants:\n  FIXED: [false, true]\n"


def corpus(folder, answers, **faults):
    for name, fault in faults.items():
        write_case(folder / name, fault, VARIANTS)
    (folder / "answers.yaml").write_text(answers)
    return ["scorecard", str(folder), "--backend", "cpu"]


def test_a_found_bug_scores_for_each_seed_and_its_line_is_not_repeated(tmp_path, capsys):
    answers = "guard: {fails_when: 'cdiv(n, 16) * 16 > n', smallest: {n: 1}, note: any text}"
    command = corpus(tmp_path, answers, guard=f"0 if FIXED else {NO_GUARD}")
    assert main([*command, "--seeds", "3", "4"]) == 0
    totals = "1 case, found 1, fixed passed 1, as small 1, same pattern 1, contradicted 0"
    assert re.sub(r" \(.*", "", capsys.readouterr().out).splitlines() == [
        "  guard  UNLISTED out-of-bounds-write at n=1, where n % 16 != 0",
        f"seed 3: {totals}",
        f"seed 4: {totals}",
    ]


def test_a_miss_a_false_alarm_and_a_poor_answer_are_each_named(tmp_path, capsys):
    answers = """
    missed: {fails_when: "True", smallest: {n: 1}}
    alarm: {fails_when: n % 8 != 0, smallest: {n: 0}}
    """
    assert main(corpus(tmp_path, answers, missed=NONE, alarm=NO_GUARD)) == 1
    missed, alarm, totals = capsys.readouterr().out.splitlines()
    assert "PASSED" in missed
    assert all(remark in alarm for remark in ("repair", "LARGER than n=0", "NOT n % 8 != 0"))
    assert "2 cases, found 1, fixed passed 1, as small 0, same pattern 0" in totals


@pytest.mark.parametrize(
    ("answers", "problem"),
    [
        ("{}", "names no case"),
        ("guard: {smallest: {n: 1}}", "missing required field `fails_when`"),
        ("other: {fails_when: n > 1, smallest: {n: 2}}", "has no such case"),
        ("guard: {fails_when: n > 1, smallest: {m: 2}}", "guard.smallest must give n"),
        ("guard: {fails_when: m > 1, smallest: {n: 2}}", "name 'm' is not defined"),
    ],
)
def test_bad_answers_are_refused_before_the_run(tmp_path, capsys, answers, problem):
    assert main(corpus(tmp_path, answers, guard=NONE)) == 2
    assert problem in capsys.readouterr().err
