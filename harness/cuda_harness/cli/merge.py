"""Merge the results of several runs into one report, with a column for each."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from cuda_harness.report.folder import UnwritableFolder
from cuda_harness.report.merge import merge, write_merged
from cuda_harness.report.store import UnreadableResults, read_results


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "results", nargs="+", type=Path, metavar="RESULTS", help="a results.json, or the folder that holds it"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("reports/merged"),
        metavar="DIR",
        help="where index.html, matrix.md and lcov.info go (default: %(default)s)",
    )


def run(args: Namespace) -> int:
    """Returns 0 once the report is written, whatever the outcomes in it."""
    try:
        merged = merge([read_results(path) for path in args.results])
        write_merged(merged, args.output)
    except (UnreadableResults, UnwritableFolder) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"{merged.title}\nReport: {args.output / 'index.html'}")
    return 0
