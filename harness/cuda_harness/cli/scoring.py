"""Compares what the search found with the known answer. Nothing else may read `answers.yaml`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from random import Random
from textwrap import shorten

import msgspec

from cuda_harness.errors import CaseError
from cuda_harness.example.data import Data
from cuda_harness.example.request import DataKind
from cuda_harness.report.record import Outcome, TestRecord
from cuda_harness.report.words import sizes_text
from cuda_harness.runner.case_sizes import axis_of
from cuda_harness.search import Probe, Problem, Result, Sizes, boundaries
from cuda_harness.search.space import Space
from cuda_harness.spec import Case, Scope
from cuda_harness.spec.builtins import HELPERS

_SAMPLE = 5000
_REASON_WIDTH = 200


class Answer(msgspec.Struct):
    fails_when: str | bool
    smallest: dict[str, int]

    def check_against(self, case: Case) -> None:
        if "FIXED" not in case.variants[0]:
            raise CaseError(f"{case.name} has no variant named FIXED")
        if self.smallest.keys() != set(case.size_names):
            raise CaseError(f"answers.yaml: {case.name}.smallest must give {', '.join(case.size_names)}")
        try:
            _condition(str(self.fails_when), HELPERS | case.variants[0])(self.smallest)
        except Exception as error:
            raise CaseError(f"answers.yaml: {case.name}.fails_when cannot be evaluated: {error}") from None


@dataclass(frozen=True)
class Score:
    found: bool
    fixed_passed: bool
    as_small: bool
    equivalent: bool
    contradicted: bool
    remarks: str
    misjudged: bool
    """A bug passed or a repair failed. A test that was skipped with its reason is neither."""


def read_answers(path: Path) -> dict[str, Answer]:
    try:
        answers = msgspec.yaml.decode(path.read_bytes(), type=dict[str, Answer])
    except (OSError, msgspec.DecodeError) as error:
        raise CaseError(f"cannot read {path}: {error}") from None
    if not answers:
        raise CaseError(f"{path} names no case")
    return answers


def score(case: Case, answer: Answer, tests: Sequence[TestRecord]) -> Score:
    fixed = [test for test in tests if test.variant.get("FIXED")]
    buggy = [test for test in tests if not test.variant.get("FIXED")]
    found = bool(buggy) and all(test.smallest and test.outcome is not Outcome.ERROR for test in buggy)
    as_small = found and all(_is_as_small(case, test, answer) for test in buggy)
    equivalent = found and all(_is_equivalent(case, test, answer) for test in buggy)
    contradicted = any(map(_is_contradicted, tests))
    remarks = [_describe(test) for test in buggy]
    remarks += [f"repair {_describe(test)}" for test in fixed if test.outcome is not Outcome.PASSED]
    remarks += [f"LARGER than {sizes_text(answer.smallest)}"] if found and not as_small else []
    remarks += [f"NOT {answer.fails_when}"] if found and not equivalent else []
    remarks += ["CONTRADICTED by an example"] if contradicted else []
    missed = not tests or any(test.outcome is not Outcome.SKIPPED and not test.smallest for test in buggy)
    return Score(
        found=found,
        fixed_passed=bool(fixed) and all(test.outcome is Outcome.PASSED for test in fixed),
        as_small=as_small,
        equivalent=equivalent,
        contradicted=contradicted,
        remarks="; ".join(remarks) or "NOT RUN",
        misjudged=missed or any(test.outcome.is_failure for test in fixed),
    )


def _describe(test: TestRecord) -> str:
    if not test.smallest or test.outcome is Outcome.ERROR:
        reason = shorten(test.reason or "no failure", _REASON_WIDTH, placeholder="...")
        return f"{test.outcome.upper()}: {reason}"
    unlisted = "UNLISTED " if test.outcome is Outcome.FAILED else ""
    pattern = f", where {test.pattern}" if test.pattern else ", no pattern"
    return f"{unlisted}{test.smallest.verdict} at {sizes_text(test.smallest.sizes)}{pattern}"


def _is_as_small(case: Case, test: TestRecord, answer: Answer) -> bool:
    def nbytes(sizes: Mapping[str, int]) -> int:
        return Data(Scope(case, test.variant, sizes, seed=0), DataKind.MIXED).nbytes

    return min(nbytes(failure.sizes) for failure in test.failures) <= nbytes(answer.smallest)


def _is_contradicted(test: TestRecord) -> bool:
    if test.pattern is None:
        return False
    holds = _condition(test.pattern, {})
    return any(holds(example.sizes) != example.verdict.is_failure for example in test.examples_run)


def _is_equivalent(case: Case, test: TestRecord, answer: Answer) -> bool:
    if test.pattern is None:
        return False
    ours = _condition(test.pattern, {})
    theirs = _condition(str(answer.fails_when), HELPERS | test.variant)
    sample = chain([answer.smallest], (example.sizes for example in test.examples), _sample(case, test))
    return all(ours(sizes) == theirs(sizes) for sizes in sample)


def _condition(text: str, names: Mapping[str, object]) -> Callable[[Mapping[str, int]], bool]:
    code = compile(text, "<condition>", "eval")
    return lambda sizes: bool(eval(code, {**names, **sizes}))


def _sample(case: Case, test: TestRecord) -> Iterator[dict[str, int]]:
    """Far more admissible sizes than a search could run: consecutive, at boundaries, and uniformly random."""

    def named(sizes: Sizes) -> dict[str, int]:
        return dict(zip(case.size_names, sizes, strict=True))

    def probe(sizes: Sizes) -> Probe | None:
        return Probe(0, 0) if Scope(case, test.variant, named(sizes), seed=0).holds(case.require) else None

    axes = [axis_of(size, Scope(case, test.variant, {}, seed=0)) for size in case.sizes]
    space = Space(Problem(axes, frozenset({4, 32, 256}), frozenset(), probe, lambda *_: Result(None, 0)))
    rng = Random(0)
    uniform = (tuple(rng.choice(each.values) for each in axes) for _ in range(_SAMPLE))
    planned = chain(boundaries.essential(space), boundaries.interactions(space))
    scattered = chain(
        boundaries.consecutive(space, _SAMPLE), islice(boundaries.mixtures(space, rng), _SAMPLE)
    )
    return (named(s) for s in chain(planned, scattered, uniform) if s is not None and space.probe(s))
