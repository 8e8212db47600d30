"""Score the search on a folder of cases whose bugs are known.

Each case has the variants FIXED: [false, true]. An answers.yaml beside the cases gives, for each,
the condition fails_when and one smallest failing choice of sizes.
"""

import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

from cuda_harness.cli.scoring import Answer, Score, read_answers, score
from cuda_harness.errors import CaseError
from cuda_harness.report.record import TestRecord
from cuda_harness.report.store import UnreadableResults, read_results
from cuda_harness.report.words import counted
from cuda_harness.spec import Case, case_name, load_case

_TOTALS = {
    "found": "found",
    "fixed_passed": "fixed passed",
    "as_small": "as small",
    "equivalent": "same pattern",
    "contradicted": "contradicted",
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, help="cases, with an answers.yaml beside them")
    add("--seeds", type=int, nargs="+", default=[0], metavar="SEED", help="one run for each (default: 0)")
    add("--backend", choices=("auto", "gpu", "cpu"), help="as pytest's --cuda-backend")
    add("--profile", choices=("quick", "nightly"), help="as pytest's --cuda-profile")
    add("--time-budget", metavar="SECONDS", help="as pytest's --cuda-time-budget")
    add("--memory", metavar="SIZE", help="as pytest's --cuda-memory")
    add("-n", dest="workers", metavar="WORKERS", help="run in parallel, with pytest-xdist")
    add("-k", dest="selection", metavar="EXPRESSION", help="only the cases that pytest's -k selects")


def run(args: Namespace) -> int:
    """Returns 1 if a bug passed, a repair failed or an example contradicted a pattern."""
    answers = read_answers(args.folder / "answers.yaml")
    cases = _load_cases(args.folder, answers)
    width, shown, sound = max(map(len, cases)), set(), True
    for seed in args.seeds:
        tests = _run_pytest(args, seed)
        scores = _score_all(cases, answers, tests, partial=args.selection is not None)
        # After the first seed, only what differs is news.
        for line in (f"  {name:{width}}  {each.remarks}" for name, each in scores.items()):
            if line not in shown:
                shown.add(line)
                print(line)
        print(f"seed {seed}: {_totals(list(scores.values()), tests)}", flush=True)
        sound &= not any(each.misjudged or each.contradicted for each in scores.values())
    return 0 if sound else 1


def _load_cases(folder: Path, answers: Mapping[str, Answer]) -> dict[str, Case]:
    specs = (path for suffix in ("yaml", "yml") for path in folder.rglob(f"*case.{suffix}"))
    paths = {case_name(path): path for path in specs}
    if missing := sorted(answers.keys() - paths.keys()):
        raise CaseError(f"answers.yaml names {missing[0]}, but {folder} has no such case")
    cases = {name: load_case(paths[name]) for name in answers}
    for name, case in cases.items():
        answers[name].check_against(case)
    return cases


def _score_all(
    cases: Mapping[str, Case], answers: Mapping[str, Answer], tests: Sequence[TestRecord], partial: bool
) -> dict[str, Score]:
    by_case = {name: [test for test in tests if test.case == name] for name in cases}
    names = [name for name in cases if by_case[name] or not partial]
    if not names:
        raise CaseError("-k selects no case that has an answer")
    return {name: score(cases[name], answers[name], by_case[name]) for name in names}


def _totals(scores: Sequence[Score], tests: Sequence[TestRecord]) -> str:
    totals = (f"{label} {sum(getattr(each, key) for each in scores)}" for key, label in _TOTALS.items())
    seconds = sum(test.seconds for test in tests)
    return f"{counted(len(scores), 'case')}, {', '.join(totals)} ({seconds:.0f} s in tests)"


def _run_pytest(args: Namespace, seed: int) -> list[TestRecord]:
    with tempfile.TemporaryDirectory() as reports:
        flags = {
            "--cuda-backend": args.backend,
            "--cuda-profile": args.profile,
            "--cuda-seed": seed,
            "--cuda-reports": reports,
            "--cuda-time-budget": args.time_budget,
            "--cuda-memory": args.memory,
            "--numprocesses": args.workers,
        }
        # Without pytest's cache, no run is helped by the failures of an earlier one.
        command = [sys.executable, "-m", "pytest", str(args.folder), "-q", "-p", "no:cacheprovider"]
        command += [f"{flag}={value}" for flag, value in flags.items() if value is not None]
        command += ["-k", args.selection] if args.selection else []
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        try:
            return read_results(Path(reports, "results.json")).tests
        except UnreadableResults:
            raise CaseError(f"pytest left no results:\n{finished.stdout}{finished.stderr}".strip()) from None
