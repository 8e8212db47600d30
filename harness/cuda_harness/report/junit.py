"""The properties that a test gets in pytest's `--junitxml`."""

from cuda_harness.report.record import Run, TestRecord
from cuda_harness.report.text import render_caution
from cuda_harness.report.words import sizes_text


def junit_properties(run: Run, test: TestRecord, change: str | None) -> list[tuple[str, str]]:
    properties = {
        "outcome": test.outcome,
        "change": change,
        "verdict": test.smallest and test.smallest.verdict,
        "smallest": test.smallest and sizes_text(test.smallest.sizes),
        "pattern": test.pattern,
        "reproduce": test.failures and test.failures[0].reproduce,
        **{f"caution.{each.data}": render_caution(each) for each in test.cautions},
        "examples": str(len(test.examples_run)),
        "checks": ", ".join(test.checks),
        "backend": run.backend,
        "device": run.device,
        "seed": str(run.seed),
    }
    return [(f"cuda.{name}", str(value)) for name, value in properties.items() if value]
