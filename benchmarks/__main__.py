"""Measures the harness beside its peers, and prints a Markdown table."""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from benchmarks import bystander, emulation, guidance, kernel_time, scale, small_example, waiting
from benchmarks.row import Row, not_run
from cuda_harness.errors import Unavailable

PARTS: dict[str, Callable[..., Iterator[Row]]] = {
    "kernels": kernel_time.measure,
    "example": small_example.measure,
    "call-cpu": partial(small_example.measure_calls, "cpu"),
    "call-gpu": partial(small_example.measure_calls, "gpu"),
    "emulation": emulation.measure,
    "far": guidance.measure_far_example,
    "quick-test": waiting.measure_quick_test,
    "first-example": waiting.measure_first_example,
    "instantiations": waiting.measure_instantiations,
    "cases": waiting.measure_gpu_cases,
    "bystander": bystander.measure,
    "elements": scale.measure_elements,
    "many-cases": scale.measure_cases,
    "many-examples": scale.measure_examples,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--lines", type=Path, metavar="FOLDER", help="only count what guidance adds to these cases"
    )
    parser.add_argument(
        "--cases",
        nargs="+",
        type=lambda text: Path(text).absolute(),
        default=[],
        metavar="FOLDER",
        help="in place of ours: one for `--only first-example`, two for `--only instantiations`",
    )
    arguments = parser.parse_args()
    parts = (_rows(part, arguments.cases) for part in arguments.only)
    rows = guidance.measure_lines(arguments.lines) if arguments.lines else chain(*parts)
    print("| what | figure | target | |\n|---|---|---|---|")
    missed = False
    for row in rows:
        print(row, flush=True)
        missed |= row.holds is False
    return missed


def _rows(part: str, cases: list[Path]) -> Iterator[Row]:
    try:
        yield from PARTS[part](*cases)
    except (Unavailable, ModuleNotFoundError) as cause:
        yield not_run(part, cause)


sys.exit(main())
