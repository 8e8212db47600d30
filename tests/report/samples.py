"""Records to render, built from a rule that says at which sizes a kernel fails."""

from dataclasses import replace

from cuda_harness.findings import Check, ErrorMap, Finding, Location, Verdict
from cuda_harness.report.record import (
    Caution,
    ExampleRecord,
    Failure,
    Note,
    Observation,
    Outcome,
    Results,
    Run,
    SizeRange,
    Smallest,
    TestRecord,
)

RUN = Run("gpu", "NVIDIA H100", seed=7, profile="quick", driver="580.65", nvcc="13.0.88", commit="0123abcd")
CHECKS = [Check.VALUES, Check.BOUNDS]
LADDER = [*range(1, 600), *(2**power + step for power in range(10, 21) for step in (-1, 0, 1))]
HOSTILE = "<img src=x onerror=alert(1)> `a` ``` | *b* @someone #1 [c](d) {{ 7 * 7 }} 100%"


def results(*tests, run=RUN, changes=None):
    return Results(schema=1, run=run, tests=list(tests), changes=changes)


def passing(case="ramp", block=256, sizes=None):
    sizes = sizes or [{"n": n} for n in LADDER]
    return TestRecord(
        id=f"cases/{case}/case.yaml::{case}[BLOCK-{block}]",
        case=case,
        variant={"BLOCK": block},
        outcome=Outcome.PASSED,
        checks=CHECKS,
        examples=[ExampleRecord(each, Verdict.PASS, CHECKS, "sweep") for each in sizes],
        ranges={name: SizeRange(1, max(each[name] for each in sizes), [block]) for name in sizes[0]},
    )


def failing(case="ramp", block=256, sizes=None, when="n > BLOCK and n % BLOCK != 0", known=None):
    test = passing(case, block, sizes)
    pattern = when.replace("BLOCK", str(block))
    line = Location(f"cases/{case}/{case}.cu", 4)
    verdict = Verdict.OUT_OF_BOUNDS_WRITE
    examples = [
        replace(example, verdict=verdict, findings=[Observation(verdict, line)], excused=bool(known))
        if eval(pattern, dict(example.sizes))
        else example
        for example in test.examples
    ]
    first = next(index for index, example in enumerate(examples) if example.verdict is verdict)
    smallest = examples[first].sizes
    failure = Failure(
        sizes=smallest,
        verdict=verdict,
        findings=[Finding(verdict, "wrote past the end of z", (line,), {"thread": "block (1,0,0)"}, "z")],
        first_sizes=examples[-1].sizes,
        nearest_pass=examples[first - 1].sizes if first else None,
        data="uniform",
        reproduce=f"pytest '{test.id}' --cuda-at " + ",".join(f"{k}={v}" for k, v in smallest.items()),
        source_lines={str(line): "    if (threadIdx.x < n) z[i] = step * i;"},
        known_reason=known,
    )
    outcome = Outcome.KNOWN_FAILURE if known else Outcome.FAILED
    return replace(
        test,
        outcome=outcome,
        examples=examples,
        smallest=Smallest(smallest, verdict),
        pattern=pattern,
        failures=[failure],
    )


def failing_in_two_sizes(case="gemm"):
    """Its last rows are never written."""
    sizes = [{"m": m, "n": n} for m in range(1, 36) for n in range(1, 36) if (m + n) % 3]
    test = failing(case, 16, sizes, when="m > BLOCK and m % BLOCK != 0")
    rows = ErrorMap("C", shape=(17, 8), cell_shape=(1, 1), cells=("00000000",) * 16 + ("99999999",))
    finding = replace(test.failures[0].findings[0], error_map=rows)
    return replace(test, failures=[replace(test.failures[0], findings=[finding])])


def without_examples(outcome, reason, case="typo"):
    return TestRecord(f"cases/{case}/case.yaml::{case}", case, {}, outcome, reason=reason)


def hostile():
    """Markup wherever a user's text can go."""
    test = failing()
    line = Location(f"{HOSTILE}.cu", 4)
    picture = ErrorMap(HOSTILE, (1, 2), (1, 1), ("09",))
    finding = Finding(Verdict.WRONG_VALUE, HOSTILE, (line,), {"worst": HOSTILE}, error_map=picture)
    failure = replace(
        test.failures[0],
        findings=[finding],
        source_lines={str(line): HOSTILE},
        reproduce=HOSTILE,
        output=f"::set-output name=x::\x1b[2J\n```\n{HOSTILE}",
    )
    return replace(
        test,
        id=f"case.yaml::{HOSTILE}[T-{HOSTILE}]",
        case=HOSTILE,
        variant={"T": HOSTILE},
        failures=[failure],
        description=HOSTILE,
        warnings=[HOSTILE],
        not_run=[HOSTILE],
        cautions=[Caution("huge", Verdict.WRONG_VALUE, {"n": 1}, HOSTILE, HOSTILE, (line,), HOSTILE)],
        notes=[Note(Verdict.RACE, HOSTILE, {"n": 1}, (line,), HOSTILE)],
    )
